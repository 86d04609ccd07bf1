"""Stacked bars over time, which pygal draws as SVG. Colours and fonts come from the page's style sheet."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pygal
from markupsafe import Markup

from pipeline.text import printable
from pipeline.web.axis import Axis
from pipeline.web.queries.activity import OUTCOMES, Activity

_CAUSES = 5
_LEAST_HEIGHT = 0.012  # of the chart's, so that one failure among thousands of attempts shows
_ROUND = (2, 4, 6, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100)


class Series(NamedTuple):
    name: str
    style: str  # a class of the style sheet
    counts: Counter[int]  # by bucket


def by_outcome(activity: Activity) -> list[Series]:
    return [
        Series("running or unknown" if name == "unknown" else name, name, activity.outcomes[name])
        for name in OUTCOMES
        if name in activity.outcomes
    ]


def by_cause(activity: Activity) -> list[Series]:
    """The commonest, and the rest as one."""
    ranked = sorted(activity.causes.items(), key=lambda item: (-item[1].total(), item[0]))
    series = [Series(name, f"cause{number}", counts) for number, (name, counts) in enumerate(ranked[:_CAUSES])]
    rest = sum((counts for _, counts in ranked[_CAUSES:]), Counter[int]())
    return [*series, Series("other causes", "unknown", rest)] if rest else series


def filled(series: Sequence[Series]) -> list[int]:
    return sorted({bucket for one in series for bucket in one.counts})


def draw(series: Sequence[Series], axis: Axis, zoom: Callable[[int, int], str]) -> Markup:
    """`series` go from the bottom up. `zoom` gives the address that a bar leads to."""
    buckets = filled(series)
    top = _round_up(max((sum(one.counts[bucket] for one in series) for bucket in buckets), default=0))
    chart = pygal.Histogram(
        width=600,
        height=190,
        margin=0,
        margin_top=6,
        margin_left=18,
        margin_right=16,
        margin_bottom=6,
        range=(0, top),
        xrange=(axis.start, axis.end),
        x_labels=[{"value": time, "label": label} for time, label in axis.ticks()],
        y_labels=[{"value": value, "label": _short(value)} for value in (0, top // 2, top)],
        truncate_label=-1,
        show_legend=False,
        no_prefix=True,
        disable_xml_declaration=True,
        css=[],
        js=[],
    )
    bars: list[dict[str, object]] = []
    for bucket in buckets:
        start, end = axis.time(bucket), axis.time(bucket + 1)
        present = [one for one in series if one.counts[bucket]]
        tooltip = f"{axis.label(start)}: " + ", ".join(f"{one.counts[bucket]:,} {one.name}" for one in present)
        link = {"href": zoom(start, end), "tabindex": "-1"}
        height, stack = 0.0, list[dict[str, object]]()
        for one in present:
            height += max(one.counts[bucket], top * _LEAST_HEIGHT)
            value = min(height, top), start + axis.step * 0.08, end - axis.step * 0.08
            stack.append({"value": value, "tooltip": printable(tooltip), "xlink": link, "node": {"class": one.style}})
        bars += reversed(stack)  # each starts at the axis, and the shorter ones cover the taller
    chart.add("", bars)
    chart.add_xml_filter(_bare)
    return Markup(chart.render(is_unicode=True))


def _bare(root: Any) -> Any:
    """Without pygal's own script and style, which the content security policy forbids, and the data for that script."""
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("defs", "desc") and isinstance(child.tag, str)]
        parent[:] = [child for child in parent if "overlay" not in child.get("class", "")]
        if "guides" in parent.get("class", "").split() or parent is root:
            parent[:] = [child for child in parent if child.tag != "title"]
    del root.attrib["id"]
    root.set("aria-hidden", "true")
    return root


def _round_up(highest: int) -> int:
    unit: int = 10 ** max(len(str(highest)) - 2, 0)
    return next(size * unit for size in _ROUND if size * unit >= highest)


def _short(number: int) -> str:
    return f"{number / 1e6:g}M" if number >= 1e6 else f"{number / 1e3:g}k" if number >= 1e3 else str(number)
