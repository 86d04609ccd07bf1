"""The time axis that a page's charts share."""

from dataclasses import dataclass
from datetime import UTC, datetime

from pipeline.times import DAY

_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY)
_MAX_BUCKETS = 73
_MAX_TICKS = 6


@dataclass(frozen=True)
class Axis:
    start: int
    step: int
    buckets: int

    @classmethod
    def covering(cls, since: int, until: int) -> "Axis":
        step = _step_for(until - since, _MAX_BUCKETS - 1)
        start = since // step * step
        return cls(start, step, max(-(-(until - start) // step), 1))

    @property
    def end(self) -> int:
        return self.time(self.buckets)

    def time(self, bucket: int) -> int:
        return self.start + self.step * bucket

    def label(self, time: float) -> str:
        form = "%H:%M:%S" if self.step < 60 else "%H:%M" if self.step <= 1200 else "%b %d %H:%M"
        return _format(time, "%Y-%m-%d" if self.step >= DAY else form)

    def ticks(self) -> list[tuple[int, str]]:
        """Round times, with labels that are short enough for a phone."""
        step = max(_step_for(self.end - self.start, _MAX_TICKS), self.step)
        of_day = "%H:%M:%S" if step < 60 else "%H:%M"
        of_date = "%b %Y" if step > 60 * DAY else "%b %d"
        times = range(-(-self.start // step) * step, self.end, step)
        return [(time, _format(time, of_day if time % DAY else of_date)) for time in times]


def _format(time: float, form: str) -> str:
    return datetime.fromtimestamp(time, UTC).strftime(form)


def _step_for(span: float, parts: int) -> int:
    return next((step for step in _STEPS if span <= step * parts), int(span / parts // DAY + 1) * DAY)
