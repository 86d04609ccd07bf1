"""What pairing has learnt about each submit host's sources."""

from msgspec import Struct

from schemas.sources import SourceName

MAX_ZONE_ERROR = 26 * 3600
_PROOF = 15  # attempts


class SubmitHost(Struct, omit_defaults=True):
    latest: dict[SourceName, float] = {}  # the last time that each of its event logs and histories told of
    # Its logs' local times as they are read, minus UTC: not zero where they are read in the wrong zone.
    zone_error: float = 0.0
    support: int = 0  # attempts that agree with `zone_error`, less those that do not
    proven: bool = False
    let_go: tuple[float, float] | None = None  # the earliest and latest end among attempts let go without a note

    def agree(self) -> None:
        self.support = min(self.support + 1, _PROOF)
        self.proven = self.proven or self.support == _PROOF

    def has_let_go(self, time: float, slack: float) -> bool:
        return self.let_go is not None and self.let_go[0] - slack <= time <= self.let_go[1] + slack

    def note_let_go(self, time: float) -> None:
        first, last = self.let_go or (time, time)
        self.let_go = min(first, time), max(last, time)
