"""What the `xce` fixture gives a test."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest
from attrs import evolve

from harness.check.checker import Checker
from harness.check.drawing import profile_examples
from harness.check.failure import Failure
from harness.check.files import FileCheck
from harness.check.known import KnownFailures
from harness.check.plan import SearchPlan
from harness.check.result import Result
from harness.check.search import SearchResult, search
from harness.check.side_by_side import SLOW_EXAMPLES
from harness.importers.loading import Source
from harness.options import plan_from, subject_from
from harness.report.report import Report
from harness.report.saving import publish
from harness.suite.hypothesis_statistics import Statistics
from harness.suite.plugin import LONG_EXAMPLES, PAYLOAD, PREFIX, marked_for, saved_for
from xce.command import Exit
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.workload.validation import validate
from xce.workload.values import Workload

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_EXAMPLES = 800


def plan_of(config: pytest.Config, is_slow: bool = False) -> SearchPlan:
    """A test ends at its first failure. Other kinds come from other tests."""
    usual = SLOW_EXAMPLES if is_slow else profile_examples() or _EXAMPLES
    examples = LONG_EXAMPLES if config.option.xce_long else usual
    return evolve(plan_from(config.option, PREFIX, examples), keep_going=False)


@contextmanager
def open_fixture(config: pytest.Config) -> Iterator[Fixture]:
    with input_errors_as_failures():
        plan, checker = plan_of(config), Checker(subject_from(config.option, PREFIX))
    with checker:
        if slow := checker.side_by_side:  # the processes of pytest-xdist share the machine
            slow.width = -(-slow.width // getattr(config, "workerinput", {}).get("workercount", 1))
            plan = plan_of(config, is_slow=True)
        with input_errors_as_failures():
            known = KnownFailures.learn(checker, marked_for(config))
        yield Fixture(checker, evolve(plan, known=known), config)


class Fixture:
    """Each check returns if it passed, and fails the test if not, or if it could not tell."""

    def __init__(self, checker: Checker, plan: SearchPlan, config: pytest.Config) -> None:
        self.checker = checker
        self.plan = plan  # of the whole run
        self._out = Path(config.option.xce_out)
        self._known_folders = config.option.xce_known or ()
        self._payload: dict[str, Any] = config.stash.setdefault(PAYLOAD, {})
        self._saved = saved_for(config)
        self._shows_statistics = config.getoption("hypothesis_show_statistics", False)

    def check(self, source: Workload | Path | str, hosts: str | None = None) -> None:
        """A workload, or any file that `xce check` takes."""
        check = FileCheck(self.checker, known=self.plan.known)
        with input_errors_as_failures():
            if isinstance(source, Workload):
                validate(source)
                name = "the given workload"
                result = check.workload(source, name)
            else:
                name = str(source)
                result = check.file(Source(Path(source), hosts))
        self.tell(name, result)
        self._conclude(result)

    def tell(self, name: str, result: Result) -> None:
        """Have pytest's summary say what share of this input was checked, and what was noted."""
        lines = [*result.sample_lines(), *result.notes]
        self._payload["waived"] = self.checker.targets.waived()
        self._payload.setdefault("notes", []).extend(printable(f"{name}: {line}") for line in lines)
        self._payload.setdefault("repeats", []).extend(result.known)
        self._payload["known"] = self.plan.known.states()

    def search(
        self, strategy: SearchStrategy[Workload] | None = None, plan: SearchPlan | None = None
    ) -> None:
        """Workloads from a Hypothesis strategy, or without one those of `xce check`."""
        plan = evolve(plan or self.plan, saved=self._saved, known=self.plan.known)
        statistics = Statistics()
        if self._shows_statistics:
            plan = evolve(plan, observability=statistics.observability())
        with input_errors_as_failures():
            outcome = search(self.checker, plan, strategy=strategy)
        notes = self._payload.setdefault("notes", [])
        if not outcome.failures:
            self._saved = {}  # they pass now, so later tests need not try them
            notes += map(printable, outcome.lines())
        if self._shows_statistics:
            notes += statistics.lines(os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)"))
        self._send(outcome)
        if outcome.interrupted:
            # pytest reports nothing of a test that Ctrl-C ended.
            reports = list(map(self._report, outcome.failures))
            for report in reports:
                publish(report, quiet=True)
            raise KeyboardInterrupt(*(report.text() for report in reports))
        self._conclude(outcome)

    def fail(self, failures: Iterable[Failure]) -> NoReturn:
        """Fail with their reports. Their files are saved where pytest was started."""
        reports = list(map(self._report, failures))
        self._payload["failures"] = [
            {"name": one.stem.name, "text": one.text(), "files": one.files, "page": one.page()}
            for one in reports
        ]
        pytest.fail("\n\n".join(report.text() for report in reports), pytrace=False)

    def _report(self, failure: Failure) -> Report:
        return Report(failure, self.checker, self._out, self._known_folders)

    def _send(self, outcome: SearchResult) -> None:
        self._payload["known"] = self.plan.known.states()
        self._payload.setdefault("coverages", []).append(outcome.coverage.as_json())
        self._payload["not_compared"] = self.checker.targets.not_compared()
        self._payload["waived"] = self.checker.targets.waived()

    def _conclude(self, result: Result) -> None:
        if result.failures:
            self.fail(result.failures)
        if result.error:
            with input_errors_as_failures():
                raise result.error
        if result.status is not Exit.AGREE:
            reasons = "; ".join(result.why_inconclusive)
            pytest.fail(printable(f"inconclusive: {reasons}"), pytrace=False)


@contextmanager
def input_errors_as_failures() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = "\n".join(map(printable, str(error).split("\n")))
        raise pytest.fail.Exception(message, pytrace=False) from None
