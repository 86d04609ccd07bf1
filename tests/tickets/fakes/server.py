"""What the fakes share: an HTTP server with routes, outages, throttling, search lag and stalled creates."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SECRET = "fake-secret-0123456789"
SECRET_VARIABLE = "CONDORSCOPE_SECRET_FAKE"


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


def demand(condition, status, message):
    if not condition:
        raise Refusal(status, message)


class _HangUp(Exception):
    pass


class Gate:
    """Holds one request until the test lets it go on, or has its connection closed without a reply."""

    def __init__(self):
        self.reached = threading.Event()
        self._opened = threading.Event()
        self._dropping = False

    @property
    def holding(self):
        return self.reached.is_set() and not self._opened.is_set()

    def release(self):
        self._opened.set()

    def drop(self):
        self._dropping = True
        self._opened.set()

    def hold(self):
        self.reached.set()
        self._opened.wait()
        if self._dropping:
            raise _HangUp


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    content: bytes

    @property
    def json(self):
        demand(self.headers.get("Content-Type") == "application/json", 415, "not JSON")
        return json.loads(self.content)


@dataclass
class FakeTicket:
    number: int
    title: str
    body: object
    created: float
    labels: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    closed: bool = False


class FakeServer:
    """A subclass lists `routes` as (method, path pattern, method name); the one named `create` can be stalled."""

    routes = ()
    writes_per_minute = None

    def __init__(self, search_lag=0.0, clock=time.time):
        self.search_lag, self.clock = search_lag, clock
        self.tickets, self.requests = [], []
        self.mentions = []  # whom the service would have notified, and commands that it would have run
        self.down = False
        self.throttled_until = 0
        self.environment = {SECRET_VARIABLE: SECRET}
        self._gates, self._every_gate, self._writes = {}, [], []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for gate in self._every_gate:
            gate.drop()
        self._server.shutdown()
        self._server.server_close()

    @property
    def holding(self):
        return any(gate.holding for gate in self._every_gate)

    def stall_create(self, when):
        return self.stall("create", when)

    def stall(self, route, when):
        assert when in ("before", "after")
        self._every_gate.append(gate := Gate())
        self._gates[route, when] = gate
        return gate

    def throttle(self, seconds):
        self.throttled_until = self.clock() + seconds

    def throttling(self, seconds):
        return Refusal(429, "too many requests", {"Retry-After": str(seconds)})

    def authorised(self, request):
        return True

    def add_ticket(self, title, body, labels=()):
        self.tickets.append(ticket := FakeTicket(len(self.tickets) + 1, title, body, self.clock(), list(labels)))
        return ticket

    def ticket(self, number):
        demand(0 < int(number) <= len(self.tickets), 404, "no such ticket")
        return self.tickets[int(number) - 1]

    def close_by_hand(self, number):
        self.ticket(number).closed = True

    def searchable(self):
        return [ticket for ticket in self.tickets if self.clock() >= ticket.created + self.search_lag]

    def answer(self, request):
        self.requests.append(request)
        demand(not self.down, 503, "down for maintenance")
        # Like some proxies, it repeats the credentials that it refuses.
        demand(self.authorised(request), 401, f"bad credentials: {dict(request.headers)}")
        self._keep_to_rate(request)
        for method, pattern, name in self.routes:
            if method == request.method and (found := re.fullmatch(pattern, request.path)):
                self._pass_gate(name, "before")
                with self._lock:
                    result = getattr(self, name)(request, *found.groups())
                self._pass_gate(name, "after")
                return result
        raise Refusal(404, f"no route for {request.method} {request.path}")

    def _keep_to_rate(self, request):
        now = self.clock()
        if self.writes_per_minute and request.method != "GET" and now >= self.throttled_until:
            self._writes = [when for when in self._writes if when > now - 60]
            if len(self._writes) >= self.writes_per_minute:
                self.throttled_until = self._writes[0] + 60
            else:
                self._writes.append(now)
        if now < self.throttled_until:
            raise self.throttling(int(self.throttled_until - now + 0.999))

    def _pass_gate(self, route, when):
        if gate := self._gates.pop((route, when), None):
            gate.hold()


def _handler_for(fake):
    class Handler(BaseHTTPRequestHandler):
        wbufsize = -1  # headers and body leave together, so no pause between them counts as an endless answer

        def handle_any(self):
            size = int(self.headers.get("Content-Length", 0))
            if len(content := self.rfile.read(size)) < size:
                return
            address, headers = urlsplit(self.path), {}
            try:
                request = Request(self.command, address.path, dict(parse_qsl(address.query)), self.headers, content)
                status, result = fake.answer(request)
            except Refusal as refusal:
                status, result, headers = refusal.status, refusal.message, refusal.headers
                result = {"message": result} if isinstance(result, str) else result
            except _HangUp:
                return
            data = result if isinstance(result, bytes) else json.dumps(result).encode()
            with suppress(OSError):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": str(len(data))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else data)
                self.wfile.flush()

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = handle_any

        def log_message(self, *_):
            pass

    return Handler
