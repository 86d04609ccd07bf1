"""How much the reader accepts. docs/reading-logs.md states the same figures."""

MIB = 1 << 20

MAX_TITLE = 256 * 1024  # text above a log's first dated line; also how far a log is searched for its daemon and host
MAX_FIRST_AD = 16 * MIB  # how far a history under another name is searched for its first banner
MAX_EXPANSION = 500  # what one file may unpack to, as a multiple of its size, if that is more than FREE_EXPANSION
FREE_EXPANSION = 32 * MIB
MAX_NESTING = 4  # layers of packing; a .tar.gz of .gz files has three


class Unreadable(Exception):
    """Why one file is left out or cut short. The other files are still read."""


class OverLimit(Exception):
    """Ends the whole archive, not just one member."""
