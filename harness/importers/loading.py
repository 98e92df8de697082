"""Any input that the commands take, as a workload. Each reader is imported when it is needed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from attrs import frozen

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


RECORDED_KINDS = InputKind.RECORDING, InputKind.CAPTURE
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


@frozen
class Source:
    """An input file, and the options that say how to read it."""

    path: Path
    hosts: str | None = None
    scontrol: Sequence[Path] = ()
    columns: str | None = None

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.scontrol]

    def words(self) -> list[str]:
        """The options, as a command takes them."""
        given: list[tuple[str, object]] = [("--hosts", self.hosts), ("--columns", self.columns)]
        given += [("--scontrol", path) for path in self.scontrol]
        return [str(word) for pair in given if pair[1] is not None for word in pair]

    def kind(self) -> InputKind:
        """An option that would have no effect on this kind of input is an error."""
        if self.columns is not None and format_suffix(self.path) not in KINDS_BY_SUFFIX:
            return InputKind.SACCT
        kind, name = input_kind(self.path), str(self.path)
        if kind is not InputKind.SACCT and (self.scontrol or self.columns is not None):
            raise InputError("--scontrol and --columns apply only to sacct output", name)
        if kind in RECORDED_KINDS and self.hosts is not None:
            raise InputError(f"--hosts does not apply: a {kind} holds its own cluster", name)
        return kind

    def load(self) -> Loaded:
        match self.kind():
            case InputKind.WORKLOAD:
                return load_workload(self.path, self.hosts)
            case InputKind.SWF | InputKind.SACCT:
                return self.log().loaded()
            case InputKind.RECORDING | InputKind.CAPTURE:
                with self.recording() as (recording, notes):
                    return self.workload_in(recording, notes)

    def log(self, to_record: bool = False) -> Log:
        cluster = None if self.hosts is None else parse_hosts(self.hosts)
        if self.kind() is InputKind.SWF:
            from harness.importers.swf import read_swf

            return read_swf(self.path, cluster, to_record)

        from harness.importers.sacct import read_sacct

        return read_sacct(self.path, cluster, self.scontrol, self.columns, to_record)

    @contextmanager
    def recording(self) -> Iterator[tuple[Path, Sequence[str]]]:
        """A recording as it is, or a capture as one that lasts for the block, with its notes."""
        if self.kind() is InputKind.RECORDING:
            yield self.path, ()
            return

        from tempfile import TemporaryDirectory

        from harness.importers.capture import import_capture

        with TemporaryDirectory(prefix="xce-") as folder:
            recording = Path(folder, "capture.replay")
            with recording.open("wb") as stream:
                notes = import_capture(self.path, stream)
            yield recording, notes

    def workload_in(self, recording: Path, notes: Sequence[str]) -> Loaded:
        """The workload behind what `recording` gave."""
        from harness.importers.from_recording import workload_from

        with recording.open("rb") as stream:
            workload, more = workload_from(stream, str(self.path))
        # A capture's own notes say where it breaks off. A byte of our copy would not.
        return Loaded(workload, more if recording == self.path else (*notes, *without_cuts(more)))


def load_any(
    path: Path, hosts: str | None = None, scontrol: Sequence[Path] = (), columns: str | None = None
) -> Loaded:
    return Source(path, hosts, scontrol, columns).load()
