from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import variables as v
from deploy.grafana import widgets as w
from deploy.grafana.variables import IN_POOL

_HOURS = f"""hours_between(since = $__fromTime, until = $__toTime)
            WHERE {IN_POOL} AND {v.matching("site")} AND {v.matching("owner")}"""
_IS_LOST = "class IN ('failed', 'evicted', 'reconnecting', 'lingering')"
_GOODPUT = "sumIf(hours, class = 'useful') / nullIf(sumIf(hours, class NOT IN ('running', 'unknown')), 0) AS goodput"
_CLAIMED = "round(sum(hours), 2) AS claimed"
_LOST = f"round(sumIf(hours, {_IS_LOST}), 2) AS lost"
_UNIT = "Core-hours where the slot's CPUs are known, else slot-hours."
_PERCENT = w.in_unit("percentunit")
_COLOURS = {
    "useful": "green",
    "transferring": "yellow",
    "failed": "red",
    "evicted": "orange",
    "reconnecting": "purple",
    "lingering": "dark-yellow",
    "running": "blue",
    "unknown": "gray",
}

# Each stretch is cut at the chart's steps, and counts in each for the share of it that it fills.
_IN_USE = f"""
    WITH $__interval_s * 1000 AS step, toUnixTimestamp64Milli(since) AS first, toUnixTimestamp64Milli(until) AS last
    SELECT toDateTime(intDiv(begin, 1000), 'UTC') AS time, toString(class) AS label,
        sum(ifNull(cpus, 1) * (least(last, begin + step) - greatest(first, begin))) / step AS cores
    FROM (SELECT class, since, until, cpus FROM {_HOURS})
    ARRAY JOIN range(intDiv(first, step) * step, last, step) AS begin
    GROUP BY time, label ORDER BY time"""


def _by(title: str, column: str, about: str, link: w.Style | None = None, more: str = "") -> w.Panel:
    sql = f"""
        SELECT {column}, {_CLAIMED}, {_LOST}, {_GOODPUT}, {more}pool
        FROM {_HOURS} AND {column} IS NOT NULL
        GROUP BY pool, {column} ORDER BY lost DESC, {column}, pool LIMIT 200"""
    columns = {"goodput": _PERCENT, **({column: link} if link else {})}
    return w.rows(title, sql, f"{about} {_UNIT}", width=12, columns=columns)


def build() -> Dashboard:
    panels = [
        w.number(
            "Goodput",
            f"SELECT {_GOODPUT} FROM {_HOURS}",
            "The useful share of the claimed hours. Those of attempts with no outcome yet are left out.",
            width=5,
            unit="percentunit",
        ),
        w.number("Hours claimed", f"SELECT {_CLAIMED} FROM {_HOURS}", _UNIT, width=5),
        w.number(
            "Hours lost",
            f"SELECT {_LOST} FROM {_HOURS}",
            f"Failed, evicted with no checkpoint, waiting for a reconnect, or held after the job's end. {_UNIT}",
            width=5,
        ),
        w.number(
            "GPU-hours lost",
            f"SELECT round(sumIf(gpu_hours, {_IS_LOST}), 2) AS lost FROM {_HOURS}",
            "Where job ads or the event log give the slot's GPUs.",
            width=4,
        ),
        w.number(
            "Counted by core",
            f"SELECT sumIf(slot_hours, cpus IS NOT NULL) / nullIf(sum(slot_hours), 0) AS share FROM {_HOURS}",
            "The share of slot time whose CPUs are known. The rest counts as one core for each slot.",
            width=5,
            unit="percentunit",
        ),
        w.bars("Cores in use", _IN_USE, "The mean in each step, by what the time went to.", 24, _COLOURS),
        w.rows(
            "Hours by class",
            f"""
            SELECT toString(class) AS `went to`, {_CLAIMED}, sum(hours) / sum(sum(hours)) OVER () AS share
            FROM {_HOURS} GROUP BY class ORDER BY class""",
            f"Each claimed hour is in exactly one. {_UNIT}",
            width=12,
            columns={"share": _PERCENT},
        ),
        w.rows(
            "Losses by cause",
            f"""
            SELECT ifNull(cause, toString(class)) AS why, side AS `at fault`, {_LOST}, uniqExact(owner) AS owners
            FROM {_HOURS} AND {_IS_LOST}
            GROUP BY why, side ORDER BY lost DESC, why, side LIMIT 200""",
            _UNIT,
            width=12,
        ),
        _by("Sites", "site", "Those that lost most first.", w.link("sites", site="site")),
        _by(
            "Owners",
            "owner",
            "An owner caused a loss only if the job was at fault, and suffered the rest.",
            w.link("owners", owner="owner"),
            f"round(sumIf(hours, {_IS_LOST} AND ifNull(side, '') = 'user'), 2) AS caused, "
            "round(lost - caused, 2) AS suffered, ",
        ),
        _by("Execute hosts", "execute_host", "Those that lost most first.", w.TO_HOST),
        _by("HTCondor versions", "execute_version", "The execute host's, at that time."),
    ]
    chosen = [v.of_attempts("site", "Site"), v.of_attempts("owner", "Owner")]
    return w.board("hours", "Where the hours went", panels, chosen, since="now-7d")
