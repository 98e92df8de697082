"""Which rounds of a large workload the costly properties see.

A window is a few consecutive rounds with the state before them. That state is the ledger's, so it
holds every job that was submitted, whatever the scheduler has said or left unsaid of it.
"""

from collections.abc import Iterator
from itertools import chain, zip_longest

from attrs import Factory, define

from harness.check.budget import least_rounds
from harness.check.rarity import rare_times
from harness.ledger.ledger import Ledger
from harness.targets.seam import LiveRound
from xce.model.recordings import RecordedRound, Snapshot
from xce.workload.values import Workload

WINDOW_ROUNDS = 20  # and as many again after each rare time within it
THOROUGH_ROUNDS = 2000
_LONGEST_WINDOW = 200
_RARE_TRAITS = 10
_EVEN_WINDOWS = 8  # and up to twice as many, since the length of the run is not known beforehand


@define
class Excerpt:
    """One window of a run."""

    start: Snapshot
    last: int  # the round that it may reach
    rank: int | None = None  # of the rarest thing in it
    live: list[LiveRound] = Factory(list)
    recorded: list[RecordedRound] = Factory(list)


class Windows:
    """Is shown each round before the ledger is, and keeps those that lie in a window."""

    def __init__(self, workload: Workload, ledger: Ledger, thorough: bool, skipped: int) -> None:
        """The first `skipped` rounds have been checked already."""
        self.current: Excerpt | None = None  # that holds the latest round
        self.kept: list[Excerpt] = []
        self._ledger, self._thorough, self._skipped = ledger, thorough, skipped
        self._rounds = self._time = 0
        ranks = {} if thorough else rare_times(workload, _RARE_TRAITS)
        self._rare = sorted(ranks.items(), reverse=True)
        self._probed = set(sorted(workload.probes.snapshots)[-_RARE_TRAITS:])
        spread = max(WINDOW_ROUNDS, least_rounds(workload) // _EVEN_WINDOWS)
        self._stride = THOROUGH_ROUNDS if thorough else spread

    def add(self, played: LiveRound) -> None:
        done, time = self._rounds, self._time
        self._rounds, self._time = done + 1, played.seen.time
        rank = _RARE_TRAITS if done + 1 in self._probed and not self._thorough else None
        while self._rare and self._rare[-1][0] <= self._time:
            _, reached = self._rare.pop()
            rank = reached if rank is None else min(rank, reached)
        if done < self._skipped:
            return
        window = self.current
        if window and (done >= window.last or (rank is not None and window.rank is None)):
            window = None
        if window is None and (rank is not None or (done - self._skipped) % self._stride == 0):
            length = THOROUGH_ROUNDS if self._thorough else WINDOW_ROUNDS
            window = Excerpt(self._ledger.snapshot(done, time), done + length, rank)
            self.kept.append(window)
            self._thin_out()
        if window:
            window.live.append(played)
            if rank is not None and window.rank is not None:
                window.rank = min(window.rank, rank)
                window.last = min(done + WINDOW_ROUNDS, window.start.round + _LONGEST_WINDOW)
        self.current = window

    def by_priority(self) -> Iterator[Excerpt]:
        """The rarest first. Every third is one of the even ones, which halve the gaps in turn."""
        rare = sorted((w for w in self.kept if w.rank is not None), key=lambda w: w.rank or 0)
        even = [window for window in self.kept if window.rank is None]
        order = sorted(range(len(even)), key=lambda at: f"{len(even) - 1 - at:08b}"[::-1])
        turns = zip_longest(rare[::2], rare[1::2], [even[at] for at in order])
        return filter(None, chain.from_iterable(turns))

    def _thin_out(self) -> None:
        even = sum(window.rank is None for window in self.kept)
        if even > 2 * _EVEN_WINDOWS and not self._thorough:
            self._stride *= 2
            self.kept = [
                window
                for window in self.kept
                if window.rank is not None
                or (window.start.round - self._skipped) % self._stride == 0
            ]
