"""What crosses a process boundary: records, wire formats and ClickHouse migrations."""

__version__ = "0.2.0"
