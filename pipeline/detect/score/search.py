"""Searches for the set of faults that explains some failures at the least cost."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import fsum, log

from pipeline.detect.observe.culprits import Culprit, culprits_of
from pipeline.detect.observe.failures import BY_TIME, Failure
from pipeline.detect.observe.index import commonest
from pipeline.detect.observe.timeline import PAD, merged
from pipeline.detect.score.cost import MANY, Costs, Fault, accident, fit, tried
from pipeline.detect.score.groups import WAVE_GAP, groups
from pipeline.detect.score.runs import best_stretch, runs

MARGIN = 4  # what a fault must save over the next best explanation of its failures: odds of about 50 to 1
RATES = (0.9, 0.5, 0.15)  # falling; for each, the stretch that fits it best is tried
ROUNDS = 2
MOST = 0.7
UNEVEN = 2  # a fault strikes some of its victims so much more often than others

Suspect = tuple[Culprit, list[Failure]]  # with a run of its failures


def by_culprit(failures: list[Failure]) -> dict[Culprit, list[Failure]]:
    found: dict[Culprit, list[Failure]] = defaultdict(list)
    for failure in failures:
        for culprit in culprits_of(failure):
            found[culprit].append(failure)
    return found


def explain(accused: dict[Culprit, list[Failure]], costs: Costs, gap: float) -> list[Fault]:
    """The failures that are in none of the faults are accidents."""
    suspects = [
        (culprit, run)
        for culprit, failures in accused.items()
        if len(failures) > 1 or culprit in costs.standing
        for run in runs(failures, gap)
    ]
    for host, run in [suspect for suspect in suspects if suspect[0].kind == "submit_host"]:
        if 1 < len(told := [failure for failure in run if "execute" in failure.sides_heard]) < len(run):
            suspects.append((host, told))  # these have other peers: see `peers_of`
    suspects += groups(accused, costs)
    search = _Search(costs)
    search.cover(suspects)
    for _ in range(ROUNDS):
        if not sum([search.take_over(*suspect) for suspect in suspects]):
            break
    search.join_paths(suspects)
    search.name_sites(accused)
    search.drop_doubtful(suspects)
    return search.faults()


def _reach(fault: Fault, run: list[Failure]) -> list[Failure]:
    """Those of its culprit's failures that may be its own too: a path fails unevenly, and a site host by host."""
    first, last = fault.failures[0].time, fault.failures[-1].time
    if not run[0].time <= first <= run[-1].time:
        return []
    if fault.culprit.kind == "site":
        return [failure for failure in run if first - WAVE_GAP <= failure.time <= last + WAVE_GAP]
    return run if fault.culprit.within == "paths" else []


