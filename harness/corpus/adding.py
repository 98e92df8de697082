"""`xce corpus add`."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.check.checker import Checker
from harness.check.recordings import verify
from harness.corpus import anonymous
from harness.corpus.checking import EntryCheck, verdict_of
from harness.corpus.editing import is_free, locked, save
from harness.corpus.index import INDEX, Corpus, Entry, Expect
from harness.importers.loading import InputKind, input_kind, load_any
from harness.report.text import headline
from xce.files import same_file
from xce.model.errors import InputError, placed, quoted
from xce.model.formatting import count_text, printable
from xce.wire.reader import RecordingReader

_SUFFIXES = {InputKind.WORKLOAD: ".toml", InputKind.RECORDING: ".replay"}
_LEFTOVERS_SHOWN = 10


def add(folder: Path, source: Path, entry: Entry, rename: bool) -> list[str]:
    """`entry` lacks its file and its verdict, and may lack its origin. Returns what to tell."""
    entry = entry._replace(file=entry.name + _suffix_of(source))
    if not entry.origin:
        entry = entry._replace(origin=_origin_of(source, entry, rename))
    load_any(source)  # so that a bad file is refused under its own name
    lines = []
    with TemporaryDirectory(prefix="xce-") as scratch, Checker() as checker:
        draft = Corpus(Path(scratch))
        if rename:
            lines += _write_renamed(source, draft.path(entry), entry)
        else:
            draft.path(entry).symlink_to(source.resolve())
        if entry.is_recording:
            verified = verify(checker, draft.path(entry))
            # Only `accept` can make a difference from the recording expected.
            if verdict_of(verified) is Expect.INCONCLUSIVE:
                entry = entry._replace(expect=Expect.INCONCLUSIVE)
                lines += verified.doubts
        finding, doubts, *_ = EntryCheck(draft, entry).check(checker)
        if doubts and not finding:
            raise InputError(f"it could never pass: {'; '.join(doubts)}", str(source))
        if finding:
            entry = entry._replace(regression=True)
            lines.append(f"it fails today, so it is a regression case: {headline(finding)}")
        with locked(folder, create=True) as corpus:
            in_place = same_file(source, corpus.path(entry))
            _check_room(corpus, entry, in_place and not rename)
            files = {} if in_place else {entry.file: draft.path(entry)}
            save(corpus._replace(entries=(*corpus.entries, entry)), files)
    return [f"added {entry.name} as {corpus.path(entry)}, expecting {entry.expect}", *lines]


def _suffix_of(source: Path) -> str:
    kind = input_kind(source)
    if kind not in _SUFFIXES:
        command = shlex.join(["xce", "import", str(source), "-o", "capture.replay"])
        raise InputError(
            f"a corpus holds workloads and recordings; first run {command}", str(source)
        )
    return _SUFFIXES[kind]


def _origin_of(source: Path, entry: Entry, rename: bool) -> str:
    if rename:
        return "not given; its names were replaced"
    if entry.is_recording:
        with source.open("rb") as stream:
            if origin := RecordingReader(stream, str(source)).header.origin:
                return origin
    return printable(source.name)


def _write_renamed(source: Path, copy: Path, entry: Entry) -> list[str]:
    with copy.open("wb") as stream, placed(source):
        if entry.is_recording:
            renaming = anonymous.write_recording(source, stream)
        else:
            renaming = anonymous.write_workload(load_any(source).workload, stream)
    counts = [count_text(len(names), kind) for kind, names in renaming.names.items() if names]
    lines = [f"replaced the names of {', '.join(counts) or 'nothing'}"]
    if left := renaming.leftovers():
        shown = ", ".join(map(quoted, left[:_LEFTOVERS_SHOWN]))
        lines.append(
            f"kept {count_text(len(left), 'other name')} with a replaced one in it: {shown}"
        )
    return lines


def _check_room(corpus: Corpus, entry: Entry, in_place: bool) -> None:
    """A file that is in its place already needs only its line in the index."""
    taken = {word.casefold() for each in corpus.entries for word in (each.name, each.file)}
    clashes = taken & {entry.name.casefold(), entry.file.casefold()}
    if clashes or entry.file.casefold() == INDEX or not (in_place or is_free(corpus, entry)):
        cause = f"the name {quoted(entry.name)} is taken; give another with --name"
        raise InputError(cause, str(corpus.folder))
