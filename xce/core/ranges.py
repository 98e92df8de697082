"""A set of integers that stays small when most of them are consecutive."""

from bisect import bisect_right
from collections.abc import Iterable


class RangeSet:
    def __init__(self, ranges: Iterable[tuple[int, int]]) -> None:
        self._bounds = [bound for pair in ranges for bound in pair]

    def ranges(self) -> tuple[tuple[int, int], ...]:
        """Ascending [from, to) pairs."""
        return tuple(zip(self._bounds[::2], self._bounds[1::2], strict=True))

    def add(self, number: int) -> bool:
        """Whether the number is new."""
        bounds = self._bounds
        if bounds and bounds[-1] == number:  # as nearly always
            bounds[-1] += 1
            return True
        at = bisect_right(bounds, number)
        if at & 1:
            return False
        if at and bounds[at - 1] == number:
            bounds[at - 1] += 1
        else:
            bounds[at:at] = number, number + 1
            at += 2
        if at < len(bounds) and bounds[at] == number + 1:
            del bounds[at - 1 : at + 1]
        return True
