"""What every reader of a workload or log shares."""

import gc
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.workload.bounds import MAX_LINE
from xce.workload.values import Workload

_BLOCK = 1 << 16


class Loaded(NamedTuple):
    workload: Workload
    notes: tuple[str, ...] = ()  # for the user: what was skipped or assumed


class CutShort(str):
    """The note that says where an input breaks off. Nothing made of such an input is a pass."""

    __slots__ = ()


def cut_note(error: InputError, name: str) -> CutShort:
    return CutShort(str(error).removeprefix(f"{name}: "))


def cuts_in(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(note for note in notes if isinstance(note, CutShort))


def without_cuts(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(note for note in notes if not isinstance(note, CutShort))


@contextmanager
def placed(place: object) -> Iterator[None]:
    """Put `place` in front of the place of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise error.within(str(place)) from None


@contextmanager
def collector_paused() -> Iterator[None]:
    """Readers build millions of tuples and no cycles, which the collector would rescan."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def open_text(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    """A plain or gzipped text file. Errors raised in the block get its path as their place."""
    with placed(path), path.open("rb") as raw:
        data = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            with io.TextIOWrapper(data, encoding="utf-8-sig", errors=errors) as text:
                yield text
        except UnicodeDecodeError:
            raise InputError("this is not UTF-8 text; save it as UTF-8") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"the gzip data is damaged or cut short ({error})") from None


def lines_of(text: TextIO) -> Iterator[str]:
    """The lines without their ends, in bounded memory."""
    while block := text.read(_BLOCK):
        rest = text.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            raise InputError(f"a line is longer than {MAX_LINE:,} characters")
        if "\0" in block:
            raise InputError("this is not UTF-8 text; save it as UTF-8")
        yield from (block + rest).removesuffix("\n").split("\n")


def counted_notes(counts: Mapping[str, int], noun: str = "row") -> tuple[str, ...]:
    """Notes from wordings such as `skipped {} with no size`, and how often each applied."""
    return tuple(
        wording.replace("{}", count_text(count, noun), 1)
        for wording, count in sorted(counts.items())
        if count
    )


def quoted(text: str) -> str:
    """A piece of the input, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
