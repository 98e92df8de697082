"""Arithmetic on bit-sliced amounts: a few big-integer operations, whatever the host count."""

from xce.model.hostsets import HostSet, Planes, groups_of

Buckets = list[tuple[int, HostSet]]
"""(amount, hosts) groups with no host in common, smallest amount first."""


def add(planes: Planes, amount: int, hosts: HostSet) -> Planes:
    result = list(planes)
    carry = bit = 0
    while amount or carry:
        if bit == len(result):
            result.append(0)
        plane = result[bit]
        if amount & 1:
            result[bit] = plane ^ hosts ^ carry
            carry |= plane & hosts
        elif carry:
            result[bit] = plane ^ carry
            carry &= plane
        amount >>= 1
        bit += 1
    return tuple(result)


def subtract(planes: Planes, amount: int, hosts: HostSet) -> Planes:
    """Each of `hosts` must have at least `amount`."""
    result = list(planes)
    borrow = 0
    for bit, plane in enumerate(planes):
        if amount & 1:
            result[bit] = plane ^ hosts ^ borrow
            borrow |= hosts ^ (hosts & plane)
        elif borrow:
            result[bit] = plane ^ borrow
            borrow ^= borrow & plane
        elif not amount:
            break
        amount >>= 1
    while result and not result[-1]:
        result.pop()
    return tuple(result)


def remaining(total: Planes, used: Planes) -> list[HostSet]:
    """`total - used` on each host, or 0 where usage exceeds the total."""
    result = list(total)
    borrow = 0
    for bit, has in enumerate(total):
        uses = used[bit] if bit < len(used) else 0
        differs = has ^ uses
        result[bit] = differs ^ borrow
        borrow ^= differs & (borrow ^ uses)
    for uses in used[len(total) :]:
        borrow |= uses
    if borrow:
        for bit, plane in enumerate(result):
            result[bit] ^= plane & borrow
    return result


def at_least(planes: list[HostSet], amount: int) -> HostSet:
    """The hosts that have `amount`, which must be positive."""
    if amount >> len(planes):
        return 0
    enough = -1
    for plane in planes:
        enough = enough & plane if amount & 1 else enough | plane
        amount >>= 1
    return enough


def total_of(planes: list[HostSet], hosts: HostSet = -1) -> int:
    total = 0
    for plane in reversed(planes):
        total += total + (plane & hosts).bit_count()
    return total


def first_hosts(hosts: HostSet, count: int) -> HostSet:
    """The first `count` of `hosts`, which must have that many."""
    if count == 1:
        return hosts & -hosts
    low, high = count, hosts.bit_length()
    while low < high:
        middle = (low + high) >> 1
        if (hosts & (1 << middle) - 1).bit_count() < count:
            low = middle + 1
        else:
            high = middle
    return hosts & (1 << low) - 1


def first_units(planes: list[HostSet], count: int) -> Buckets:
    """Take `count` units, emptying hosts in order. The planes must hold that many."""
    if len(planes) == 1:
        return [(1, first_hosts(planes[0], count))]
    anywhere = 0
    for plane in planes:
        anywhere |= plane
    # Every host before `low` is emptied, and the last one needed is before `high`.
    low, high = (anywhere & -anywhere).bit_length() - 1, anywhere.bit_length()
    taken, step = 0, (count >> len(planes)) + 1
    while low + 1 < high:
        middle = min(low + step, (low + high) >> 1)
        before = total_of(planes, (1 << middle) - 1)
        if before < count:
            low, taken, step = middle, before, step * 2
        else:
            high = middle
    last = 1 << low
    rest = count - taken
    if not taken:
        return [(rest, last)]
    emptied = last - 1
    split = []
    for plane in planes:
        split.append(plane & emptied | last if rest & 1 else plane & emptied)
        rest >>= 1
    return groups_of(split)
