"""The traces taken so far, in bounded memory."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from gc import get_referents
from sys import getsizeof
from typing import NamedTuple

from xce.model.jobs import JobId
from xce.model.traces import Trace

STORE_BYTES = 64 << 20
_INDEXING_BYTES = 400  # more than a trace's key and its entry in the table take


class Stored(NamedTuple):
    trace: Trace
    full: bool  # the level that it was taken at
    size: int


class TraceStore:
    def __init__(self, capacity: int = STORE_BYTES) -> None:
        self.capacity = capacity
        self.size = 0
        self.dropped = 0
        self._traces: OrderedDict[tuple[int, JobId], Stored] = OrderedDict()

    def __len__(self) -> int:
        return len(self._traces)

    def __iter__(self) -> Iterator[Stored]:
        return iter(self._traces.values())

    def add(self, traces: Sequence[Trace], full: bool) -> None:
        """Keep one round's traces, in place of any that an earlier visit made of the same jobs."""
        counted: set[int] = set()
        # What they have in common is charged to the last, which outlives the others.
        sizes = [_size_of(trace, counted) + _INDEXING_BYTES for trace in reversed(traces)]
        for trace in traces:
            key, size = (trace.round, trace.job), sizes.pop()
            if key in self._traces:
                # The old one may be paying for an attempt that its neighbours still hold.
                size = max(size, old := self._traces.pop(key).size)
                self.size -= old
            self._traces[key] = Stored(trace, full, size)
            self.size += size
        while self.size > self.capacity:
            self.size -= self._traces.popitem(last=False)[1].size
            self.dropped += 1

    def get(self, number: int, job: JobId) -> Stored | None:
        """The job's trace in this round."""
        return self._traces.get((number, job))


def _size_of(value: object, counted: set[int]) -> int:
    size = 0
    unseen = [value]
    while unseen:
        value = unseen.pop()
        if id(value) not in counted and not isinstance(value, type):
            counted.add(id(value))
            size += getsizeof(value) + 15 & ~15
            if not isinstance(value, int | str):  # which stops at enums too
                unseen += get_referents(value)
    return size
