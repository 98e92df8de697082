"""`xce report`: check a file and draw it as one HTML page."""

import argparse
import re
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.checker import Checker
from harness.failures.wording import headline
from harness.html.page import Caption, recording_page, workload_page
from harness.importers.loading import InputKind, add_source_arguments, checked_kind, load_source
from harness.inputs.verification import verify
from harness.targets.subject import add_subject_options, subject_from
from xce.command import Exit
from xce.files import check_outputs, replacing
from xce.model.wording import printable
from xce.workload.values import Workload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a workload, log or recording")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.html")
    parser.add_argument(
        "--rounds", type=_rounds, metavar="FIRST-LAST", help="draw only this stretch of the run"
    )
    add_source_arguments(parser)
    add_subject_options(parser.add_argument_group("what is under test").add_argument)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.output], [args.file, *args.scontrol])
    kind = checked_kind(args.file, args.hosts, args.scontrol, args.columns)
    with Checker(subject_from(args)) as checker, replacing(args.output) as output:
        caption = Caption(args.file.name, _command(args, checker))
        # Another scheduler's sim driver is not held to recorded decisions.
        if kind in (InputKind.RECORDING, InputKind.CAPTURE) and not checker.subject.replay:
            caption, page = _recorded(args, checker, caption, kind)
        else:
            caption, workload = _played(args, checker, caption)
            page = workload_page(checker.targets, workload, caption, args.rounds)
        output.write(page.encode())
    for note in caption.notes:
        print(printable(note), file=sys.stderr)
    finding, doubts = caption.finding, "; ".join(caption.doubts)
    print(
        headline(finding)
        if finding
        else printable(f"inconclusive: {doubts}")
        if doubts
        else "all agree"
    )
    print(printable(f"wrote {args.output}"))
    return Exit.FINDING if finding else Exit.INCONCLUSIVE if doubts else Exit.AGREE


def _played(
    args: argparse.Namespace, checker: Checker, caption: Caption
) -> tuple[Caption, Workload]:
    workload, notes = load_source(args.file, args)
    workload = checker.playable(workload, str(args.file))
    result = checker.check(workload)
    if unseen := checker.targets.not_compared():
        notes += (f"not compared: {', '.join(unseen)}",)
    return caption._replace(
        finding=result.finding, doubts=tuple(result.doubts), notes=notes
    ), workload


def _recorded(
    args: argparse.Namespace, checker: Checker, caption: Caption, kind: InputKind
) -> tuple[Caption, str]:
    """The recording beside its replay, unless only running it afresh shows a failure."""
    with TemporaryDirectory(prefix="xce-") as scratch:
        path = args.file
        if kind is InputKind.CAPTURE:
            from harness.importers.capture import import_capture

            path = Path(scratch, "capture.replay")
            with path.open("wb") as stream:
                import_capture(args.file, stream)
        verified = verify(checker, path)
        if verified.damage:
            raise verified.damage
        if not verified.finding:
            played, workload = _played(args, checker, caption)
            if played.finding:
                return played, workload_page(checker.targets, workload, played, args.rounds)
        caption = caption._replace(finding=verified.finding, doubts=tuple(verified.doubts))
        return caption, recording_page(checker.targets, path, caption, args.rounds)


def _command(args: argparse.Namespace, checker: Checker) -> str:
    given = [("--hosts", args.hosts), ("--columns", args.columns)]
    given += [("--scontrol", path) for path in args.scontrol]
    words = [str(word) for pair in given if pair[1] is not None for word in pair]
    return shlex.join(["xce", "check", str(args.file), *words, *checker.subject.words()])


def _rounds(text: str) -> range:
    match = re.fullmatch(r"(?a)(\d{1,18})-(\d{1,18})", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"expected rounds such as 100-200, not {text!r}")
    return range(int(match[1]), int(match[2]) + 1)
