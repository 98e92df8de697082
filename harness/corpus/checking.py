"""Holding one entry to its expected verdict, by the same check as any other file."""

import shlex
from functools import cached_property

from harness.check.checker import Checker
from harness.check.failure import Standing
from harness.check.files import FileCheck
from harness.check.idle import NO_JOBS
from harness.check.known import KnownFailures
from harness.check.recordings import PROPERTY, SNAPSHOT
from harness.check.result import Result
from harness.corpus.expectation import Expectation
from harness.corpus.index import Corpus, Entry, Expect, shipped_folder
from harness.importers.loading import Source
from harness.properties.verdicts import Finding
from harness.report.text import finding_lines
from strategies.variations import within
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.workload.pruning import without_unknown_names
from xce.workload.values import Workload

UNINDEXED = "it is not in the index, so it was not checked; `xce corpus add` it, or move it away"


class EntryCheck:
    def __init__(self, corpus: Corpus, entry: Entry) -> None:
        self.corpus = corpus
        self.entry = entry
        self.path = corpus.path(entry)
        # Of the last check: how the workload was fitted to the targets, or why it could not be.
        self.remark = ""
        self.skipped = False

    @cached_property
    def workload(self) -> Workload:
        return Source(self.path).load().workload

    def expectation(self) -> Expectation:
        return Expectation(self.path, self.corpus.folder / self.entry.expected_file)

    def check(self, checker: Checker, known: KnownFailures | None = None) -> Result:
        """It passes if it is as the index expects."""
        self.remark, self.skipped = "", False
        check = FileCheck(checker, shrinks=False, fit=lambda each: self._fitted(each, checker))
        check.known = known or check.known
        try:
            if not self.path.is_file():
                raise InputError("the index names this file, but it is missing", str(self.path))
            if self.entry.is_recording:
                check.judge = self.expectation().change_in
        except InputError as error:
            return Result(error=error)
        result = check.file(Source(self.path))
        if self.entry.is_recording and not (self.entry.known and self._excuse(result)):
            self._hold_to_index(result)
        if self.entry.known and not (result.known or result.finding or self.skipped):
            self.remark = "it is marked as known, but no longer fails"
        excuse_regression(self.entry, result)
        if self.skipped:
            result.error = None
            self.skipped = not (result.finding or result.missing)
        return result

    def lines(self, checker: Checker, result: Result) -> list[str]:
        """What is wrong, and what to type next."""
        finding = result.finding
        if not finding:
            return [printable(f"inconclusive: {reason}") for reason in result.why_inconclusive]
        entry, folder, words = self.entry, self.corpus.folder, checker.subject.words()
        which = [entry.name, *([] if folder == shipped_folder() else ["--corpus", str(folder)])]
        steps = {"Kept for": entry.why, "Reproduce": _xce("corpus", "check", *which, *words)}
        if finding.property_name != PROPERTY or finding.what == SNAPSHOT:
            if not self.remark or result.failures[0].standing is Standing.RECORDED:
                steps["Shrink"] = _xce("shrink", str(self.path), *words, "-o", "small.toml")
        elif not (finding.crashed or checker.subject.fault):
            steps["If intended"] = _xce("corpus", "accept", *which, "--reason", "TEXT")
        tail = (printable(f"{f'{key}:':13}{value}") for key, value in steps.items())
        return [*finding_lines(finding), "", *tail]

    def _fitted(self, workload: Workload, checker: Checker) -> Workload:
        """A capture is cut down to what the targets can do. A shrunk case would lose its point."""
        if self.entry.is_recording and checker.lacks(workload):
            reduced = without_unknown_names(within(workload, checker.targets.features))
            if reduced.jobs:
                workload, self.remark = reduced, "cut down to the target's features"
        try:
            return checker.playable(workload, self.entry.name)
        except InputError as lacking:
            self.remark, self.skipped = lacking.cause, True
            raise

    def _excuse(self, result: Result) -> bool:
        """Take away the failure that this recording was marked for, if it has it."""
        label = self.entry.fails_as
        marked = [each for each in result.failures if not label or each.signature.has_label(label)]
        if marked:
            result.known[str(self.path)] = marked[0].finding.round or 0
            result.failures.remove(marked[0])
            result.finding = result.failures[0].finding if result.failures else None
        return bool(marked)

    def _hold_to_index(self, result: Result) -> None:
        verdict, expect = expect_of(result), self.entry.expect
        if verdict is Expect.INCONCLUSIVE:
            if expect is verdict:
                result.notes += result.missing
                result.missing = []
        elif verdict is not expect and result.tally and not (result.finding or result.error):
            summary = f"its verdict is {verdict}, and the index expects {expect}"
            result.finding = Finding("verdict", summary, property_name=PROPERTY)


def excuse_regression(entry: Entry, result: Result) -> None:
    """A bug in snapshots or output can shrink to a case with no job, which still guards it."""
    if entry.regression and NO_JOBS in result.gaps:
        result.gaps.remove(NO_JOBS)


def expect_of(result: Result) -> Expect:
    """What the index would say of a recording with this result."""
    if result.missing:
        return Expect.INCONCLUSIVE
    return Expect.DIFFERS if result.tally and result.tally.mismatches else Expect.PASS


def _xce(*words: str) -> str:
    return shlex.join(["xce", *words])
