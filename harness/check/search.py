"""The search of `xce check`, `xce faults` and pytest.

It tries the saved failures, then checks in their order the workloads that Hypothesis draws, here
or in workers. It counts the repeats of known failures, and shrinks the first of each other kind.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from time import perf_counter
from typing import Any, Protocol

from attrs import Factory, define, evolve
from hypothesis.strategies import SearchStrategy

from harness.check.checker import Checker
from harness.check.coverage import Checked, Coverage
from harness.check.drawing import Drawer, Fails, Stop, report_events
from harness.check.failure import Failure, Standing
from harness.check.identity import signature_of
from harness.check.investigation import investigate
from harness.check.known import parsed_case
from harness.check.plan import Drawn, SearchPlan
from harness.check.result import Result
from harness.check.side_by_side import Check, SideBySide
from harness.properties.verdicts import Finding
from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.workload.values import Workload

# Most failures come sooner than a second process starts. These workloads meet it afterwards.
_BEFORE_SECOND_PROCESS = 6
_WITH_SECOND_PROCESS = "fixed-point"
_SECONDS_BEFORE_WORKERS = 0.2
_AHEAD_PER_THREAD = 8
# A bug that fails this often hides whatever else is there.
_MOST_REPEATS = 10
# Of the jobs, at least this share must be checked whole, in spite of known failures.
_LEAST_CHECKED = 0.1


@define
class SearchResult(Result):
    """It counts workloads where a plain result counts rounds."""

    coverage: Coverage = Factory(Coverage)
    lost: str = ""  # what became of a worker, if that ended the search
    stopped: str = ""  # why else it ended before its budget was spent
    saved: int = 0  # failures of earlier runs that were tried first
    seconds: float = 0

    def lines(self) -> list[str]:
        """What there is to say of how the search went."""
        lines = [f"Tried {count_text(self.saved, 'saved failure')} first."] if self.saved else []
        lines += self.notes
        if scenery := self.coverage.scenery:
            counts = ", ".join(f"{name} ({count:,})" for name, count in scenery.most_common())
            lines.append(f"Some repeats needed more than their known case: {counts}.")
        if self.stopped:
            lines.append(f"Stopped early: {self.stopped}.")
        return lines

    @property
    def why_inconclusive(self) -> list[str]:
        coverage = self.coverage
        reasons = self.gaps + [
            f"{why} ({count_text(count, 'workload')})"
            for why, count in coverage.inconclusive.items()
        ]
        if self.lost:
            reasons.append(self.lost)
        elif self.interrupted:
            reasons.append("the search was interrupted")
        elif not coverage.workloads and not self.failures:
            reasons.append("no workload was checked")
        elif not coverage.started and not self.failures:
            if sum(coverage.inconclusive.values()) < coverage.workloads:  # or each has said why
                reasons.append("no job ever started, so there was nothing to compare")
        elif coverage.hidden_jobs > (1 - _LEAST_CHECKED) * coverage.jobs:
            reasons.append(
                f"known failures left too little checked: {coverage.repeating:,} of"
                f" {count_text(coverage.workloads, 'workload')} met one"
            )
        return reasons


class Watcher(Protocol):
    def checked(self) -> None: ...

    def shrinking(self, workload: Workload) -> None: ...


def search(
    checker: Checker,
    plan: SearchPlan,
    on_failure: Callable[[Failure], Any] | None = None,
    watcher: Watcher | None = None,
    strategy: SearchStrategy[Workload] | None = None,
) -> SearchResult:
    """The same plan finds the same failures, however many workers it has."""
    return _Search(checker, plan, on_failure, watcher, strategy).run()


class _Search:
    def __init__(
        self,
        checker: Checker,
        plan: SearchPlan,
        on_failure: Callable[[Failure], Any] | None,
        watcher: Watcher | None,
        strategy: SearchStrategy[Workload] | None,
    ) -> None:
        self.checker, self.plan = checker, plan
        self.on_failure, self.watcher = on_failure, watcher
        self.drawer = Drawer(
            plan,
            checker.targets.features,
            strategy,
            checker.targets.resources,
            bool(checker.side_by_side),
            checker.targets.max_size,
        )
        self.result = SearchResult()
        self.began = perf_counter()
        self.deadline = self.began + (plan.seconds or float("inf"))
        self.repeats = 0  # of this search's own failures
        defers = _WITH_SECOND_PROCESS in checker.properties[1:] and plan.seconds is None
        self.to_defer = _BEFORE_SECOND_PROCESS if defers else 0
        self.deferred: list[Drawn] = []

    @property
    def seconds(self) -> float:
        return perf_counter() - self.began

    def run(self) -> SearchResult:
        try:
            with suppress(Fails, Stop):
                self._try_saved()
                self._draw()
        except KeyboardInterrupt:
            self.result.interrupted = True
        self.result.seconds = self.seconds
        return self.result

    def _try_saved(self) -> None:
        """They are no part of the coverage, which stays the same for the same seed."""
        for path, data in {**self.plan.known.changed, **self.plan.saved}.items():
            try:
                workload = parsed_case(data, path)
                workload = self.checker.playable(workload, path)
            except InputError as error:
                self.result.notes.append(f"A saved failure was not tried: {error}")
                continue
            self.result.saved += not self.plan.known.holds(workload)
            result = self.plan.known.check(self.checker, workload)  # as strictly as a file
            self._judge(Drawn(workload, f"the saved failure {path}"), result)

    def _checked(self, drawn: Drawn, may_wait: bool = True) -> Checked:
        result = self.plan.check(self.checker, drawn, self.deadline, may_wait=may_wait)
        return Checked.of(drawn, result)

    def _draw(self) -> None:
        if self.checker.side_by_side:
            return self._draw_ahead(self.checker.side_by_side)
        chunks = self.plan.chunks()
        for done, chunk in enumerate(chunks, 1):
            self.drawer.run(chunk, self._check)
            if self.plan.workers > 1 and self.seconds > _SECONDS_BEFORE_WORKERS:
                self._check_deferred()
                return self._use_workers(done, chunks)
        return self._check_deferred()

    def _draw_ahead(self, side_by_side: SideBySide) -> None:
        """Far enough that one long run leaves no thread idle."""
        chunks = self.plan.chunks()
        coming: deque[Drawn] = deque()
        while True:
            while len(coming) < _AHEAD_PER_THREAD * side_by_side.width and (
                chunk := next(chunks, None)
            ):
                self.drawer.run(chunk, coming.append)
            if not coming:
                return
            side_by_side.expect(Check(drawn.workload) for drawn in coming)
            self._take(self._checked(coming.popleft()))

    def _use_workers(self, done: int, chunks: Iterator[range]) -> None:
        first = list(islice(chunks, self.plan.workers))
        if len(first) < 2:
            for chunk in first:
                self.drawer.run(chunk, self._check)
            return

        from harness.check.workers import WorkerLost, checked_by_workers  # slow to load

        plan = evolve(self.plan, workers=len(first), saved={})
        try:
            results = checked_by_workers(self.checker, plan, done, chain(first, chunks))
            with closing(results):
                for checked in results:
                    self._take(checked)
        except WorkerLost as lost:
            drawn = self.drawer.workload_at(lost.number)
            self.result.lost = f"a worker {lost.how} while it checked {drawn.origin}"
            if lost.crashed:
                summary = f"the process that checked it {lost.how}"
                finding = Finding("crash", summary, crashed=True, property_name="worker")
                self._add(Failure(drawn.workload, finding, b"", drawn.origin, Standing.FATAL))

    def _check(self, drawn: Drawn) -> None:
        defers = len(self.deferred) < self.to_defer
        checked = self._checked(drawn, may_wait=not defers)
        report_events(checked)
        self._take(checked)
        if defers and not (checked.failed or checked.known):
            self.deferred.append(drawn)
            if len(self.deferred) == self.to_defer:
                self._check_deferred()

    def _check_deferred(self) -> None:
        deferred, self.deferred, self.to_defer = self.deferred, [], 0
        known, only = self.plan.known, (_WITH_SECOND_PROCESS,)
        for drawn in deferred:
            self._judge(drawn, known.check(self.checker, drawn.workload, only, hurry=self.deadline))

    def _take(self, checked: Checked) -> None:
        self.result.coverage.add(checked)
        if self.watcher:
            self.watcher.checked()
        if checked.failed:
            self._judge(*checked.failed)
        self._stop_if_late()

    def _judge(self, drawn: Drawn, result: Result) -> None:
        """Shrink a new kind of failure, and end the search if that is enough."""
        if not result.finding:
            return self._stop_if_late()
        signature = signature_of(result.finding, result.workload or drawn.workload)
        if any(signature == earlier.signature for earlier in self.result.failures):
            self.repeats += 1
        else:
            seconds, progress = self.seconds, self.watcher.shrinking if self.watcher else None
            workload, origin = drawn.workload, drawn.origin
            failure = Failure(workload, result.finding, result.recording, origin, Standing.UNSHRUNK)
            if self.plan.shrinks:
                failure = investigate(
                    self.checker, workload, result, origin, progress, self.deadline
                )
            examples = self.result.coverage.workloads
            self._add(evolve(failure, examples=examples, search_seconds=seconds))
        if self.result.interrupted:
            self._stop("it was interrupted", Fails(result.finding.kind))
        if not self.plan.keep_going:
            why = "at the first failure; with --examples or --time it goes on"
            self._stop(why, Fails(result.finding.kind))
        if self.repeats >= _MOST_REPEATS:
            often = count_text(self.repeats, "more workload")
            why = f"{often} failed in the same ways, which would hide any other bug"
            self._stop(why, Fails(result.finding.kind))
        return self._stop_if_late()

    def _add(self, failure: Failure) -> None:
        self.result.add_failure(failure)
        if self.on_failure:
            self.on_failure(failure)

    def _stop_if_late(self) -> None:
        if perf_counter() >= self.deadline:
            # Where time is the only budget, this is the planned end.
            self._stop("the time was up" if self.plan.examples else "", Stop())

    def _stop(self, why: str, signal: BaseException) -> None:
        if self.result.coverage.workloads != self.plan.size:
            self.result.stopped = why
        raise signal
