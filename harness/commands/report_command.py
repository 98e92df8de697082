"""`xce report`: check a file and draw it as one HTML page."""

import argparse
import re
import shlex
import sys
from pathlib import Path

from attrs import evolve

from harness.check.checker import Checker
from harness.check.failure import Standing
from harness.check.files import FileCheck
from harness.check.result import VERDICTS, Result
from harness.importers.loading import KINDS_BY_SUFFIX, RECORDED_KINDS, InputKind, Source
from harness.options import add_source_arguments, add_subject_options, source_from, subject_from
from harness.report.html.page import Caption, RecordingPage, workload_page
from harness.report.text import debug_command, headline, path_word, scope_lines
from harness.targets.subject import Subject
from xce.command import Exit, set_up_process
from xce.files import Content, add_force_option, check_outputs, check_writable, replacing
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.workload.loading import format_suffix
from xce.workload.toml_writer import workload_text

# A page holds a copy of its input, up to this size.
_MAX_HELD_BYTES = 2_000_000
_MAX_HELD_JOBS = 5000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a workload, log or recording")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.html")
    parser.add_argument(
        "--rounds", type=_rounds, metavar="FIRST-LAST", help="draw only these rounds"
    )
    add_force_option(parser.add_argument)
    add_source_arguments(parser)
    add_subject_options(parser.add_argument_group("what is under test").add_argument)


def run(args: argparse.Namespace) -> int:
    source = source_from(args)
    check_outputs([args.output], source.files)
    if format_suffix(args.output) in KINDS_BY_SUFFIX:
        raise InputError("this is the name of an input; a page is OUT.html", str(args.output))
    check_writable(args.output, Content.PAGE, force=args.force)
    with set_up_process(), Checker(subject_from(args)) as checker:
        recorded = RecordingPage(source, args.rounds)
        result = FileCheck(checker, shrinks=False, watch=recorded.watch).file(source)
        if result.error and not result.finding:
            raise result.error
        unseen = checker.targets.not_compared()
        notes = [
            *result.sample_lines(),
            *result.notes,
            *map(str, filter(None, [result.error])),
            *scope_lines(unseen, checker.targets.waived()),
        ]
        caption = Caption(
            args.file.name,
            finding=result.finding,
            why_inconclusive=tuple(result.why_inconclusive),
            notes=tuple(notes),
            status=result.status,
            sides_agree=result.status is Exit.AGREE
            and "equivalence" in checker.properties
            and not (unseen or checker.subject.replay),
        )
        if page := _page(checker, source, result, caption, recorded, args.rounds):
            with replacing(args.output, Content.PAGE, args.force) as output:
                output.write(page.encode())
    for note in notes:
        print(printable(note), file=sys.stderr)
    if result.finding:
        print(headline(result.finding))
    elif result.status is Exit.AGREE:
        print("all agree")
    else:
        print(printable(f"{VERDICTS[result.status]}: {'; '.join(result.why_inconclusive)}"))
    print(printable(f"wrote {args.output}") if page else "there is nothing to draw")
    return result.status


def _page(
    checker: Checker,
    source: Source,
    result: Result,
    caption: Caption,
    recorded: RecordingPage,
    rounds: range | None,
) -> str | None:
    """A recording is drawn beside its replay, unless only running it afresh shows the failure."""
    if not (result.workload or result.finding):
        return None
    afresh = result.failures and result.failures[0].standing is not Standing.RECORDED
    # Another scheduler's sim driver cannot read our recordings.
    if source.kind() in RECORDED_KINDS and not (afresh or checker.subject.replay):
        with source.recording() as (recording, _):
            held = not result.missing and recording.stat().st_size <= _MAX_HELD_BYTES
            files = {".replay": recording.read_bytes()} if held else {}
            caption = _with_commands(caption, checker.subject, source, files)
            return recorded.text(checker.targets, recording, caption)
    if result.workload is None:
        return None
    files = {}
    if not result.missing and result.jobs + len(result.workload.events) <= _MAX_HELD_JOBS:
        files[".toml"] = workload_text(result.workload).encode()
        if result.failures and checker.targets.live.native:
            failed = result.failures[0].finding.recording or result.failures[0].recording
            files |= {".replay": failed} if 0 < len(failed) <= _MAX_HELD_BYTES else {}
    caption = _with_commands(caption, checker.subject, source, files)
    return workload_page(checker.targets, result.workload, caption, rounds)


def _with_commands(
    caption: Caption, subject: Subject, source: Source, files: dict[str, bytes]
) -> Caption:
    """They read the `files` (by suffix) that the page holds, or else the file that was given."""
    stem = Path(source.path.name.removesuffix(".gz")).stem
    given = [path_word(str(source.path)), *source.words()]
    checked = [path_word(stem + next(iter(files)))] if files else given
    commands = {"Reproduce": shlex.join(["xce", "check", *checked, *subject.words()])}
    recording = f"{stem}.replay"
    if ".replay" in files:
        commands["Debug"] = debug_command(recording, subject.fault, caption.finding)
    elif source.kind() is InputKind.RECORDING and not files:
        commands["Debug"] = debug_command(str(source.path), subject.fault, caption.finding)
    elif not subject.live:
        # A name of its own, because `day.replay` may well lie beside `day.toml`.
        recording = f"{stem}.debug.replay"
        is_capture = source.kind() is InputKind.CAPTURE and not files
        verb, option = ("import", "-o") if is_capture else ("run", "--record")
        record = shlex.join(["xce", verb, *checked, option, path_word(recording)])
        commands["Debug"] = f"{record}; {debug_command(recording, subject.fault, caption.finding)}"
    named = {stem + suffix: content for suffix, content in files.items()}
    return evolve(caption, commands=commands, files=named)


def _rounds(text: str) -> range:
    match = re.fullmatch(r"(?a)(\d{1,18})-(\d{1,18})", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"expected rounds such as 100-200, not {text!r}")
    return range(int(match[1]), int(match[2]) + 1)
