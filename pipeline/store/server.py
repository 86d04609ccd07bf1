"""A ClickHouse server, over its native protocol."""

import logging
import re
import ssl
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

from clickhouse_driver import Client, errors

from pipeline.settings.clickhouse import ClickHouseSettings
from pipeline.store.engine import OWN_SETTINGS, Params, QueryRefused, Row, StoreUnavailable, Versioned
from pipeline.store.native import unknown_type, with_zones
from shippers.credentials import read_secret, tls_context

_BAD_LOGIN = (192, 193, 194, 516)
_HUNG_UP = re.compile("EOF|reset by peer|wrong version number")

# The driver logs a traceback for each failed connection, which our own error already describes.
logging.getLogger("clickhouse_driver").setLevel(logging.CRITICAL)


class ServerEngine:
    """Connects when first used, and again after any error."""

    def __init__(self, settings: ClickHouseSettings) -> None:
        secure = bool(settings.tls or settings.ca_file or settings.cert_file or settings.key_file)
        port = settings.port or (9440 if secure else 9000)
        self.name = f"ClickHouse at {settings.host}:{port}"
        self.database = settings.database
        self._user = settings.user
        self._options = {
            "host": settings.host,
            "port": port,
            "user": settings.user,
            "password": read_secret("clickhouse.password", settings.password_file, settings.password_env) or "",
            "client_name": "condorscope",
            "connect_timeout": min(settings.timeout, 10),
            "send_receive_timeout": settings.timeout,
            "sync_request_timeout": min(settings.timeout, 5),
            "settings": {"server_side_params": True},
            **(_tls_options(settings) if secure else {}),
        }
        self._idle: list[Client] = []

    def execute(
        self, sql: str, params: Params, read_only: bool = False, seconds: int = 0
    ) -> Generator[Row, None, None]:
        settings = {"readonly": 1} if read_only else OWN_SETTINGS
        if seconds:
            settings = settings | {"max_execution_time": seconds}
        with self._client() as client:
            rows = client.execute_iter(sql, dict(params), with_column_types=True, settings=settings)
            header: list[tuple[str, str]] = next(rows, [])
            yield tuple(name for name, _ in header)
            yield from with_zones(rows, header, client.connection.server_info.get_timezone())

    def insert(self, table: str, records: Sequence[Versioned]) -> None:
        with self._client() as client:
            columns = list(zip(*records, strict=True))
            client.execute(
                f"INSERT INTO {table} (record, version) VALUES", columns, columnar=True, settings=OWN_SETTINGS
            )

    def create_database(self) -> None:
        with self._errors(), Client(**self._options) as client:
            client.execute(f"CREATE DATABASE IF NOT EXISTS `{self.database}`")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().disconnect()

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = Client(**self._options)
        try:
            with self._errors():
                # The driver remembers a USE for its reconnects. Naming a missing database while logging in would
                # stop the local stack's server.
                if client.connection.database != self.database:
                    client.execute(f"USE `{self.database}`")
                    client.connection.database = self.database
                yield client
        except BaseException:
            client.disconnect()
            raise
        self._idle.append(client)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except errors.ServerException as error:
            if error.code in _BAD_LOGIN:
                raise StoreUnavailable(
                    f"{self.name} refused the user {self._user}: check clickhouse.user and its password"
                ) from None
            raise QueryRefused(error.code, error.message) from None
        except errors.UnknownTypeError as error:
            raise unknown_type(error) from None
        except (errors.UnexpectedPacketFromServerError, errors.UnknownPacketFromServerError):
            raise StoreUnavailable(
                f"{self.name} does not speak the native protocol: check clickhouse.port and clickhouse.tls"
            ) from None
        except (errors.Error, OSError, EOFError) as error:
            reason = getattr(error, "message", None) or str(error) or "no answer in time"
            hint = "; if it is up, check clickhouse.port and clickhouse.tls" if _HUNG_UP.search(reason) else ""
            raise StoreUnavailable(f"cannot reach {self.name}: {reason}{hint}") from None


def _tls_options(settings: ClickHouseSettings) -> dict[str, object]:
    # The driver takes only file names, and would call a bad file a failed connection.
    tls_context("clickhouse.", settings.ca_file, settings.cert_file, settings.key_file)
    return {
        "secure": True,
        "ca_certs": settings.ca_file or ssl.get_default_verify_paths().cafile,
        "certfile": settings.cert_file,
        "keyfile": settings.key_file,
    }
