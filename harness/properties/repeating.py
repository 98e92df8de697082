"""Auditing a second run only if it differs from a first one that passed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from harness.properties.auditor import Auditor
from harness.properties.drain import Drain
from harness.targets.seam import LiveRound
from xce.model.events import Event


class Repeat:
    """Stands in for the second run's auditor and its drain, for as long as the runs are the same.

    Meanwhile it sends the first run's drain again. At a difference the auditor is shown the rounds
    so far and takes over, so that it finds all that it would have found.
    """

    def __init__(self, auditor: Auditor, first: Sequence[LiveRound], first_drain: Drain) -> None:
        """The `first` run's rounds include those of its drain."""
        assert auditor.drain
        self._auditor, self._drain, self._steps = auditor, auditor.drain, iter(auditor.drain)
        self._first, self._first_drain = first, first_drain
        self._is_same = True
        self._rounds = 0  # that were the same
        self._asked = 0  # for a step of the drain, or for its end

    @property
    def after(self) -> int | None:
        """As the drain's."""
        return self._first_drain.after if self._is_same and self._asked else self._drain.after

    def following(self, rounds: Iterable[LiveRound]) -> Iterator[LiveRound]:
        expected = iter(self._first)
        for played in rounds:
            if self._is_same and played == next(expected, None):
                self._rounds += 1
            else:
                self._hand_over()
                self._auditor.follow(played)
            yield played

    def __iter__(self) -> Iterator[tuple[int, list[Event]]]:
        steps = iter(self._first_drain.sent)
        while self._is_same:
            self._asked += 1
            if (step := next(steps, None)) is None:
                return
            yield step
        yield from self._steps

    def _hand_over(self) -> None:
        if not self._is_same:
            return
        self._is_same = False
        before = self._rounds if not self._asked else self._first_drain.after or 0
        deque(map(self._auditor.follow, self._first[:before]), 0)
        for at in range(before, before + self._asked):
            next(self._steps, None)
            if at < self._rounds:
                self._auditor.follow(self._first[at])
