"""One request for a page: what its address asks for, and the links that keep that."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from werkzeug.exceptions import BadRequest, NotFound

from pipeline.links import page_url
from pipeline.settings.root import Settings
from pipeline.store.store import Store
from pipeline.text import iso_time
from pipeline.times import DAY, read_past
from pipeline.web.queries.activity import extent
from pipeline.web.queries.health import freshness
from pipeline.web.scope import LAST_SECOND, Scope, Subject

MAX_PARAMETER = 4096
MAX_PAGE = 5000
_KEPT = ("pool", "since", "until")


class Visit:
    def __init__(self, store: Store, settings: Settings, page: str, args: Mapping[str, str]) -> None:
        self.store, self.settings, self.page, self.now = store, settings, page, time.time()
        self.args = {name: value for name, value in args.items() if value.strip()}
        if any(len(value) > MAX_PARAMETER for value in self.args.values()):
            raise BadRequest(f"A name in the address is longer than {MAX_PARAMETER:,} characters.")
        self.pool = self.args.get("pool")
        self.fresh = freshness(store, self.pool, self.now)
        if self.pool and self.pool not in self.fresh.pools and self.fresh.newest is None:
            raise NotFound(f"There is no pool {self.pool} in the store.")
        self.kept = {name: self.args[name] for name in _KEPT if name in self.args}

    @property
    def has_range(self) -> bool:
        return "since" in self.args or "until" in self.args

    def required(self, name: str) -> str:
        if name not in self.args:
            raise BadRequest(f"This page needs ?{name}=… in its address.")
        return self.args[name]

    def page_number(self, name: str = "page") -> int:
        text = self.args.get(name, "1")
        if not (text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= MAX_PAGE):
            raise BadRequest(f"{name} must be a number from 1 to {MAX_PAGE:,}.")
        return int(text)

    def scope(self, subject: Subject | None = None, span: int = DAY, trim: bool = True) -> Scope:
        """The range in the address. Without one, the last `span` seconds: with `trim`, from their first attempt."""
        try:
            until = read_past(self.args["until"], self.fresh.end) if "until" in self.args else self.fresh.end
            since = read_past(self.args["since"], until) if "since" in self.args else until - span
        except ValueError as error:
            raise BadRequest(f"{error}.") from None
        first, end = (min(max(edge, 0), LAST_SECOND) for edge in (math.floor(since), math.ceil(until)))
        if first >= end:
            raise BadRequest(f"The range ends at {iso_time(end)}, which is not after its start, {iso_time(first)}.")
        scope = Scope(self.pool, first, end)
        if trim and not self.has_range and (filled := extent(self.store, scope)):
            scope = replace(scope, since=max(first, min(filled[0], end - 600)))
        return replace(scope, subject=subject or Subject())

    def link(self, page: str, /, **query: str | None) -> str:
        """To another page, with the same pool and time range."""
        return page_url("", page, **self.kept | query)

    def link_at(self, since: float, until: float) -> Callable[..., str]:
        """As `link`, for a page that has a time of its own."""
        return partial(self.link, since=iso_time(max(since, 0)), until=iso_time(min(until, LAST_SECOND)))

    def here(self, /, **changes: str | None) -> str:
        """To this page with other parameters, from the start of its lists."""
        own = {name: self.args[name] for name in ("id", "name", "q", "group", *_KEPT) if name in self.args}
        return page_url("", self.page, **own | changes)

    def zoom(self, since: int, until: int) -> str:
        return self.here(since=iso_time(since), until=iso_time(until))
