"""`xce report`: check a file and draw it as one HTML page."""

import argparse
import re
import shlex
import sys
from pathlib import Path

from harness.check.checker import Checker
from harness.check.failure import Standing
from harness.check.files import FileCheck
from harness.check.result import VERDICTS, Result
from harness.commands.process import set_up_process
from harness.importers.loading import KINDS_BY_SUFFIX, RECORDED_KINDS, Source
from harness.options import add_source_arguments, add_subject_options, source_from, subject_from
from harness.report.html.page import Caption, recording_page, workload_page
from harness.report.text import headline, path_word
from xce.command import Exit
from xce.files import Content, add_force_option, check_outputs, check_writable, replacing
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.workload.loading import format_suffix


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
        result = FileCheck(checker, shrinks=False).file(source)
        if result.error and not result.finding:
            raise result.error
        notes = [*result.sample_lines(), *result.notes, *map(str, filter(None, [result.error]))]
        if unseen := checker.targets.not_compared():
            notes.append(f"not compared: {', '.join(unseen)}")
        words = "xce", "check", path_word(str(args.file)), *source.words()
        caption = Caption(
            args.file.name,
            shlex.join([*words, *checker.subject.words()]),
            result.finding,
            tuple(result.why_inconclusive),
            tuple(notes),
            result.status,
        )
        if page := _page(checker, source, result, caption, args.rounds):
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
    checker: Checker, source: Source, result: Result, caption: Caption, rounds: range | None
) -> str | None:
    """A recording is drawn beside its replay, unless only running it afresh shows the failure."""
    if not (result.workload or result.finding):
        return None
    afresh = result.failures and result.failures[0].standing is not Standing.RECORDED
    # Another scheduler's sim driver cannot read our recordings.
    if source.kind() in RECORDED_KINDS and not (afresh or checker.subject.replay):
        with source.recording() as (recording, _):
            return recording_page(checker.targets, recording, caption, rounds)
    if result.workload is None:
        return None
    return workload_page(checker.targets, result.workload, caption, rounds)


def _rounds(text: str) -> range:
    match = re.fullmatch(r"(?a)(\d{1,18})-(\d{1,18})", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"expected rounds such as 100-200, not {text!r}")
    return range(int(match[1]), int(match[2]) + 1)
