"""One side's go at one fault, in a process of its own. It prints a `Go` as JSON.

`python -m benchmarks.contestant ours|peer FAULT SEED SECONDS`
"""

import json
import sys
from contextlib import suppress
from time import process_time
from typing import NamedTuple

from harness.check.checker import Checker
from harness.check.plan import SearchPlan
from harness.check.scores import checker_for
from harness.check.search import search
from harness.faults.catalogue import fault_named
from harness.shrink.order import size_of
from strategies.decoder import seeded_workload
from xce.workload.values import Workload

SHRUNK, SEARCHING, SHRINKING = "shrunk", "searching", "shrinking"


class Go(NamedTuple):
    stage: str  # where it stood at the end
    cpu_s: float  # without start-up
    jobs: int | None  # in the smallest failing workload


class _Fails(Exception):
    pass


class _OutOfTime(BaseException):
    """Not an `Exception`, which Hypothesis would shrink."""


def ours(checker: Checker, seed: int) -> Go:
    began = process_time()
    failures = search(checker, SearchPlan(seed)).failures
    cpu_s = process_time() - began
    if not failures or not failures[0].workload or failures[0].finding.crashed:
        return Go(SEARCHING, cpu_s, None)
    return Go(SHRUNK, cpu_s, size_of(failures[0].workload).jobs)


def peer(checker: Checker, seed: int, seconds: float) -> Go:
    """It may slip to any other finding as it shrinks, which can only help it."""
    from benchmarks.state_machine import run_machine

    failed: list[int] = []

    def check(workload: Workload) -> None:
        if process_time() - began > seconds:
            raise _OutOfTime
        if (finding := checker.check(workload).finding) and not finding.crashed:
            failed.append(size_of(workload).jobs)
            raise _Fails

    run_machine(lambda _: None, seed, examples=1)  # Hypothesis sets itself up on first use
    began = process_time()
    try:
        with suppress(_OutOfTime):
            run_machine(check, seed, examples=sys.maxsize)
        stage = SHRINKING if failed else SEARCHING
    except _Fails:
        stage = SHRUNK
    return Go(stage, process_time() - began, min(failed, default=None))


def main(side: str, fault: str, seed: str, seconds: str) -> None:
    with checker_for(fault_named(fault)) as checker:
        checker.check(seeded_workload(0, 0))  # what the first check imports is start-up too
        if side == "ours":
            go = ours(checker, int(seed))
        else:
            go = peer(checker, int(seed), float(seconds))
    print(json.dumps(go))


if __name__ == "__main__":
    main(*sys.argv[1:])
