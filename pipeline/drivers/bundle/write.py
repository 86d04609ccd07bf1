"""Writes the stored lines around an incident as a bundle, and replays it to see that they are enough."""

import io
import re
import tarfile
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from pipeline.assemble.step import Assembler
from pipeline.drivers.analysis import analyze_logs
from pipeline.drivers.bundle.manifest import MANIFEST, BundledHost, Manifest
from pipeline.drivers.bundle.read import BundleLogs, bundle_settings, changed_settings
from pipeline.drivers.bundle.verdict import judge
from pipeline.drivers.spool import AttemptSpool
from pipeline.errors import UserError
from pipeline.redaction import redactor_for
from pipeline.settings.root import Settings
from pipeline.state import State
from pipeline.store.store import Store
from schemas.answer import Answer
from schemas.raw import Chunk
from schemas.records import Attempt, Incident
from schemas.sources import source_of
from shippers.mask import mask

MAX_LINES = 2_000_000
_MARGINS = (900, 3 * 3600, 25 * 3600)  # seconds before the first attempt; the next is tried if the blame differs
_AFTER = 900
_OPENING = 3600  # how much of an incident that is too large is kept, from when it opened
_MAX_ATTEMPTS = 5000
_NO_YEAR_SLACK = 86400

# Each host's clock may be off. A line without a stamp has the time of the one before it, so no record is cut.
_IN_SPAN = """
pool = {pool:String} AND (empty({only:Array(String)}) OR has({only:Array(String)}, host))
AND time BETWEEN toDateTime({earliest:UInt32}, 'UTC') AND toDateTime({latest:UInt32}, 'UTC')
AND toUnixTimestamp64Milli(time) / 1000 - transform(host, {hosts:Array(String)}, {offsets:Array(Int64)}, toInt64(0))
    BETWEEN {since:Float64} AND {until:Float64}
"""
_COUNT = f"SELECT count() FROM log_lines WHERE {_IN_SPAN}"
_LINES = f"""
SELECT host, stream, file_id, toUnixTimestamp64Milli(time), text FROM log_lines WHERE {_IN_SPAN}
ORDER BY host, stream, file_id, offset
"""


class Written(NamedTuple):
    lines: int
    hosts: int
    reproduces: bool


class _Span(NamedTuple):
    since: float
    until: float
    only: Sequence[str] = ()  # hosts; none is all


def write_bundle(path: Path, store: Store, incident: Incident, answer: Answer, settings: Settings) -> Written:
    """All hosts' lines go in, since a blame rests on what succeeded elsewhere too."""
    if not path.name.endswith((".tar.gz", ".tgz")):
        raise UserError(f"a bundle's name must end in .tar.gz, unlike {path}")
    if path.exists():
        raise UserError(f"{path} exists already")
    if not path.parent.is_dir():
        raise UserError(f"there is no folder {path.parent}")
    attempts = list(islice(store.attempts(pool=incident.pool, incident=incident.id), _MAX_ATTEMPTS))
    lines, written = _StoredLines(store, incident.pool), None
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".bundle-") as scratch:
        for number, span in enumerate(_spans(lines, incident, attempts)):
            folder = Path(scratch, str(number))
            hosts, count = lines.save(span, folder, settings)
            manifest = Manifest(
                answer=answer,
                first_failure=incident.first_failure,
                last_failure=incident.last_failure,
                attempts=list(dict.fromkeys((one.submit_host, one.job, one.execute_host) for one in attempts)),
                year=datetime.fromtimestamp(span.since, UTC).year,
                hosts=hosts,
                settings=changed_settings(settings),
            )
            packed = _pack(folder, manifest)
            reproduces = _reproduces(packed, manifest, settings)
            if reproduces or not written:
                best, written = packed, Written(count, len(hosts), reproduces)
            if reproduces:
                break
        assert written
        best.replace(path)
    return written


def _spans(lines: "_StoredLines", incident: Incident, attempts: Sequence[Attempt]) -> Iterator[_Span]:
    """Ever wider ones, for as long as they bring more lines and stay within the limit."""
    began = min((attempt.started for attempt in attempts), default=incident.first_failure)
    ended = max(incident.last_failure, incident.last_ended or 0) + _AFTER
    first = _Span(began - _MARGINS[0], ended)
    opening = first._replace(until=min(ended, incident.opened + _OPENING))
    named = {host for attempt in attempts for host in (attempt.submit_host, attempt.execute_host) if host}
    smaller = (first, opening, opening._replace(only=sorted(named)))
    span, count = next(((one, n) for one in smaller if (n := lines.count(one)) <= MAX_LINES), (first, None))
    if count is None:
        raise UserError(f"even the first hour of this incident's own hosts has over {MAX_LINES:,} lines: no bundle")
    if not count:
        raise UserError("the store no longer has this incident's lines (clickhouse.keep_lines_days): no bundle")
    yield span
    for margin in _MARGINS[1:]:
        wider = span._replace(since=began - margin)
        if count < (more := lines.count(wider)) <= MAX_LINES:
            count = more
            yield wider


