"""Finds a target's module by its `type`, and checks its table against the settings that the module declares."""

import importlib
import pkgutil
from typing import NamedTuple

from pipeline.errors import UserError
from pipeline.settings.load import read_table, suggestion
from pipeline.settings.tickets import TargetSettings, TicketSettings
from pipeline.tickets import targets
from pipeline.tickets.targets.base import Target


class Configured(NamedTuple):
    target_class: type[Target]
    options: TargetSettings


def target_types() -> list[str]:
    """The known types. Imports every target."""
    return [name for name in _modules() if _is_type(name)]


def read_targets(settings: TicketSettings) -> dict[str, Configured]:
    return {name: read_target(name, settings) for name in settings.all_targets()}


def read_target(name: str, settings: TicketSettings) -> Configured:
    table, where = dict(settings.all_targets()[name]), f"tickets.targets.{name}"
    wanted = table.pop("type", None)
    if not _is_type(wanted):
        known = target_types()
        advice = suggestion(str(wanted), known) or f"; the types are {', '.join(known)}"
        raise UserError(f"bad setting: `{where}.type` {'is missing' if wanted is None else f'is {wanted!r}'}{advice}")
    module = importlib.import_module(f"{targets.__name__}.{wanted}")
    return Configured(module.TARGET, read_table(table, module.SETTINGS, where))


def _modules() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(targets.__path__))


def _is_type(name: object) -> bool:
    """Whether a module of that name is a target: some only serve the others."""
    return name in _modules() and hasattr(importlib.import_module(f"{targets.__name__}.{name}"), "TARGET")
