"""The best workload so far, and the one gate that every candidate passes to replace it."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from harness.shrink.editable import Editable, Edits, editable_fields, edited
from harness.shrink.order import Key, key_of, size_of
from xce.model.errors import InputError
from xce.workload.validation import validate
from xce.workload.values import Workload

_T = TypeVar("_T")

MOST_IN_DETAIL = 20_000  # jobs: the details of each take kilobytes, so more are only cut down

LARGE = 48  # items of one kind
SEVERAL = 8

_FEW_TICKS = 200
ROUNDS_PER_ITEM = 3  # a job starts a round when it comes, is acknowledged and ends

_TRIES_OF_A_CROWD = 4
_HOSTS_PER_ITEM = 4  # a host costs a check less than a job does

# Making a crowd's members plainer one by one costs the square of their number.
_RATION = 12_000  # items, summed over the checks


class Crowds:
    """Which of some items are still worth trying, given what each is like.

    A failure that needs 1,025 hosts needs each of them. So where over `many` are alike, and a few
    in a row cannot be changed, the others are passed over.
    """

    def __init__(self, likes: Sequence[Hashable], many: int) -> None:
        counts = Counter(likes)
        self._likes = [like if counts[like] > many else None for like in likes]
        self._tries: dict[Hashable, int] = {like: 0 for like in self._likes if like is not None}
        if counts and len(counts) - len(self._tries) > 2 * LARGE:  # the odd ones are a crowd too
            self._tries[None] = -LARGE

    def holds(self, position: int) -> bool:
        return self._likes[position] in self._tries

    def is_worth_trying(self, position: int) -> bool:
        return self._tries.get(self._likes[position], 0) < _TRIES_OF_A_CROWD

    def note(self, position: int, worked: bool) -> None:
        if (like := self._likes[position]) in self._tries:
            self._tries[like] = min(0, self._tries[like]) if worked else self._tries[like] + 1


class Reduction:
    def __init__(
        self,
        workload: Workload,
        still_fails: Callable[[Workload], bool],
        on_progress: Callable[[Workload], None] | None = None,
    ) -> None:
        self.best = workload
        self.size = size_of(workload)
        self._still_fails = still_fails
        self._on_progress = on_progress
        self._rejected: set[Workload] = set()
        rounds = ROUNDS_PER_ITEM * (self.size.jobs + self.size.events)
        self._most_ticks = max(_FEW_TICKS, _tick_bound(workload), 2 * rounds)
        self._ration = _RATION
        self._described: tuple[list[Editable], Key] | None = None

    @property
    def fields(self) -> list[Editable]:
        return self._description()[0]

    @property
    def is_large(self) -> bool:
        return max(self.size) > LARGE

    @property
    def weight(self) -> int:
        """Roughly what a check costs, in items."""
        size = self.size
        return size.jobs + size.events + size.limits + size.hosts // _HOSTS_PER_ITEM + 1

    def crowds(self, likes: Sequence[Hashable]) -> Crowds:
        return Crowds(likes, SEVERAL if self.is_large else LARGE)

    def affords(self, checks: int) -> bool:
        """Take from the ration for the details of a crowd's members, unless it is spent."""
        if self.is_large:
            self._ration -= checks * self.weight
        return self._ration >= 0 or not self.is_large

    def offer(self, candidate: Workload) -> bool:
        """Whether the candidate is now the best: it is simpler and valid, and it still fails."""
        if candidate == self.best:
            return True
        if candidate in self._rejected:
            return False
        size, described = size_of(candidate), None
        if size == self.size and len(candidate.jobs) <= MOST_IN_DETAIL:
            described = _describe(candidate)
            simpler = described[1] < self._description()[1]
        else:
            simpler = size < self.size
        if not (simpler and self._can_run(candidate) and self._still_fails(candidate)):
            self._rejected.add(candidate)
            return False
        self.best, self.size, self._described = candidate, size, described
        if self._on_progress:
            self._on_progress(candidate)
        return True

    def improves(self, candidate: Workload) -> bool:
        return candidate != self.best and self.offer(candidate)

    def edit(self, edits: Edits) -> bool:
        return bool(edits) and self.improves(edited(self.best, edits))

    def gallop(self, changed_by: Callable[[int], Workload], most: int) -> int:
        """Make a change as large as can be, in 2 log n checks, or in one if it cannot be made."""
        low, high = 0, most + 1
        while low + 1 < high:
            middle = min(2 * low or 1, most) if high > most else (low + high) // 2
            low, high = (middle, high) if self.improves(changed_by(middle)) else (low, middle)
        return low

    def bisect(
        self,
        items: Sequence[_T],
        apply: Callable[[list[_T]], Workload],
        likes: Sequence[Hashable],
        rationed: bool = False,
    ) -> None:
        """Apply as many of the items as can be, in about 2 log n checks for each that cannot."""
        applied: list[_T] = []
        crowds, waiting = self.crowds(likes), [list(range(len(items)))]
        while waiting:
            some = list(filter(crowds.is_worth_trying, waiting.pop()))
            if rationed and any(map(crowds.holds, some)) and not self.affords(1):
                some = [at for at in some if not crowds.holds(at)]
            if not some:
                continue
            chosen = [items[at] for at in some]
            if self.offer(apply(applied + chosen)):
                applied += chosen
                crowds.note(some[0], worked=True)
            elif len(some) == 1:
                crowds.note(some[0], worked=False)
            else:
                waiting += some[: len(some) // 2], some[len(some) // 2 :]

    def _description(self) -> tuple[list[Editable], Key]:
        self._described = self._described or _describe(self.best)
        return self._described

    def _can_run(self, candidate: Workload) -> bool:
        try:
            validate(candidate)
        except InputError:
            return False
        return _tick_bound(candidate) <= self._most_ticks


def _describe(workload: Workload) -> tuple[list[Editable], Key]:
    fields = editable_fields(workload)
    return fields, key_of(workload, fields)


def _tick_bound(workload: Workload) -> int:
    """About how many rounds ticks can start. An earlier submit can make that billions."""
    ticking = [job for job in workload.jobs if job.quirks.tick]
    if not ticking:
        return 0
    end = max([job.spec.submit for job in workload.jobs] + [e.at for e in workload.events])
    end += max((job.runtime or 0) + job.quirks.ack_delay for job in workload.jobs)
    repeats = [job.quirks.repeat for job in workload.jobs] + [e.repeat for e in workload.events]
    end += max(repeat or 0 for repeat in repeats)
    return sum(
        (end - job.spec.submit if job.runtime is None else job.runtime) // job.quirks.tick
        for job in ticking
    )
