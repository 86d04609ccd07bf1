"""Serves the pages from threads of their own."""

import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from pipeline.errors import UserError
from pipeline.settings.root import Settings
from pipeline.store.store import Store
from pipeline.web.app import create_app
from pipeline.web.guards import Guard
from shippers.credentials import tls_context

log = logging.getLogger(__name__)

_THREADS = 8
_MAX_HEADERS = 64 << 10


class _Server(wsgi.Server):
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """A browser that hangs up is no news."""
        if level >= logging.ERROR:
            log.error("%s", msg, exc_info=traceback)


@contextmanager
def serving(
    store: Store, settings: Settings, guard: Guard, directory: Path | None = None, notice: str | None = None
) -> Iterator[str]:
    """Yields the first page's address."""
    app, own = create_app(store, settings, guard, directory, notice), settings.serve
    server = _Server((guard.host, guard.port), app, _THREADS, "condorscope", request_queue_size=128, shutdown_timeout=2)
    server.max_request_header_size = _MAX_HEADERS
    if own.cert_file or own.key_file:
        tls_context("serve.", None, own.cert_file, own.key_file)  # for its plain words about a bad file
        server.ssl_adapter = BuiltinSSLAdapter(own.cert_file, own.key_file)
        server.ssl_adapter.context.minimum_version = ssl.TLSVersion.TLSv1_2
    elif guard.has_password and not guard.is_local and not own.proxies:
        log.warning("Without serve.cert_file, the password and the pages cross the network unencrypted.")
    try:
        server.prepare()
    except OSError as error:
        reason = str(error).rpartition("] ")[2].rstrip(")")
        raise UserError(f"cannot listen on {own.listen}: {reason}; --listen names another address") from None
    thread = threading.Thread(target=server.serve, name="pages", daemon=True)
    thread.start()
    try:
        host = socket.gethostname() if guard.is_wildcard else f"[{guard.host}]" if ":" in guard.host else guard.host
        yield f"{'https' if own.cert_file else 'http'}://{host}:{server.bind_addr[1]}/"
    finally:
        server.stop()
        thread.join()
