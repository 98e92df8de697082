"""The bytes that a workload's choices are read from."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import TypeVar

T = TypeVar("T")


class ByteSource:
    """Each choice takes one byte. A zero gives the first option, and so does a spent block."""

    def __init__(self, block: bytes) -> None:
        self.byte = chain(block, repeat(0)).__next__

    def each(self, count: int, least: int = 0) -> Iterable[int]:
        """The positions of a workload's hosts, jobs or the like. Shrinking may leave `least`."""
        return range(count)

    def below(self, bound: int) -> int:
        """Past a bound of 256, the results are evenly spaced."""
        return self.byte() * bound >> 8

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + (self.byte() * (high - low + 1) >> 8)

    def chance(self, probability: float) -> bool:
        return 255 - self.byte() < probability * 256

    def pick(self, options: Sequence[T]) -> T:
        """Repeat an option to make it likelier."""
        return options[self.byte() * len(options) >> 8]

    def some(self, options: Sequence[T], count: int) -> list[T]:
        """This many of the options, or all if there are fewer, in a drawn order."""
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in range(min(count, len(left)))]
