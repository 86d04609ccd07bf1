"""Reads a line or a reason that reports trouble: which cause, which file, which errno."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from pipeline.knowledge.model import Access, FileError, HoldCode, Message, Reason, Rule
from pipeline.knowledge.tables import Knowledge, lead_of
from pipeline.parse.plugins import PluginError, plugin_error
from pipeline.parse.scanner import MAX_MESSAGE
from pipeline.parse.signs import signs_of
from schemas.halves import Fault
from schemas.records import Phase
from schemas.sources import SourceName

MAX_TEXT = 1000
# Hold and vacate codes under which a policy gives a reason in a site's own words; 0 is no code.
_POLICY_CODES = frozenset((0, 3, 5, 21, 26, 27, 34, 46, 47, 1000, 1001, 1011))
_TRANSFER_CODES = (12, 13)  # their subcode is an errno, or a plugin's exit code times 256
_UNKNOWN = Rule(id="hold-other", cause="unknown", rank=44)

Direction = Literal["input", "output"]

# Both logs repeat the other side's errors, so the words decide the direction before the log does.
_RECEIVES = r"at \S+ (?:failed to (?:receive|write|create)|- \|)"
_DIRECTION = re.compile(
    rf"(?P<input>Transfer (?:common )?input|file download|SHADOW at \S+ failed to send|STARTER {_RECEIVES})"
    rf"|(?P<output>Transfer output|file upload|STARTER at \S+ failed to send|SHADOW {_RECEIVES})"
)
_SOURCE_POSITION = re.compile(r'" at line \d+ in file ')
# A pilot may itself run in a sandbox, and has its jobs' sandboxes below that.
_SANDBOX = re.compile(
    r"[/\\]dir_(\d{1,10})(?![^\s']{0,300}?[/\\](?:glide_\w+|execute[/\\](?:slot\w+[/\\])?dir_\d+)\b)"
    r"(?:/scratch|\\scratch)?(?:[/\\]+|$)"
)
_RELAYED = re.compile(r"^(?:Shadow Exception: )?(?:Error from (?:starter on )?\S+ )?")
_UNC = re.compile(r"[\\/]{2}[^\\/]")


def without_source_position(text: str) -> str:
    """A path after `in file` belongs to the machine that built HTCondor."""
    return _SOURCE_POSITION.split(text, maxsplit=1)[0] if '" at line ' in text else text


def sandbox_pid(text: str) -> int | None:
    found = _SANDBOX.search(without_source_position(text)) if "dir_" in text else None
    return int(found[1]) if found else None


class Eviction(NamedTuple):
    """A reason that is no failure: a person, a policy or the execute host's own routine stopped the job."""

    why: str  # a key of the knowledge's code table `eviction`, such as drained, held_by_user or removed


class _Report(NamedTuple):
    """What a line or a record says."""

    text: str
    reason: str
    code: int
    subcode: int
    source: SourceName = "shadow"
    phase: Phase | None = None
    plugin_result: Mapping[str, Any] | None = None


class _Reading(NamedTuple):
    """What the rules make of it."""

    rule: Rule | None
    file: str | None
    errno: int | None
    direction: Direction | None


