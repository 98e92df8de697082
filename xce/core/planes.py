"""Arithmetic on bit-sliced amounts: a few big-integer operations, whatever the host count."""

from collections.abc import Sequence

from xce.model.hostsets import HostSet, Planes, groups_of

Buckets = list[tuple[int, HostSet]]
"""(amount, hosts) groups with no host in common, smallest amount first."""


def planes_from(amounts: Sequence[int]) -> Planes:
    """Planes from each host's amount. Written in binary one below the other, they are columns."""
    width = max(amounts, default=0).bit_length()
    rows = "".join([bin(1 << width | amount) for amount in reversed(amounts)])
    step = len("0b1") + width
    return tuple([int(rows[step - 1 - bit :: step], 2) for bit in range(width)])


def add(planes: Planes, amount: int, hosts: HostSet) -> Planes:
    result = []
    carry = 0
    for plane in planes:
        if amount & 1:
            if carry:
                plane, carry = plane ^ hosts ^ carry, carry | plane & hosts
            else:  # even an operation with 0 copies a long integer
                plane, carry = plane ^ hosts, plane & hosts
        elif carry:
            plane, carry = plane ^ carry, carry & plane
        result.append(plane)
        amount >>= 1
    while amount or carry:
        result.append(hosts ^ carry if amount & 1 else carry)
        carry = carry if amount & 1 else 0
        amount >>= 1
    return tuple(result)


def take(planes: Planes, amount: int, hosts: HostSet) -> Planes | None:
    """What is left, or `None` if one of `hosts` has less than `amount`."""
    result = []
    borrow = 0
    for plane in planes:
        if amount & 1:
            plane ^= hosts
            if borrow:
                plane, borrow = plane ^ borrow, borrow | plane & hosts
            else:
                borrow = plane & hosts
        elif borrow:
            plane ^= borrow
            borrow &= plane
        result.append(plane)
        amount >>= 1
    if amount or borrow:
        return None
    while result and not result[-1]:
        result.pop()
    return tuple(result)


def remaining(total: Planes, used: Planes) -> Planes:
    """`total - used` on each host, or 0 where usage exceeds the total."""
    if not (total and used):
        return total
    result = []
    borrow = 0
    rest = iter(used)
    for has in total:
        uses = next(rest, 0)
        differs = has ^ uses
        if borrow:
            result.append(differs ^ borrow)
            borrow ^= differs & (borrow ^ uses)
        else:
            result.append(differs)
            borrow = differs & uses
    for uses in rest:
        borrow |= uses
    if borrow:
        for bit, plane in enumerate(result):
            result[bit] ^= plane & borrow
    while result and not result[-1]:
        result.pop()
    return tuple(result)


def at_least(planes: Planes, amount: int) -> HostSet:
    """The hosts that have `amount`, which must be positive."""
    if amount >> len(planes):
        return 0
    enough = -1
    for plane in planes:
        enough = enough & plane if amount & 1 else enough | plane
        amount >>= 1
    return enough


def total_of(planes: Sequence[HostSet], hosts: HostSet = -1) -> int:
    total = 0
    for plane in reversed(planes):
        total += total + (plane & hosts).bit_count()
    return total


def first_hosts(hosts: HostSet, count: int) -> HostSet:
    """The first `count` of `hosts`, which must have that many."""
    first = hosts & -hosts
    if count == 1:
        return first
    neighbours = (first << count) - first
    if hosts & neighbours == neighbours:
        return neighbours
    low, high = neighbours.bit_length() + 1, hosts.bit_length()
    while low < high:
        middle = (low + high) >> 1
        chosen = hosts & (1 << middle) - 1
        spare = chosen.bit_count() - count
        if spare < 0:
            low = middle - spare
        elif spare:
            high = middle - spare
        else:
            return chosen
    return hosts & (1 << low) - 1


def first_units(planes: Planes, count: int) -> Buckets:
    """Take `count` units, emptying hosts in order. The planes must hold that many."""
    if len(planes) == 1:
        return [(1, first_hosts(planes[0], count))]
    anywhere = 0
    for plane in planes:
        anywhere |= plane
    # Counting from the first host that has any keeps the integers short.
    start = _first_index(anywhere)
    anywhere >>= start
    window = [plane >> start for plane in planes]
    # Every host before `low` is emptied, and the last one needed is before `high`.
    low, high, taken = 0, anywhere.bit_length(), 0
    step = count >> len(planes) - 1 or 1
    while low + 1 < high:
        middle = low + step if 2 * step < high - low else (low + high) >> 1
        mask = (1 << middle) - 1
        before = total_of(window, mask)
        if before < count:
            step = 2 * (step if low else count - before >> len(planes) - 1 or 1)
            low, taken = middle + _first_index(anywhere >> middle), before
        else:
            anywhere &= mask
            high = anywhere.bit_length()
    last, rest = 1 << low, count - taken
    if not taken:
        return [(rest, last << start)]
    emptied, split = last - 1, []
    for plane in window:
        split.append(plane & emptied | last if rest & 1 else plane & emptied)
        rest >>= 1
    return [(amount, hosts << start) for amount, hosts in groups_of(split)]


def _first_index(hosts: HostSet) -> int:
    return (hosts ^ hosts - 1).bit_length() - 1
