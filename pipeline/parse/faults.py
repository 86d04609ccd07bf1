"""Reads a line or a reason that reports trouble: which cause, which file, which errno."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pipeline.knowledge.model import Access, FileError, HoldCode, Message, Reason, Rule, TransferError
from pipeline.knowledge.tables import Knowledge
from pipeline.parse.scanner import MAX_MESSAGE
from schemas.halves import Fault
from schemas.records import Daemon, Phase

MAX_TEXT = 1000
# Hold and vacate codes under which a policy gives a reason in a site's own words; 0 is no code.
_POLICY_CODES = frozenset((0, 3, 21, 26, 34, 1000, 1001, 1011))
_UNKNOWN = Rule(id="hold-other", cause="unknown", rank=44)

Direction = Literal["input", "output"]

# Both logs repeat the other side's errors, so the words decide the direction before the log does.
_RECEIVES = r"at \S+ (?:failed to (?:receive|write|create)|- \|)"
_DIRECTION = re.compile(
    rf"(?P<input>Transfer input|file download|SHADOW at \S+ failed to send|STARTER {_RECEIVES})"
    rf"|(?P<output>Transfer output|file upload|STARTER at \S+ failed to send|SHADOW {_RECEIVES})"
)
_SOURCE_POSITION = re.compile(r'" at line \d+ in file ')
_SANDBOX = re.compile(r"[/\\]dir_(\d{1,10})(?:/scratch|\\scratch)?(?:[/\\]+|$)")
_UNC = re.compile(r"[\\/]{2}[^\\/]")


def without_source_position(text: str) -> str:
    """A path after `in file` belongs to the machine that built HTCondor."""
    return _SOURCE_POSITION.split(text, maxsplit=1)[0]


def sandbox_pid(text: str) -> int | None:
    found = _SANDBOX.search(without_source_position(text))
    return int(found[1]) if found else None


class Eviction(NamedTuple):
    """A reason that is no failure: a person, a policy or the execute host's own routine stopped the job."""

    why: str  # a key of the knowledge's code table `eviction`, such as drained, held_by_user or removed


class _Reading(NamedTuple):
    rule: Rule | None
    file: str | None
    errno: int | None
    direction: Direction | None


