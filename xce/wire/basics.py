"""Numbers, amounts and host sets, checked as they are decoded."""

from collections.abc import Callable, Iterable
from math import isfinite
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from xce.model.errors import InputError
from xce.model.resources import Amounts
from xce.wire.schema import Fields, Reader, Struct

Named = TypeVar("Named")

_AMOUNT = Struct("Amount")


def at_least(least: int, value: int, what: str) -> int:
    if value < least:
        raise InputError(f"{what} must be at least {least}, not {value}")
    return value


def finite(value: float) -> float:
    if not isfinite(value):
        raise InputError(f"a decimal must be finite, not {value}")
    return value


def distinct(
    items: Iterable[Named], what: str, name_of: Callable[[Named], str] = attrgetter("name")
) -> tuple[Named, ...]:
    """The items, of which no two may share a name."""
    by_name: dict[str, Named] = {}
    for item in items:
        if by_name.setdefault(name_of(item), item) is not item:
            raise InputError(f"{what} {name_of(item)!r} is given twice")
    return tuple(by_name.values())


def sorted_by_name(items: Iterable[Any], what: str) -> tuple[Any, ...]:
    return distinct(sorted(items, key=itemgetter(0)), what, itemgetter(0))


def unsigned_bytes(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) >> 3, "little")


def amounts_fields(amounts: Amounts) -> list[Fields]:
    return [{"name": name, "amount": amount} for name, amount in amounts]


def read_amounts(readers: Reader) -> Amounts:
    if not len(readers):
        return ()
    pairs = [(name, at_least(0, amount, "an amount")) for name, amount in _AMOUNT.each(readers)]
    return sorted_by_name(pairs, "resource")
