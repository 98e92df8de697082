"""Reading large text files, plain or gzipped, in bounded memory."""

import gc
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from xce.model.checks import MAX_LINE
from xce.model.errors import InputError, placed

_BLOCK = 1 << 16


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that builds many objects and keeps them, which the collector would rescan."""
    # If another thread has paused it, that one may resume it at any moment, and must have the say.
    if enabled := gc.isenabled():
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
