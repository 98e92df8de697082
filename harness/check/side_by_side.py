"""Checking several workloads at once, for a target that mostly makes us wait.

The search and the shrinker stay sequential. They say which checks they expect to ask for, and find
those done or under way when they do. So the number of threads changes no result.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from attrs import frozen

from harness.check.playing import job_count
from harness.check.result import Result
from harness.targets.pair import Targets
from harness.targets.seam import abandoned
from xce.workload.values import Workload

# The defaults for a target that declares itself slow.
SLOW_EXAMPLES = 100
_MOST_JOBS, _MOST_HOSTS = 16, 6
_RUNS_PER_CPU = 6
_MOST_RUNS = 64


def is_small(workload: Workload) -> bool:
    return job_count(workload) <= _MOST_JOBS and len(workload.hosts) <= _MOST_HOSTS


@frozen
class Check:
    workload: Workload
    only: tuple[str, ...] = ()
    short_timeout: bool = False


class OneAtATime(Protocol):
    targets: Targets

    def check(
        self, workload: Workload, only: tuple[str, ...], *, short_timeout: bool
    ) -> Result: ...


class SideBySide:
    """Each thread has a checker of its own. Set `width` before the first check."""

    def __init__(self, new_checker: Callable[[], OneAtATime]) -> None:
        self.width = min(_RUNS_PER_CPU * cpu_count(), _MOST_RUNS)
        self._new_checker = new_checker
        self._expected: dict[Check, tuple[Future[Result], threading.Event]] = {}
        self._ahead: ThreadPoolExecutor | None = None
        self._checkers: dict[int, OneAtATime] = {}  # by thread
        self._at_once = ThreadPoolExecutor(1)  # for a check that nobody expected

    @property
    def guesses(self) -> int:
        """How many candidates to try at once. Most that follow a success are wasted work."""
        return -(-self.width // 3)

    def expect(self, checks: Iterable[Check]) -> None:
        """Start these in their order, and give up any other that is not done."""
        wanted = dict.fromkeys(checks)
        for check, (future, is_unwanted) in list(self._expected.items()):
            if check not in wanted and not future.done():
                future.cancel()
                is_unwanted.set()
                del self._expected[check]
        self._ahead = self._ahead or ThreadPoolExecutor(self.width)
        for check in wanted:
            if check not in self._expected:
                self._start(self._ahead, check)

    def expects(self, check: Check) -> bool:
        return check in self._expected

    def result(self, check: Check) -> Result:
        """Each result is given once, so asking again runs the check again."""
        if check not in self._expected:
            self._start(self._at_once, check)
        result = self._expected[check][0].result()
        del self._expected[check]
        return result

    def close(self) -> None:
        self.expect(())
        for threads in filter(None, (self._ahead, self._at_once)):
            threads.shutdown()
        for checker in self._checkers.values():
            checker.targets.close()

    def _start(self, threads: ThreadPoolExecutor, check: Check) -> None:
        is_unwanted = threading.Event()
        self._expected[check] = threads.submit(self._run, check, is_unwanted), is_unwanted

    def _run(self, check: Check, is_unwanted: threading.Event) -> Result:
        abandoned.set(is_unwanted)
        if (thread := threading.get_ident()) not in self._checkers:
            self._checkers[thread] = self._new_checker()
        checker = self._checkers[thread]
        checker.targets.reset()  # or a result would depend on what else this thread had run
        return checker.check(check.workload, check.only, short_timeout=check.short_timeout)


def cpu_count() -> int:
    """Those that this process may use, which in a batch job are not all that the host has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
