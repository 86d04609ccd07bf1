"""Reads the files that a site writes by hand: settings, rules, templates and secrets."""

import json
from pathlib import Path

from pipeline.errors import UserError

_MAX_BYTES = 2**20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise UserError(f"{path} is larger than 1 MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text") from None
