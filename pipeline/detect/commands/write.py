"""Fills in the commands that fit an incident, each for the shell of the host that it is to run on."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import get_args

from msgspec.structs import replace

from pipeline.detect.commands.quote import Unsafe, classad_string, command_line
from pipeline.detect.commands.values import Row, Values
from pipeline.detect.observe.paths import locate
from pipeline.knowledge.commands import PLACEHOLDER, CommandRule
from pipeline.text import printable
from schemas.records import Command, Incident, Shell, Stage

MAX_LINE = 2000  # characters: cmd takes 8,191, a terminal 4,095, and a block in a chat message 3,000
MAX_REPEATS: dict[Stage, int] = {"check": 2, "stop": 24, "recover": 24}  # of one command, over hosts and parts
MAX_CHARACTERS = 16_000  # likewise


def commands_for(
    incident: Incident, values: Values, rules: Iterable[CommandRule], is_windows: Callable[[str], bool]
) -> tuple[Command, ...]:
    """A withdrawn incident keeps only what undoes a stop."""
    stages = ("recover",) if incident.state == "withdrawn" else get_args(Stage)
    fitting = [rule for rule in rules if rule.stage in stages and rule.fits(incident.cause, incident.kind)]
    commands: list[Command] = []
    for rule in sorted(fitting, key=lambda rule: stages.index(rule.stage)):
        rows, own = values.rows(rule), list[Command]()
        for number, row in enumerate(rows):
            if own and (number >= MAX_REPEATS[rule.stage] or sum(len(one.text) for one in own) >= MAX_CHARACTERS):
                if rule.stage != "check":
                    own[-1] = replace(own[-1], purpose=f"{own[-1].purpose} ({len(rows) - number:,} more did not fit)")
                break
            own += _spelled(rule, row, _shells(rule, row, is_windows))
        commands += own
    return tuple(commands)


def _shells(rule: CommandRule, row: Row, is_windows: Callable[[str], bool]) -> list[Shell]:
    """A path shows its host's system."""
    windows = is_windows(row.get(rule.on, ""))
    if "path" in rule.placeholders:
        windows = locate(row["path"]).separator == "\\" and (windows or not row["path"].startswith("/"))
    shells: list[Shell] = ["cmd", "powershell"] if windows else ["sh"]
    return [shell for shell in shells if not rule.shells or shell in rule.shells]


def _spelled(rule: CommandRule, row: Row, shells: list[Shell]) -> Iterator[Command]:
    """One line serves both Windows shells where it can."""
    purpose = printable(PLACEHOLDER.sub(lambda found: row[found[1]], rule.purpose))
    purpose += f" ({row['more']})" if "more" in row else ""
    before = None
    for shell in shells:
        with suppress(Unsafe):
            text = command_line([word for one in rule.run for word in _filled(one, row, shell)], shell)
            if text != before and len(text) <= MAX_LINE:
                yield Command(stage=rule.stage, purpose=purpose, host=row.get(rule.on), shell=shell, text=text)
            before = text


def _filled(template: str, row: Row, shell: Shell) -> list[str]:
    if template == "{culprit_hosts}":
        return row["culprit_hosts"].split()

    def value(found: re.Match[str]) -> str:
        return classad_string(row[found[1]]) if found[2] else row[found[1]]

    word = PLACEHOLDER.sub(value, template)
    if template.startswith("{") and word.startswith("-" if shell == "sh" else ("-", "/")):  # it would be an option
        raise Unsafe
    return [word]
