from shippers.cli import configure, run

__all__ = ["configure", "run"]
