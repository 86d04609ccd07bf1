"""Puts names into a rule's advice."""

import re
from collections.abc import Mapping

UNNAMED = {"file": "the file", "execute_host": "the execute host", "submit_host": "the submit host", "job": "the job"}
_PLACEHOLDER = re.compile(r"(condor_\w+(?: -[\w-]+)* )?\{(file|execute_host|submit_host|job)\}")


def fill_advice(text: str, names: Mapping[str, str | None]) -> str:
    """A name that is not known becomes words, or within a command a placeholder such as JOB."""

    def fill(found: re.Match[str]) -> str:
        command, name = found.groups()
        return f"{command or ''}{names.get(name) or (name.upper() if command else UNNAMED[name])}"

    return _PLACEHOLDER.sub(fill, text)
