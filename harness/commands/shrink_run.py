"""What `xce shrink` does and prints."""

import argparse
import shlex
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.check.checker import Checker
from harness.check.failure import Failure, Standing
from harness.check.files import InputCheck
from harness.commands.process import set_up_process
from harness.commands.progress import ProgressLine
from harness.importers.from_recording import workload_from
from harness.options import DEFAULT_OUT
from harness.report import saving
from harness.report.report import Report
from harness.report.text import finding_lines, headline, path_word, step_line
from harness.shrink.window import Window, shortest_window
from harness.targets.subject import subject_from
from xce.command import Exit
from xce.files import Content, replacing
from xce.model.formatting import printable

_WORKLOAD, _RECORDING = ".toml", ".replay"


def run_shrink(args: argparse.Namespace) -> int:
    progress = ProgressLine()
    with set_up_process(), Checker(subject_from(args)) as checker:
        check = InputCheck(checker, str(args.file), on_shrink=progress.shrinking)
        outcome = check.file(args.file, args.hosts, args.scontrol, args.columns)
        progress.clear()
        if not outcome.failures:
            if outcome.error:
                raise outcome.error
            print(printable(f"{args.file} does not fail, so nothing was written."))
            print(*(printable(f"  {line}") for line in outcome.lines()), sep="\n")
            return outcome.status
        for note in *outcome.notes, *filter(None, [outcome.error]):
            print(printable(str(note)), file=sys.stderr)
        *others, failure = outcome.failures
        if failure.standing is Standing.RECORDED:
            window = _window_of(checker, failure)
            if outcome.sampled and not window.interrupted:
                # The sample may have missed these rounds, so they are checked in full.
                checker.subject = checker.subject._replace(thorough=True)
                with suppress(KeyboardInterrupt):
                    check.workload(workload_from(BytesIO(window.recording), outcome.name).workload)
                checker.subject = subject_from(args)
                progress.clear()
                *others, failure = outcome.failures
        for other in others:
            print(f"The recording has a mismatch too: {headline(other.finding)}", file=sys.stderr)
        if failure.standing is Standing.RECORDED:
            _keep_window(checker, failure, window, args, played=bool(outcome.rounds))
        elif failure.repeats:
            _keep_workload(checker, failure, args)
        else:
            Report(failure, checker, Path(DEFAULT_OUT)).publish()
    return Exit.FINDING


def _keep_workload(checker: Checker, failure: Failure, args: argparse.Namespace) -> None:
    """It is printed even where it cannot be saved."""
    output: Path = args.output
    report = Report(failure._replace(source=str(output)), checker, output.parent)
    report.files.clear()
    try:
        saved = _save(args, _WORKLOAD, report.toml.encode())
        report.failure = failure._replace(source=str(saved))
    finally:
        print(report.text())


def _window_of(checker: Checker, failure: Failure) -> Window:
    with TemporaryDirectory(prefix="xce-") as folder:
        path = Path(failure.source)
        if failure.recording:  # of a capture
            path = Path(folder, "capture.replay")
            path.write_bytes(failure.recording)
        return shortest_window(checker, path, failure.finding)


def _keep_window(
    checker: Checker, failure: Failure, window: Window, args: argparse.Namespace, played: bool
) -> None:
    print(*finding_lines(failure.finding), "", sep="\n")
    if played:
        print("It fails only against the recording: run as a workload, it passes.")
    first, last, recording, interrupted = window
    saved = path_word(str(_save(args, _RECORDING, recording)))
    rounds = f"round {last}" if first == last else f"rounds {first} to {last}"
    best = "shortest window so far" if interrupted else "shortest window that shows it"
    print(f"The {best} is {rounds}, with a snapshot of the state before.\n")
    print(step_line("Reproduce", shlex.join(["xce", "check", saved, *checker.subject.words()])))
    print(step_line("Debug", shlex.join(["xce_scheduler", "-i", "-s", saved])))


def _save(args: argparse.Namespace, suffix: str, data: bytes) -> Path:
    """A result of the other kind goes beside the output, under a name that replaces nothing."""
    output: Path = args.output
    if {output.suffix.lower(), suffix} == {_WORKLOAD, _RECORDING}:
        return Path(f"{saving.save(output.parent, output.stem, {suffix: data})}{suffix}")
    content = Content.WORKLOAD if suffix == _WORKLOAD else Content.RECORDING
    with replacing(output, content, args.force) as stream:
        stream.write(data)
    return output