class FaultReader:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._reasons = knowledge.rules_of(Reason)
        self._pattern = cache(partial(re.compile, flags=re.ASCII))
        self._file_errors = knowledge.rules_of(FileError)
        self._hold_codes = knowledge.rules_of(HoldCode)
        # Several logs quote one reason, and a storm repeats it.
        self._reason_in_words = lru_cache(1024)(self._first_reason)

    @cached_property
    def _signs(self) -> list[tuple[str, int]]:
        """Each with its reason's number. A plugin's reasons are searched in other words."""
        reasons = enumerate(self._reasons)
        return [
            (sign, number) for number, one in reasons for sign in ([""] if one.of_plugin else signs_of(one.pattern))
        ]

    @cached_property
    def _messages(self) -> list[tuple[str, Message]]:
        rules = [rule for rule in self._knowledge.rules_of(Message) if (rule.cause or rule.access) and rule.fails]
        leads = (lead_of(rule.pattern) for rule in rules)
        return [("" if before else lead, rule) for (before, lead), rule in zip(leads, rules, strict=True)]

    def read(self, rule: Message, match: re.Match[str], daemon: SourceName, time: float) -> Fault | None:
        """The fault that a daemon's line reports, if any."""
        groups = match.groupdict()
        code, subcode = int(groups.get("code") or 0), int(groups.get("subcode") or 0)
        reading = self._read(_Report(match.string, groups.get("reason") or "", code, subcode, daemon), rule, groups)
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
        said = (str(value) for name, value in (failed_transfer or {}).items() if name.lower() == "transfererror")
        text = " ".join((text or next(said, ""))[:MAX_MESSAGE].splitlines()).strip()
        reading = self._read(_Report(text, text, code or 0, subcode or 0, "shadow", phase, failed_transfer), None, {})
        if reading.rule is None or reading.rule.id == _UNKNOWN.id:
            reading = self._as_a_daemons_line(text) or reading
        if reading.rule and reading.rule.cause:
            return _fault(reading, text, time, True, phase)
        if reading.rule and reading.rule.eviction:
            return Eviction(reading.rule.eviction)
        if is_error or text.startswith(("Error from ", "Shadow Exception")):
            return _fault(reading._replace(rule=_UNKNOWN), text, time, True, phase)
        return Eviction("unknown")

    def _as_a_daemons_line(self, text: str) -> _Reading | None:
        """A daemon's fatal error is also the reason that it records, so the rules for its lines may know it."""
        words = _RELAYED.sub("", text)
        for line in (words, f'ERROR "{words}') if words else ():
            for lead, rule in self._messages:
                if line.startswith(lead) and (found := re.match(rule.pattern, line, re.ASCII)):
                    groups = found.groupdict()
                    source: SourceName = "starter" if words != text or "shadow" not in rule.daemons else "shadow"
                    reading = self._read(_Report(line, groups.get("reason") or "", 0, 0, source), rule, groups)
                    # Words that are known to say nothing must not outrank another source's symptom.
                    if (
                        (known := reading.rule)
                        and known.cause
                        and (known.cause != "unknown" or known.rank < _UNKNOWN.rank)
                    ):
                        return reading._replace(rule=replace(known, phase=known.phase or rule.phase))
        return None

    def _read(self, report: _Report, message: Message | None, groups: dict[str, Any]) -> _Reading:
        """The words say more than the code, and the code more than the line that carries both."""
        row = self._hold_code(report.code, report.subcode) if report.code else None
        reason, found = self._find_reason(report)
        rules = [rule for rule in (reason, row, message) if rule]
        if message and message.cause:  # a line that reports a failure is no eviction, whatever it quotes
            rules = [rule for rule in rules if not rule.eviction]
        rule: Rule | None = rules[0] if rules else None
        access = reason.access if reason else message.access if message else None
        groups = groups | found
        file = (groups.get("file") or "").strip() or None
        errno = int(groups["errno"]) if groups.get("errno") else None
        if reason and reason.access and reason.cause:  # its words give neither file nor errno
            errno = errno or (report.subcode if report.code in _TRANSFER_CODES and 1 < report.subcode < 256 else None)
            access = access if errno else None
        direction = _direction(report, access)
        if access and direction:
            rule = self._file_error(direction, access, errno, file)
        if on_match := self._knowledge.on_match:
            for used in filter(None, (reason, row, rule if isinstance(rule, FileError) else None)):
                on_match(used, report.text)
        on_submit_host = access and direction and (direction == "input") == (access in ("read", "send"))
        if file and ("://" in file or not on_submit_host):
            file = as_the_owner_knows_it(file)
        return _Reading(rule, file, errno, direction)

    def _find_reason(self, report: _Report) -> tuple[Reason | None, dict[str, Any]]:
        """The first rule that fits the words and does not contradict the code, with its pattern's groups."""
        text = without_source_position(report.reason)
        if not text and not report.plugin_result:
            return None, {}
        if report.plugin_result:
            return self._first_reason(text, report.code, report.subcode, report.plugin_result)
        return self._reason_in_words(text, report.code, report.subcode)

    def _first_reason(
        self, text: str, code: int, subcode: int, plugin_result: Mapping[str, Any] | None = None
    ) -> tuple[Reason | None, dict[str, Any]]:
        row = self._hold_code(code, subcode) if code else None
        for reason, groups in self._fitting_reasons(text, plugin_error(text, plugin_result)):
            if reason.by_policy and code not in _POLICY_CODES:
                continue
            overruled = row and row.decides and (reason.cause, reason.eviction) != (row.cause, row.eviction)
            if not overruled or reason.id in self._knowledge.site_rules:
                return reason, groups
        return None, {}

    def _fitting_reasons(self, text: str, plugin: PluginError | None) -> Iterator[tuple[Reason, dict[str, Any]]]:
        url = {"file": plugin.url} if plugin else {}
        typed = self._typed_reason(plugin.types) if plugin else None
        for number in dict.fromkeys([number for sign, number in self._signs if sign in text]):
            if not (reason := self._reasons[number]).of_plugin:
                if found := self._pattern(reason.pattern).search(text):
                    yield reason, found.groupdict()
            elif plugin:
                # A rule without a class of its own says what no class can, so its words still count.
                by_words = not (typed and reason.error_types)
                if reason is typed or (by_words and self._pattern(reason.pattern).search(plugin.words)):
                    yield reason, url

    def _typed_reason(self, types: tuple[str, ...]) -> Reason | None:
        return next((reason for name in types for reason in self._reasons if name in reason.error_types), None)

    def _file_error(self, direction: str, access: Access, errno: int | None, file: str | None) -> FileError | None:
        unc = bool(file and _UNC.match(file))
        for row in self._file_errors:
            fits = row.direction == direction and access in row.accesses and (unc or not row.unc)
            if fits and (not row.errnos or errno in row.errnos) and re.search(row.file_pattern, file or ""):
                return row
        return None

    def _hold_code(self, code: int, subcode: int) -> HoldCode | None:
        for row in self._hold_codes:
            fits = (not row.codes or code in row.codes) and row.subcode in (None, subcode)
            if fits and (not row.subcodes or subcode in row.subcodes):
                return row
        return None


def _fault(reading: _Reading, text: str, time: float, fails: bool, phase: Phase | None) -> Fault:
    rule = reading.rule
    assert rule
    return Fault(
        rule=rule.id,
        cause=rule.cause or "unknown",
        rank=rule.rank,
        fails=fails,
        time=time,
        text=text[:MAX_TEXT],
        phase=rule.phase or reading.direction or phase,
        file=reading.file if rule.names_file else None,
        errno=reading.errno,
    )


def _direction(report: _Report, access: Access | None) -> Direction | None:
    if found := _DIRECTION.search(report.text):
        return "input" if found["input"] else "output"
    if access is None:
        return None
    if report.phase == "input" or report.phase == "output":
        return report.phase
    return "input" if (report.source == "shadow") == (access in ("read", "send")) else "output"


def as_the_owner_knows_it(file: str) -> str | None:
    if "://" in file:  # the query and the credentials were masked, at lengths that differ
        return re.sub(r"(?<=://)[^/@]*@", "", file.partition("?")[0])
    name = file[found.end() :] if (found := _SANDBOX.search(file)) else file
    return None if name.startswith("condor_exec.") else name or None
