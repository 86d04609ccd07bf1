"""Settings come from one TOML file, then CONDORSCOPE_SECTION_NAME variables, then flags."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from pipeline.errors import UserError
from pipeline.settings.root import Settings
from pipeline.settings.site_files import read_text
from shippers.paths import anchor_paths

PREFIX = "CONDORSCOPE_"
# Variables that are no settings: the file itself, the local stack's cache, and secrets that settings name.
_OTHER_VARIABLES = ("CONDORSCOPE_CONFIG", "CONDORSCOPE_CACHE", "CONDORSCOPE_SECRET_", "CONDORSCOPE_SHIP_")

S = TypeVar("S")


def load_settings(
    path: str | Path | None = None,
    flags: Mapping[str, object] | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    """`flags` maps dotted names, such as `logs.year`, to values; None means not given."""
    path = path or environment.get(PREFIX + "CONFIG")
    values = read_toml(Path(path)) if path else {}
    shape = inspect.type_info(Settings)
    _check_names(values, shape, f"{path}: ", "")
    if path:
        for table in _tables(values):
            anchor_paths(table, path)
    for name, value in {**_from_environment(environment, shape), **(flags or {})}.items():
        if value is not None:
            section, _, key = name.rpartition(".")
            table = values.setdefault(section, {}) if section else values
            if isinstance(table, dict):
                table[key] = value
    return _convert(values, Settings, "")


def _tables(values: dict[str, Any]) -> list[object]:
    """Each section, and each ticket target."""
    tickets = values.get("tickets")
    targets = tickets.get("targets") if isinstance(tickets, dict) else None
    return [*values.values(), *(targets.values() if isinstance(targets, dict) else ())]


def read_table(table: Mapping[str, object], section: type[S], name: str) -> S:
    """Checks a table that `load_settings` left as it was. `name` is its dotted name in the file."""
    _check_names(dict(table), inspect.type_info(section), "", f"{name}.")
    return _convert(table, section, name)


def _convert(values: Mapping[str, object], section: type[S], name: str) -> S:
    try:
        return msgspec.convert(values, section, strict=False)
    except msgspec.ValidationError as error:
        if not name:
            fault = str(error).replace("`$.", "`")
        else:
            fault = str(error).replace("`$", f"`{name}") if "`$" in str(error) else f"{error} - at `{name}`"
        raise UserError(f"bad setting: {fault}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def bare_type(shape: inspect.Type) -> inspect.Type:
    return bare_type(shape.type) if isinstance(shape, inspect.Metadata) else shape


def _check_names(value: object, shape: inspect.Type, source: str, where: str) -> None:
    shape = bare_type(shape)
    if isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        for name, inner in value.items():
            if name not in fields:
                raise UserError(f"{source}unknown setting {where}{name}{suggestion(name, fields)}")
            _check_names(inner, fields[name], source, f"{where}{name}.")
    elif isinstance(shape, inspect.UnionType):
        for option in shape.types:
            _check_names(value, option, source, where)
    elif isinstance(shape, inspect.DictType) and isinstance(value, dict):
        for name, inner in value.items():
            _check_names(inner, shape.value_type, source, f"{where}{name}.")
    elif isinstance(shape, inspect.CollectionType) and isinstance(value, list):
        for inner in value:
            _check_names(inner, shape.item_type, source, where)


def _from_environment(environment: Mapping[str, str], root: inspect.Type) -> dict[str, object]:
    assert isinstance(root, inspect.StructType)
    shapes: dict[str, inspect.Type] = {}
    for field in root.fields:
        if isinstance(section := bare_type(field.type), inspect.StructType):
            shapes |= {f"{field.name}.{inner.name}": bare_type(inner.type) for inner in section.fields}
        else:
            shapes[field.name] = section
    names = {PREFIX + name.replace(".", "_").upper(): name for name in shapes}
    values: dict[str, object] = {}
    for variable, text in environment.items():
        if name := names.get(variable):
            is_list = isinstance(shapes[name], inspect.CollectionType)
            values[name] = [item.strip() for item in text.split(",") if item.strip()] if is_list else text
        elif variable.startswith(PREFIX) and not variable.startswith(_OTHER_VARIABLES):
            raise UserError(f"unknown variable {variable}{suggestion(variable, names)}")
    return values
