"""The search: check workloads in their order, and shrink the first failure of each kind."""

from collections.abc import Callable, Generator
from contextlib import closing
from time import perf_counter
from typing import Any, Protocol

from harness.check.checked import Checked, WorkerLost, checked, failed_part
from harness.check.checker import Checker
from harness.check.failure import Failure, Standing
from harness.check.investigation import investigate
from harness.check.outcome import SearchResult
from harness.check.plan import Plan
from harness.properties.verdicts import Finding
from xce.workload.values import Workload

# Most failures come sooner than a second process starts. These workloads meet it afterwards.
_BEFORE_SECOND_PROCESS = 6
_WITH_SECOND_PROCESS = "fixed-point"
_SECONDS_BEFORE_WORKERS = 0.2
# A bug that fails this often hides whatever else is there.
_MOST_KNOWN_FAILURES = 10


class Watcher(Protocol):
    def checked(self) -> None: ...

    def shrinking(self, workload: Workload) -> None: ...


class Search:
    """Takes checked workloads from any source until it `is_over`."""

    def __init__(
        self,
        checker: Checker,
        plan: Plan,
        on_failure: Callable[[Failure], Any] | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self.checker, self.plan = checker, plan
        self.outcome = SearchResult()
        self._on_failure, self._watcher = on_failure, watcher
        self._began = perf_counter()
        self._known_failures = 0

    @property
    def seconds(self) -> float:
        return perf_counter() - self._began

    @property
    def is_over(self) -> bool:
        outcome, plan = self.outcome, self.plan
        if outcome.interrupted or (outcome.failures and not plan.keep_going):
            return True
        out_of_time = plan.seconds is not None and self.seconds >= plan.seconds
        return out_of_time or self._known_failures >= _MOST_KNOWN_FAILURES

    def take(self, checked: Checked) -> None:
        if checked.counted:
            self.outcome.coverage.add(checked.counted)
            if self._watcher:
                self._watcher.checked()
        if checked.failed:
            drawn, result = checked.failed
            assert result.finding
            if any(result.finding.kind == known.finding.kind for known in self.outcome.failures):
                self._known_failures += 1
                return
            seconds, progress = self.seconds, self._watcher.shrinking if self._watcher else None
            failure = investigate(self.checker, drawn.workload, result, drawn.origin, progress)
            self._add(failure, seconds)

    def lose(self, lost: WorkerLost) -> None:
        drawn = self.plan.draw(lost.index, self.checker.targets.features)
        self.outcome.lost = f"a worker {lost.how} while it checked {drawn.origin}"
        if lost.crashed:
            summary = f"the process that checked it {lost.how}"
            finding = Finding("crash", summary, crashed=True, property_name="worker")
            self._add(Failure(drawn.workload, finding, b"", drawn.origin, Standing.FATAL), 0)

    def finish(self) -> SearchResult:
        self.outcome.seconds = self.seconds
        return self.outcome

    def _add(self, failure: Failure, seconds: float) -> None:
        if seconds:
            examples = self.outcome.coverage.workloads
            failure = failure._replace(examples=examples, search_seconds=seconds)
        self.outcome.failures.append(failure)
        self.outcome.interrupted = failure.interrupted
        if self._on_failure:
            self._on_failure(failure)


def search(
    checker: Checker,
    plan: Plan,
    on_failure: Callable[[Failure], Any] | None = None,
    watcher: Watcher | None = None,
) -> SearchResult:
    """The same plan finds the same failures, however many workers it has."""
    running = Search(checker, plan, on_failure, watcher)
    try:
        with closing(_in_order(running)) as results:
            for one in results:
                running.take(one)
                if running.is_over:
                    break
    except WorkerLost as lost:
        running.lose(lost)
    except KeyboardInterrupt:
        running.outcome.interrupted = True
    return running.finish()


def _in_order(running: Search) -> Generator[Checked, None, None]:
    checker, plan = running.checker, running.plan
    features, indexes = checker.targets.features, plan.indexes()
    done = 0
    if _WITH_SECOND_PROCESS in checker.properties[1:] and plan.seconds is None:
        first = []
        for index in indexes[:_BEFORE_SECOND_PROCESS]:
            drawn = plan.draw(index, features)
            yield (one := checked(checker, drawn, may_wait=False))
            first += [] if one.failed else [drawn]
        for drawn in first:
            result = checker.check(drawn.workload, (_WITH_SECOND_PROCESS,))
            yield Checked(None, failed_part(drawn, result))
        done = _BEFORE_SECOND_PROCESS
    for index in indexes[done:]:
        if plan.workers > 1 and running.seconds > _SECONDS_BEFORE_WORKERS:
            left = indexes[done:]
            if len(left) > done:
                from harness.check.workers import checked_by_workers

                yield from checked_by_workers(checker, plan, left)
                return
        yield checked(checker, plan.draw(index, features))
        done += 1
