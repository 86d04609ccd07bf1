"""The StartLog: it knows the job of a starter that never logged one, and how a killed starter died."""

import re

from pipeline.assemble.effects import learn, owner_of
from pipeline.assemble.log import CHANGE_EVENTS, Log, Match
from pipeline.knowledge.model import Message
from pipeline.parse.names import read_address
from schemas.halves import ZONE_STEP

MAX_OWNERS = 4096
_ONLY_SLOT = "-"
_BIRTH = re.compile(r"#(\d{9,10})#")
_START_UP = 20  # seconds from the banner until a startd notes the time


class StartdLog(Log):
    def handle(self, rule: Message, match: Match, time: float, tag: str, slot: str, job: str, /) -> None:
        event, key = rule.event, slot or _ONLY_SLOT
        if event in CHANGE_EVENTS:
            self.note_change(event, match, time)
        elif event in ("socket", "windows"):
            self.learn_about_host(event, match)
        elif event == "banner":
            for key, half in sorted(self.halves.items()):
                self.close(key, half)
        elif event == "claimed":
            if len(self.stream.owners) >= MAX_OWNERS:
                self.stream.owners.clear()
            self.stream.owners[key] = owner_of(match["owner"]) or ""
        elif event == "slot_free":
            self._free(key, time)
        elif "claim" in match.re.groupindex:
            self._claim_rejected(rule, match, time)
        elif event != "activated" and "pid" in match.re.groupindex:
            self._starter_ended(rule, match, time)
        else:
            self._slot_line(key, rule, match, time)

    def _slot_line(self, key: str, rule: Message, match: Match, time: float) -> None:
        event, half = rule.event, self.halves.get(key)
        if event == "activating" or (event == "refused" and (not half or half.closed or half.accepted)):
            key = key if event == "activating" else "refused " + key
            half = self.open(key, time, start_seen=True)
            name = key.removeprefix("refused ")
            half.slot, half.owner = None if name == _ONLY_SLOT else name, self.stream.owners.get(name) or None
        if half is None or half.closed:
            return
        self.record(key, half, rule, match, time)
        if event == "activated":
            half.accepted = True
            half.pid = int(pid) if (pid := match.groupdict().get("pid")) else None
        elif event == "refused":
            half.closed = True

    def _claim_rejected(self, rule: Message, match: Match, time: float) -> None:
        """One half per shadow, however often it tries. A claim from before a restart is rightly unknown."""
        shadow = read_address(match["address"]).endpoint
        key = "rejected " + shadow
        if key not in self.halves and self._is_own_claim(match):
            half = self.open(key, time, start_seen=True)
            half.shadow_addresses, half.closed = (shadow,), True
            self.record(key, half, rule, match, time)

    def _is_own_claim(self, match: Match) -> bool:
        """A restarted startd may have the old one's address, but a claim also states when its startd began."""
        born, stated = self.stream.born, _BIRTH.match(match.string, match.end("claim"))
        # The log may be read in another zone than it was written in.
        if born is not None and stated and (int(stated[1]) - born + 2) % ZONE_STEP > _START_UP:
            return False
        return read_address(match["claim"]).endpoint == self.stream.own_endpoint

    def _starter_ended(self, rule: Message, match: Match, time: float) -> None:
        """The line names no slot. Unless the pid is known, it waits for the line that frees the slot."""
        pid = int(match["pid"])
        key = next((key for key, half in self.halves.items() if half.pid == pid and not half.closed), f"pid {pid}")
        half = self.halves.get(key) or self.open(key, time, start_seen=False)
        half.pid = pid
        self.record(key, half, rule, match, time, announce=half.start_seen)
        if rule.event == "starter_exit":
            groups = match.groupdict()
            half.daemon_exit = int(groups.get("status") or -1)
            self.stream.exiting = key

    def _free(self, key: str, time: float) -> None:
        waiting_key, self.stream.exiting = self.stream.exiting or "", None
        half, ending = self.halves.get(key), self.halves.get(waiting_key)
        if ending and not ending.start_seen:
            if half is None or half.closed:
                half = self.move(waiting_key, key)
                half.slot = None if key == _ONLY_SLOT else key
            else:
                self.forget(waiting_key)
                half.pid, half.daemon_exit = ending.pid, ending.daemon_exit
                half.lines += ending.lines
                half.stopped = half.stopped or ending.stopped
                half.faults += () if half.stopped else ending.faults
        if half and not half.closed:
            half.last = max(half.last, time)
            learn(half, slot_freed=time)
            self.close(key, half)
