"""Where pytest was started: saving the failures that tests send, and adding up their coverage."""

from pathlib import Path
from typing import Any

import pytest

from harness.check.coverage import Coverage
from harness.check.known import known_lines
from harness.report import saving
from harness.report.text import scope_lines, step_line
from xce.model.formatting import printable


class Gathered:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._coverage = Coverage()
        self._not_compared: list[str] = []
        self._waived: list[str] = []
        self._notes: list[str] = []  # on files and corpus entries
        self._known: list[dict[str, Any]] = []
        self._first_seen: dict[str, str] = {}  # a failure's name, and the test that reported it

    def take(self, report: pytest.TestReport, payload: dict[str, Any]) -> None:
        for coverage in payload.get("coverages", ()):
            self._coverage.absorb(coverage)
        self._not_compared = payload.get("not_compared", self._not_compared)
        self._waived = payload.get("waived", self._waived)
        self._known = payload.get("known", self._known)
        self._coverage.repeats.update(payload.get("repeats", ()))
        self._notes += payload.get("notes", ())
        if report.failed and (failures := payload.get("failures")):
            report.longrepr = "\n\n".join(self._saved(report.nodeid, **one) for one in failures)

    def summary(self) -> list[str]:
        coverage = self._coverage
        lines = [*self._notes, *map(printable, known_lines(self._known, coverage.repeats))]
        lines += scope_lines((), self._waived)
        if not coverage.workloads:
            return lines
        if not self._first_seen:
            outside = bool(self._config.option.xce_live or self._config.option.xce_target)
            if self._config.get_verbosity() > 0:
                lines += coverage.marks_table(outside)
            lines += coverage.shares(outside)
        lines += scope_lines(self._not_compared, ())
        lines += coverage.sample_lines()
        return [*lines, f"{coverage.totals()} (--xce-seed {self._config.option.xce_seed})"]

    def _saved(
        self, test: str, name: str, text: str, files: dict[str, bytes], page: bytes | None
    ) -> str:
        if not files:
            return text
        first = self._first_seen.setdefault(name, test)
        if first != test:
            return f"{text.splitlines()[0]}\n\nIt shrinks to the same case as {first}."
        folder = Path(self._config.option.xce_out)
        try:
            stem = saving.save(self._config.invocation_params.dir / folder, name, files)
            text = text.replace(name, stem.name)
            if page:
                text += "\n" + step_line("Page", str(folder / saving.add(stem, ".html", page).name))
        except OSError as error:
            text += f"\n{saving.trouble(error)}"
        return text
