"""`xce import`: turn a log or capture into a workload or a recording."""

import argparse
import sys
from pathlib import Path
from typing import BinaryIO

from harness.importers.loading import InputKind
from harness.options import add_source_arguments, source_from
from xce.command import Exit
from xce.files import Content, add_force_option, check_outputs, replacing
from xce.model.checks import MAX_TOML
from xce.model.errors import InputError
from xce.model.formatting import count_text, printable
from xce.workload.notes import cuts_in, without_cuts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="LOG",
        help="an SWF or LSF log, sacct output, a capture or a recording",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="OUT.toml for the workload, OUT.replay for a recording of the log's own dispatches,"
        " or OUT.jsonl for that recording as a capture",
    )
    add_force_option(parser.add_argument)
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> int:
    writers = {
        ".toml": (Content.WORKLOAD, _write_workload),
        ".replay": (Content.RECORDING, _write_recording),
        ".jsonl": (Content.EXPORT, _write_capture),
    }
    if args.output.suffix.lower() not in writers:
        raise InputError("the output's name must end in .toml, .replay or .jsonl", str(args.output))
    content, write = writers[args.output.suffix.lower()]
    check_outputs([args.output], source_from(args).files)
    kind = source_from(args).kind()
    with replacing(args.output, content, args.force) as out:
        summary, notes = write(args, kind, out)
    for note in notes:
        print(printable(note), file=sys.stderr)
    print(printable(f"wrote {args.output}: {summary}"))
    return Exit.INCONCLUSIVE if cuts_in(notes) else Exit.AGREE


_Written = tuple[str, tuple[str, ...]]


def _write_workload(args: argparse.Namespace, kind: InputKind, out: BinaryIO) -> _Written:
    from xce.workload.toml_writer import workload_text

    workload, notes = source_from(args).load()
    text = workload_text(workload)
    if len(text) > MAX_TOML:
        cause = f"a workload file can have at most {MAX_TOML:,} characters; use this file as it is"
        raise InputError(cause, str(args.file))
    out.write(text.encode())
    jobs = sum(len(job.spec.array) or 1 for job in workload.jobs)
    return f"{count_text(jobs, 'job')} on {count_text(len(workload.hosts), 'host')}", notes


def _write_recording(args: argparse.Namespace, kind: InputKind, out: BinaryIO) -> _Written:
    match kind:
        case InputKind.SWF | InputKind.SACCT | InputKind.LSF:
            from harness.importers.log_recording import record_log

            notes = record_log(source_from(args).log(to_record=True), out)
        case InputKind.CAPTURE:
            from harness.importers.capture import import_capture

            notes = import_capture(args.file, out)
        case InputKind.WORKLOAD:
            cause = "a workload holds no dispatches; `xce run --record` records ours"
            raise InputError(cause, str(args.file))
        case InputKind.RECORDING:
            from xce.wire.reader import RecordingReader

            with args.file.open("rb") as stream:
                # It tells the owner of another scheduler's recording what to do.
                RecordingReader(stream, str(args.file))
            raise InputError("this is a recording already", str(args.file))
    return "a recording of the source's own dispatches", notes


def _write_capture(args: argparse.Namespace, kind: InputKind, out: BinaryIO) -> _Written:
    from tempfile import TemporaryFile

    from harness.importers.capture_export import export_capture
    from xce.wire.reader import RecordingReader

    notes: tuple[str, ...] = ()
    with args.file.open("rb") if kind is InputKind.RECORDING else TemporaryFile() as recording:
        if kind is not InputKind.RECORDING:
            _, notes = _write_recording(args, kind, recording)
            recording.seek(0)
        more = export_capture(RecordingReader(recording, str(args.file)), out)
    return "a capture", more if kind is InputKind.RECORDING else notes + without_cuts(more)
