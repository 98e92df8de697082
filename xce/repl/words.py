"""Reading a command line's words."""

import re
import shlex
from collections.abc import Collection, Sequence

from xce.model.errors import InputError, quoted, suggestion

MAX_COMMAND = 1 << 20  # characters

_WORD = re.compile(r"""(?:[^\s'"\\]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+")++|(\S)""", re.DOTALL)


def split(line: str) -> list[str]:
    """Words, quoted as in a shell. One that begins with `#` begins a comment."""
    if len(line) > MAX_COMMAND:
        raise InputError(f"a command can have at most {MAX_COMMAND:,} characters")
    words = []
    for match in _WORD.finditer(line):
        word = match[0]
        if word.startswith("#"):
            break
        if match[1]:
            raise InputError(f"the {word} at column {match.start() + 1} is left open")
        words += shlex.split(word) if re.search(r"""['"\\]""", word) else [word]
    return words


def keyword(word: str, known: Collection[str], what: str) -> str:
    """The one of `known` that the word spells or begins, in any letter case."""
    lower = word.lower()
    if lower in known:
        return lower
    begun = [name for name in known if lower and name.startswith(lower)]
    if len(begun) == 1:
        return begun[0]
    if begun:
        raise InputError(f"{quoted(word)} could be {' or '.join(begun)}")
    hint = suggestion(word, known) or f"; expected {', '.join(known)}"
    raise InputError(f"unknown {what} {quoted(word)}{hint}")


def number(word: str, what: str, least: int = 1) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", word) or int(word) < least:
        raise InputError(f"expected {what}, not {quoted(word)}")
    return int(word)


def time_in(word: str) -> int:
    """Seconds on the recording's clock, from `5400`, `90m`, `2h` or `3d`."""
    match = re.fullmatch(r"([0-9]{1,18})([smhd]?)", word)
    if not match:
        raise InputError(f"expected a time such as 5400, 90m, 2h or 3d, not {quoted(word)}")
    return int(match[1]) * {"m": 60, "h": 3600, "d": 86400}.get(match[2], 1)


def at_most(count: int, words: Sequence[str]) -> None:
    if len(words) > count:
        raise InputError(f"unexpected {quoted(words[count])}")


def leading_jobs(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The words up to the first that begins with a letter, and the rest."""
    end = next((at for at, word in enumerate(words) if word[:1].isalpha()), len(words))
    return words[:end], words[end:]
