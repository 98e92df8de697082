"""Changing a corpus. The index is written last, so it never names a file that is not whole."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from shutil import copyfileobj

from attrs import evolve

from harness.corpus.index import INDEX, INSTALLED, Corpus, Entry, index_text, read_corpus
from xce.files import replacing
from xce.model.errors import InputError

DROPPED = "dropped"


@contextmanager
def locked(folder: Path, create: bool = False) -> Iterator[Corpus]:
    """The corpus, which no other command can change until the block ends."""
    if folder == INSTALLED:
        raise InputError("the installed corpus is not to be changed; name your own with --corpus")
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield Corpus(folder) if create and not (folder / INDEX).exists() else read_corpus(folder)
    finally:
        os.close(handle)


def save(corpus: Corpus, files: Mapping[str, Path | bytes] = {}) -> None:
    """Everything is written before anything takes its place."""
    contents = {INDEX: index_text(corpus).encode(), **files}
    with ExitStack() as drafts:
        for name, content in contents.items():
            path = corpus.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts.enter_context(replacing(path))
            if isinstance(content, bytes):
                draft.write(content)
            else:
                with content.open("rb") as source:
                    copyfileobj(source, draft)
            draft.flush()


def is_free(corpus: Corpus, entry: Entry) -> bool:
    names = {each.name.casefold() for each in corpus.entries}
    paths = corpus.path(entry), corpus.folder / entry.expected_file
    return entry.name.casefold() not in names and not any(map(os.path.lexists, paths))


def drop(corpus: Corpus, unwanted: list[Entry]) -> None:
    """Move entries to the corpus in `dropped/`, so that nothing is lost."""
    old_files: list[Path] = []
    with locked(corpus.folder / DROPPED, create=True) as dropped:
        for entry in unwanted:
            names = (f"{entry.name[:90]}-{n}" if n > 1 else entry.name for n in count(1))
            options = (evolve(entry, name=n, file=n + corpus.path(entry).suffix) for n in names)
            moved = next(option for option in options if is_free(dropped, option))
            files = {moved.file: corpus.path(entry)}
            if (accepted := corpus.folder / entry.expected_file).exists():
                files[moved.expected_file] = accepted
            dropped = evolve(dropped, entries=(*dropped.entries, moved))
            save(dropped, files)
            old_files += files.values()
    save(evolve(corpus, entries=tuple(e for e in corpus.entries if e not in unwanted)))
    for path in old_files:
        path.unlink()
