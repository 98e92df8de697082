"""`xce shrink`: reduce a failing workload, log or recording to a minimal one."""

import argparse
import shlex
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from attrs import evolve

from harness.check.checker import Checker
from harness.check.failure import Failure, Standing
from harness.check.files import FileCheck
from harness.check.known import KnownFailures, known_lines
from harness.check.recordings import failing_window
from harness.commands.progress import ProgressLine
from harness.importers.capture_export import export_capture
from harness.importers.from_recording import workload_from
from harness.importers.loading import KINDS_BY_SUFFIX, RECORDED_KINDS, InputKind
from harness.options import (
    DEFAULT_OUT,
    add_known_option,
    add_source_arguments,
    add_subject_options,
    marked_failures,
    source_from,
    subject_from,
)
from harness.report import saving
from harness.report.report import Report
from harness.report.text import debug_command, finding_lines, headline, path_word, step_line
from harness.shrink.window import Window
from xce.command import set_up_process
from xce.files import Content, add_force_option, check_outputs, check_writable, replacing
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.wire.reader import RecordingReader
from xce.workload.loading import format_suffix

_CONTENTS = {
    InputKind.WORKLOAD: Content.WORKLOAD,
    InputKind.RECORDING: Content.RECORDING,
    InputKind.CAPTURE: Content.EXPORT,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a workload, log, capture or recording that fails"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="SMALL.toml",
        help="the result: a workload (.toml), a recording (.replay) or a capture (.jsonl)",
    )
    add_force_option(parser.add_argument)
    add_known_option(parser.add_argument)
    add_subject_options(parser.add_argument_group("what is checked").add_argument)
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> int:
    source, progress = source_from(args), ProgressLine()
    check_outputs([args.output], source.files)
    output = _Output(args.output, args.force)
    with set_up_process(), Checker(subject_from(args)) as checker:
        known = KnownFailures.learn(checker, marked_failures(args))
        check = FileCheck(checker, on_shrink=progress.shrinking, known=known)
        result = check.file(source)
        progress.clear()
        for line in known_lines(known.states(), dict.fromkeys(result.known, 1)):
            print(printable(line), file=sys.stderr)
        if not result.failures:
            if result.error:
                raise result.error
            how = "fails only in known ways" if result.known else "does not fail"
            print(printable(f"{args.file} {how}, so nothing was written."))
            print(*(printable(f"  {line}") for line in result.lines()), sep="\n")
            return result.status
        for note in *result.sample_lines(), *result.notes, *filter(None, [result.error]):
            print(printable(str(note)), file=sys.stderr)
        failures = result.failures
        if failures[-1].standing is Standing.RECORDED:
            with source.recording() as (recording, _):
                window = failing_window(checker, recording, failures[-1].finding)
            if result.sampled and not window.interrupted:
                failures += _failures_in_full(check, window, str(args.file))
                progress.clear()
        *others, failure = failures
        for other in others:
            print(f"The recording fails too: {headline(other.finding)}", file=sys.stderr)
        if failure.standing is Standing.RECORDED:
            _keep_window(checker, failure, window, output, played=bool(result.rounds))
        elif failure.repeats:
            _keep_workload(checker, failure, output, args.known or [])
        else:
            saving.publish(Report(failure, checker, Path(DEFAULT_OUT)))
    return result.status


class _Output:
    """The file that was named with -o. It gets what its name says."""

    def __init__(self, path: Path, force: bool) -> None:
        self.path, self.force = path, force
        self.kind = KINDS_BY_SUFFIX.get(format_suffix(path))
        if path.is_dir():
            raise InputError("-o needs a file, and this is a folder", str(path))
        if not path.parent.is_dir():
            raise InputError("there is no such folder", str(path.parent))
        if path.suffix.lower() == ".gz" or self.kind not in (None, *_CONTENTS):
            raise InputError("the result is a .toml, .replay or .jsonl file", str(path))
        either = Content.WORKLOAD, Content.RECORDING
        check_writable(path, *([_CONTENTS[self.kind]] if self.kind else either), force=force)

    def save_workload(self, text: str) -> Path:
        if self.kind in RECORDED_KINDS:
            return self._save_beside(".toml", text.encode())
        return self._save(Content.WORKLOAD, text.encode())

    def save_recording(self, data: bytes) -> Path:
        if self.kind is InputKind.WORKLOAD:
            return self._save_beside(".replay", data)
        if self.kind is InputKind.CAPTURE:
            export_capture(RecordingReader(BytesIO(data), str(self.path)), capture := BytesIO())
            return self._save(Content.EXPORT, capture.getvalue())
        return self._save(Content.RECORDING, data)

    def _save(self, content: Content, data: bytes) -> Path:
        with replacing(self.path, content, self.force) as stream:
            stream.write(data)
        return self.path

    def _save_beside(self, suffix: str, data: bytes) -> Path:
        """A result of another kind, under a name that replaces nothing."""
        return Path(f"{saving.save(self.path.parent, self.path.stem, {suffix: data})}{suffix}")


def _failures_in_full(check: FileCheck, window: Window, name: str) -> list[Failure]:
    """Of the window's rounds as a workload, which the sample of a large input may have missed."""
    subject = check.checker.subject
    check.checker.subject = evolve(subject, thorough=True)
    failures = []
    with suppress(KeyboardInterrupt):
        workload = workload_from(BytesIO(window.recording), name).workload
        failures = check.workload(workload, name).failures
    check.checker.subject = subject
    return failures


def _keep_workload(checker: Checker, failure: Failure, output: _Output, known: list[str]) -> None:
    """It is printed even where it cannot be saved."""
    report = Report(evolve(failure, source=str(output.path)), checker, output.path.parent, known)
    recording = report.files.get(".replay")
    report.files.clear()
    try:
        # A recording lacks the probes and a round that crashed, so the workload is always kept.
        report.failure = evolve(failure, source=str(output.save_workload(report.toml)))
        if output.kind in RECORDED_KINDS and recording:
            output.save_recording(recording)
        elif output.kind in RECORDED_KINDS:
            print(printable(f"There is no recording of ours for {output.path}."), file=sys.stderr)
    finally:
        print(report.text())
    if output.kind in RECORDED_KINDS and recording:
        print(step_line("Recording", str(output.path)))


def _keep_window(
    checker: Checker, failure: Failure, window: Window, output: _Output, played: bool
) -> None:
    print(*finding_lines(failure.finding), "", sep="\n")
    if played:
        print("It fails only against the recording: run as a workload, it passes.")
    saved = path_word(str(output.save_recording(window.recording)))
    first, last = window.first, window.last
    rounds = f"round {last}" if first == last else f"rounds {first} to {last}"
    best = "shortest window so far" if window.interrupted else "shortest window that shows it"
    print(f"The {best} is {rounds}, with a snapshot of the state before.\n")
    print(step_line("Reproduce", shlex.join(["xce", "check", saved, *checker.subject.words()])))
    debug = debug_command(saved, checker.subject.fault, failure.finding)
    if output.kind is InputKind.CAPTURE:  # the debugger opens only recordings
        copy = path_word(str(output.path.with_suffix(".replay")))
        debug = f"{shlex.join(['xce', 'import', saved, '-o', copy])} && "
        debug += debug_command(copy, checker.subject.fault, failure.finding)
    print(step_line("Debug", debug))