class _StoredLines:
    def __init__(self, store: Store, pool: str) -> None:
        self._store, self._pool = store, pool
        self._offsets = {host.host: round(host.clock_offset or 0) for host in store.hosts(pool=pool)} or {"": 0}

    def count(self, span: _Span) -> int:
        return int(self._store.query(_COUNT, self._params(span)).rows[0][0])

    def save(self, span: _Span, folder: Path, settings: Settings) -> tuple[dict[str, BundledHost], int]:
        """Writes HOST/NAME files. They are masked again, as an earlier release may have stored a secret."""
        redactor = redactor_for(settings.logs)
        folders: dict[str, str] = {}
        zones: dict[str, Counter[int]] = defaultdict(Counter)
        count = 0
        with closing(self._store.stream(_LINES, self._params(span))) as rows:
            next(rows)
            for (host, stream, _), of_file in groupby(rows, itemgetter(0, 1, 2)):
                times, texts = zip(*(row[3:] for row in of_file), strict=True)
                data = "\n".join([*texts, ""]).encode()
                home = folder / folders.setdefault(host, _folder_name(host, len(folders)))
                home.mkdir(parents=True, exist_ok=True)
                _free_name(home, stream).write_bytes(mask(redactor.redact(stream, data)))
                count += len(texts)
                zones[host][_utc_offset(stream, times, texts, settings)] += 1
        # Records that are stamped in UTC read alike in any zone, so another offset outranks theirs.
        offsets = {host: max(seen, key=lambda one: (bool(one), seen[one])) for host, seen in zones.items()}
        return {name: BundledHost(host, offsets[host]) for host, name in folders.items()}, count

    def _params(self, span: _Span) -> dict[str, object]:
        offsets = list(self._offsets.values())
        earliest, latest = span.since + min(0, *offsets), span.until + max(0, *offsets) + 1
        bounds = {"earliest": max(0, int(earliest)), "latest": min(int(latest), 2**32 - 1)}
        lists = {"hosts": [*self._offsets], "offsets": offsets, "only": [*span.only]}
        return {"pool": self._pool, "since": span.since, "until": span.until, **lists, **bounds}


def _folder_name(host: str, number: int) -> str:
    """The host's name, where that is harmless and no reader takes it for a folder such as `logs`."""
    is_plain = re.fullmatch(r"(?!local\.)[a-z][a-z0-9-]{0,62}(\.[a-z][a-z0-9-]{1,62}){2,3}", host)
    return host if is_plain else f"host{number}_{re.sub(r'[^A-Za-z0-9.-]', '_', host)[:100]}"


def _free_name(folder: Path, stream: str) -> Path:
    """A log's further files are named as if rotated. Their own stamps give their order."""
    name = re.sub(r"[^\w.-]", "_", stream.replace(":", "."), flags=re.ASCII)[:150].lstrip(".") or "log"
    number, path = 0, folder / name
    while path.exists():
        path = folder / f"{name}.{(number := number + 1)}"
    return path


def _utc_offset(stream: str, times_ms: Sequence[int], texts: Sequence[str], settings: Settings) -> int:
    """The store keeps no zone, but it shows in how far the stored times lie from the stamps."""
    source, texts = source_of(stream), texts[:50]
    if not source or source.form == "ads":
        return 0
    last = times_ms[len(texts) - 1]
    chunk = Chunk("", "", stream, "", None, "\n".join([*texts, ""]).encode(), last / 1000 + _NO_YEAR_SLACK, 0, None)
    read = Assembler(settings, State(), keep_lines=True).apply(chunk).lines
    offset = round((read.times_ms[-1] - last) / 900_000) * 900 if read else 0
    return offset if abs(offset) <= 15 * 3600 else 0


def _pack(folder: Path, manifest: Manifest) -> Path:
    text = msgspec.json.format(msgspec.json.encode(manifest))
    packed = folder.with_suffix(".tar.gz")
    with tarfile.open(packed, "w:gz", compresslevel=6) as archive:
        files = ((path.relative_to(folder).as_posix(), path.read_bytes()) for path in sorted(folder.glob("*/*")))
        for name, data in chain([(MANIFEST, text)], files):
            member = tarfile.TarInfo(name)
            member.size, member.mtime, member.mode = len(data), int(manifest.last_failure), 0o600
            archive.addfile(member, io.BytesIO(data))
    return packed


def _reproduces(packed: Path, manifest: Manifest, settings: Settings) -> bool:
    settings = bundle_settings(manifest, settings)
    with closing(AttemptSpool(keep_whole=False)) as spool:
        analysis = analyze_logs(BundleLogs(packed, manifest, settings), settings, spool)
    return judge(manifest, analysis.incidents).blames_as_before
