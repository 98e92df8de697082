"""Checks of single values. Each error has the value's key as its place."""

import math
import re
from functools import lru_cache

from xce.model.errors import InputError, placed, quoted, suggestion
from xce.model.resources import JOBS, MEM, SLOTS, Amounts, Value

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

_RESERVED = {
    "name": "it is the host's own key",
    "closed": "it is the host's own key",
    "hname": "it is always the host's name",
    "maxmem": f"it always means {MEM}",
    "maxslots": f"it always means {SLOTS}",
    "ncpus": f"it always means {SLOTS}",
    JOBS: "only limits count jobs",
}
_MISSPELT = {"slot": SLOTS, "job": JOBS, "close": "closed", "memory": MEM}
_MISSPELT |= {word: word for word in _MISSPELT.values()}


def described(value: object) -> str:
    """A value of any type, as a message names it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if value.bit_length() < 128 else "a number that large"
    if isinstance(value, str):
        return f"the string {quoted(value)}"
    if isinstance(value, list | tuple | dict):
        return "a table" if isinstance(value, dict) else "a list"
    return str(value)


def wrong(key: str, wanted: str, value: object) -> InputError:
    return InputError(f"expected {wanted}, not {described(value)}", key)


def check_whole(key: str, value: object, lowest: int = 0, highest: int = MAX_INTEGER) -> None:
    if type(value) is not int:
        raise wrong(key, "a whole number", value)
    if not lowest <= value <= highest:
        raise wrong(key, f"at least {lowest}" if value < lowest else f"at most {highest}", value)


def check_time(key: str, value: object) -> None:
    check_whole(key, value, 0, MAX_TIME)


def check_priority(value: object) -> None:
    check_whole("priority", value, -MAX_INTEGER - 1)


def check_flag(key: str, value: object) -> None:
    if type(value) is not bool:
        raise wrong(key, "true or false", value)


def check_text(key: str, value: object) -> None:
    if not isinstance(value, str):
        raise wrong(key, "a string in quotes", value)
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise wrong(key, "valid Unicode", value)


def check_name(key: str, value: object) -> None:
    check_text(key, value)
    assert isinstance(value, str)
    if not 0 < len(value) <= MAX_NAME:
        raise wrong(key, f"a name of 1 to {MAX_NAME:,} characters", value)
    if "=" in value and (marker := re.search("/[uqph]=", value)):
        raise InputError(f"{marker[0]} in a name would make limit instances ambiguous", key)


_NOT_IN_HOST_NAMES = re.compile(r"[\[\],\s]")


def check_host_name(key: str, value: str) -> None:
    check_name(key, value)
    if _NOT_IN_HOST_NAMES.search(value):
        raise wrong(key, "a host name without brackets, commas or spaces", value)


@lru_cache(maxsize=1024)
def _check_resource_name(name: str) -> None:
    check_name("", name)
    meant = _MISSPELT.get(name.lower(), name)
    if meant != name:
        raise InputError(f"unknown key {quoted(name)}; did you mean {meant!r}?")


def _check_keys(pairs: tuple[tuple[str, Value], ...]) -> None:
    previous = ""
    for name, _ in pairs:
        _check_resource_name(name)
        if name <= previous:
            raise InputError("names must be sorted, and each there once", name)
        previous = name


def check_amounts(key: str, amounts: Amounts, forbidden: tuple[str, ...] = ()) -> None:
    if amounts:
        with placed(key):
            _check_keys(amounts)
            for name, amount in amounts:
                if name in forbidden:
                    raise InputError(f"{name} cannot be given here")
                check_whole(name, amount)


def check_attributes(attributes: tuple[tuple[str, Value], ...]) -> None:
    _check_keys(attributes)
    for name, value in attributes:
        if name in _RESERVED:
            raise InputError(f"a host cannot report this: {_RESERVED[name]}", name)
        if type(value) is int or name in (SLOTS, MEM):
            check_whole(name, value)
        elif isinstance(value, str):
            check_text(name, value)
        elif not isinstance(value, bool | float) or not math.isfinite(value):
            raise wrong(name, "a finite number, a string, true or false", value)


def check_slots_spelling(attributes: tuple[tuple[str, Value], ...]) -> None:
    """A host takes any key, so only a missing `slots` gives away that it is misspelt."""
    if all(name != SLOTS for name, _ in attributes):
        for name, _ in attributes:
            if hint := suggestion(name, [SLOTS]):
                raise InputError(f"the host has no slots{hint}", name)
