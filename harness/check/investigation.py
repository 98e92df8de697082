"""Confirming a finding, and shrinking its workload."""

from collections.abc import Callable
from time import perf_counter

from attrs import evolve

from harness.check.checker import Checker
from harness.check.failure import Failure, Standing
from harness.check.identity import Signature, signature_of
from harness.check.result import Result
from harness.check.side_by_side import Check
from harness.properties.verdicts import Finding
from harness.targets.pair import RESTART
from xce.workload.values import Workload

_RESTARTS_TRIED = 20
CHANCES = 3  # to fail again, each of `--repeat` runs


def investigate(
    checker: Checker,
    workload: Workload,
    result: Result,
    origin: str,
    on_progress: Callable[[Workload], None] | None = None,
    deadline: float = float("inf"),
) -> Failure:
    """`result` has a finding, and any `workload` in it is another one that shows it.

    Ctrl-C or the deadline ends it with the best so far.
    """
    began = perf_counter()
    result = checker.restated(result)
    case = _Case(checker, result.workload or workload, result, deadline)
    try:
        standing = case.reduce(on_progress)
    except KeyboardInterrupt:
        standing = Standing.INTERRUPTED
    except _OutOfTime:
        standing = Standing.OUT_OF_TIME
    best, result = case.best
    assert result.finding
    return Failure(
        best,
        result.finding,
        result.recording,
        origin,
        standing,
        original=workload,
        shrink_seconds=perf_counter() - began,
        alone=case.alone,
    )


def failing_alike(
    checker: Checker,
    workload: Workload,
    like: Finding,
    signature: Signature,
    short_timeout: bool = False,
) -> Result | None:
    """This workload's result, if it fails in that property with the same signature."""
    result = checker.like(workload, like, short_timeout)
    return result if result and _has(signature, result, workload) else None


def shrink_alike(
    checker: Checker,
    workload: Workload,
    like: Finding,
    still_fails: Callable[[Workload], bool],
    on_progress: Callable[[Workload], None] | None = None,
) -> bool:
    """Shrink, and say whether Ctrl-C ended it. `still_fails` asks `failing_alike`.

    A slow target runs the next few candidates side by side.
    """
    from harness.shrink.shrinker import shrink, upcoming

    side_by_side = checker.side_by_side
    answers: dict[Workload, bool] = {}

    def check_of(candidate: Workload) -> Check:
        return Check(candidate, (like.property_name,), like.is_hang)

    def foreseeing(candidate: Workload) -> bool:
        assert side_by_side
        if not (side_by_side.expects(check_of(candidate)) or checker.lacks(candidate)):
            coming = upcoming(workload, answers, side_by_side.guesses, like.time)
            side_by_side.expect(check_of(one) for one in coming if not checker.lacks(one))
        answers[candidate] = still_fails(candidate)
        return answers[candidate]

    ask = foreseeing if side_by_side else still_fails
    return shrink(workload, ask, failed_at=like.time, on_progress=on_progress).interrupted


def _has(signature: Signature, result: Result, workload: Workload) -> bool:
    return result.finding is not None and signature_of(result.finding, workload) == signature


class _OutOfTime(Exception):
    pass


class _Case:
    def __init__(
        self, checker: Checker, workload: Workload, result: Result, deadline: float
    ) -> None:
        assert result.finding
        self.checker = checker
        self.like: Finding = result.finding
        self.signature = signature_of(result.finding, workload)
        self.best = workload, result
        self.deadline = deadline
        self.alone = False
        # A hang costs its whole time-out, and shrinking meets it a hundred times.
        self.short_timeout = self.like.is_hang

    def reduce(self, on_progress: Callable[[Workload], None] | None) -> Standing:
        first = self.best
        misses = self._confirm(self.short_timeout)
        if misses == CHANCES:
            return Standing.NON_DETERMINISTIC
        if shrink_alike(self.checker, first[0], self.like, self._fails, on_progress):
            return Standing.INTERRUPTED
        if self.like.property_name == RESTART:
            self._keep_one_restart()
        # The command in the report checks every property, on fresh targets, with a full time-out.
        self.checker.targets.reset()
        last = self.checker.check(self.best[0], may_wait=self.like.property_name == "fixed-point")
        if _has(self.signature, last, self.best[0]):
            last.recording = self.best[1].recording  # which only `progress` ends with a drain
            self.best = self.best[0], last
            return Standing.INTERMITTENT if misses else Standing.MINIMAL
        self.alone = bool(last.finding)
        more = self._confirm(short_timeout=False)
        if more == CHANCES and self.short_timeout:
            self.best = first  # what was reached is only slow
        return Standing.MINIMAL if self.alone and not misses + more else Standing.INTERMITTENT

    def _keep_one_restart(self) -> None:
        """No points mean a restart after nearly every round. That shrinks best, but says least."""
        workload, result = self.best
        assert result.finding
        if not workload.probes.restarts:
            before = result.finding.round or result.rounds
            for after in range(before - 1, max(0, before - _RESTARTS_TRIED), -1):
                if self._fails(evolve(workload, probes=evolve(workload.probes, restarts=(after,)))):
                    return

    def _confirm(self, short_timeout: bool) -> int:
        """How many chances the best workload needed to fail again, on fresh targets."""
        for misses in range(CHANCES):
            self.checker.targets.reset()
            if result := self._alike(self.best[0], short_timeout):
                self.best = self.best[0], result
                return misses
        return CHANCES

    def _alike(self, workload: Workload, short_timeout: bool) -> Result | None:
        return failing_alike(self.checker, workload, self.like, self.signature, short_timeout)

    def _fails(self, candidate: Workload) -> bool:
        if perf_counter() >= self.deadline:
            raise _OutOfTime
        result = self._alike(candidate, self.short_timeout)
        if result:
            self.best = candidate, result
        return result is not None
