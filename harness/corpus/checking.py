"""Holding one entry to its expected verdict."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from harness.check.checker import Checker, Result
from harness.check.recordings import Verified, verify
from harness.corpus.expectation import Expectation
from harness.corpus.index import Corpus, Entry, Expect, shipped_folder
from harness.importers.loading import load_any
from harness.properties.verdicts import Finding
from harness.report.text import finding_lines
from strategies.variations import within
from xce.command import Exit
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.workload.notes import cuts_in
from xce.workload.validation import without_unknown_names


class Checked(NamedTuple):
    """Without a finding or a doubt, the entry is as expected or was skipped."""

    finding: Finding | None = None
    doubts: Sequence[str] = ()
    remark: str = ""
    skipped: bool = False

    @property
    def status(self) -> Exit:
        return Exit.FINDING if self.finding else Exit.INCONCLUSIVE if self.doubts else Exit.AGREE


class EntryCheck:
    """Reads the entry's workload once, for any number of checkers."""

    def __init__(self, corpus: Corpus, entry: Entry) -> None:
        self.corpus = corpus
        self.entry = entry
        self.path = corpus.path(entry)
        if not self.path.is_file():
            raise InputError("the index names this file, but it is missing", str(self.path))
        self.workload, notes = load_any(self.path)
        self._unexpected_cuts = () if entry.expect is Expect.INCONCLUSIVE else cuts_in(notes)
        self.result = Result()  # of the last run of that workload

    def check(self, checker: Checker, only: Sequence[str] = ()) -> Checked:
        """Another scheduler's sim driver is not held to decisions that ours recorded."""
        if self.entry.is_recording and not checker.subject.replay:
            checked = self.recording(checker)
            if checked.status:
                return checked
        return self.run(checker, only)

    def recording(self, checker: Checker) -> Checked:
        entry = self.entry
        accepted = self.corpus.folder / entry.expected_file
        expectation = Expectation(self.path, accepted)
        verified = verify(checker, self.path, expectation.change_in)
        if verified.finding:
            return Checked(verified.finding)
        verdict = verdict_of(verified)
        if verdict is entry.expect:
            return Checked()
        if verified.doubts:
            return Checked(doubts=verified.doubts)
        summary = f"its verdict is {verdict}, and the index expects {entry.expect}"
        return Checked(Finding("verdict", summary, property_name="recording"))

    def run(self, checker: Checker, only: Sequence[str] = ()) -> Checked:
        """A capture is cut down to what the targets can do. A shrunk case would lose its point."""
        workload, remark = self.workload, ""
        if self.entry.is_recording and checker.lacks(workload):
            reduced = without_unknown_names(within(workload, checker.targets.features))
            if reduced.jobs:
                workload, remark = reduced, "cut down to the target's features"
        try:
            workload = checker.playable(workload, self.entry.name)
        except InputError as lacking:
            return Checked(remark=lacking.cause, skipped=True)
        self.result = checker.check(workload, only)
        return Checked(self.result.finding, (*self._unexpected_cuts, *self.result.doubts), remark)

    def lines(self, checker: Checker, checked: Checked) -> list[str]:
        """What is wrong, and what to type next."""
        if not checked.finding:
            return [printable(f"inconclusive: {doubt}") for doubt in checked.doubts]
        entry, folder, words = self.entry, self.corpus.folder, checker.subject.words()
        which = [entry.name, *([] if folder == shipped_folder() else ["--corpus", str(folder)])]
        steps = {"Kept for": entry.why, "Reproduce": _xce("corpus", "check", *which, *words)}
        if checked.finding.property_name != "recording":
            if not checked.remark:
                steps["Shrink"] = _xce("shrink", str(self.path), *words, "-o", "small.toml")
        elif not (checked.finding.crashed or checker.subject.fault):
            steps["If intended"] = _xce("corpus", "accept", *which, "--reason", "TEXT")
        tail = (printable(f"{f'{key}:':13}{value}") for key, value in steps.items())
        return [*finding_lines(checked.finding), "", *tail]


def verdict_of(verified: Verified) -> Expect:
    if verified.damage:
        raise InputError(verified.damage.cause, verified.damage.place)
    if verified.doubts:
        return Expect.INCONCLUSIVE
    return Expect.DIFFERS if verified.tally.mismatches else Expect.PASS


def _xce(*words: str) -> str:
    return shlex.join(["xce", *words])
