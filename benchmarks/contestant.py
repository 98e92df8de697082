"""One side's go at one fault, in a process of its own. It prints a `Go` as JSON.

`python -m benchmarks.contestant ours|peer FAULT SEED SECONDS [find]`

It reads the thread's CPU clock. The process's moves only in ticks under the watchdog's timer.
"""

import json
import sys
from contextlib import suppress
from time import thread_time
from typing import NamedTuple

from harness.check.checker import Checker
from harness.check.drawing import Drawer
from harness.check.investigation import investigate
from harness.check.plan import SearchPlan
from harness.check.result import Result
from harness.check.scores import checker_for
from harness.check.search import search
from harness.faults.catalogue import fault_named
from harness.shrink.order import size_of
from strategies.decoder import seeded_workload
from xce.workload.values import Workload

SHRUNK, SEARCHING, SHRINKING, FOUND = "shrunk", "searching", "shrinking", "found"


class Go(NamedTuple):
    stage: str  # where it stood at the end
    find_s: float  # CPU time to the first failure, without start-up
    shrink_s: float = 0
    jobs: int | None = None  # in the smallest failing workload
    our_shrink_s: float = 0  # what our shrinker takes for the peer's first failure

    @property
    def cpu_s(self) -> float:
        return self.find_s + self.shrink_s


class _Stopwatch:
    """Notes when the search checked its last workload, which is the one that failed."""

    found = 0.0

    def checked(self) -> None:
        self.found = thread_time()

    def shrinking(self, workload: Workload) -> None:
        pass


class _Fails(Exception):
    pass


class _OutOfTime(BaseException):
    """Not an `Exception`, which Hypothesis would shrink."""


class _Found(BaseException):
    """Likewise."""


def set_up_hypothesis(checker: Checker) -> None:
    """It sets itself up on first use, and scans the modules within a few dozen draws."""
    Drawer(SearchPlan(0), checker.targets.features).run(range(100), lambda _: None)


def find(checker: Checker, side: str, seed: int, seconds: float) -> Go:
    """The search alone. Any finding ends it, and the fault is in force throughout."""
    from benchmarks.state_machine import run_machine

    def check(workload: Workload) -> None:
        if thread_time() - began > seconds:
            raise _OutOfTime
        if checker.check(workload).finding:
            raise _Found

    with checker.targets.build.planted:
        set_up_hypothesis(checker)
        run_machine(lambda _: None, seed, examples=1)
        began = thread_time()
        try:
            with suppress(_OutOfTime):
                if side == "peer":
                    run_machine(check, seed, examples=sys.maxsize)
                elif search(checker, SearchPlan(seed, shrinks=False)).finding:
                    raise _Found
        except _Found:
            return Go(FOUND, min(seconds, thread_time() - began))
    return Go(SEARCHING, seconds)


def ours(checker: Checker, seed: int) -> Go:
    set_up_hypothesis(checker)
    began, watch = thread_time(), _Stopwatch()
    failures = search(checker, SearchPlan(seed), watcher=watch).failures
    times = watch.found - began, thread_time() - watch.found
    if not failures or not failures[0].workload or failures[0].finding.crashed:
        return Go(SEARCHING, sum(times))
    return Go(SHRUNK, *times, size_of(failures[0].workload).jobs)


def peer(checker: Checker, seed: int, seconds: float) -> Go:
    """It may slip to any other finding as it shrinks, which can only help it."""
    from benchmarks.state_machine import run_machine

    failed: list[tuple[float, Workload, Result]] = []

    def check(workload: Workload) -> None:
        if thread_time() - began > seconds:
            raise _OutOfTime
        result = checker.check(workload)
        if result.finding and not result.finding.crashed:
            failed.append((thread_time(), workload, result))
            raise _Fails

    run_machine(lambda _: None, seed, examples=1)  # Hypothesis sets itself up on first use
    began = thread_time()
    try:
        with suppress(_OutOfTime):
            run_machine(check, seed, examples=sys.maxsize)
        stage = SHRINKING if failed else SEARCHING
    except _Fails:
        stage = SHRUNK
    ended = thread_time()
    if not failed:
        return Go(stage, ended - began)
    found, first, result = failed[0]
    investigate(checker, first, result, "the state machine")
    jobs = min(size_of(workload).jobs for _, workload, _ in failed)
    return Go(stage, found - began, ended - found, jobs, thread_time() - ended)


def main(side: str, fault: str, seed: str, seconds: str, only: str = "") -> None:
    with checker_for(fault_named(fault)) as checker:
        checker.check(seeded_workload(0, 0))  # what the first check imports is start-up too
        if only == "find":
            go = find(checker, side, int(seed), float(seconds))
        elif side == "ours":
            go = ours(checker, int(seed))
        else:
            go = peer(checker, int(seed), float(seconds))
    print(json.dumps(go))


if __name__ == "__main__":
    main(*sys.argv[1:])
