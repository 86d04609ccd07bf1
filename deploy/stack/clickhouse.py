"""A ClickHouse server, from the engine library that ClickHouse publishes on npm."""

import http.client
import platform
import shutil
import sys
import tarfile
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from deploy.stack.cache import cached, run_tool, unavailable
from deploy.stack.process import LOOPBACK, Process, free_port
from pipeline.errors import UserError

VERSION = "26.7.3-stable.1"
_CACHED = f"clickhouse-{VERSION}"
_LIBRARY = "libchdb.so"
_BUILDS = {
    ("Linux", "x86_64"): "linux-x64-gnu",
    ("Linux", "aarch64"): "linux-arm64-gnu",
    ("Darwin", "arm64"): "darwin-arm64",
    ("Darwin", "x86_64"): "darwin-x64",
}
# The library has no server mode. It runs clickhouse-local, which listens for as long as a query lasts.
_FOREVER = "SELECT sleep(1) FROM numbers(1000000000) SETTINGS max_block_size=1 FORMAT Null"


def _build() -> str | None:
    return _BUILDS.get((platform.system(), platform.machine()))


def _fetch(folder: Path) -> None:
    run_tool(["npm", "pack", "--silent", f"@chdb/lib-{_build()}@{VERSION}"], folder, f"fetch ClickHouse {VERSION}")
    (archive,) = folder.glob("*.tgz")
    with tarfile.open(archive) as package, (folder / _LIBRARY).open("wb") as library:
        member = package.extractfile(f"package/{_LIBRARY}")
        assert member
        shutil.copyfileobj(member, library, 1 << 20)
    archive.unlink()


class ClickHouseServer(Process):
    """The native protocol is on `port`, HTTP on `http_port`. Ports and data stay the same through a restart.

    `users_file` is a users.xml in which `default` has no password from 127.0.0.1 and may `SYSTEM LISTEN`.
    `config` is XML to put inside the server's <clickhouse> element, and `protocols` names what to listen on.
    Unlike a packaged server, it is away for a moment after a failed login: see clickhouse_launcher.py.
    """

    host = LOOPBACK

    def __init__(
        self,
        directory: Path,
        users_file: Path | None = None,
        config: str = "",
        protocols: Sequence[str] = ("TCP", "HTTP"),
    ) -> None:
        if reason := self.missing():
            raise UserError(reason)
        self.directory = directory.absolute()
        self.port = free_port()
        self.http_port = free_port()
        self.directory.mkdir(parents=True, exist_ok=True)
        users = f"<users_config>{escape(str(users_file.absolute()))}</users_config>" if users_file else ""
        config_file = self.directory / "config.xml"
        config_file.write_text(f"<clickhouse>{users}{config}</clickhouse>\n")
        listen = "".join(f"SYSTEM START LISTEN {protocol}; " for protocol in protocols)
        arguments = [
            f"--config-file={config_file}",
            f"--path={self.directory / 'data'}",
            f"--listen_host={self.host}",
            f"--tcp_port={self.port}",
            f"--http_port={self.http_port}",
            f"--query={listen}{_FOREVER}",
        ]
        launcher = [sys.executable, "-I", str(Path(__file__).with_name("clickhouse_launcher.py"))]
        command = [*launcher, str(cached(_CACHED, _fetch) / _LIBRARY), "clickhouse", *arguments]
        super().__init__("ClickHouse", command, self.directory / "clickhouse.log")

    @staticmethod
    def missing() -> str | None:
        """Why it cannot run here, if so."""
        if not _build():
            return f"the local stack has no ClickHouse for {platform.system()} on {platform.machine()}"
        return unavailable(_CACHED, _fetch, "npm")

    def ready(self) -> bool:
        connection = http.client.HTTPConnection(self.host, self.http_port, timeout=2)
        try:
            connection.request("GET", "/ping")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
