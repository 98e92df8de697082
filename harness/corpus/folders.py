"""The inputs that a command line names."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from harness.importers.loading import KINDS_BY_SUFFIX
from xce.model.errors import InputError
from xce.workload.loading import format_suffix


def files_in(paths: Iterable[Path], note: Callable[[str], None]) -> list[Path]:
    """A folder stands for the files with a suffix of ours below it, hidden ones apart."""
    files: list[Path] = []
    for path in paths:
        found = _below(path, note) if os.path.isdir(path) else [path]
        if not found:
            raise InputError(f"no file here ends in {', '.join(KINDS_BY_SUFFIX)}", str(path))
        files += found
    return list(dict.fromkeys(files))


def _below(folder: Path, note: Callable[[str], None]) -> list[Path]:
    from harness.corpus.index import INDEX, Expect, read_corpus

    files = {
        file
        for file in folder.rglob("*")
        if format_suffix(file) in KINDS_BY_SUFFIX
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and not file.is_dir()
    }
    for index in [file for file in files if file.name == INDEX]:
        files.remove(index)
        corpus = read_corpus(index.parent)
        for entry in corpus.entries:
            if entry.expect is not Expect.PASS:
                files.discard(corpus.path(entry))
                note(f"{corpus.path(entry)} is not meant to pass; `xce corpus check` checks it")
    return sorted(files)
