"""One line of JSON, and its fields checked as they are taken."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import lru_cache, partial
from math import isfinite
from typing import Any, TypeAlias, TypeVar
from unicodedata import normalize

from xce.model import checks
from xce.model.checks import (
    MAX_INTEGER,
    Check,
    check_count,
    check_flag,
    check_integer,
    check_list,
    check_name,
    check_positive,
    wrong,
)
from xce.model.errors import InputError, quoted
from xce.model.jobs import MAX_NUMBER, JobId, job_id
from xce.workload.formats import FORMAT
from xce.workload.notation import parse_job

T = TypeVar("T")
D = TypeVar("D")

Message: TypeAlias = dict[str, Any]
"""A line as a JSON object."""

Convert: TypeAlias = Callable[[Any], T]
"""Checks a JSON value and gives ours, or raises `InputError`."""


class Fields:
    """A JSON object. What is never taken from it stays in `unread`."""

    __slots__ = ("absent", "unread")

    def __init__(self, value: object) -> None:
        if not isinstance(value, dict):
            raise wrong("", "an object", value)
        self.unread: Message = dict(value)
        self.absent: tuple[str, ...] = ()  # the optional keys that it turned out not to have

    def need(self, key: str, convert: Convert[T]) -> T:
        if key not in self.unread:
            raise InputError(f'"{key}" is missing')
        try:
            return convert(self.unread.pop(key))
        except InputError as error:
            raise error.within(key) from None

    def get(self, key: str, convert: Convert[T], default: D) -> T | D:
        """A null counts as not given."""
        if self.unread.get(key) is None:
            self.unread.pop(key, None)
            self.absent += (key,)
            return default
        return self.need(key, convert)

    def refuse_unread(self) -> None:
        for key in self.unread:
            refuse_misspelt("key", key, self.absent)
            raise InputError(f"unknown key {quoted(key)}")


@lru_cache(maxsize=256)
def refuse_misspelt(noun: str, word: str, known: tuple[str, ...]) -> None:
    """To skip an unknown word that was meant for a known one would change the result."""
    for meant in get_close_matches(normalize("NFKC", word[:100]).lower().strip(), known, 1, 0.8):
        raise InputError(f"unknown {noun} {quoted(word)}; did you mean {meant!r}?")


def parse_line(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON: {error.msg} (column {error.colno})") from None
    except (ValueError, RecursionError):
        raise InputError("a number is too long, or values are nested too deeply") from None


def line_bytes(message: Message) -> bytes:
    return f"{_ENCODER.encode(message)}\n".encode()


def number(value: object) -> float:
    """A whole number comes back as an `int`, however it was written."""
    if type(value) is float and isfinite(value):
        if not value.is_integer():
            return value
        value = int(value)
    if type(value) is not int or not -MAX_INTEGER - 1 <= value <= MAX_INTEGER:
        raise wrong("", "a number within 64 bits", value)
    return value


def checked_by(check: Check[T]) -> Convert[T]:
    """One of the values' own checks, after 2.0 has become 2."""
    return lambda value: check("", number(value) if type(value) is float else value)


count = checked_by(check_count)
positive = checked_by(check_positive)
integer = checked_by(check_integer)
flag = partial(check_flag, "")
name = partial(check_name, "")


def known_format(value: object, newest: int = FORMAT) -> int:
    if (version := positive(value)) > newest:
        raise InputError(f"format {version} is newer than {newest}; upgrade to read it")
    return version


def text(value: object) -> str:
    """Any string, even one that is not valid Unicode."""
    if not isinstance(value, str):
        raise wrong("", "a string", value)
    return value


def job(value: object) -> JobId:
    """`12`, `"12"` or `"12[3]"`."""
    if type(value) is int and 0 <= value <= MAX_NUMBER:
        return job_id(value)
    return parse_job(value if isinstance(value, str) else str(count(value)))


def one_of(choices: Mapping[str, T]) -> Convert[T]:
    return partial(checks.one_of(choices), "")


def list_of(item: Convert[T]) -> Convert[tuple[T, ...]]:
    return lambda value: tuple(map(item, check_list("", value)))


def table_of(item: Convert[T], key_of: Convert[Any] = name) -> Convert[dict[Any, T]]:
    def convert(value: object) -> dict[Any, T]:
        if not isinstance(value, dict):
            raise wrong("", "an object", value)
        table = {}
        for key, entry in value.items():
            ours = key_of(key)
            try:
                table[ours] = item(entry)
            except InputError as error:
                raise error.within(key) from None
        return table

    return convert


def _distinct_keys(pairs: list[tuple[str, Any]]) -> Message:
    message = dict(pairs)
    if len(message) < len(pairs):
        ((repeated, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {quoted(repeated)} is given twice")
    return message


_DECODER = json.JSONDecoder(object_pairs_hook=_distinct_keys)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)
