"""Numbers, amounts and host sets, checked as they are decoded."""

from collections.abc import Iterable
from math import isfinite
from operator import itemgetter
from typing import Any, TypeVar

from xce.model.errors import InputError
from xce.model.resources import Amounts
from xce.wire.schema import Fields, Reader, Struct

Named = TypeVar("Named", bound=tuple[Any, ...])

_AMOUNT = Struct("Amount")


def at_least(least: int, value: int, what: str) -> int:
    if value < least:
        raise InputError(f"{what} must be at least {least}, not {value}")
    return value


def finite(value: float) -> float:
    if not isfinite(value):
        raise InputError(f"a decimal must be finite, not {value}")
    return value


def distinct(items: Iterable[Named], what: str) -> tuple[Named, ...]:
    """The items, which begin with a name that no two may share."""
    by_name: dict[str, Named] = {}
    for item in items:
        if by_name.setdefault(item[0], item) is not item:
            raise InputError(f"{what} {item[0]!r} is given twice")
    return tuple(by_name.values())


def sorted_by_name(items: Iterable[Named], what: str) -> tuple[Named, ...]:
    return distinct(sorted(items, key=itemgetter(0)), what)


def unsigned_bytes(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) >> 3, "little")


def amounts_fields(amounts: Amounts) -> list[Fields]:
    return [{"name": name, "amount": amount} for name, amount in amounts]


def read_amounts(readers: Reader) -> Amounts:
    if not len(readers):
        return ()
    pairs = [(name, at_least(0, amount, "an amount")) for name, amount in _AMOUNT.each(readers)]
    return sorted_by_name(pairs, "resource")
