"""A corpus is a folder of files and its `index.toml`."""

import re
import tomllib
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Any

from attrs import NOTHING, asdict, evolve, fields_dict, frozen

from xce.model.errors import InputError, placed, quoted, suggestion
from xce.workload.textfiles import open_text

INDEX = "index.toml"
FORMAT = 1
INSTALLED = Path(__file__).resolve().with_name("shipped")  # where a wheel has it

_NAME = re.compile(r"\w[\w.+-]{0,99}")
_FLAG = bool, "true or false"
_TYPES = {"regression": _FLAG, "known": _FLAG, "accepted": (list, "a list of text")}


class Expect(StrEnum):
    PASS = "pass"
    DIFFERS = "differs"  # from the recording, by the decisions in its `.expected` file
    INCONCLUSIVE = "inconclusive"  # it was cut short, or some usage is unavailable


@frozen
class Entry:
    name: str
    file: str  # within the corpus
    origin: str
    why: str
    expect: Expect = Expect.PASS
    regression: bool = False  # `minimize` never drops it
    fault: str = ""  # the planted fault that it is the shrunk case of
    accepted: tuple[str, ...] = ()  # why its expectation was changed, each time
    known: bool = False  # it shows a bug that is not fixed yet
    fails_as: str = ""  # the label of that failure, so that no other is taken for it

    @property
    def is_recording(self) -> bool:
        return self.file.endswith(".replay")

    @property
    def expected_file(self) -> str:
        return f"{self.file}.expected"


_KEYS = fields_dict(Entry)


@frozen
class Corpus:
    folder: Path
    entries: tuple[Entry, ...] = ()

    def path(self, entry: Entry) -> Path:
        return self.folder / entry.file

    def named(self, name: str) -> Entry:
        for entry in self.entries:
            if entry.name == name:
                return entry
        hint = suggestion(name, [entry.name for entry in self.entries])
        raise InputError(f"no entry is named {quoted(name)}{hint}", str(self.folder / INDEX))

    def chosen(self, names: Sequence[str]) -> Sequence[Entry]:
        return [self.named(name) for name in names] or self.entries


def shipped_folder() -> Path:
    return INSTALLED if INSTALLED.is_dir() else INSTALLED.parents[2] / "corpus"


def read_corpus(folder: Path | None = None) -> Corpus:
    """Without a folder, the corpus that we ship."""
    folder = folder or shipped_folder()
    if not (folder / INDEX).exists():
        raise InputError(f"there is no {INDEX} here; `xce corpus add` starts one", str(folder))
    with open_text(folder / INDEX) as stream:
        try:
            document = tomllib.loads(stream.read())
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(str(error)) from None
        if document.pop("format", None) != FORMAT:
            raise InputError(f"expected format = {FORMAT}; a later one needs a later release")
        tables = document.pop("entries", [])
        if document or not isinstance(tables, list):
            raise InputError("expected only `format` and [[entries]]")
        entries: list[Entry] = []
        taken: set[tuple[str, str]] = set()
        for number, table in enumerate(tables, 1):
            with placed(f"entry #{number}"):
                entries.append(_entry(table))
                for key in "name", "file":
                    if (key, table[key].casefold()) in taken:
                        raise InputError(f"an earlier entry has the same {key}", key)
                    taken.add((key, table[key].casefold()))
    return Corpus(folder, tuple(entries))


def index_text(corpus: Corpus) -> str:
    import tomli_w

    tables = [
        "[[entries]]\n" + tomli_w.dumps({k: v for k, v in asdict(entry).items() if v})
        for entry in corpus.entries
    ]
    head = f"# Kept by `xce corpus`, which drops any other comment.\nformat = {FORMAT}\n"
    return "\n".join([head, *tables])


def check_entry_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"a name is up to 100 letters, digits and ._+-, not {quoted(name)}")


def _entry(table: Any) -> Entry:
    if not isinstance(table, dict):
        raise InputError("expected a table")
    for key, value in table.items():
        if key not in _KEYS:
            raise InputError(f"unknown key {quoted(key)}{suggestion(key, list(_KEYS))}")
        kind, words = _TYPES.get(key, (str, "text"))
        if type(value) is not kind or (kind is list and set(map(type, table[key])) - {str}):
            raise InputError(f"expected {words}", key)
    for key, field in _KEYS.items():
        if field.default is NOTHING and key not in table:
            raise InputError("this key is missing", key)
    entry = Entry(**table)
    with placed("name"):
        check_entry_name(entry.name)
    file = PurePosixPath(entry.file)
    if file.is_absolute() or ".." in file.parts or str(file) in (INDEX, "."):
        raise InputError("expected the path of a file within the corpus", "file")
    if file.suffix not in (".toml", ".replay") or str(file) != entry.file or "\0" in entry.file:
        raise InputError("expected a plain path that ends in .toml or .replay", "file")
    if entry.expect not in (list(Expect) if entry.is_recording else [Expect.PASS]):
        raise InputError("expected pass or, for a recording, differs or inconclusive", "expect")
    return evolve(entry, expect=Expect(entry.expect), accepted=tuple(entry.accepted))
