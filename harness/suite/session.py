"""What the `xce` fixture gives a test."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from harness.check.checker import Checker
from harness.check.failure import Failure
from harness.check.files import FileCheck
from harness.check.outcome import SearchResult
from harness.check.plan import Plan, plan_from
from harness.check.result import Result
from harness.check.search import search
from harness.importers.loading import Source
from harness.options import subject_from
from harness.report.report import Report
from harness.report.saving import publish
from harness.suite.plugin import LONG_EXAMPLES, PARCEL, PREFIX
from xce.command import Exit
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.workload.validation import validate
from xce.workload.values import Workload

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_EXAMPLES = 800


def plan_of(config: pytest.Config) -> Plan:
    """A test ends at its first failure. Other kinds come from other tests."""
    examples = LONG_EXAMPLES if config.option.xce_long else _EXAMPLES
    return plan_from(config.option, PREFIX, examples)._replace(keep_going=False)


@contextmanager
def open_session(config: pytest.Config) -> Iterator[Session]:
    with input_errors_as_failures():
        plan, checker = plan_of(config), Checker(subject_from(config.option, PREFIX))
    with checker:
        parcel = config.stash.setdefault(PARCEL, {})
        yield Session(checker, plan, Path(config.option.xce_out), parcel)


class Session:
    """Each check returns if it passed, and fails the test if not, or if it could not tell."""

    def __init__(self, checker: Checker, plan: Plan, out: Path, parcel: dict[str, Any]) -> None:
        self.checker = checker
        self.plan = plan  # of the whole run
        self._out = out
        self._parcel = parcel

    def check(self, source: Workload | Path | str, hosts: str | None = None) -> None:
        """A workload, or any file that `xce check` takes."""
        with input_errors_as_failures():
            if isinstance(source, Workload):
                validate(source)
                name = "the given workload"
                result = FileCheck(self.checker).workload(source, name)
            else:
                name = str(source)
                result = FileCheck(self.checker).file(Source(Path(source), hosts))
        self.tell(name, result)
        self._conclude(result)

    def tell(self, name: str, result: Result) -> None:
        """Have pytest's summary say what share of this input was checked, and what was noted."""
        lines = [*result.sample_lines(), *result.notes]
        self._parcel.setdefault("notes", []).extend(printable(f"{name}: {line}") for line in lines)

    def search(
        self, strategy: SearchStrategy[Workload] | None = None, plan: Plan | None = None
    ) -> None:
        """Workloads from a Hypothesis strategy, or without one those of `xce check`."""
        with input_errors_as_failures():
            if strategy is None:
                outcome = search(self.checker, plan or self.plan)
            else:
                from harness.check.given import search_strategy

                outcome = search_strategy(self.checker, plan or self.plan, strategy)
        self._send(outcome)
        if outcome.interrupted:
            # pytest reports nothing of a test that Ctrl-C ended.
            reports = [Report(failure, self.checker, self._out) for failure in outcome.failures]
            for report in reports:
                publish(report, quiet=True)
            raise KeyboardInterrupt(*(report.text() for report in reports))
        self._conclude(outcome)

    def fail(self, failures: Iterable[Failure]) -> NoReturn:
        """Fail with their reports. Their files are saved where pytest was started."""
        reports = [Report(failure, self.checker, self._out) for failure in failures]
        self._parcel["failures"] = [
            {"name": one.stem.name, "text": one.text(), "files": one.files, "page": one.page()}
            for one in reports
        ]
        pytest.fail("\n\n".join(report.text() for report in reports), pytrace=False)

    def _send(self, outcome: SearchResult) -> None:
        self._parcel.setdefault("coverages", []).append(outcome.coverage.as_json())
        self._parcel["not_compared"] = self.checker.targets.not_compared()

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
