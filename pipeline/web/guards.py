"""Who is answered: by the address that we listen on, the peer, the Host header and the login."""

import hmac
import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from werkzeug import Request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, MisdirectedRequest, Unauthorized

from pipeline.errors import UserError
from pipeline.settings.serve import ServeSettings
from shippers.credentials import read_secret

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_HOW = "set serve.password_file, or name a proxy that logs people in with serve.proxies"

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def read_listen(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536) or (colon and not host):
        raise UserError(f"cannot listen on {text!r}: write ADDRESS:PORT or PORT, such as 127.0.0.1:8642 or [::1]:8642")
    return host.removeprefix("[").removesuffix("]") or "127.0.0.1", int(port)


class Guard:
    """Raises `UserError` for settings that would show the pages to anybody on the network."""

    def __init__(self, settings: ServeSettings) -> None:
        self.host, self.port = read_listen(settings.listen)
        self._user = settings.user
        self._password = read_secret("serve.password", settings.password_file, settings.password_env)
        try:
            self._proxies = [ipaddress.ip_network(one, strict=False) for one in settings.proxies]
        except ValueError as error:
            raise UserError(f"bad setting serve.proxies: {error}") from None
        if any(network.prefixlen == 0 for network in self._proxies):
            raise UserError("bad setting serve.proxies: name the proxy's own address or network, not every address")
        self.is_local = _is_loopback(self.host)
        self._guarded = bool(self._password or self._proxies)
        if not self.is_local and not self._guarded:
            raise UserError(f"{self.host} is not loopback, and the pages show logs and users' names: {_HOW}")
        self._public = (urlsplit(settings.url).hostname or "").rstrip(".") if settings.url else None
        self.is_wildcard = bool((address := _address(self.host)) and address.is_unspecified)
        self._names = {self.host.lower()}
        if self.is_wildcard:
            name = socket.gethostname().lower()
            self._names |= {name, name.partition(".")[0]}

    @property
    def has_password(self) -> bool:
        return bool(self._password)

    def check(self, request: Request) -> None:
        peer = _address(request.remote_addr or "")
        if self._proxies and not (peer and any(peer in network for network in self._proxies)):
            raise Forbidden("These pages are reached through a proxy, and this request did not come from it.")
        self._check_host(request.headers.get("Host", ""))
        if self._password and not self._is_logged_in(request, self._password):
            challenge = WWWAuthenticate("basic", {"realm": "condorscope", "charset": "UTF-8"})
            raise Unauthorized("These pages need a login.", www_authenticate=challenge)
        if request.method == "POST" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            raise Forbidden("A form on another site cannot send text here.")

    def _check_host(self, header: str) -> None:
        """Otherwise any web page could read ours, by pointing a name of its own at our address."""
        name = ""
        with suppress(ValueError):
            name = (urlsplit(f"//{header}").hostname or "").rstrip(".") if not set(header) & set("@/\\?#") else ""
        if _is_loopback(name) or name in self._names or (self.is_wildcard and _address(name)):
            return
        if name != self._public:
            raise MisdirectedRequest("These pages are not served under that name. If it is theirs, set serve.url.")
        if not self._guarded:
            raise Forbidden(f"Under that name, others could read these pages: {_HOW}.")

    def _is_logged_in(self, request: Request, password: str) -> bool:
        given = request.authorization
        if not given or given.type != "basic":
            return False
        return hmac.compare_digest(f"{given.username}:{given.password}".encode(), f"{self._user}:{password}".encode())


def _address(name: str) -> Address | None:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_loopback(name: str) -> bool:
    return name.lower() == "localhost" or bool((address := _address(name)) and address.is_loopback)
