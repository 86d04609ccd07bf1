"""Logging in, TLS, and a server that is away."""

import asyncio
import ssl
import threading
from contextlib import suppress

import pytest

from deploy.stack.process import free_port
from pipeline.errors import UserError
from pipeline.store.engine import StoreUnavailable
from pipeline.store.open import open_store
from schemas.silence import Silence
from tests.certificates import issue
from tests.store.accounts import ServerWithAccounts
from tests.store.samples import batch, failure
from tests.support import require


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    require(not ServerWithAccounts.missing(), ServerWithAccounts.missing())
    with ServerWithAccounts(tmp_path_factory.mktemp("server")) as started:
        with open_store(started.settings("writer", keep_lines_days=5), None, write=True) as store:
            store.migrate()
        yield started


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    authority = issue(folder, "ca")
    for name, issuer in (("server", authority), ("client", authority), ("other-ca", None)):
        issue(folder, name, issuer)
    return folder


@pytest.fixture(scope="module")
def tls_port(server, keys):
    """The local server has no TLS listener, so a proxy that wants a client certificate stands in front of it."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=keys / "ca.pem")
    context.load_cert_chain(keys / "server.both")
    context.verify_mode = ssl.CERT_REQUIRED

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        from_server, to_server = await asyncio.open_connection(server.host, server.port)
        await asyncio.gather(pump(reader, to_server), pump(from_server, writer))

    port, loop = free_port(), asyncio.new_event_loop()
    listener = loop.run_until_complete(asyncio.start_server(serve, server.host, port, ssl=context))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield port
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    listener.close()
    loop.close()


def count(settings, pool):
    with open_store(settings, None, write=False) as store:
        return store.query("SELECT count() FROM log_lines WHERE pool = {pool:String}", {"pool": pool}).rows[0][0]


def test_the_reader_reads_and_cannot_write(server):
    with open_store(server.settings("writer"), None, write=True) as store:
        store.write([failure("read")], 1)
    with open_store(server.settings("reader"), None, write=True) as store:
        assert list(store.attempts(pool="read")) == [failure("read")]
        with pytest.raises(UserError, match="readonly"):
            store.write([failure("read")], 1)
        with pytest.raises(UserError, match="readonly"):
            store.add_silence(Silence(id="s", starts=0, ends=1, updated=0))


def test_tls_with_a_client_certificate(server, tls_port, keys):
    files = {"ca_file": keys / "ca.pem", "cert_file": keys / "client.pem", "key_file": keys / "client.key"}
    secure = {"port": tls_port} | {name: str(path) for name, path in files.items()}
    with open_store(server.settings("writer", **secure), None, write=True) as store:
        store.write([batch("tls", range(3))], 1)
    assert count(server.settings("reader", **secure), "tls") == 3
    for change, message in (
        ({"ca_file": str(keys / "other-ca.pem")}, "certificate verify failed"),
        ({"ca_file": None}, "certificate verify failed"),
        ({"host": "localhost"}, "Hostname mismatch"),
        ({"cert_file": None, "key_file": None}, "cannot reach"),
        ({"ca_file": None, "cert_file": None, "key_file": None}, "clickhouse.tls"),
        ({"ca_file": str(keys / "missing.pem")}, "cannot use clickhouse.ca_file .*missing.pem"),
        ({"cert_file": None}, "needs clickhouse.cert_file"),
    ):
        with pytest.raises(UserError, match=message):
            count(server.settings("reader", **secure | change), "tls")


def test_passwords(server, tmp_path, monkeypatch):
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbf" + server.passwords["reader"].encode() + b"\r\n")
    assert count(server.settings("reader", password_file=str(tmp_path / "windows")), "none") == 0
    with pytest.raises(UserError, match=r"cannot read clickhouse\.password_file"):
        count(server.settings("reader", password_file=str(tmp_path / "missing")), "none")
    from_variable = server.settings("reader", password_file=None, password_env="READER_PASSWORD")
    with pytest.raises(UserError, match="READER_PASSWORD is empty or not set"):
        count(from_variable, "none")
    monkeypatch.setenv("READER_PASSWORD", server.passwords["reader"])
    assert count(from_variable, "none") == 0
    monkeypatch.setenv("READER_PASSWORD", "not-this-one")
    with pytest.raises(StoreUnavailable, match="refused the user condorscope_reader") as raised:
        count(from_variable, "none")
    assert "not-this-one" not in str(raised.value)
    server.restart()


def test_the_http_port_is_named_as_the_mistake(server):
    with pytest.raises(StoreUnavailable, match=r"clickhouse\.port"):
        count(server.settings("reader", port=server.http_port, timeout=2), "none")


def test_writing_goes_on_after_a_freeze_and_a_crash(server):
    with open_store(server.settings("writer"), None, write=True) as store:
        store.write([batch("away", [0])], 1)
        server.freeze()
        with pytest.raises(StoreUnavailable, match="cannot reach"):
            count(server.settings("reader", timeout=0.3), "away")
        server.kill()
        with pytest.raises(StoreUnavailable, match="cannot reach"):
            store.write([batch("away", [1])], 2)
        server.start()
        store.write([batch("away", [1])], 2)
    assert count(server.settings("reader"), "away") == 2
