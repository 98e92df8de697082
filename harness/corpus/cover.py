"""The fewest sets that hold everything."""

from collections.abc import Collection, Mapping

_MAX_BRANCHES = 200_000


def smallest_cover(sets: Mapping[str, Collection[str]]) -> tuple[list[str], bool]:
    """Their names, and whether the search ran to its end. Of equal sets the first is taken."""
    bits: dict[str, int] = {}
    masks: dict[int, str] = {}
    for name, members in sets.items():
        mask = sum(1 << bits.setdefault(member, len(bits)) for member in sorted(set(members)))
        masks.setdefault(mask, name)
    useful = [m for m in masks if not any(m != other and m & other == m for other in masks)]
    holders = sorted(
        ((1 << bit, [m for m in useful if m >> bit & 1]) for bit in bits.values()),
        key=lambda pair: len(pair[1]),
    )
    best, branches = useful, 0

    def extend(chosen: list[int], missing: int) -> None:
        nonlocal best, branches
        branches += 1
        if not missing:
            best = chosen if len(chosen) < len(best) else best
            return
        rarest = next(options for bit, options in holders if bit & missing)
        for mask in sorted(rarest, key=lambda mask: -(mask & missing).bit_count()):
            if len(chosen) + 1 >= len(best) or branches > _MAX_BRANCHES:
                return
            extend([*chosen, mask], missing & ~mask)

    extend([], (1 << len(bits)) - 1)
    return [masks[mask] for mask in best], branches <= _MAX_BRANCHES