class FaultReader:
    def __init__(self, knowledge: Knowledge) -> None:
        self._reasons = knowledge.rules_of(Reason)
        self._file_errors = knowledge.rules_of(FileError)
        self._hold_codes = knowledge.rules_of(HoldCode)
        self._transfer_errors = knowledge.rules_of(TransferError)
        self._site_rules = knowledge.site_rules
        self._searches: list[tuple[re.Pattern[str], Reason]] = []

    def read(self, rule: Message, match: re.Match[str], daemon: Daemon, time: float) -> Fault | None:
        """The fault that a daemon's line reports, if any."""
        groups = match.groupdict()
        code, subcode = int(groups.get("code") or 0), int(groups.get("subcode") or 0)
        reading = self._read(match.string, groups, rule, daemon, code, subcode)
        if reading.rule is None or reading.rule.cause is None:
            return None
        fails = (reading.rule.fails and rule.fails) or rule.event in ("fatal", "hold")
        return _fault(reading, match.string, time, fails, rule.phase)

    def read_reason(
        self,
        text: str,
        time: float,
        *,
        code: int | None = None,
        subcode: int | None = None,
        is_error: bool = False,
        phase: Phase | None = None,
        failed_transfer: Mapping[str, Any] | None = None,
    ) -> Fault | Eviction:
        """Reads a hold reason, a vacate reason, or the text of a shadow exception or remote error.

        `is_error` says that the record itself reports an error or a hold, so that words which no rule knows are a
        failure of unknown cause rather than an eviction. `phase` is how far the attempt had got, if known.
        `failed_transfer` is a plugin's result ad, with TransferUrl, TransferError and TransferErrorData.
        """
        result = {name.lower(): value for name, value in (failed_transfer or {}).items()}
        text = " ".join((text or str(result.get("transfererror") or ""))[:MAX_MESSAGE].splitlines()).strip()
        reading = self._read(text, {"reason": text}, None, "shadow", code or 0, subcode or 0, phase)
        if result and not (reading.rule and reading.rule.eviction):
            reading = self._with_plugin_result(reading, result)
        if reading.rule and reading.rule.cause:
            return _fault(reading, text, time, True, phase)
        if reading.rule and reading.rule.eviction:
            return Eviction(reading.rule.eviction)
        if is_error or text.startswith("Error from "):
            return _fault(reading._replace(rule=_UNKNOWN), text, time, True, phase)
        return Eviction("unknown")

    def _read(
        self,
        text: str,
        groups: dict[str, Any],
        message: Message | None,
        daemon: Daemon,
        code: int,
        subcode: int,
        phase: Phase | None = None,
    ) -> _Reading:
        row = self._hold_code(code, subcode) if code else None
        rule: Rule | None = row or message
        access = message.access if message else None
        found = self._find_reason(without_source_position(groups.get("reason") or ""), code, row)
        if found and not (found[0].eviction and message and message.cause):
            rule, access = found[0], found[0].access
            groups = groups | found[1].groupdict()
        file = (groups.get("file") or "").strip() or None
        errno = int(groups["errno"]) if groups.get("errno") else None
        direction = _direction(text, daemon, access, phase)
        if access and direction:
            rule = self._file_error(direction, access, errno, file)
        return _Reading(rule, file, errno, direction)

    def _find_reason(self, text: str, code: int, row: HoldCode | None) -> tuple[Reason, re.Match[str]] | None:
        if not text:
            return None
        if not self._searches:
            self._searches = [(re.compile(reason.pattern, re.ASCII), reason) for reason in self._reasons]
        for pattern, reason in self._searches:
            if reason.by_policy and code not in _POLICY_CODES and not (row and row.cause == reason.cause):
                continue
            overruled = row and row.decides and (reason.cause, reason.eviction) != (row.cause, row.eviction)
            if (not overruled or reason.id in self._site_rules) and (found := pattern.search(text)):
                return reason, found
        return None

    def _with_plugin_result(self, reading: _Reading, result: dict[str, Any]) -> _Reading:
        """The plugin's own class of its last error outranks the words."""
        errors = result.get("transfererrordata")
        last = errors[-1] if isinstance(errors, list) and errors and isinstance(errors[-1], Mapping) else {}
        error = {name.lower(): value for name, value in last.items()}
        url = result.get("transferurl")
        reading = reading._replace(file=url if isinstance(url, str) and url else reading.file)
        if reading.rule and reading.rule.id in self._site_rules:
            return reading
        for row in self._transfer_errors:
            fits = row.error_type in ("", error.get("errortype")) and (
                "intermediateserver" in error or not row.intermediate
            )
            if fits and (not row.failure_types or error.get("failuretype") in row.failure_types):
                known = reading.rule and reading.rule.cause not in (None, "unknown")
                return reading if known and not row.error_type else reading._replace(rule=row)
        return reading

    def _file_error(self, direction: str, access: Access, errno: int | None, file: str | None) -> FileError | None:
        unc = bool(file and _UNC.match(file))
        for row in self._file_errors:
            fits = row.direction == direction and access in row.accesses and (unc or not row.unc)
            if fits and (not row.errnos or errno in row.errnos):
                return row
        return None

    def _hold_code(self, code: int, subcode: int) -> HoldCode | None:
        for row in self._hold_codes:
            if (not row.codes or code in row.codes) and row.subcode in (None, subcode):
                return row
        return None


def _fault(reading: _Reading, text: str, time: float, fails: bool, phase: Phase | None) -> Fault:
    rule, file = reading.rule, reading.file
    assert rule
    return Fault(
        rule=rule.id,
        cause=rule.cause or "unknown",
        rank=rule.rank,
        fails=fails,
        time=time,
        text=text[:MAX_TEXT],
        phase=rule.phase or reading.direction or phase,
        file=_as_the_owner_knows_it(file) if file and rule.names_file else None,
        errno=reading.errno,
    )


def _direction(text: str, daemon: Daemon, access: Access | None, phase: Phase | None) -> Direction | None:
    if found := _DIRECTION.search(text):
        return "input" if found["input"] else "output"
    if access is None:
        return None
    if phase == "input" or phase == "output":
        return phase
    return "input" if (daemon == "shadow") == (access in ("read", "send")) else "output"


def _as_the_owner_knows_it(file: str) -> str | None:
    name = file[found.end() :] if (found := _SANDBOX.search(file)) else file
    if "://" in name:  # the query and the credentials were masked, at lengths that differ
        name = re.sub(r"(?<=://)[^/@]*@", "", name.partition("?")[0])
    return None if name.startswith("condor_exec.") else name or None
