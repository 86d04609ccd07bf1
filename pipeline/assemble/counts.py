from dataclasses import astuple, dataclass
from operator import add


@dataclass
class LineCounts:
    """Since this process started."""

    read: int = 0
    blank: int = 0
    without_header: int = 0
    not_utf8: int = 0

    def __add__(self, other: "LineCounts") -> "LineCounts":
        return LineCounts(*map(add, astuple(self), astuple(other)))
