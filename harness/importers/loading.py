"""Any input that the commands take, as a workload. Each reader is imported when it is needed."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from harness.importers.history import Log
from xce.model.errors import InputError
from xce.workload.loading import format_suffix, head_of, load_workload
from xce.workload.notation import parse_hosts
from xce.workload.notes import Loaded, without_cuts


class InputKind(StrEnum):
    WORKLOAD = "workload"
    SWF = "swf"
    SACCT = "sacct"
    RECORDING = "recording"
    CAPTURE = "capture"


KINDS_BY_SUFFIX = {
    ".toml": InputKind.WORKLOAD,
    ".swf": InputKind.SWF,
    ".sacct": InputKind.SACCT,
    ".psv": InputKind.SACCT,
    ".replay": InputKind.RECORDING,
    ".jsonl": InputKind.CAPTURE,
}


def input_kind(path: Path) -> InputKind:
    """By the file's suffix if we know it, else by how the file begins."""
    if kind := KINDS_BY_SUFFIX.get(format_suffix(path)):
        return kind

    from xce.wire.frames import MAGIC

    head = head_of(path)
    with path.open("rb") as stream:
        if stream.read(len(MAGIC)) == MAGIC:
            return InputKind.RECORDING
    if head.lstrip().startswith("{"):
        return InputKind.CAPTURE
    if re.search(r"(?m)^\s*(format\s*=|\[\[)", head):
        return InputKind.WORKLOAD
    if re.match(r"\s*(;|[0-9]+([ \t]+-?[0-9.]+){4})", head):
        return InputKind.SWF
    if re.search(r"(?im)\bJobID|^([^|\n]*\|){3}", head):
        return InputKind.SACCT
    raise InputError(
        "this is not a workload, an SWF log, sacct output, a recording or a capture"
        if head.strip()
        else "the file is empty",
        str(path),
    )


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `load_source` reads."""
    group = parser.add_argument_group("reading logs")
    group.add_argument(
        "--hosts", metavar="NxSLOTS", help="the cluster: 1024x8 is n1 to n1024 with 8 slots each"
    )
    group.add_argument(
        "--scontrol",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="for sacct: the output of `scontrol show node`, `partition` or `lic`; may be repeated",
    )
    group.add_argument(
        "--columns",
        metavar="NAME,...",
        help="for sacct output without a header: its columns, as given to `sacct --format`",
    )


def load_source(path: Path, args: argparse.Namespace) -> Loaded:
    return load_any(path, args.hosts, args.scontrol, args.columns)


def checked_kind(
    path: Path, hosts: str | None, scontrol: Sequence[Path], columns: str | None
) -> InputKind:
    """The input's kind, unless an option was given that would have no effect on it."""
    if columns is not None and format_suffix(path) not in KINDS_BY_SUFFIX:
        return InputKind.SACCT
    kind = input_kind(path)
    if kind is not InputKind.SACCT and (scontrol or columns is not None):
        raise InputError("--scontrol and --columns apply only to sacct output", str(path))
    if kind in (InputKind.RECORDING, InputKind.CAPTURE) and hosts is not None:
        raise InputError(f"--hosts does not apply: a {kind} holds its own cluster", str(path))
    return kind


def load_any(
    path: Path, hosts: str | None = None, scontrol: Sequence[Path] = (), columns: str | None = None
) -> Loaded:
    match kind := checked_kind(path, hosts, scontrol, columns):
        case InputKind.WORKLOAD:
            return load_workload(path, hosts)
        case InputKind.SWF | InputKind.SACCT:
            return read_log(kind, path, hosts, scontrol, columns).loaded()
        case InputKind.RECORDING:
            from harness.importers.from_recording import workload_of

            return workload_of(path)
        case InputKind.CAPTURE:
            return _load_capture(path)


def read_log(
    kind: InputKind,
    path: Path,
    hosts: str | None,
    scontrol: Sequence[Path],
    columns: str | None,
    to_record: bool = False,
) -> Log:
    cluster = None if hosts is None else parse_hosts(hosts)
    if kind is InputKind.SWF:
        from harness.importers.swf import read_swf

        return read_swf(path, cluster, to_record)

    from harness.importers.sacct import read_sacct

    return read_sacct(path, cluster, scontrol, columns, to_record)


@contextmanager
def imported_capture(path: Path) -> Iterator[tuple[Path, Sequence[str]]]:
    """A capture as a recording that lasts as long as the block, and the notes of its import."""
    from tempfile import TemporaryDirectory

    from harness.importers.capture import import_capture

    with TemporaryDirectory(prefix="xce-") as folder:
        recording = Path(folder, "capture.replay")
        with recording.open("wb") as stream:
            notes = import_capture(path, stream)
        yield recording, notes


def _load_capture(path: Path) -> Loaded:
    from harness.importers.from_recording import workload_from

    with imported_capture(path) as (recording, notes), recording.open("rb") as stream:
        workload, more = workload_from(stream, str(path))
    return Loaded(workload, (*notes, *without_cuts(more)))
