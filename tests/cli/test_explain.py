import io
import json
import re
import shutil
import subprocess
import sys

import pytest

from pipeline.cli.main import main
from pipeline.demo import DEMO_LOGS
from tests.paste.mangle import quote, wrap
from tests.story.test_dag import real_dag
from tools.manual import DOCS

STARTER = """\
03/14/25 09:00:41 (pid:88) ** condor_starter (CONDOR_STARTER) STARTING UP
03/14/25 09:00:41 (pid:88) Communicating with shadow <192.0.2.10:9618?sock=shadow_18_ab12_7>
03/14/25 09:00:41 (pid:88) Submitting machine is "ap1.example.org"
03/14/25 09:00:42 (pid:88) Starting a VANILLA universe job with ID: 7.1
03/14/25 09:00:42 (pid:88) About to exec /var/lib/condor/execute/dir_88/run.sh --password hunter2
03/14/25 09:00:42 (pid:88) Create_Process succeeded, pid=90
03/14/25 09:10:42 (pid:88) Process exited, pid=90, status=0
03/14/25 09:10:42 (pid:88) ReliSock: put_file: TransmitFile() failed, errno=10054
"""
SHADOW = """\
03/14/25 09:00:00 Initializing a VANILLA shadow for job 7.1
03/14/25 09:00:00 (7.1) (410): Request to run on slot2@exec4.example.org <192.0.2.24:9618> was ACCEPTED
03/14/25 09:10:01 (7.1) (410): get_file(): Failed to open file /home/pat/run 3/out.dat, errno = 13.
03/14/25 09:10:01 (7.1) (410): **** condor_shadow (condor_SHADOW) pid 410 EXITING WITH STATUS 112
"""
EARLIER_SUCCESS = """\
03/14/25 08:00:00 (6.0) (300): Request to run on slot2@exec4.example.org <192.0.2.24:9618> was ACCEPTED
03/14/25 08:30:00 (6.0) (300): Job 6.0 terminated: exited with status 3
"""
MAIL = "Pat wrote:\n" + quote(wrap(f"The starter says:\n\n{STARTER}\nand the shadow:\n\n{EARLIER_SUCCESS}{SHADOW}"))


