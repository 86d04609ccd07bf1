"""What the pairing step remembers of each half."""

from msgspec import Struct

from schemas.halves import Half
from schemas.records import Confidence
from schemas.sources import PARENTS


class JoinedHalf(Struct, omit_defaults=True, gc=False):
    """A half, with the ids of the halves that tell of the same attempt."""

    half: Half
    mate: str | None = None  # of a shadow or starter, its parent daemon's half, and the other way round
    partner: str | None = None  # the leading half of the other side
    confidence: Confidence = "unpaired"
    reason: str | None = None
    reported: bool = False  # an attempt with this half's id is out
    waiting: int = 0  # its place in a queue of ended attempts that wait for another source
    briefly: bool = False  # that is the short queue
    final: bool = False  # both sides' daemons have had their say, so its mate and partner stay as they are
    records: tuple[str, ...] = ()  # of a submit side's leading half: those from event logs and histories
    lead: str | None = None  # of one of those
    shift: float = 0.0  # seconds by which its times were moved to fit the host's other logs
    late: bool = False  # it came after the attempts of its time were let go, and the notes on them too

    @property
    def leads(self) -> bool:
        """A side is led by its shadow or starter, and by another half only while that is missing."""
        return self.lead is None and (self.mate is None or self.half.daemon in PARENTS)
