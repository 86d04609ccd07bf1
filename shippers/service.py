"""Puts the shipper together and runs it, for good or once."""

from __future__ import annotations

import logging
import os
import signal
import time
from collections.abc import Mapping
from typing import Any

from schemas import __version__, wire
from shippers import host
from shippers.errors import ShipError
from shippers.files import list_logs
from shippers.link import KafkaLink
from shippers.redact import Redactor
from shippers.settings import Settings, load_settings
from shippers.shipper import Shipper
from shippers.spool import Spool
from shippers.state import Checkpoint, locked
from shippers.tail import POLL_BYTES, Tailer

log = logging.getLogger(__name__)


class _Signals:
    """condor_master stops its daemons with TERM or QUIT, and sends them HUP at each reconfig."""

    def __init__(self) -> None:
        self.stop = False
        for name in ("SIGTERM", "SIGINT", "SIGQUIT", "SIGBREAK", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), signal.SIG_IGN if name == "SIGHUP" else self._handle)

    def _handle(self, *_: object) -> None:
        self.stop = True


def serve(config: str | None, flags: Mapping[str, Any], once: bool) -> int:
    _log_to(None)
    settings = load_settings(config, flags, os.environ)
    _log_to(settings.ship.log_file)
    try:
        return _serve(settings, once)
    except ShipError as error:
        if settings.ship.log_file:  # under a service manager, nobody may see standard error
            log.error("%s", error)
        raise


def _serve(settings: Settings, once: bool) -> int:
    ship, pool, topic = settings.ship, settings.pool, wire.raw_topic(settings.kafka.topic_prefix)
    log_dir = os.path.realpath(ship.log_dir or host.log_directory())
    configured = host.configured_files(log_dir)
    _check_logs(log_dir, configured, once)
    if ship.timezone:
        host.check_timezone(ship.timezone)
    name, timezone = ship.host or host.host_name(), ship.timezone or host.local_timezone()
    state_dir = os.path.abspath(ship.state_dir or host.state_directory(log_dir))
    link = KafkaLink(settings.kafka, wire.host_key(pool, name))
    redactor = Redactor(settings.logs.attributes, settings.logs.site_attribute)
    signals = _Signals()
    with locked(state_dir):
        checkpoint = Checkpoint(state_dir, f"{log_dir} in pool {pool} on topic {topic}")
        tailer = Tailer(log_dir, pool, name, timezone, checkpoint.load(), redactor=redactor, configured=configured)
        spool = Spool(state_dir, int(ship.spool_megabytes * 1e6))
        shipper = Shipper(tailer, checkpoint, spool, link, None if once else ship.heartbeat_seconds)
        log.info(
            "shipper %s: %s of %s, pool %s, to %s; state in %s", __version__, log_dir, name, pool, topic, state_dir
        )
        for stream, path in configured.items():
            log.info("%s is %s", stream, path)
        try:
            if once:
                _backfill(shipper, link, signals, ship.once_timeout_seconds)
            else:
                _follow(shipper, signals, ship.poll_seconds)
        finally:
            shipper.save()
            link.close()
        waiting = shipper.outbox.waiting_bytes() + tailer.lag_bytes()
        log.info(
            "sent %s bytes of log; %s wait for the next run", f"{shipper.outbox.acknowledged_bytes:,}", f"{waiting:,}"
        )
    return 1 if once and (signals.stop or tailer.problems) else 0


def _follow(shipper: Shipper, signals: _Signals, poll_seconds: float) -> None:
    while not signals.stop:
        started = time.monotonic()
        if shipper.round() < POLL_BYTES:
            time.sleep(max(0, started + poll_seconds - time.monotonic()))


def _backfill(shipper: Shipper, link: KafkaLink, signals: _Signals, timeout: float) -> None:
    """Looks again only if a rotation got in the way, so it ends however fast the logs grow."""
    acknowledged, deadline = 0, time.monotonic() + timeout
    while not signals.stop:
        could_read = shipper.outbox.safe
        read = shipper.round(look=shipper.tailer.unsure, at_rest=True)
        if could_read and not read and shipper.outbox.empty and not shipper.tailer.unsure:
            return
        if shipper.outbox.acknowledged_bytes > acknowledged:
            acknowledged, deadline = shipper.outbox.acknowledged_bytes, time.monotonic() + timeout
        elif link.problem and (link.refused or time.monotonic() > deadline):
            raise ShipError(f"{link.problem}. The next run sends what is left")
        elif not read:
            time.sleep(0.05)


def _check_logs(log_dir: str, configured: Mapping[str, str], once: bool) -> None:
    try:
        found = list_logs(log_dir)
    except OSError as error:
        raise ShipError(f"cannot read the log directory {log_dir}: {error.strerror}") from None
    if not found and not any(map(os.path.isfile, configured.values())):
        problem = f"{log_dir} holds no ShadowLog, SchedLog, StartLog, StarterLog, EventLog or history"
        if once:
            raise ShipError(problem)
        log.warning("%s yet", problem)


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in super().format(record))


def _log_to(path: str | None) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if path:
        from logging.handlers import RotatingFileHandler

        try:
            handler = RotatingFileHandler(path, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
        except OSError as error:
            raise ShipError(f"cannot write {path}: {error.strerror}") from None
    handler.setFormatter(_Printable("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.raiseExceptions = False  # a full disk must not fill standard error too
    logger = logging.getLogger("shippers")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
