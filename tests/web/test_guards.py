"""Who is answered, and what a page says when it cannot be made. Every server here listens on loopback."""

import html
import socket
import ssl

import httpx
import pytest

from pipeline.cli.main import main
from pipeline.errors import UserError
from pipeline.paste.files import MAX_PASTE
from pipeline.settings.clickhouse import ClickHouseSettings
from pipeline.settings.root import Settings
from pipeline.settings.serve import ServeSettings
from pipeline.store.bounded import QueryTooLarge
from pipeline.store.open import open_store
from pipeline.web import app
from pipeline.web.guards import Guard
from pipeline.web.server import serving
from tests.certificates import issue

HOLD = "Error from slot1@exec1: Job has gone over cgroup memory limit of 2048 megabytes. Last measured usage: 2300 MB"


@pytest.fixture
def away():
    """A store whose port is ours and takes no connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        settings = Settings(clickhouse=ClickHouseSettings(port=reserved.getsockname()[1]))
        with open_store(settings, None, write=False) as store:
            yield store


@pytest.fixture
def client(away, monkeypatch):
    """The application alone: nothing is bound, whatever address its settings name."""
    monkeypatch.setenv("PASSWORD", "sésame")

    def make(**serve):
        settings = Settings(serve=ServeSettings(**serve))
        return app.create_app(away, settings, Guard(settings.serve)).test_client()

    return make


@pytest.mark.parametrize(
    ("serve", "says"),
    [
        ({"listen": "0.0.0.0:8642"}, "0.0.0.0 is not loopback"),
        ({"listen": "[::]:8642"}, ":: is not loopback"),
        ({"listen": "mon.example.org:80"}, "set serve.password_file"),
        ({"listen": "0.0.0.0:8642", "proxies": ("0.0.0.0/0",)}, "not every address"),
        ({"listen": "0.0.0.0:8642", "password_env": "NOT_SET_ANYWHERE"}, "is empty or not set"),
        ({"proxies": ("proxy",)}, "serve.proxies"),
        *(({"listen": text}, "write ADDRESS:PORT") for text in ("localhost", ":80", "127.0.0.1:99999", "")),
    ],
)
def test_settings_that_would_expose_the_pages_are_refused(serve, says):
    with pytest.raises(UserError, match=says):
        Guard(ServeSettings(**serve))


def test_a_foreign_host_header_is_refused(client):
    def status(host, **serve):
        return client(**serve).get("/explain", headers={"Host": host}, auth=("admin", "sésame")).status_code

    assert {status(host) for host in ("localhost:8642", "127.0.0.1:9000", "[::1]:8642", "LOCALHOST.")} == {200}
    foreign = ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "evil@localhost", "192.0.2.7", "[")
    assert {status(host) for host in foreign} == {421}
    public = {"url": "https://Mon.example.org/condor"}
    assert status("mon.example.org", **public) == 403  # a proxy that nobody declared
    assert status("mon.example.org", **public, proxies=("127.0.0.1",)) == 200
    everywhere = {"listen": "0.0.0.0:8642", "password_env": "PASSWORD"}
    assert (status("192.0.2.7:8642", **everywhere), status("evil.example", **everywhere)) == (200, 421)


def test_with_a_password_nothing_is_answered_without_it(client):
    guarded = client(password_env="PASSWORD")
    for path in ("/", "/pulse", "/explain", "/static/pages.css", "/nosuch"):
        for auth in (None, ("admin", "sesame"), ("root", "sésame")):
            response = guarded.get(path, auth=auth)
            assert (response.status_code, response.www_authenticate.type) == (401, "basic")
    assert guarded.get("/explain", auth=("admin", "sésame")).status_code == 200


def test_behind_a_declared_proxy_only_the_proxy_is_answered(client):
    guarded = client(listen="0.0.0.0:8642", proxies=("192.0.2.0/28",))
    for peer, status in {"192.0.2.5": 200, "::ffff:192.0.2.5": 200, "192.0.2.77": 403, "127.0.0.1": 403}.items():
        response = guarded.get("/explain", environ_base={"REMOTE_ADDR": peer}, headers={"X-Forwarded-For": "192.0.2.5"})
        assert response.status_code == status


def test_every_answer_carries_the_policy_and_only_a_paste_can_be_sent(client):
    for path in ("/", "/explain", "/nosuch", "/static/icon.svg"):
        with client().get(path) as response:
            policy = response.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
    assert {client().post(f"/{name}").status_code for name in app.PAGES} == {405}
    assert client().post("/explain", data={"text": HOLD}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_a_store_that_is_away_a_slow_query_and_a_fault_each_have_a_page(client, monkeypatch):
    response = client().get("/")
    assert (response.status_code, "cannot reach ClickHouse" in response.text) == (503, True)
    for error, status, says in ((QueryTooLarge("it is slow"), 504, "shorter time"), (KeyError("secret"), 500, "fault")):

        def fail(_, error=error):
            raise error

        monkeypatch.setattr(app, "pulse", fail)
        response = client().get("/")
        assert (response.status_code, says in response.text, "secret" in response.text) == (status, True, False)


def test_a_paste_is_explained_without_the_store_and_is_not_kept(client):
    response = client().post("/explain", data={"text": f"{HOLD}\r\n</textarea><img>"})
    assert "out_of_memory" in response.text
    assert "<img" not in response.text
    assert response.headers["Cache-Control"] == "no-store"
    prose = client().post("/explain", data={"text": "Dear admin,\nit is broken."})
    assert (prose.status_code, "Dear admin,\nit is broken." in html.unescape(prose.text)) == (422, True)


def test_an_oversized_paste_gets_a_page_over_https(away, tmp_path):
    issue(tmp_path, "pages")
    certificate, key = tmp_path / "pages.pem", tmp_path / "pages.key"
    settings = Settings(serve=ServeSettings(listen="0", cert_file=str(certificate), key_file=str(key)))
    with (
        serving(away, settings, Guard(settings.serve)) as address,
        httpx.Client(verify=ssl.create_default_context(cafile=certificate), trust_env=False, timeout=60) as web,
    ):
        assert address.startswith("https://127.0.0.1:")
        for size in (MAX_PASTE + 1, 6 * MAX_PASTE):
            response = web.post(f"{address}explain", data={"text": "x" * size})
            assert (response.status_code, "That is more than 2 MiB" in response.text) == (413, True)


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "--listen", str(port)]) == 1
    assert f"cannot listen on {port}: Address already in use;" in capsys.readouterr().err
