"""The checks of single values, shared by the constructors and by the TOML and JSON readers.

A check takes a key and a value. It gives the value back, a list as a tuple, or raises an
`InputError` with the key as its place.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeAlias, TypeVar

from xce.model.errors import InputError, quoted

_T = TypeVar("_T")

Check: TypeAlias = Callable[[str, Any], _T]

# The largest inputs that we read. Each is above what real clusters bring.
MAX_INTEGER = (1 << 63) - 1
MAX_TIME = 10**17  # seconds; well below MAX_INTEGER, which sums of times must fit
MAX_HOSTS = 1_000_000
MAX_EXPANSION = 100_000_000  # characters in the names that host ranges stand for
MAX_ARRAY = 1_000_000  # elements of one array
MAX_JOBS = 10_000_000  # in a workload, counting every array element
MAX_PLACEMENTS = 20_000_000  # the nodes of every job in a log, added up
MAX_NAME = 1_000  # characters
MAX_REQUEST = 100_000  # characters
MAX_NESTING = 64  # levels of operators in a select
MAX_LINE = 1 << 22  # characters in a line of a log
MAX_TOML = 1 << 28  # characters in a workload file

_NOT_IN_HOST_NAMES = re.compile(r"[\[\],\s]")


def _described(value: object) -> str:
    """A value of any type, as a message names it."""
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if value.bit_length() < 128 else "a number that large"
    if isinstance(value, str):
        return f"the string {quoted(value)}"
    if isinstance(value, list | tuple | dict):
        return "a table" if isinstance(value, dict) else "a list"
    return str(value)


def wrong(key: str, wanted: str, value: object) -> InputError:
    return InputError(f"expected {wanted}, not {_described(value)}", key)


def whole(lowest: int = 0, highest: int = MAX_INTEGER) -> Check[int]:
    def check(key: str, value: object) -> int:
        if type(value) is not int:
            raise wrong(key, "a whole number", value)
        if not lowest <= value <= highest:
            bound = f"at least {lowest}" if value < lowest else f"at most {highest}"
            raise wrong(key, bound, value)
        return value

    return check


check_count = whole()
check_positive = whole(1)
check_integer = whole(-MAX_INTEGER - 1)
check_time = whole(0, MAX_TIME)


def check_flag(key: str, value: object) -> bool:
    if type(value) is not bool:
        raise wrong(key, "true or false", value)
    return value


def check_text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong(key, "a string in quotes", value)
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise wrong(key, "valid Unicode", value)
    return value


def check_name(key: str, value: object) -> str:
    if type(value) is str and value.isidentifier() and len(value) <= MAX_NAME:
        return value
    name = check_text(key, value)
    if not 0 < len(name) <= MAX_NAME:
        raise wrong(key, f"a name of 1 to {MAX_NAME:,} characters", name)
    if "=" in name and (marker := re.search("/[uqph]=", name)):
        raise InputError(f"{marker[0]} in a name would make limit instances ambiguous", key)
    return name


def check_host_name(key: str, value: object) -> str:
    if _NOT_IN_HOST_NAMES.search(name := check_name(key, value)):
        raise wrong(key, "a host name without brackets, commas or spaces", name)
    return name


def check_list(key: str, value: object) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple):
        raise wrong(key, "a list in [brackets]", value)
    return tuple(value)


def each(check: Check[_T]) -> Check[tuple[_T, ...]]:
    return lambda key, value: tuple([check(key, item) for item in check_list(key, value)])


def optional(check: Check[_T]) -> Check[_T | None]:
    return lambda key, value: None if value is None else check(key, value)


def one_of(choices: Mapping[str, _T]) -> Check[_T]:
    def check(key: str, value: object) -> _T:
        if not isinstance(value, str) or value not in choices:
            raise wrong(key, f"one of {', '.join(choices)}", value)
        return choices[value]

    return check


def instance(kind: Any, wanted: str) -> Check[Any]:
    def check(key: str, value: object) -> object:
        if not isinstance(value, kind):
            raise wrong(key, wanted, value)
        return value

    return check


def instances(kind: type) -> Check[tuple[Any, ...]]:
    """As `each(instance(...))`, but quick enough for a million jobs."""

    def check(key: str, value: object) -> tuple[Any, ...]:
        items = check_list(key, value)
        for found in set(map(type, items)) - {kind}:
            raise InputError(f"expected each to be a {kind.__name__}, not a {found.__name__}", key)
        return items

    return check


Name: TypeAlias = Annotated[str, check_name]
Flag: TypeAlias = Annotated[bool, check_flag]
Count: TypeAlias = Annotated[int, check_count]
Texts: TypeAlias = Annotated[tuple[str, ...], each(check_text)]
