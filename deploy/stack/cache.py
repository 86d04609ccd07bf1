"""Fetched servers are kept outside the checkout, once per user."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from pipeline.errors import UserError

# What it is, its Debian and Homebrew packages, and arguments with which it must succeed.
_PROGRAMS = {
    "java": ("Java 17 or newer", "default-jre-headless", "openjdk", ["--describe-module", "java.base"]),
    "mvn": ("Maven", "maven", "maven", ["--version"]),
    "npm": ("npm", "npm", "node", ["--version"]),
}
_LEAST_JAVA = 17


def cache_directory() -> Path:
    if chosen := os.environ.get("CONDORSCOPE_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "condorscope"


def unavailable(name: str, fill: Callable[[Path], None], fetcher: str, *programs: str) -> str | None:
    """Fetches a server if need be. Says what to install if that fails, or if a program that it needs does not run."""
    return _unavailable(cache_directory() / name, fill, fetcher, programs, os.environ.get("PATH"))


@cache
def _unavailable(
    folder: Path, fill: Callable[[Path], None], fetcher: str, programs: tuple[str, ...], _search_path: str | None
) -> str | None:
    advice = [
        "the local stack needs {}: `apt install {}` or `brew install {}`".format(*_PROGRAMS[program])
        for program in (programs if folder.exists() else (*programs, fetcher))
        if not _runs(program)
    ]
    try:
        if not advice:
            cached(folder.name, fill)
    except UserError as error:
        return str(error)
    return "; ".join(advice) or None


def _runs(program: str) -> bool:
    try:
        said = subprocess.run([program, *_PROGRAMS[program][3]], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return False
    return all(int(version) >= _LEAST_JAVA for version in re.findall(r"^java\.base@(\d+)", said))


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder `name`, filled on first use. It appears whole or not at all, however many processes ask."""
    folder = cache_directory() / name
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                print(f"Putting {name} into {folder.parent}, once.", file=sys.stderr)
                partial = folder.parent / f"{name}.partial"
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    except OSError as error:
        raise UserError(f"cannot write {folder}: {error.strerror}; set CONDORSCOPE_CACHE to another folder") from None
    return folder


def run_tool(command: list[str], directory: Path, purpose: str) -> None:
    done = subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).split())[:600]
        raise UserError(f"{command[0]} could not {purpose}: {said}")
