"""Writes the pages of the manual that come from the code: `make generated`."""

import json
from pathlib import Path

import msgspec
from msgspec import inspect

from pipeline.knowledge.model import FileError, HoldCode, Message, Reason
from pipeline.knowledge.tables import load_knowledge
from pipeline.settings.load import bare_type
from pipeline.settings.root import Settings

DOCS = Path(__file__).parents[1] / "docs"
SETTINGS_INTRODUCTION = """# Change a setting

Every setting has a default, so write down only what differs. This file names the pool, and asks for ten failures
instead of five before an incident opens:

```toml
pool = "campus"

[detect]
threshold = 10
```

    condorscope analyze /var/log/condor --config condorscope.toml
    CONDORSCOPE_DETECT_THRESHOLD=10 condorscope analyze /var/log/condor    # the same threshold, without a file

- The file is the one that `--config` or the variable `CONDORSCOPE_CONFIG` names. Variables override it, and flags
  override both. A relative path in it is taken from the file's own folder.
- A setting's variable is `CONDORSCOPE_`, its table and its name. Commas separate a list's items.
- An unknown name is an error: `unknown setting detect.treshold; did you mean threshold?`
- A password is never a setting. Name a file that holds it, or a variable: one that begins `CONDORSCOPE_SECRET_`, or
  any outside the prefix.

[Shipper](shipper.md) has the `[ship]` table, [Tickets](tickets.md) each ticket target's, and
[Architecture](architecture.md#words) the words used below. `make generated` writes this page from the code."""


def table(head, rows):
    cells = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in cells)


def advice(text):
    return text.replace("{", "*").replace("}", "*").replace("*submit_", "*submit ").replace("*execute_", "*execute ")


def trigger(rule):
    match rule:
        case Message():
            return f"{', '.join(rule.daemons)}: `` {rule.pattern} ``"
        case Reason(of_plugin=True):
            types = f"TransferErrorData of type {', '.join(rule.error_types)}, or " * bool(rule.error_types)
            return f"{types}in a plugin's error: `` {rule.pattern} ``"
        case Reason():
            return f"in a reason: `` {rule.pattern} ``"
        case FileError():
            errnos = f", errno {', '.join(map(str, rule.errnos))}" if rule.errnos else ""
            errnos += f", named `` {rule.file_pattern} ``" * bool(rule.file_pattern)
            return f"{rule.direction} file, failed {' or '.join(rule.accesses)}{errnos}{', UNC path' * rule.unc}"
        case HoldCode():
            subcodes = rule.subcodes if rule.subcode is None else (rule.subcode,)
            subcode = f", subcode {', '.join(map(str, subcodes))}" * bool(subcodes)
            return f"hold or vacate code {', '.join(map(str, rule.codes)) or 'of any other value'}{subcode}"


def causes_page():
    knowledge = load_knowledge()
    causes = sorted(knowledge.causes.items())
    parts = [
        "# Causes",
        "Made by `make generated` from `pipeline/knowledge/data/`. [Diagnosis](diagnosis.md) explains ranks, and how "
        "to add or override a rule. A rule marked *hint* explains a failure but does not make one.",
        table(
            ["Cause", "Meaning", "Usually at fault", "Possible culprits"],
            [
                [f"[`{name}`](#{name})", cause.summary, cause.side or "", ", ".join(cause.suspects)]
                for name, cause in causes
            ],
        ),
    ]
    for name, cause in causes:
        rows = [
            [f"`{rule.id}`", f"{rule.rank}{'' if rule.fails else ', hint'}", trigger(rule), rule.summary or ""]
            for rule in knowledge.rules.values()
            if rule.cause == name
        ]
        parts += [f"## {name}", f"Next step: {advice(cause.next_step)}", table(["Rule", "Rank", "When", "Says"], rows)]
        if own := [f"`{one.id}`" for one in knowledge.commands.values() if name in one.causes]:
            parts.append(f"Its own [commands](#commands): {', '.join(own)}.")
    rows = [
        [f"`{one.id}`", one.stage, ", ".join((*one.causes, *one.kinds)), f"`` {' '.join(one.run)} ``"]
        for one in knowledge.commands.values()
    ]
    parts += [
        "## Commands",
        "Each is given where its [values](commands.md#your-own-commands) are known. The arguments are not quoted here.",
        table(["Command", "Stage", "Only for these causes and culprits", "Runs"], rows),
    ]
    return "\n\n".join(parts) + "\n"


def setting_rows(shape):
    for field in shape.fields:
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        if not isinstance(default, msgspec.Struct):
            shown = "" if default in (None, (), {}) else f"`{json.dumps(msgspec.to_builtins(default))}`"
            yield [f"`{field.encode_name}`", shown, field.type.extra_json_schema["description"]]


def settings_page():
    root = inspect.type_info(Settings)
    parts = [
        SETTINGS_INTRODUCTION,
        table(["Setting", "Default", "Meaning"], setting_rows(root)),
    ]
    for field in root.fields:
        if isinstance(section := bare_type(field.type), inspect.StructType):
            parts += [f"## [{field.name}]", table(["Setting", "Default", "Meaning"], setting_rows(section))]
    return "\n\n".join(parts) + "\n"


PAGES = {"causes.md": causes_page, "settings.md": settings_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
