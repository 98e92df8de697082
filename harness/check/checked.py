"""One step of a search, in a form that a worker can send."""

from typing import NamedTuple

from attrs import evolve

from harness.check.checker import Checker, Result
from harness.check.coverage import Counted
from harness.check.plan import Drawn


class Checked(NamedTuple):
    counted: Counted | None  # none where a workload is checked for a second time
    failed: tuple[Drawn, Result] | None


class WorkerLost(Exception):
    def __init__(self, index: int, how: str, crashed: bool) -> None:
        super().__init__(index, how, crashed)
        self.index, self.how, self.crashed = index, how, crashed


def checked(checker: Checker, drawn: Drawn, may_wait: bool = True) -> Checked:
    result = checker.check(drawn.workload, may_wait=may_wait)
    return Checked(Counted.of(drawn, result), failed_part(drawn, result))


def failed_part(drawn: Drawn, result: Result) -> tuple[Drawn, Result] | None:
    return (drawn, evolve(result, find_marks=frozenset)) if result.finding else None