class _Search:
    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        self._fault_of: dict[Failure, Fault] = {}
        self._price: dict[Failure, float] = {}  # its share of its fault's cost

    def faults(self) -> list[Fault]:
        return sorted(set(self._fault_of.values()), key=lambda fault: (len(fault.failures), BY_TIME(fault.failures[0])))

    def cover(self, suspects: list[Suspect]) -> None:
        """Again and again, takes the fault that explains accidents at the least cost for each."""
        # A suspect waits at the least that it could cost, so that most of a large storm's are never priced.
        heap: list[tuple[float, int, Fault | None, Suspect]] = [
            (self._costs.least(*suspect) / len(suspect[1]), turn, None, suspect)
            for turn, suspect in enumerate(suspects)
        ]
        heapq.heapify(heap)
        while heap:
            _, turn, fault, (culprit, run) = heapq.heappop(heap)
            if fault and not any(failure in self._fault_of for failure in fault.failures):
                self._add(fault)
            free = [failure for failure in run if failure not in self._fault_of]
            if fault := self._best(culprit, free):
                heapq.heappush(heap, (fault.cost / len(fault.failures), turn, fault, (culprit, free)))

    def take_over(self, culprit: Culprit, run: list[Failure]) -> bool:
        """Gives the culprit failures that other faults have, if that lowers the total."""
        fault = self._best(culprit, run)
        if fault:
            self._add(fault)
        return fault is not None

    def join_paths(self, suspects: list[Suspect]) -> None:
        """Makes one fault of storage faults side by side. In a large storm, a slightly other rate would part them."""
        paths = [suspect for suspect in suspects if suspect[0].kind in ("directory", "file_server")]
        for path, run in sorted(paths, key=lambda suspect: (suspect[0].kind == "file_server", -suspect[0].depth)):
            parts = [
                fault
                for fault in dict.fromkeys(filter(None, map(self._fault_of.get, run)))
                if fault.side != "user" and len(fault.failures) >= MANY and path.contains(fault.culprit)
            ]
            if len(parts) > 1 and max(part.first for part in parts) <= min(part.failures[-1].time for part in parts):
                whole = self._costs.fault(path, sorted((f for part in parts for f in part.failures), key=BY_TIME))
                if UNEVEN * whole.rate >= max(part.rate for part in parts):
                    self._assign(whole)

    def name_sites(self, accused: dict[Culprit, list[Failure]]) -> None:
        """Blames the site for a group that is most of it. A group can always be cut to fit a little better."""
        for group in [fault for fault in self.faults() if fault.culprit.hosts]:
            site = Culprit("site", commonest([failure.origin.site for failure in group.failures]) or "")
            first, last = group.failures[0].time - PAD, group.failures[-1].time + PAD
            there = [failure for failure in accused.get(site, ()) if first <= failure.time <= last]
            if len(there) >= MOST * len(group.failures):
                whole = self._costs.fault(site, there)
                if whole.rate >= MOST * group.rate:
                    self._add(whole)

    def drop_doubtful(self, suspects: list[Suspect]) -> None:
        """Gives up each fault that saves too little over accidents and the other faults that cover its failures."""
        covering: dict[Culprit, list[tuple[Fault, Fault]]] = defaultdict(list)  # each fault with how far it may reach
        faults = self.faults()
        for fault in faults:
            for part in fault.culprit.parts:
                covering[part].append((fault, fault))
        # A fault is cheapest in its worst minutes, which leaves the others to whoever ran then.
        for culprit, run in suspects if len(faults) > 1 else ():
            for fault, _ in covering.get(culprit, [])[:]:
                if len(wider := _reach(fault, run)) > len(fault.failures):
                    covering[culprit].append((fault, self._costs.fault(culprit, wider)))
        extra: dict[Fault, list[Failure]] = {fault: [] for fault in faults}

        def next_best(failure: Failure, own: Fault) -> tuple[float, Fault | None]:
            options: list[tuple[float, Fault | None]] = [
                (-log(min(UNEVEN * reach.rate, 1)), other)
                for culprit in culprits_of(failure)
                for other, reach in covering.get(culprit, ())
                if other is not own and other in extra
                if reach.first - PAD <= failure.time <= reach.failures[-1].time + PAD
            ]
            return min(
                [(accident(failure), None), *options],
                key=lambda option: (option[0], -option[1].rate if option[1] else 0),
            )

        for fault in faults:
            enough, spent = fault.cost + (0 if fault.standing else MARGIN), 0.0
            if any((spent := spent + next_best(failure, fault)[0]) >= enough for failure in fault.failures):
                continue
            for failure in fault.failures + extra.pop(fault):
                self._fault_of.pop(failure, None)
                if heir := next_best(failure, fault)[1]:
                    extra[heir].append(failure)
        for fault, more in extra.items():
            if more:
                self._assign(self._costs.fault(fault.culprit, sorted(fault.failures + more, key=BY_TIME)))

    def _best(self, culprit: Culprit, run: list[Failure]) -> Fault | None:
        """The fault of this culprit, among these failures, that would lower the total most."""
        least, best, most = self._costs.least(culprit, run), None, 1e-6
        if (whole := self._freed(run)) <= least:  # a part of the run frees no more than all of it
            return None
        for failures in self._choices(culprit, run):
            if (freed := whole if failures is run else self._freed(failures)) - least > most:
                fault = self._costs.fault(culprit, failures, worth=freed - most)
                if (saving := freed - fault.cost) > most:
                    best, most = fault, saving
        return best

    def _choices(self, culprit: Culprit, run: list[Failure]) -> Iterator[list[Failure]]:
        yield run
        if len(run) < 3:
            return
        trials = self._costs.trials
        against = trials.against(culprit, run, commonest([failure.trial for failure in run]))
        tally = merged(against, min(map(tried, run)), run[-1].time)
        if not tally.count(tried(run[0]), run[-1].time):
            return
        # In a large storm one success costs as much as a whole culprit, so the stretch without any is tried too.
        rates = (1 - 1 / len(run), *RATES) if len(run) > MANY else RATES
        seen, prices, least = [run], self._price, -log(rates[0])
        rows = [
            (failure, price, tally.before(tried(failure)), tally.until(failure.time))
            for failure in run
            if (price := prices.get(failure) or accident(failure)) > least
        ]
        for rate in rates:
            each = -log(rate)
            rows = [row for row in rows if row[1] > each]  # what is explained more cheaply stays so
            failures = best_stretch(rows, each, -log(1 - rate))
            if failures and failures not in seen:
                seen.append(failures)
                yield failures

    def _freed(self, failures: list[Failure]) -> float:
        """What the present explanation would save without these failures."""
        saved = [accident(failure) for failure in failures if failure not in self._fault_of]
        for donor, taken in Counter(map(self._fault_of.get, failures)).items():
            if donor:
                left = len(donor.failures) - taken
                saved.append(
                    donor.cost - min(donor.fixed + fit(left, donor.successes), left * accident(donor.failures[0]))
                )
        return fsum(saved)

    def _add(self, fault: Fault) -> None:
        donors = dict.fromkeys(filter(None, map(self._fault_of.get, fault.failures)))
        self._assign(fault)
        for donor in donors:
            if left := [failure for failure in donor.failures if self._fault_of[failure] is donor]:
                if (rest := self._costs.fault(donor.culprit, left)).cost < fsum(map(accident, left)):
                    self._assign(rest)
                else:
                    for failure in left:
                        del self._fault_of[failure], self._price[failure]

    def _assign(self, fault: Fault) -> None:
        self._fault_of.update(dict.fromkeys(fault.failures, fault))
        self._price.update(dict.fromkeys(fault.failures, fault.cost / len(fault.failures)))
