"""Amounts of resources on many hosts at once."""

from collections.abc import Sequence
from itertools import zip_longest
from math import ceil, isclose

from attrs import Factory, define

from xce.model.hostsets import HostSet, Planes, amount_on, indexes_of
from xce.model.plain import Held, by_host

RESIDUE = 1e-6  # what summing fractions in another order may leave


def is_short(given: float, asked: float) -> bool:
    """Whole amounts are exact, however large."""
    if given >= asked:
        return False
    return (type(given) is int and type(asked) is int) or not isclose(given, asked, abs_tol=RESIDUE)


def shifted(planes: Planes, amount: int, hosts: HostSet) -> Planes:
    """With `amount` more on each of `hosts`, which must have that much if it is negative."""
    digits, size = list(planes), abs(amount)
    while size:
        bit = size.bit_length() - 1
        size ^= 1 << bit
        carry = hosts
        while carry:  # count up or down by 2**bit, like an odometer
            if bit >= len(digits):
                assert amount > 0
                digits += [0] * (bit - len(digits)) + [carry]
                break
            before = digits[bit]
            digits[bit] = after = before ^ carry
            carry &= before if amount > 0 else after
            bit += 1
    while digits and not digits[-1]:
        digits.pop()
    return tuple(digits)


def above(planes: Planes, ceiling: Planes, hosts: HostSet) -> HostSet:
    """Those of `hosts` whose amount is greater than their ceiling."""
    greater = 0
    for digit, most in zip_longest(planes, ceiling, fillvalue=0):
        greater ^= (greater ^ digit) & (digit ^ most)  # the highest digit that differs settles it
    return greater & hosts


@define
class HostAmounts:
    """What is held on each host. Only another scheduler's amounts can be fractions."""

    whole: dict[str, Planes] = Factory(dict)  # by resource, without zeros
    fractions: dict[str, dict[int, float]] = Factory(dict)  # by resource and host

    def add(self, held: Held, hosts: HostSet, sign: int) -> None:
        for resource, amount in held.items():
            if type(amount) is not int:
                on = self.fractions.setdefault(resource, {})
                for host in indexes_of(hosts):
                    on[host] = on.get(host, 0) + sign * amount
            elif planes := shifted(self.whole.get(resource, ()), sign * amount, hosts):
                self.whole[resource] = planes
            else:
                self.whole.pop(resource, None)

    def on(self, host: int, resource: str) -> float:
        fraction = self.fractions.get(resource, {}).get(host, 0)
        return amount_on(self.whole.get(resource, ()), host) + fraction

    def first_above(self, resource: str, ceiling: Planes, hosts: HostSet) -> int | None:
        """The first of `hosts` that holds more than its ceiling."""
        if resource not in self.fractions:
            over = above(self.whole.get(resource, ()), ceiling, hosts)
            return (over & -over).bit_length() - 1 if over else None
        for host in indexes_of(hosts):
            most = amount_on(ceiling, host)
            if self.on(host, resource) - most > max(RESIDUE, most * 1e-9):
                return host
        return None

    def with_room(self, resource: str, amount: float, ceiling: Planes, hosts: HostSet) -> HostSet:
        """Those of `hosts` that can hold `amount` more."""
        held = shifted(self.whole.get(resource, ()), ceil(amount), hosts)
        hosts ^= above(held, ceiling, hosts)
        for host, fraction in self.fractions.get(resource, {}).items():
            free = amount_on(ceiling, host) - self.on(host, resource)
            if fraction > RESIDUE and amount > free - RESIDUE:
                hosts &= ~(1 << host)
        return hosts

    def by_name(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        held: dict[str, dict[str, float]] = by_host(self.whole, names)  # type: ignore[assignment]
        for resource, fractions in self.fractions.items():
            for host, fraction in fractions.items():
                if abs(fraction) > RESIDUE / 1000:
                    amounts = held.setdefault(names[host], {})
                    amounts[resource] = amounts.get(resource, 0) + fraction
        return held
