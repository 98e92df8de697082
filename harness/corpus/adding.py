"""`xce corpus add`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

from attrs import evolve

from harness.check.checker import Checker
from harness.check.files import FileCheck
from harness.check.identity import signature_of
from harness.check.known import findings_of
from harness.check.result import Result
from harness.corpus import anonymous
from harness.corpus.checking import excuse_regression
from harness.corpus.editing import is_free, locked, save
from harness.corpus.folders import label_in
from harness.corpus.index import INDEX, Corpus, Entry, Expect, check_entry_name
from harness.importers.loading import RECORDED_KINDS, InputKind, Source, input_kind
from harness.report.text import headline
from harness.targets.subject import Subject
from xce.command import Exit
from xce.files import same_file
from xce.model.errors import InputError, placed, quoted
from xce.model.formatting import count_text, printable
from xce.wire.reader import RecordingReader
from xce.workload.notes import Skipped

_SUFFIXES = {InputKind.WORKLOAD: ".toml", **dict.fromkeys(RECORDED_KINDS, ".replay")}


def add(folder: Path, source: Path, entry: Entry, rename: bool, subject: Subject) -> list[str]:
    """`entry` lacks its file and its verdict, and may lack its origin. Returns what to tell."""
    entry = evolve(entry, file=entry.name + _suffix_of(source))
    lines = []
    with TemporaryDirectory(prefix="xce-") as scratch, Checker(subject) as checker:
        draft = Corpus(Path(scratch))
        with _stored_form(source) as stored:
            if rename:
                with placed(source):
                    entry, replaced = _write_renamed(stored, draft, entry)
                lines.append(replaced)
            else:
                origin = entry.origin or _origin_of(stored, entry) or printable(source.name)
                entry = evolve(entry, origin=origin)
                copyfile(stored, draft.path(entry))
        result = FileCheck(checker, shrinks=False).file(Source(draft.path(entry)))
        if result.error:
            raise InputError(result.error.cause, str(source))
        excuse_regression(entry, result)
        # Only `accept` can make a difference from the recording expected.
        if entry.is_recording and result.missing:
            entry = evolve(entry, expect=Expect.INCONCLUSIVE)
            lines += result.missing
            result.missing = []
        if entry.known:
            entry, told = _marked(entry, source, checker, result)
            lines.append(told)
        elif result.finding:
            entry = evolve(entry, regression=True)
            lines.append(f"it fails today, so it is a regression case: {headline(result.finding)}")
        elif result.status is not Exit.AGREE:
            reasons = "; ".join(result.why_inconclusive)
            raise InputError(f"it could never pass: {reasons}", str(source))
        lines += result.sample_lines()
        if not result.started:
            lines += result.notes
        with locked(folder, create=True) as corpus:
            in_place = same_file(source, corpus.path(entry))
            _check_room(corpus, entry, in_place and not rename)
            files = {} if in_place else {entry.file: draft.path(entry)}
            save(evolve(corpus, entries=(*corpus.entries, entry)), files)
    expected = "it to fail" if entry.known else entry.expect
    return [f"added {entry.name} as {corpus.path(entry)}, expecting {expected}", *lines]


def _marked(entry: Entry, source: Path, checker: Checker, result: Result) -> tuple[Entry, str]:
    """With the failure that the file was saved for, or else the first that it has today."""
    label, signatures = label_in(source), [failure.signature for failure in result.failures]
    if result.workload and result.failures and not entry.is_recording:
        findings = findings_of(checker, result.workload)
        signatures = [signature_of(finding, result.workload) for finding in findings]
    if shown := [each for each in signatures if not label or each.has_label(label)]:
        return evolve(entry, fails_as=shown[0].label), f"it is a known failure: {shown[0]}"
    if not label:  # or whatever failure came next would be taken for it
        cause = "it does not fail; name the scheduler that it fails on, as with --target"
        raise InputError(cause, str(source))
    told = "it is a known failure, though it does not show on the scheduler that was checked"
    return evolve(entry, fails_as=label), told


def _suffix_of(source: Path) -> str:
    kind = input_kind(source)
    if kind not in _SUFFIXES:
        command = shlex.join(["xce", "import", str(source), "-o", "capture.replay"])
        raise InputError(
            f"a corpus holds workloads, recordings and captures; first run {command}", str(source)
        )
    return _SUFFIXES[kind]


@contextmanager
def _stored_form(path: Path) -> Iterator[Path]:
    """A capture is kept as a recording. A bad file is refused here, under its own name."""
    source = Source(path)
    if source.kind() is InputKind.WORKLOAD:
        source.load()
        yield path
        return
    with source.recording() as (recording, notes):
        source.workload_in(recording, notes)
        for note in notes:
            if isinstance(note, Skipped):
                raise InputError(f"it could never pass: {note}", str(path))
        yield recording


def _origin_of(source: Path, entry: Entry) -> str:
    if entry.is_recording:
        with source.open("rb") as stream:
            return RecordingReader(stream, str(source)).header.origin
    return ""


def _write_renamed(source: Path, draft: Corpus, entry: Entry) -> tuple[Entry, str]:
    """The entry's own name and texts lose the replaced names too."""
    copy = draft.path(entry)
    with copy.open("wb") as stream:
        if entry.is_recording:
            pseudonyms = anonymous.write_recording(source, stream).pseudonyms
        else:
            pseudonyms = anonymous.write_workload(Source(source).load().workload, stream).pseudonyms
    name = pseudonyms.scrub(entry.name)
    with placed("--name"):
        check_entry_name(name)
    origin = pseudonyms.scrub(entry.origin) or "not given; its names were replaced"
    entry = evolve(
        entry, name=name, file=name + copy.suffix, origin=origin, why=pseudonyms.scrub(entry.why)
    )
    copy.rename(draft.path(entry))
    counts = [count_text(count, kind) for kind, count in pseudonyms.counts.items() if count]
    return entry, f"replaced the names of {', '.join(counts) or 'nothing'}"


def _check_room(corpus: Corpus, entry: Entry, in_place: bool) -> None:
    """A file that is in its place already needs only its line in the index."""
    taken = {word.casefold() for each in corpus.entries for word in (each.name, each.file)}
    clashes = taken & {entry.name.casefold(), entry.file.casefold()}
    if clashes or entry.file.casefold() == INDEX or not (in_place or is_free(corpus, entry)):
        cause = f"the name {quoted(entry.name)} is taken; give another with --name"
        raise InputError(cause, str(corpus.folder))
