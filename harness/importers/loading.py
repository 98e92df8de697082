"""Any input that the commands take, as a workload. Each reader is imported when it is needed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path

from attrs import frozen

from harness.importers.history import Log
from xce.model.errors import InputError
from xce.workload.loading import format_suffix, head_of, load_workload
from xce.workload.notation import parse_hosts
from xce.workload.notes import Loaded, skipped_notes, without_cuts


class InputKind(StrEnum):
    WORKLOAD = "workload"
    SWF = "swf"
    SACCT = "sacct"
    LSF = "lsf"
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
_CONVERT = "convert it to SWF or to a capture; see docs/importing.md"
# Formats that we know by how they begin, and do not read.
_UNREAD = {
    r'\A\s*\{\s*"(jobs|meta)"\s*:': "this is `sacct --json`, which is not read; run: {sacct}",
    r"^\d\d/\d\d/\d{4} [\d:.]+;[A-Za-z];[^;\n]*;": f"this is a PBS accounting log; {_CONVERT}",
    r"^[\w.-]+(:[^:\n]*){4}:\d+:[^:\n]*:-?\d+(:\d+){3}:|\A={20,}\s+qname\s": (
        f"this is Grid Engine's accounting; {_CONVERT}"
    ),
    r"\A\s*(JOBID\s+USER\s+STAT\s|Job <\d+|Accounting information about|Summary of time in)": (
        "this is the output of bjobs, bhist or bacct; give LSF's lsb.acct or lsb.events instead"
    ),
    r"\A\s*HOST_NAME\s|^Begin (Queue|Limit)\s*$": (
        "this describes an LSF cluster; give it with --lsf, beside lsb.acct or lsb.events"
    ),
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
    if re.search(r'(?m)^[ \t]*"[A-Z_0-9]+"\s+"[0-9.]+"\s+[0-9]+\s', head):
        return InputKind.LSF
    _refuse_if_unread(head, path)
    if head.lstrip().startswith("{"):
        return InputKind.CAPTURE
    if re.search(r"(?m)^[ \t]*(format\s*=|\[\[)", head):
        return InputKind.WORKLOAD
    if re.match(r"\s*(;|[0-9]+([ \t]+-?[0-9.]+){4})", head):
        return InputKind.SWF
    if re.search(r"(?im)\bJobID|^([^|\n]*\|){3}", head):
        return InputKind.SACCT
    cause = "this is not a workload, an SWF log, sacct output, an LSF log, a recording or a capture"
    if "\0" in head:
        cause += "; if it is text, save it as UTF-8"
    raise InputError(cause if head.strip() else "the file is empty", str(path))


def _refuse_if_unread(head: str, path: Path) -> None:
    for pattern, cause in _UNREAD.items():
        if re.search(pattern, head, re.MULTILINE):
            from harness.importers.sacct_table import SACCT_COMMAND

            raise InputError(cause.format(sacct=SACCT_COMMAND), str(path))


@frozen
class Source:
    """An input file, and the options that say how to read it."""

    path: Path
    hosts: str | None = None
    scontrol: Sequence[Path] = ()
    columns: str | None = None
    lsf: Sequence[Path] = ()
    mem_unit: str | None = None
    rusage_per_task: bool = False

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.scontrol, *self.lsf]

    def words(self) -> list[str]:
        """The options, as a command takes them."""
        given: list[tuple[str, object]] = [("--hosts", self.hosts), ("--columns", self.columns)]
        given += [("--scontrol", path) for path in self.scontrol]
        given += [("--mem-unit", self.mem_unit), *(("--lsf", path) for path in self.lsf)]
        words = [str(word) for pair in given if pair[1] is not None for word in pair]
        return words + ["--rusage-per-task"] * self.rusage_per_task

    def kind(self) -> InputKind:
        """An option that would have no effect on this kind of input is an error."""
        headerless = self.columns is not None and format_suffix(self.path) not in KINDS_BY_SUFFIX
        kind, name = InputKind.SACCT if headerless else input_kind(self.path), str(self.path)
        if kind is not InputKind.LSF and (self.lsf or self.mem_unit or self.rusage_per_task):
            raise InputError("--lsf, --mem-unit and --rusage-per-task apply only to LSF logs", name)
        if kind is not InputKind.SACCT and (self.scontrol or self.columns is not None):
            raise InputError("--scontrol and --columns apply only to sacct output", name)
        if kind in RECORDED_KINDS and self.hosts is not None:
            raise InputError(f"--hosts does not apply: a {kind} holds its own cluster", name)
        return kind

    def load(self) -> Loaded:
        match self.kind():
            case InputKind.WORKLOAD:
                return load_workload(self.path, self.hosts)
            case InputKind.SWF | InputKind.SACCT | InputKind.LSF:
                return self.log().loaded()
            case InputKind.RECORDING | InputKind.CAPTURE:
                with self.recording() as (recording, notes):
                    return self.workload_in(recording, notes)

    def log(self, to_record: bool = False) -> Log:
        cluster = None if self.hosts is None else parse_hosts(self.hosts)
        kind = self.kind()
        if kind is InputKind.SWF:
            from harness.importers.swf import read_swf

            return read_swf(self.path, cluster, to_record)
        if kind is InputKind.LSF:
            from harness.importers.lsf import read_lsf

            return read_lsf(self.path, cluster, self.lsf, self.mem_unit, self.rusage_per_task)

        from harness.importers.sacct import read_sacct

        return read_sacct(self.path, cluster, self.scontrol, self.columns, to_record)

    @contextmanager
    def recording(self) -> Iterator[tuple[Path, Sequence[str]]]:
        """A recording as it is, or a capture as one that lasts for the block, with its notes."""
        if self.kind() is InputKind.RECORDING:
            from xce.wire.errors import RecordingError
            from xce.wire.reader import RecordingReader

            skipped: Sequence[str] = ()
            with suppress(RecordingError), self.path.open("rb") as stream:  # its reader will say
                skipped = skipped_notes(RecordingReader(stream, str(self.path)).header)
            yield self.path, skipped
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
