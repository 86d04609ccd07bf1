"""Hostile names through real sh, bash, cmd (Wine's) and PowerShell 7: each arrives as it is, or is refused."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from random import Random

import pytest

from pipeline.detect.commands.quote import Unsafe, command_line
from tests.shippers.support import conda_python

ECHO = "import json, sys; print('ARGS', json.dumps(sys.argv[1:]))"
# Each would leave a file called owned.
ATTACKS = [
    f"{before}{attack}{after}"
    for attack in ("; echo > owned", "& echo > owned", "| echo > owned", "$(echo > owned)", "`echo > owned`", ">owned")
    for before, after in (("a", ""), ('a" ', ' "'), ("a' ", " '"), ('a\\" ', ""), ("a\u201d ", ""), ("a\u2019 ", ""))
]
ODD = [
    *(
        "%PATH%",
        "%PATH",
        "50% done",
        "!PATH!",
        "$PATH",
        "${env:PATH}",
        "$$",
        "a$",
        "a!",
        "^",
        "a^&b",
        "*",
        "~",
        "#a",
        "@a",
    ),
    *("a,b", "a=b", "(a)", "{a,b}", "[a]", "-af:j", "-a.b", "--%", "1e3", "0x10", "12.10", "1kb", "a  b", "it's", "\\"),
    *("a\nb", "a\rb", "a\tb", "a\x1b[2J", "a\u202eb", "a\uff02 b", "a\u02ba b", "a\udc80", ""),
]
EVERYDAY = [
    "C:\\Program Files (x86)\\R&D\\in put.dat",
    "\\\\files1\\tools$\\größe.dll",
    "https://files.example.org/a%20b.tar",
    "JobStatus == 5 && (ProcId >= 3 && ProcId <= 9 || member(ProcId, {11,14}))",
]
WITH_STRINGS = 'member(Machine, {"wn7.example.org","wn8.example.org"}) && GLIDEIN_Site == "North T2"'


def random_words(count):
    random = Random(7)
    pieces = [*"\"'`$%!^&|<>(){};,\\ #@*=~", "a", "PATH", "\u201c", "é"]
    return ["".join(random.choices(pieces, k=random.randint(1, 6))) for _ in range(count)]


def lines_for(shell, program):
    """The words that the shell's quoting takes, many to a line, so that a quote left open shows in the next."""
    taken = []
    for word in [*ATTACKS, *ODD, *EVERYDAY, WITH_STRINGS, *random_words(1500)]:
        with suppress(Unsafe):
            command_line([*program, word], shell)
            if shell == "sh" or word in (*EVERYDAY, "a!") or not {"%", "!"} & set(word):  # a Windows line may have one
                taken.append(word)
    assert set(EVERYDAY) <= set(taken)
    assert (WITH_STRINGS in taken) == (shell != "powershell")
    groups = [taken[start : start + 400] for start in range(0, len(taken), 400)]
    return [command_line([*program, *group], shell) for group in groups], groups


def arguments_in(output):
    return [json.loads(line.partition("ARGS ")[2]) for line in output.splitlines() if "ARGS [" in line]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    yield tmp_path
    assert [path.name for path in tmp_path.iterdir() if "owned" in path.name] == []


@pytest.mark.parametrize("shell", [["sh"], ["bash", "--norc", "--noediting", "-i"]], ids=["sh", "interactive bash"])
def test_sh(shell, folder):
    lines, expected = lines_for("sh", [sys.executable, "-S", "echo.py"])
    assert set(ATTACKS) <= {word for group in expected for word in group}
    environment = os.environ | {"HISTFILE": os.devnull}
    text = "\n".join(lines) + "\n"
    run = subprocess.run(
        shell, input=text, cwd=folder, env=environment, capture_output=True, text=True, start_new_session=True
    )
    assert arguments_in(run.stdout) == expected


def test_powershell(folder):
    program = [sys.executable, "-S", "echo.py"]
    lines, expected = lines_for("powershell", program)
    by_mistake = [command_line(["nothing", word], "cmd") for words in lines_for("cmd", program)[1] for word in words]
    (folder / "mistakes").write_text("\n".join(by_mistake), encoding="utf-8")
    # Windows PowerShell 5.1 builds a program's command line as this setting does.
    script = [*lines, "$PSNativeCommandArgumentPassing = 'Legacy'", *lines, "function nothing {}"]
    script.append("foreach ($line in Get-Content mistakes) { try { Invoke-Expression $line } catch {} }")
    (folder / "lines.ps1").write_text("\n".join(script), encoding="utf-8")
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "HOME": str(folder)}
    home = conda_python("powershell", "powershell")
    environment = os.environ | quiet | {"DOTNET_ROOT": str(home / "lib" / "dotnet")}
    command = [home / "bin" / "pwsh", "-NoProfile", "-NonInteractive", "-File", "lines.ps1"]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (arguments_in(run.stdout), run.stderr) == (expected * 2, "")


def test_cmd(wine, folder):
    program = ["python", "-S", "echo.py"]
    lines, expected = lines_for("cmd", program)
    by_mistake, _ = lines_for("powershell", ["python", "-c", "pass"])
    path = f"set PATH=Z:{os.path.dirname(wine.python[1])};%PATH%".replace("/", "\\")
    # Unlike the prompt, a batch file drops a single %, so it has that doubled.
    script = ["@echo off", path, *(line.replace("%", "%%") for line in [*lines, *by_mistake])]
    (folder / "lines.bat").write_text("\r\n".join(script) + "\r\n", encoding="cp437")
    command = ["sh", "-c", ": | wine cmd /c lines.bat 2>&1 | cat"]
    run = subprocess.run(command, cwd=folder, env=wine.environment, capture_output=True, text=True, errors="replace")
    assert arguments_in(run.stdout) == expected


@pytest.mark.parametrize("shell", ["cmd", "powershell"])
@pytest.mark.parametrize("word", ["%PATH%", "!PATH!", "a\uff02 b", "a\u02ba b", "C:\\a b\\"])
def test_what_only_real_windows_would_change_is_refused(shell, word):
    with pytest.raises(Unsafe):
        command_line(["icacls", word], shell)
