"""How soon the search finds a fault, and how small it shrinks."""

from collections.abc import Iterable
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

from attrs import frozen

from harness.check.checker import Checker
from harness.check.failure import Failure
from harness.check.plan import SearchPlan
from harness.check.search import search
from harness.faults.planting import Fault
from harness.shrink.order import size_of
from harness.targets.subject import Subject
from xce.workload.loading import load_workload


@frozen
class Score:
    fault: Fault
    seeds: int
    caught: list[Failure]  # one for each seed that found it
    crashed: int  # seeds on which it first showed as a crash, which counts only for any property

    def figures(self) -> dict[str, Any]:
        """Medians are of the seeds that found it."""
        fault, caught = self.fault, self.caught
        sizes = [size_of(failure.workload) for failure in caught if failure.workload]
        return {
            "name": fault.name,
            "property": fault.caught_by,
            "deep": fault.deep,
            "seeds": self.seeds,
            "found": len(caught),
            "crashed": self.crashed,
            "median_examples": middle(failure.examples for failure in caught),
            "max_examples": max((failure.examples for failure in caught), default=None),
            "median_search_seconds": middle(failure.search_seconds for failure in caught),
            "median_shrink_seconds": middle(failure.shrink_seconds for failure in caught),
            "median_jobs": middle(size.jobs for size in sizes),
            "median_hosts": middle(size.hosts for size in sizes),
            "median_limits": middle(size.limits for size in sizes),
            "median_events": middle(size.events for size in sizes),
        }


def checker_for(fault: Fault) -> Checker:
    """With only the property that must catch it, so that no other can get there first."""
    return Checker(Subject(fault=fault.name, properties=fault.properties))


def score_of(fault: Fault, seeds: range) -> Score:
    """From generation alone: the corpus holds every fault's own case."""
    failures: list[Failure] = []
    with checker_for(fault) as checker:
        for seed in seeds:
            outcome = search(checker, SearchPlan(seed))
            if outcome.interrupted:
                raise KeyboardInterrupt
            failures += outcome.failures
    caught = [failure for failure in failures if not (failure.finding.crashed and fault.properties)]
    return Score(fault, len(seeds), caught, len(failures) - len(caught))


def default_run(fault: Fault, plan: SearchPlan, witness: Path | None) -> dict[str, Any]:
    """What `xce check` finds of a fault that is in force throughout, as a real bug is.

    After a miss the `witness` is checked, if there is one: where that passes, no property watches.
    """
    row = {"name": fault.name, "deep": fault.deep, "seed": plan.seed}
    with Checker(Subject(fault=fault.name)) as checker:
        began = process_time()
        with checker.targets.build.planted:
            outcome = search(checker, plan)
        seconds = round(process_time() - began, 2)
        if outcome.interrupted:
            raise KeyboardInterrupt
        on_witness = None
        if not outcome.finding and witness and witness.exists():
            seen = checker.check(load_workload(witness).workload).finding
            on_witness = seen.kind if seen else "passes"
    return row | {
        "finding": outcome.finding and outcome.finding.kind,
        "workloads": outcome.coverage.workloads,
        "cpu_seconds": seconds,
        "witness": on_witness,
    }


def middle(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(median(known), 3) if known else None