@pytest.fixture
def explain(monkeypatch, capsys):
    def run(text, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        assert main(["explain", "-", "--timezone", "UTC", *flags]) == 0
        return capsys.readouterr().out

    return run


def test_a_mail_gets_both_sides_on_one_clock_and_a_diagnosis(explain):
    text = explain(MAIL)
    assert text.startswith("1 of 2 attempts failed: ")
    (deciding,) = (line for line in text.splitlines() if line.startswith("=>"))
    assert deciding.startswith("=> 09:10:01  shadow")
    assert deciding.endswith("/home/pat/run 3/out.dat, errno = 13.")
    assert "09:10:01          | starter  ReliSock: put_file" in text
    for fact in (
        "output_unwritable",
        "output transfer",
        "10 min 1 s",
        "Winsock 10054",
        "41 s ahead",
        "10 min later",
        "Next step",
    ):
        assert fact in text
    assert text.index("Job 7.1") < text.index("Job 6.0")
    assert "completed, with exit code 3" in text
    assert "Missing" not in text


def test_json_has_failed_attempts_first_and_no_secret(explain):
    output = explain(MAIL, "--json")
    failed, completed = json.loads(output)["attempts"]
    assert (failed["job"], failed["starter_pid"], failed["cause"]) == ("7.1", 88, "output_unwritable")
    assert (failed["submit_host"], failed["execute_host"]) == ("ap1.example.org", "exec4.example.org")
    assert completed["outcome"] == "completed"
    assert "hunter2" not in output + explain(MAIL)


@pytest.mark.parametrize(
    ("text", "log", "host"),
    [
        (SHADOW, "StarterLog.slot2", "exec4.example.org"),
        (STARTER, "ShadowLog", "ap1.example.org"),
        (SHADOW.splitlines()[1].replace("ACCEPTED", "REFUSED"), "StartLog", "exec4.example.org"),
    ],
)
def test_it_names_the_log_that_is_missing(explain, text, log, host):
    assert f"{log} on {host} would" in explain(text)
    (missing,) = json.loads(explain(text, "--json"))["missing_logs"]
    assert (missing["log"], missing["host"]) == (log, host)


def test_a_job_ad_shows_a_retry_loop(explain):
    ad = "\nClusterId = 7\nProcId = 1\nNumShadowStarts = 52\nNumShadowExceptions = 50\nNumJobStarts = 0\n"
    assert "50 shadow exceptions in 52 starts; the job never ran: a retry loop" in explain(SHADOW + ad)
    assert json.loads(explain(ad, "--json"))["job_ads"][0]["retry_loop"]


def test_excerpts_that_name_no_host_are_paired_and_the_assumption_is_stated(explain):
    shadow = (
        SHADOW.splitlines()[1] + "\n03/14/25 09:00:00 (7.1) (410): condor_write(): Socket closed when trying to write"
    )
    text = explain(f'{shadow}\n\n03/14/25 09:00:30 ERROR "Failed to transfer files" at line 1 in file jic_shadow.C')
    assert text.startswith("1 attempt failed")
    assert "taken to be from exec4.example.org" in text


def test_control_characters_are_shown_escaped(explain):
    text = explain(SHADOW.replace("out.dat", "\x1b]0;owned\x07\x1b[31m\u202e.dat"))
    assert "\\x1b]0;owned\\x07\\x1b[31m\\u202e.dat" in text
    assert not set(text) & set("\x1b\x07\u202e")


def test_harmless_lines_are_no_failure(explain):
    assert explain(EARLIER_SUCCESS).startswith("No failure shows in 1 attempt.")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere.txt"], "cannot read nowhere.txt: No such file"),
        (["12.0"], "use --job 12.0"),
        (["--job", "twelve"], "is no job id"),
        (["a.txt", "--store", "results"], "not both"),
    ],
)
def test_a_wrong_call_gets_one_line(capsys, words, message):
    assert main(["explain", *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def condorscope(*words):
    """In a process of its own, as a process can hold only one store."""
    return subprocess.run([sys.executable, "-m", "pipeline", *map(str, words)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("store")
    assert condorscope("analyze", DEMO_LOGS, "--timezone", "UTC", "--store", directory).returncode == 0
    return directory


def test_a_stored_job_shows_every_attempt_and_its_incident(store):
    result = json.loads(condorscope("explain", "--job", "ap1#211.0", "--store", store, "--json").stdout)
    count = condorscope("sql", "--store", store, "SELECT count() FROM attempts WHERE job = '211.0'").stdout
    assert len(result["attempts"]) == int(count) > 1
    assert [incident["key"] for incident in result["incidents"]] == ["\\\\files1"]


def test_a_job_id_on_two_submit_hosts_says_so_and_an_unknown_one_is_an_error(store):
    text = condorscope("explain", "--job", "1.0", "--store", store).stdout
    assert "exists on submit1.example.org, submit2.example.org" in text
    assert "=> " in text
    missing = condorscope("explain", "--job", "999.0", "--store", store)
    assert (missing.returncode, "has no attempt of job 999.0" in missing.stderr) == (1, True)


def test_a_report_from_a_store_keeps_to_its_time_range(store, tmp_path):
    page = tmp_path / "page.html"
    assert condorscope("report", "--store", store, "--html", page).returncode == 0
    assert "2 incidents" in page.read_text()
    first = condorscope("sql", "--store", store, "SELECT min(started) FROM attempts WHERE submit_host LIKE 'submit%'")
    assert condorscope("report", "--store", store, "--html", page, "--since", first.stdout.strip()).returncode == 0
    assert "1 incident," in page.read_text()
    assert "files1" not in page.read_text()


def test_a_stored_dag_and_a_stored_job_are_told_as_their_files_tell_them(tmp_path):
    (tmp_path / "logs").mkdir()
    real_dag(tmp_path)
    shutil.copy(tmp_path / "run.dag.nodes.log", tmp_path / "logs")
    options = ("--timezone", "UTC", "--store", tmp_path / "store")
    assert condorscope("analyze", tmp_path / "logs", *options).returncode == 0
    (dag,) = json.loads(condorscope("explain", "--job", "1", "--json", *options).stdout)["dags"]
    (align,) = (node for node in dag["nodes"] if node["state"] == "held")
    assert (dag["state"], align["name"], align["cause"]) == ("stuck", "align", "input_missing")
    stored = condorscope("explain", "--job", align["job"], *options).stdout
    assert stored == condorscope("explain", "--job", align["job"], "--timezone", "UTC", tmp_path / "logs").stdout
    assert stored.startswith("Job 36.0 is held")


def test_the_manual_shows_real_output(explain):
    reason, shown = re.findall(r"(?s)```text\n(.*?)```", (DOCS / "explain.md").read_text())
    assert explain(reason) == shown
