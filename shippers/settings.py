"""The shipper's part of the settings: one TOML file, then CONDORSCOPE_SECTION_NAME variables, then flags."""

from __future__ import annotations

import difflib
import json
import logging
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from schemas.sources import DEFAULT_SITE_ATTRIBUTE
from schemas.wire import DEFAULT_TOPIC_PREFIX
from shippers.errors import ShipError
from shippers.paths import anchor_paths

log = logging.getLogger(__name__)


class KafkaSettings(NamedTuple):
    brokers: tuple[str, ...] = ("127.0.0.1:9092",)
    topic_prefix: str = DEFAULT_TOPIC_PREFIX
    tls: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    username: str | None = None
    sasl_mechanism: str = "SCRAM-SHA-512"
    password_file: str | None = None
    password_env: str | None = None


class ShipSettings(NamedTuple):
    log_dir: str | None = None
    host: str | None = None
    timezone: str | None = None
    state_dir: str | None = None
    log_file: str | None = None
    poll_seconds: float = 1.0
    heartbeat_seconds: float = 30.0
    spool_megabytes: float = 100.0
    once_timeout_seconds: float = 60.0


class LogSettings(NamedTuple):
    site_attribute: str = DEFAULT_SITE_ATTRIBUTE
    attributes: tuple[str, ...] = ()


class Settings(NamedTuple):
    pool: str
    kafka: KafkaSettings
    ship: ShipSettings
    logs: LogSettings


_DEFAULTS: dict[str, Any] = {
    "pool": "default",
    **{f"kafka.{name}": value for name, value in KafkaSettings._field_defaults.items()},
    **{f"ship.{name}": value for name, value in ShipSettings._field_defaults.items()},
    **{f"logs.{name}": value for name, value in LogSettings._field_defaults.items()},
}
_FOR_MIGRATE = ("kafka.partitions", "kafka.replication", "kafka.retention_days")
_RANGES = {
    "ship.poll_seconds": (0.01, 10),
    "ship.heartbeat_seconds": (0.1, 3600),
    "ship.spool_megabytes": (0, 100_000),
    "ship.once_timeout_seconds": (1, 1_000_000),
}
_SHAPES = {
    "pool": (r".{1,255}", "a name"),
    "ship.host": (r"\S{1,255}", "a host name"),
    "logs.site_attribute": (r"[A-Za-z_]\w*", "an attribute's name"),
    "logs.attributes": (r"[A-Za-z_]\w*", "attributes' names"),
    "kafka.brokers": (r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::[1-6]?\d{1,4})?", "host:port"),
    "kafka.topic_prefix": (r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", "letters, digits, dots and dashes"),
    "kafka.sasl_mechanism": (r"SCRAM-SHA-512|SCRAM-SHA-256|PLAIN", "SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN"),
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def load_settings(path: str | None, flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """`flags` maps dotted names, such as `ship.host`, to values; None means not given."""
    path = path or environment.get("CONDORSCOPE_CONFIG")
    given = _from_file(path) if path else {}
    for variable, text in environment.items():
        section, _, name = variable.removeprefix("CONDORSCOPE_").lower().partition("_")
        if variable.startswith(("CONDORSCOPE_KAFKA_", "CONDORSCOPE_SHIP_")) or variable == "CONDORSCOPE_POOL":
            given[_known(f"{section}.{name}".rstrip("."), f"variable {variable}")] = text
        elif variable.startswith("CONDORSCOPE_LOGS_"):
            given[f"logs.{name}"] = text
    given.update({name: value for name, value in flags.items() if value is not None})
    values = {name: _convert(name, given[name]) if name in given else default for name, default in _DEFAULTS.items()}
    kafka = KafkaSettings(*(values[f"kafka.{name}"] for name in KafkaSettings._fields))
    ship = ShipSettings(*(values[f"ship.{name}"] for name in ShipSettings._fields))
    return Settings(values["pool"], kafka, ship, LogSettings(*(values[f"logs.{name}"] for name in LogSettings._fields)))


def _from_file(path: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        with open(path, "rb") as file:
            data = file.read()
        document = tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise ShipError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        hint = "; write a Windows path in single quotes" if re.search(rb'"[A-Za-z]:\\[^\\]', data) else ""
        raise ShipError(f"{path} is not valid TOML: {error}{hint}") from None
    given = {}
    for section, table in document.items():
        anchor_paths(table, path)
        if section in ("kafka", "ship") and isinstance(table, dict):
            for name, value in table.items():
                given[_known(f"{section}.{name}", f"{path}: setting {section}.{name}")] = value
        elif section == "logs" and isinstance(table, dict):  # the workers check the rest of it
            given.update({f"logs.{name}": value for name, value in table.items()})
        elif not isinstance(table, dict):
            given[_known(section, f"{path}: setting {section}")] = table
        elif close := difflib.get_close_matches(section.lower(), ("kafka", "ship"), n=1, cutoff=0.7):
            raise ShipError(f"{path}: unknown table [{section}]; did you mean [{close[0]}]?")
    return given


def _known(name: str, where: str) -> str:
    if name in _DEFAULTS or name in _FOR_MIGRATE:
        return name
    keys = {known.rpartition(".")[2]: known for known in _DEFAULTS}
    close = difflib.get_close_matches(name.rpartition(".")[2], keys, n=1)
    if close or not name.startswith("kafka."):
        raise ShipError(f"{where} is unknown" + (f"; did you mean {keys[close[0]]}?" if close else ""))
    log.warning("%s is unknown to the shipper, which ignores it", where)  # a newer worker may share the file
    return name


def _convert(name: str, value: Any) -> Any:
    default = _DEFAULTS[name]
    if isinstance(default, bool):
        if str(value).lower() not in _BOOLEANS:
            raise ShipError(f"{name} must be true or false, not {value!r}")
        return _BOOLEANS[str(value).lower()]
    if isinstance(default, float):
        return _number(name, value)
    if isinstance(default, tuple):
        items = [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value
        if not isinstance(items, list) or (default and not items):
            raise ShipError(f"{name} must list {'at least one ' if default else ''}{_SHAPES[name][1]}")
        return tuple(_text(name, item) for item in items)
    return _text(name, value)


def _number(name: str, value: Any) -> float:
    low, high = _RANGES[name]
    try:
        if low <= float(str(value)) <= high:
            return float(value)
    except ValueError:
        pass
    raise ShipError(f"{name} must be a number from {low} to {high}, not {value!r}")


def _text(name: str, value: Any) -> str:
    shape, wanted = _SHAPES.get(name, (r".+", "text"))
    if not isinstance(value, str) or not value.isprintable() or not re.fullmatch(shape, value):
        raise ShipError(f"{name} must be {wanted}, not {value!r}")
    return value
