"""The live pages. Each is a function from a visit to a template and its values, or to another address."""

from typing import Any, NamedTuple


class Page(NamedTuple):
    template: str
    values: dict[str, Any]


class Redirect(NamedTuple):
    address: str
