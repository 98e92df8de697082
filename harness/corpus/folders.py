"""The inputs in a folder. No file is overlooked: it is checked, or it is named."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from harness.corpus.editing import DROPPED
from harness.corpus.index import INDEX, Corpus, Expect, read_corpus
from harness.importers.loading import KINDS_BY_SUFFIX
from harness.properties.registry import PROPERTIES
from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.wire.frames import MAGIC
from xce.workload.loading import format_suffix

_NAMES_SHOWN = 5
_OUR_OUTPUTS = ".expected", ".html"


def files_in(paths: Iterable[Path], note: Callable[[str], None]) -> list[Path]:
    """What a command line names. A folder stands for the inputs below it."""
    files: list[Path] = []
    for path in paths:
        found = _to_check(path, note) if os.path.isdir(path) else [path]
        if not found:
            raise InputError(f"no file here ends in {', '.join(KINDS_BY_SUFFIX)}", str(path))
        files += found
    return list(dict.fromkeys(files))


def marked_in(folder: Path, within: Path = Path()) -> dict[str, tuple[bytes, str]]:
    """The known workloads of a corpus, or all those in any other folder, each with its label."""
    real = within / folder
    if not real.is_dir():
        raise InputError("expected a folder of saved failures, or a corpus", str(folder))
    if (real / INDEX).exists():
        entries = (entry for entry in read_corpus(real).entries if entry.known)
        labels = {entry.file: entry.fails_as for entry in entries if not entry.is_recording}
    else:
        files = (path for path in _below(real)[0] if path.suffix.lower() == ".toml")
        labels = {str(path.relative_to(real)): label_in(path) for path in files}
    return {str(folder / file): ((real / file).read_bytes(), as_) for file, as_ in labels.items()}


def label_in(path: Path) -> str:
    """The failure that a saved file is named after. A name of the user's own says nothing."""
    saved = re.fullmatch(r"([a-z0-9-]+)-[0-9a-f]{8}(?:-[0-9]+)?", path.stem)
    return saved[1] if saved and saved[1].startswith(tuple(PROPERTIES)) else ""


def unindexed_files(corpus: Corpus) -> list[Path]:
    """The inputs in a corpus's folder that no entry names."""
    known = {corpus.folder / INDEX, *map(corpus.path, corpus.entries)}
    real = set(map(os.path.realpath, known))
    return [
        path
        for path in _below(corpus.folder)[0]
        if os.path.realpath(path) not in real and corpus.folder / DROPPED not in path.parents
    ]


def _to_check(folder: Path, note: Callable[[str], None]) -> list[Path]:
    files, others = _below(folder)
    if others := [path for path in others if path.suffix not in _OUR_OUTPUTS]:
        shown = [*map(str, others[:_NAMES_SHOWN]), *["..."] * (len(others) > _NAMES_SHOWN)]
        count = count_text(len(others), "path")
        note(f"left out {count}, hidden or with no suffix of ours: {', '.join(shown)}")
    for index in [file for file in files if file.name == INDEX]:
        files.remove(index)
        corpus = read_corpus(index.parent)
        for entry in corpus.entries:
            path = corpus.path(entry)
            if path not in files:
                files.append(path)  # it may be missing, which its check will say
            if entry.expect is not Expect.PASS or entry.known:
                files.remove(path)
                note(f"{path} is not meant to pass; `xce corpus check` checks it")
    return sorted(files)


def _below(folder: Path) -> tuple[list[Path], list[Path]]:
    """The inputs, and the paths that are hidden or have no suffix of ours. Links are followed.

    A folder that cannot be listed counts as an input, so that its check reports it.
    """
    inputs: list[Path] = []
    others: list[Path] = []
    visited = set()
    walk = os.walk(folder, followlinks=True, onerror=lambda e: inputs.append(Path(e.filename)))
    for parent, folders, names in walk:
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        others += [Path(parent, name) for name in folders if name.startswith(".")]
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in names):
            (inputs if not path.name.startswith(".") and _is_input(path) else others).append(path)
    return sorted(inputs), sorted(others)


def _is_input(path: Path) -> bool:
    """A recording counts under any name, such as `day.replay.1`, and so does a broken link."""
    if format_suffix(path) in KINDS_BY_SUFFIX or not os.path.exists(path):
        return True
    if re.fullmatch(r"lsb\.(acct|events)(\.[0-9]+)?(\.gz)?", path.name):
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC
