"""Checking one given file. A recording is verified, and then run as a workload too."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from attrs import Factory, define

from harness.check.checker import Checker
from harness.check.failure import Failure, Standing, status_of
from harness.check.investigation import investigate
from harness.check.playing import job_count
from harness.importers.loading import InputKind, checked_kind, imported_capture, load_any
from xce.command import Exit
from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.workload.notes import without_cuts
from xce.workload.values import Workload


@define
class InputOutcome:
    name: str
    failures: list[Failure] = Factory(list)
    doubts: list[str] = Factory(list)  # why it is no pass, even without a failure
    notes: list[str] = Factory(list)  # what was skipped, assumed or sampled
    error: InputError | None = None  # what is wrong with the file
    verified: str = ""  # how a recording's own rounds replayed
    jobs: int = 0
    rounds: int = 0
    sampled: dict[str, int] = Factory(dict)  # property, and the rounds that it saw, if not all

    @property
    def status(self) -> Exit:
        if self.error and not self.failures:
            return Exit.BAD_INPUT
        return status_of(self.failures, self.doubts)

    @property
    def interrupted(self) -> bool:
        return any(failure.interrupted for failure in self.failures)

    def lines(self) -> list[str]:
        lines = [f"recording: {self.verified}"] if self.verified else []
        if self.rounds:
            lines.append(f"{count_text(self.jobs, 'job')}, {count_text(self.rounds, 'round')}")
        alike: dict[int, list[str]] = {}
        for name, count in self.sampled.items():
            alike.setdefault(count, []).append(name)
        lines += (
            f"sampled in {count:,} of them ({count / self.rounds:.2%}): {', '.join(names)}"
            for count, names in alike.items()
        )
        if alike:
            lines.append("--thorough checks every property in every round")
        return lines + self.notes + [f"inconclusive: {doubt}" for doubt in self.doubts]

    def as_json(self) -> dict[str, Any]:
        plain = "doubts", "notes", "verified", "jobs", "rounds", "sampled"
        head = {"file": self.name, "status": self.status, "error": self.error and str(self.error)}
        return head | {name: getattr(self, name) for name in plain}


class InputCheck:
    def __init__(
        self,
        checker: Checker,
        name: str,
        on_failure: Callable[[Failure], Any] | None = None,
        on_shrink: Callable[[Workload], None] | None = None,
    ) -> None:
        self.checker = checker
        self.outcome = InputOutcome(name)
        self._on_failure, self._on_shrink = on_failure, on_shrink

    def file(
        self,
        path: Path,
        hosts: str | None = None,
        scontrol: Sequence[Path] = (),
        columns: str | None = None,
    ) -> InputOutcome:
        try:
            kind = checked_kind(path, hosts, scontrol, columns)
            usable = True
            if kind is InputKind.RECORDING:
                usable = self._verify(path)
            elif kind is InputKind.CAPTURE:
                with imported_capture(path) as (recording, import_notes):
                    usable = self._verify(recording, import_notes)
            if usable:
                workload, notes = load_any(path, hosts, scontrol, columns)
                self.outcome.notes += without_cuts(notes)  # a cut is among the doubts
                self.workload(workload)
        except InputError as error:
            self.outcome.error = error
        except OSError as error:
            if error.filename not in (str(path), *map(str, scontrol)):
                raise  # the machine's trouble, and not this file's
            self.outcome.error = InputError(error.strerror or "", error.filename)
        return self.outcome

    def workload(self, workload: Workload) -> InputOutcome:
        checker, outcome = self.checker, self.outcome
        workload = checker.playable(workload, outcome.name)
        result = checker.check(workload)
        outcome.jobs, outcome.rounds = job_count(workload), result.rounds
        outcome.sampled = result.sampled
        outcome.doubts += result.doubts
        if result.finding:
            self._add(investigate(checker, workload, result, outcome.name, self._on_shrink))
        return outcome

    def _verify(self, path: Path, import_notes: Sequence[str] | None = None) -> bool:
        """Whether it holds a workload to check."""
        from harness.check.recordings import verify

        outcome = self.outcome
        verified = verify(self.checker, path)
        if import_notes is not None:
            verified = verified.of_capture(import_notes)
        if self.checker.subject.replay:
            # Our sim driver would hold another scheduler's decisions to our policy.
            verified = verified._replace(finding=None)
            outcome.notes.append("with an outside sim driver, recorded decisions are not verified")
        else:
            outcome.verified = verified.tally.text()
        outcome.doubts += verified.doubts
        outcome.error = verified.damage
        if verified.finding:
            recording = b"" if import_notes is None else path.read_bytes()
            name = outcome.name
            self._add(
                Failure(None, verified.finding, recording, name, Standing.RECORDED, source=name)
            )
        return bool(verified.tally.rounds) and not verified.damage

    def _add(self, failure: Failure) -> None:
        self.outcome.failures.append(failure)
        if self._on_failure:
            self._on_failure(failure)
