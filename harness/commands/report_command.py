"""`xce report`: check a file and draw it as one HTML page."""

import argparse
import re
import shlex
import sys
from pathlib import Path

from harness.check.checker import Checker
from harness.check.recordings import Verified, verify
from harness.commands.process import set_up_process
from harness.importers.loading import (
    KINDS_BY_SUFFIX,
    InputKind,
    add_source_arguments,
    checked_kind,
    imported_capture,
    load_source,
)
from harness.report.html.page import Caption, recording_page, workload_page
from harness.report.text import headline, path_word
from harness.targets.subject import add_subject_options, subject_from
from xce.command import Exit
from xce.files import Content, add_force_option, check_outputs, replacing
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.workload.loading import format_suffix
from xce.workload.notes import cuts_in, without_cuts
from xce.workload.values import Workload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a workload, log or recording")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.html")
    parser.add_argument(
        "--rounds", type=_rounds, metavar="FIRST-LAST", help="draw only this stretch of the run"
    )
    add_force_option(parser.add_argument)
    add_source_arguments(parser)
    add_subject_options(parser.add_argument_group("what is under test").add_argument)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.output], [args.file, *args.scontrol])
    if format_suffix(args.output) in KINDS_BY_SUFFIX:
        raise InputError("this is the name of an input; a page is OUT.html", str(args.output))
    kind = checked_kind(args.file, args.hosts, args.scontrol, args.columns)
    with (
        set_up_process(),
        Checker(subject_from(args)) as checker,
        replacing(args.output, Content.PAGE, args.force) as output,
    ):
        # Another scheduler's sim driver is not held to recorded decisions.
        if checker.subject.replay or kind not in (InputKind.RECORDING, InputKind.CAPTURE):
            caption, workload = _played(args, checker)
            page = workload_page(checker.targets, workload, caption, args.rounds)
        elif kind is InputKind.CAPTURE:
            with imported_capture(args.file) as (recording, notes):
                verified = verify(checker, recording).of_capture(notes)
                caption, page = _recorded(args, checker, recording, verified)
        else:
            caption, page = _recorded(args, checker, args.file, verify(checker, args.file))
        output.write(page.encode())
    for note in caption.notes:
        print(printable(note), file=sys.stderr)
    if caption.finding:
        status, verdict = Exit.FINDING, headline(caption.finding)
    elif caption.doubts:
        status, verdict = Exit.INCONCLUSIVE, f"inconclusive: {'; '.join(caption.doubts)}"
    else:
        status, verdict = Exit.AGREE, "all agree"
    print(printable(verdict), printable(f"wrote {args.output}"), sep="\n")
    return status


def _played(args: argparse.Namespace, checker: Checker) -> tuple[Caption, Workload]:
    workload, notes = load_source(args.file, args)
    workload = checker.playable(workload, str(args.file))
    result = checker.check(workload)
    if result.sampled:
        notes += (f"checked on a sample of the rounds: {', '.join(result.sampled)}",)
    if unseen := checker.targets.not_compared():
        notes += (f"not compared: {', '.join(unseen)}",)
    command, doubts = _command(args, checker), (*cuts_in(notes), *result.doubts)
    return Caption(args.file.name, command, result.finding, doubts, without_cuts(notes)), workload


def _recorded(
    args: argparse.Namespace, checker: Checker, recording: Path, verified: Verified
) -> tuple[Caption, str]:
    """The recording beside its replay, unless only running it afresh shows a failure."""
    if verified.damage:
        raise verified.damage
    command, doubts = _command(args, checker), tuple(verified.doubts)
    caption = Caption(args.file.name, command, verified.finding, doubts)
    if verified.tally.rounds and not verified.finding:
        played, workload = _played(args, checker)
        if played.finding:
            return played, workload_page(checker.targets, workload, played, args.rounds)
        caption = played._replace(doubts=doubts + without_cuts(played.doubts))
    return caption, recording_page(checker.targets, recording, caption, args.rounds)


def _command(args: argparse.Namespace, checker: Checker) -> str:
    given = [("--hosts", args.hosts), ("--columns", args.columns)]
    given += [("--scontrol", path) for path in args.scontrol]
    words = [str(word) for pair in given if pair[1] is not None for word in pair]
    return shlex.join(["xce", "check", path_word(str(args.file)), *words, *checker.subject.words()])


def _rounds(text: str) -> range:
    match = re.fullmatch(r"(?a)(\d{1,18})-(\d{1,18})", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"expected rounds such as 100-200, not {text!r}")
    return range(int(match[1]), int(match[2]) + 1)
