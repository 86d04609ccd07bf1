"""When a partition commits. Commits are costly, so few are made."""

_BACKLOG_INTERVALS = 10
_REST = 2  # times as long as the last commit waited for the servers, up to so many intervals


class Cadence:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._rested = 0.0

    def committed(self, now: float, waited: float) -> None:
        """Where the servers are busy, many small commits would only make each slower."""
        self._rested = now + _REST * min(waited, self._interval)

    def due(self, since: float, *, urgent: bool, behind: bool) -> float:
        """When to commit what has been waiting `since` then."""
        if behind:
            return since + _BACKLOG_INTERVALS * self._interval
        if urgent:
            return self._rested
        # All partitions keep the same beat, so that their lines share an insert.
        return (max(since, self._rested) // self._interval + 1) * self._interval
