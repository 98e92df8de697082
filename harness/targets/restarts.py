"""Between which rounds of one run a scheduler is restarted."""

from collections.abc import Sequence

from xce.model.events import Event
from xce.workload.values import Probes

_DENSE_ROUNDS = 16


class Restarts:
    """After the rounds that the probe lists.

    With none listed, after each of the first 16 rounds, then after 32, 64, 128 and so on.
    """

    def __init__(self, probes: Probes, ways: Sequence[str] = (), rounds_before: int = 0) -> None:
        self.way = ways[probes.restart_way % len(ways)] if ways else None
        self.done: list[int] = []  # the rounds that one has followed so far
        self.are_over = False
        self._points = frozenset(probes.restarts)
        self._rounds = rounds_before
        self._is_owed = self._events_wait = False

    def is_due(self, during: Sequence[Event]) -> bool:
        """Ask before each round, with the events that will arrive while it runs.

        Those are in flight until the next round, and no scheduler need keep them through a
        restart. So it waits for them.
        """
        self._is_owed |= self._is_point(self._rounds)
        due = self._is_owed and not (self._events_wait or self.are_over)
        if due:
            self._is_owed = False
            self.done.append(self._rounds)
        self._rounds += 1
        self._events_wait = bool(during)
        return due

    def text(self, before_round: int | None) -> str:
        """The last restart before this round, if there was any, as the end of a sentence."""
        done = [after for after in self.done if before_round is None or after < before_round]
        way = f" ({self.way})" if self.way else ""
        return f"; it was restarted{way} after round {done[-1]}" if done else ""

    def _is_point(self, after: int) -> bool:
        if self._points:
            return after in self._points
        return 0 < after <= _DENSE_ROUNDS or after.bit_count() == 1
