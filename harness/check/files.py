"""The one check of a file, behind `check`, `shrink`, `report`, `corpus` and pytest.

A recording or capture is checked as it was recorded. Then every kind of file is played as a
workload through both drivers. One of our own recordings is played first, since that run may be a
`reproduction` of it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import Factory, define, frozen

from harness.check.budget import least_rounds
from harness.check.checker import Checker
from harness.check.failure import Failure, Standing
from harness.check.idle import explain_idle_run
from harness.check.investigation import investigate
from harness.check.known import KnownFailures
from harness.check.recordings import Judge, OnRound, check_recording
from harness.check.reproduction import Reproduction, may_be_reproduced
from harness.check.result import OUT_OF_MEMORY, Result
from harness.importers.loading import RECORDED_KINDS, Source
from harness.properties.verdicts import Finding
from xce.command import Exit, is_out_of_memory
from xce.model.errors import InputError
from xce.workload.notes import Skipped, cuts_in, without_cuts
from xce.workload.values import Workload


@frozen
class _Played:
    name: str
    workload: Workload
    notes: Sequence[str]  # of its loading
    result: Result


@define
class FileCheck:
    checker: Checker
    on_failure: Callable[[Failure], Any] | None = None
    on_shrink: Callable[[Workload], None] | None = None
    shrinks: bool = True  # or else only the verdict is wanted
    judge: Judge | None = None  # of a recording's rounds, where they are known to differ from ours
    fit: Callable[[Workload], Workload] | None = None  # cuts a workload down for the targets
    watch: OnRound | None = None  # is shown each round of a recording's replay
    known: KnownFailures = Factory(KnownFailures)

    def file(self, source: Source) -> Result:
        """Bad input is the result's `error`, so that it stops no other file."""
        result = Result()
        try:
            if source.kind() in RECORDED_KINDS:
                self._recorded(source, result)
            else:
                workload, notes = source.load()
                result.missing += cuts_in(notes)
                self._take(self._played(str(source.path), workload, notes), result)
        except InputError as error:
            result.error = error
        except MemoryError:
            result.gaps.append(OUT_OF_MEMORY)
        except OSError as error:
            if is_out_of_memory(error) or error.filename not in map(str, source.files):
                raise  # the machine's trouble, and not this file's
            result.error = InputError(error.strerror or "", error.filename)
        return result

    def workload(self, workload: Workload, name: str) -> Result:
        self._take(self._played(name, workload), result := Result())
        return result

    def _recorded(self, source: Source, result: Result) -> None:
        name = str(source.path)
        with source.recording() as (path, import_notes):
            is_copy = path != source.path
            reproduction, run = Reproduction(self.watch), None
            if not (is_copy or self.judge or self.fit) and may_be_reproduced(self.checker, path):
                with suppress(InputError):  # which the recording's own check will place
                    loaded = source.workload_in(path, import_notes)
                    with reproduction.following(self.checker, path):
                        run = self._played(name, *loaded)
            recorded = reproduction.result
            if not (recorded and run and run.result.status is Exit.AGREE and not run.result.known):
                recorded = check_recording(self.checker, path, self.judge, reproduction.watch_rest)
            result.tally, result.error = recorded.tally, recorded.error
            # A capture's own notes say where it breaks off. A byte of our copy would not.
            result.missing += cuts_in(import_notes)
            result.missing += without_cuts(recorded.missing) if is_copy else recorded.missing
            result.gaps += recorded.gaps
            result.notes += recorded.notes
            finding = recorded.finding
            if finding and _may_mislead(import_notes, finding):
                result.notes.append(
                    f"the skipped lines may be why, in round {finding.round}, {finding.summary}"
                )
            elif finding:
                saved = path.read_bytes() if is_copy else b""
                failure = Failure(None, finding, saved, name, Standing.RECORDED, source=name)
                self._add(failure, result)
            if recorded.error or not recorded.rounds:
                return
            run = run or self._played(name, *source.workload_in(path, import_notes))
        self._take(run, result)
        if result.started and not (recorded.started or recorded.finding):
            result.gaps.append("the recorded scheduler started no job, although one fits")

    def _played(self, name: str, workload: Workload, notes: Sequence[str] = ()) -> _Played:
        workload = self.checker.playable(self.fit(workload) if self.fit else workload, name)
        played = self.known.check(self.checker, workload, stem=Path(name).stem)
        return _Played(name, workload, notes, played)

    def _take(self, run: _Played, result: Result) -> None:
        name, workload, played = run.name, run.workload, run.result
        result.notes += without_cuts(run.notes)
        result.workload, result.rounds, result.started = workload, played.rounds, played.started
        result.sampled, result.find_marks = played.sampled, played.find_marks
        result.parted = played.parted
        result.inconclusive |= played.inconclusive
        result.gaps += played.gaps
        result.notes += played.notes
        result.known = played.known
        if played.known and not self.known.holds(workload):
            reached, rounds = min(played.known.values()), max(played.rounds, least_rounds(workload))
            if 2 * reached < rounds:
                result.gaps.append(f"a known failure leaves all after round {reached} unchecked")
        if played.finding and self.shrinks:
            self._add(investigate(self.checker, workload, played, name, self.on_shrink), result)
        elif finding := played.finding:
            case = played.workload or workload
            self._add(Failure(case, finding, played.recording, name, Standing.UNSHRUNK), result)
        elif played.rounds and not (played.started or played.known or played.gaps):
            explain_idle_run(workload, result)

    def _add(self, failure: Failure, result: Result) -> None:
        result.add_failure(failure)
        if self.on_failure:
            self.on_failure(failure)


def _may_mislead(import_notes: Sequence[str], finding: Finding) -> bool:
    """Whether it came after a line that we could not read, which may have freed what was taken."""
    rounds = [note.round for note in import_notes if isinstance(note, Skipped)]
    return not finding.crashed and any(first <= (finding.round or 0) for first in rounds)
