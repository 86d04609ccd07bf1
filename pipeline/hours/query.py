"""Reads a period's account from the store, with one pass over its attempts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from pipeline.hours.account import UNDECIDED, Account, Amounts, Blame, Class, Dimension, Loss, NewError, Period, Share
from pipeline.hours.words import advice_for, summary_of
from pipeline.store.engine import IN_POOL_OR_ANY
from pipeline.store.store import Store

ROWS = 10  # of each list
MEMORY_DAYS = 30  # an error is new if it was not seen for so long before the period

_CLASSES: tuple[Class, ...] = get_args(Class)
_DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
_SINCE, _UNTIL = (f"fromUnixTimestamp64Milli({{{name}:Int64}}, 'UTC')" for name in ("since", "until"))
_HOURS = f"hours_between(since = {_SINCE}, until = {_UNTIL}) WHERE {IN_POOL_OR_ANY}"

_TOTALS = """sum(hours) AS amount, sum(gpu_hours) AS of_gpus, sum(slot_hours) AS of_slots,
    sumIf(slot_hours, cpus IS NULL) AS without_cpus, sumIf(hours, job_error) AS of_errors"""
_TOTALS_ALONE = f"SELECT toString(class), {_TOTALS} FROM {_HOURS} GROUP BY class"

_KEYS = ("incident_id", *_DIMENSIONS)
_SET = "multiIf(" + "".join(f"grouping({key}) = 0, '{key}', " for key in _KEYS) + "'total')"
_NAME = "coalesce(" + ", ".join(f"CAST({key}, 'Nullable(String)')" for key in _KEYS) + ")"
_SETS = ", ".join(
    f"(class, cause, side{keys})" for keys in ("", ", pool, incident_id", *(f", {d}" for d in _DIMENSIONS))
)
# A name is returned if it is among the first by any of these kinds of loss.
_RANKED_BY = (
    f"class NOT IN {('useful', *UNDECIDED)}",
    "side = 'user'",
    "cause IS NOT NULL AND ifNull(side, '') != 'user'",
    "side IN ('execute', 'network')",
)
_RANKS = ", ".join(
    f"row_number() OVER (PARTITION BY set ORDER BY sum(if({kind}, amount, 0)) DESC, sum(amount) DESC, name)"
    for kind in _RANKED_BY
)
_BY_EVERYTHING = f"""
SELECT set, name, in_pool,
    groupArray((toString(class), amount, of_gpus, of_slots, without_cpus, of_errors, cause, side))
FROM (
    SELECT {_SET} AS set, {_NAME} AS name, if(name IS NULL, '', pool) AS in_pool, class, cause, side, {_TOTALS}
    FROM {_HOURS} GROUP BY GROUPING SETS ({_SETS})
)
GROUP BY set, name, in_pool
QUALIFY least({_RANKS}) <= {ROWS + 1} OR name IS NULL"""

_FAILURES = f"stored_attempts FINAL WHERE NOT superseded AND {IN_POOL_OR_ANY} AND failed_at < {_UNTIL}"
# The advice for each cause's costliest failure: overall, and for each user or host that is listed.
_ADVICE = f"""
SELECT assumeNotNull(cause), name, argMax((summary, next_step), (seconds_lost, id))
FROM stored_attempts FINAL
ARRAY JOIN ['', 'owner ' || ifNull(owner, ''), 'execute_host ' || ifNull(execute_host, '')] AS name
WHERE NOT superseded AND {IN_POOL_OR_ANY} AND failed_at >= {_SINCE} - INTERVAL 1 DAY AND started < {_UNTIL}
    AND cause IS NOT NULL AND has({{names:Array(String)}}, name)
