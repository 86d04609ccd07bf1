"""Takes up edits of a site's rules file in a process that runs for months."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import UserError
from pipeline.knowledge.tables import in_use, read_rules
from pipeline.text import printable

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0


@contextmanager
def following_edits(path: str | None) -> Iterator[None]:
    """Meanwhile `load_knowledge(path)` gives the last good version, and a new object only if the rules differ."""
    if path is None:
        yield
        return
    read, ended = _signature(path), threading.Event()
    in_use[path] = read_rules(path)
    thread = threading.Thread(target=_follow, args=(path, read, ended), name="rules", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        del in_use[path]


def _follow(path: str, read: object, ended: threading.Event) -> None:
    seen, broken = read, False
    while not ended.wait(POLL_SECONDS):
        before, seen = seen, _signature(path)
        # A file must rest for a whole poll: an editor empties it before it writes, and an empty file is valid.
        if seen == read or seen != before:
            continue
        read = seen
        try:
            knowledge = read_rules(path)
        except UserError as error:
            log.warning("Keeping the last good rules: %s", printable(str(error)))
            broken = True
            continue
        if knowledge != in_use[path] or list(knowledge.rules) != list(in_use[path].rules):
            log.info("Taking up the edited rules in %s.", printable(path))
            in_use[path] = knowledge
        elif broken:
            log.info("%s is good again, and has the rules that are in use.", printable(path))
        broken = False


def _signature(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
