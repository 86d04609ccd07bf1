"""An account as Markdown that also reads well as a plain mail. Text from logs is set as code."""

from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from pipeline.hours.account import Account, Blame, Period
from pipeline.hours.words import CLASS_LABELS, DIMENSION_LABELS, amount, headline, percent, remarks, unit
from pipeline.text import counted, plain_time, printable
from pipeline.tickets.markup import markdown_line

LEADING = 5  # rows of each list that opens the report
MAX_TEXT = 400


def markdown(account: Account) -> str:
    return "\n\n".join(_blocks(account)) + "\n"


def _blocks(account: Account) -> Iterator[str]:
    period, name = account.period, unit(account.period)
    yield f"# Where the hours went, {plain_time(period.since)[:16]} to {plain_time(period.until)[:16]} UTC"
    yield " ".join([f"**{headline(account)}**", *remarks(account)])
    if not period.total.hours:
        return
    yield _classes(period, account.before)
    losses = (
        (f"**{amount(loss.hours)} {name}**: {_text(loss.title)}{_incident(loss.incident_id)}", loss.next_step)
        for loss in account.losses[:LEADING]
    )
    yield from _list("Largest losses", losses)
    yield from _list("Worst hosts", _blames(account.worst_hosts, name, "lost on"))
    yield from _list("Users to write to", _blames(account.users_at_fault, name, "wasted by"))
    yield from _list(
        "Users who lost hours through no fault of their own", _blames(account.users_who_suffered, name, "lost by")
    )
    if account.new_errors is not None:
        errors = (
            (f"{counted(new.failures, 'failure')} since {plain_time(new.first)} ({_text(new.cause)})", new.example)
            for new in account.new_errors
        )
        yield from _list("New errors", errors)
    if account.causes:
        yield "## By cause"
        rows = [(loss.cause, amount(loss.hours), percent(loss.hours / period.total.lost)) for loss in account.causes]
        yield _table(("Cause", f"Lost {name}", "Of all losses"), rows)
    for dimension, shares in account.shares.items():
        label = DIMENSION_LABELS[dimension]
        yield f"## By {label if label.startswith('HTCondor') else label.lower()}"
        figures = [(one.name or "not known", one.amounts) for one in shares]
        cells = [(who, amount(its.claimed), amount(its.lost), percent(its.goodput)) for who, its in figures]
        yield _table((label.partition(" of ")[0], f"Claimed {name}", "Lost", "Goodput"), cells)


def _classes(period: Period, before: Period) -> str:
    columns = {unit(period).capitalize(): period.total, "GPU-hours": period.gpus, "Before": before.total}
    columns = {title: amounts for title, amounts in columns.items() if amounts.hours}
    rows = []
    for name, label in CLASS_LABELS.items():
        parts = [(amounts.hours.get(name, 0.0), amounts.claimed) for amounts in columns.values()]
        if any(hours for hours, _ in parts):
            rows.append((label, *(f"{amount(hours)} ({percent(hours / claimed)})" for hours, claimed in parts)))
    return _table(("Class", *columns), rows)


def _blames(blames: Sequence[Blame], name: str, verb: str) -> Iterator[tuple[str, str | None]]:
    for blame in blames[:LEADING]:
        share = f"**{amount(blame.hours)} of {amount(blame.claimed)} {name}** {verb} {_text(blame.name)}"
        yield f"{share}, mostly because {_text(blame.summary)}", blame.next_step


def _incident(id_: str | None) -> str:
    return f" (incident {_text(id_)})" if id_ else ""


def _list(title: str, items: Iterable[tuple[str, str | None]]) -> Iterator[str]:
    lines = [f"- {first}." + (f" {_text(more)}" if more else "") for first, more in items]
    yield f"## {title}"
    yield "\n".join(lines) or "None."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A bar would end its cell even in code, and renderers differ on how to escape one after a backslash."""
    cells = [(_text(name).replace("|", "\N{BROKEN BAR}"), *figures) for name, *figures in rows]
    alignment = ("left", *["right"] * (len(header) - 1))
    return tabulate(cells, header, tablefmt="pipe", colalign=alignment, disable_numparse=True)


def _text(text: str) -> str:
    text = " ".join(printable(text).split())
    return markdown_line(text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "...")