GROUP BY cause, name"""
_INCIDENTS = "SELECT pool, id, title, next_step FROM incidents WHERE has({ids:Array(String)}, id)"
_NEW_ERRORS = rf"""
SELECT assumeNotNull(cause), argMin(example, first), toUnixTimestamp(min(first)), sum(failures) AS total
FROM (
    SELECT cause, assumeNotNull(any(error)) AS example, assumeNotNull(min(failed_at)) AS first, count() AS failures
    FROM {_FAILURES} AND failed_at >= {_SINCE} - INTERVAL {MEMORY_DAYS} DAY AND error IS NOT NULL
    GROUP BY cause, translate(assumeNotNull(error), '123456789', '000000000')
)
GROUP BY cause, replaceRegexpAll(example, '\\S*[/\\\\@]\\S*|<[^>]*>|\\S*\\d\\S*', '*')
HAVING min(first) >= {_SINCE}
ORDER BY total DESC, 1, 2 LIMIT {ROWS}"""


class _Sum(NamedTuple):
    """The hours that share a class, a cause and a side."""

    name: Class
    hours: float
    gpu_hours: float | None
    slot_hours: float
    without_cpus: float
    job_errors: float
    cause: str | None = None
    side: str | None = None


_Sums = dict[str | None, list[_Sum]]
_Advice = dict[tuple[str, str], tuple[str | None, str | None]]


def read_account(store: Store, since: float, until: float, pool: str | None = None) -> Account:
    scope = _scope(since, until, pool)
    sets: dict[str, _Sums] = defaultdict(dict)
    pools: dict[str, str] = {}
    for kind, name, in_pool, sums in store.query(_BY_EVERYTHING, scope).rows:
        sets[kind][name] = [_Sum(*one) for one in sums]
        if kind == "incident_id" and name:
            pools[name] = in_pool
    everything, earlier = sets["total"].get(None, []), max(0.0, 2 * since - until)
    before = [_Sum(*row) for row in store.query(_TOTALS_ALONE, _scope(earlier, since, pool)).rows]

    names = ["", *(f"{kind} {name}" for kind in ("owner", "execute_host") for name in sets[kind] if name)]
    advice = {(cause, name): tuple(words) for cause, name, words in store.query(_ADVICE, scope | {"names": names}).rows}
    new_errors = [NewError(*row) for row in store.query(_NEW_ERRORS, scope).rows] if before else None
    losses = _by_cause(sets["incident_id"].get(None, []), advice) + _incidents(store, sets["incident_id"], pools)
    suffered = _blame(sets["owner"], {one.side for one in everything} - {"user"}, advice, "owner")
    return Account(
        period=_period(since, until, everything),
        before=_period(earlier, since, before),
        losses=sorted(losses, key=lambda loss: (-loss.hours, loss.title))[:ROWS],
        causes=_by_cause(everything, advice),
        worst_hosts=_blame(sets["execute_host"], {"execute", "network"}, advice, "execute_host"),
        users_at_fault=_blame(sets["owner"], {"user"}, advice, "owner"),
        users_who_suffered=[replace(blame, next_step=None) for blame in suffered],
        new_errors=new_errors,
        shares={kind: _shares(sets[kind]) for kind in _DIMENSIONS if any(sets[kind])},
    )


def _scope(since: float, until: float, pool: str | None) -> dict[str, Any]:
    edges = {"since": since, "until": until}
    return {name: round(1000 * min(max(time, 0), 2**32 - 1)) for name, time in edges.items()} | {"pool": pool or ""}


def _amounts(hours: Iterable[tuple[Class, float | None]]) -> Amounts:
    sums: dict[Class, float] = defaultdict(float)
    for name, amount in hours:
        sums[name] += amount or 0.0
    return Amounts({name: sums[name] for name in _CLASSES if sums[name]})


def _period(since: float, until: float, sums: list[_Sum]) -> Period:
    return Period(
        since=since,
        until=until,
        total=_amounts((one.name, one.hours) for one in sums),
        gpus=_amounts((one.name, one.gpu_hours) for one in sums),
        slot_hours=sum(one.slot_hours for one in sums),
        slot_hours_without_cpus=sum(one.without_cpus for one in sums),
        job_errors=sum(one.job_errors for one in sums if one.name == "useful"),
    )


def _lost_by_cause(sums: Iterable[_Sum]) -> list[tuple[str, float]]:
    lost: dict[str, float] = defaultdict(float)
    for one in sums:
        if one.name not in ("useful", *UNDECIDED):
            lost[one.cause or one.name] += one.hours
    return sorted(lost.items(), key=lambda item: (-item[1], item[0]))


def _by_cause(sums: list[_Sum], advice: _Advice) -> list[Loss]:
    return [
        Loss(cause, summary_of(cause), hours, advice.get((cause, ""), (None, None))[1] or advice_for(cause))
        for cause, hours in _lost_by_cause(sums)
    ]


def _incidents(store: Store, sums: _Sums, pools: dict[str, str]) -> list[Loss]:
    losses = []
    for pool, id_, title, next_step in store.query(_INCIDENTS, {"ids": list(pools)}).rows if pools else ():
        if pools[id_] == pool:
            causes = _lost_by_cause(sums[id_])
            cause, hours = causes[0][0], sum(hours for _, hours in causes)
            losses.append(Loss(cause, title, hours, next_step or advice_for(cause), id_, pool))
    return losses


def _blame(sums: _Sums, sides: set[Any], advice: _Advice, kind: Dimension) -> list[Blame]:
    blames = []
    for name, own in sums.items():
        if name and (causes := _lost_by_cause(one for one in own if one.cause and one.side in sides)):
            cause, hours = causes[0][0], sum(hours for _, hours in causes)
            summary, next_step = advice.get((cause, f"{kind} {name}"), (None, None))
            claimed = sum(one.hours for one in own)
            next_step = next_step or advice_for(cause)
            blames.append(Blame(name, hours, claimed, cause, summary or summary_of(cause), next_step))
    return sorted(blames, key=lambda blame: (-blame.hours, blame.name))[:ROWS]


def _shares(sums: _Sums) -> list[Share]:
    shares = [Share(name, _amounts((one.name, one.hours) for one in own)) for name, own in sums.items()]
    return sorted(shares, key=lambda share: (-share.amounts.lost, -share.amounts.claimed, share.name or ""))[:ROWS]
