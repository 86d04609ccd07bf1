"""Windows Python and cmd under Wine."""

import shutil
import subprocess

from tests.shippers.support import clean_environment, conda_python
from tests.support import require


class Wine:
    def __init__(self, prefix):
        home = conda_python("python-3.9-windows", "--platform", "win-64", "python=3.9")
        self.python = ["wine", str(home / "python.exe"), "-I", "-S"]
        self.environment = clean_environment(
            WINEPREFIX=str(prefix),
            WINEPATH=str(home / "Library" / "bin"),
            WINEDEBUG="-all",
            WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=",
        )

    def command(self, *arguments):
        """Through pipes, as Python under Wine cannot use a Unix file for its standard streams."""
        return ["sh", "-c", ': | "$@" 2>&1 | cat', "sh", *self.python, *map(str, arguments)]

    def run(self, *arguments):
        return subprocess.run(self.command(*arguments), env=self.environment, capture_output=True, text=True).stdout


def serve_wine(prefix):
    require(shutil.which("wine") and shutil.which("wineserver"), "needs Wine: apt install wine wine64")
    wine = Wine(prefix)
    # Started here, so that Wine's background processes hold none of the tests' pipes.
    for command in (["wineserver", "--persistent=3600"], ["wine", "wineboot", "--init"]):
        subprocess.run(command, env=wine.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    yield wine
    subprocess.run(["wineserver", "--kill"], env=wine.environment)  # only this prefix's processes
    shutil.rmtree(prefix, ignore_errors=True)
