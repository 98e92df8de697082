"""Errors that are the input's fault, as opposed to ours."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad input or usage. Commands print it as one message and exit with status 2."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    def within(self, outer: str) -> "InputError":
        """The same cause, with the file or table around its place put in front."""
        return type(self)(self.cause, f"{outer}: {self.place}" if self.place else outer)


@contextmanager
def placed(place: object) -> Iterator[None]:
    """Put `place` in front of the place of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise error.within(str(place)) from None


def quoted(text: str) -> str:
    """A piece of the input, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def suggestion(word: str, known: Iterable[str]) -> str:
    """`; did you mean 'x'?`, or nothing if no known word is close."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    close = get_close_matches(word.lower()[:1000], spellings, 1)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""
