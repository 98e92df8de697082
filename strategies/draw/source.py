"""The bytes that a workload's choices are read from."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import shake_128
from itertools import chain
from typing import TypeVar

T = TypeVar("T")

_MORE_BYTES = 4096


class ByteSource:
    """Each choice takes a byte, or three among many options. Zeros give the first option.

    A spent block goes on with bytes that are derived from it.
    """

    def __init__(self, block: bytes) -> None:
        self.byte = chain.from_iterable(_stretched(block)).__next__

    def each(self, count: int, least: int = 0) -> Iterable[int]:
        """The positions of a workload's hosts, jobs or the like. Shrinking may leave `least`."""
        return range(count)

    def below(self, bound: int) -> int:
        if bound <= 256:
            return self.byte() * bound >> 8
        return (self.byte() << 16 | self.byte() << 8 | self.byte()) * bound >> 24

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return 255 - self.byte() < probability * 256

    def pick(self, options: Sequence[T]) -> T:
        """Repeat an option to make it likelier."""
        return options[self.below(len(options))]

    def pick_far(self, options: Sequence[T]) -> T:
        """Of many options, often one of the last, or one on either side of a power of two."""
        if len(options) > 12 and self.chance(0.55):
            edge = 1 << (len(options) - 1).bit_length() - self.pick((1, 1, 2))
            options = self.pick((options[-3:], options[-3:], options[edge - 1 : edge + 1]))
        return self.pick(options)

    def some(self, options: Sequence[T], count: int) -> list[T]:
        """This many of the options, or all if there are fewer, in a drawn order."""
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in range(min(count, len(left)))]


def _stretched(block: bytes) -> Iterator[bytes]:
    while True:
        yield block
        block = shake_128(block).digest(_MORE_BYTES)
