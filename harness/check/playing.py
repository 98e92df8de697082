"""Playing a workload on a live target that may never let it end."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import BinaryIO

from harness.properties.drain import Drain
from harness.properties.repeating import Repeat
from harness.targets.seam import NEVER_ENDS, LiveRound, LiveTarget, TargetFailure
from harness.targets.watchdog import Watchdog
from xce.model.events import Event, RemoveHost, Tick
from xce.workload.values import Workload

# An attempt's answer and its end, each repeated and each heard a round late, make 8 rounds.
_ROUNDS_PER_ATTEMPT = 16


def job_count(workload: Workload) -> int:
    """Every element of an array counts."""
    return sum(len(job.spec.array) or 1 for job in workload.jobs)


class Lag:
    """Shows rounds to their followers in batches, since each loop runs a sixth faster on its own.

    It stands in for the drain, each of whose rounds depends on what was made of all before it.
    """

    def __init__(
        self, follow: Callable[[list[LiveRound]], None], drain: Drain | None, watchdog: Watchdog
    ) -> None:
        self._follow, self._drain, self._watchdog = follow, drain, watchdog
        self._unfollowed: list[LiveRound] = []

    @property
    def after(self) -> int | None:
        """As the drain's."""
        return self._drain.after if self._drain else None

    def behind(self, rounds: Iterable[LiveRound]) -> Iterator[LiveRound]:
        for one in rounds:
            self._unfollowed.append(one)
            yield one

    def catch_up(self) -> None:
        rounds, self._unfollowed = self._unfollowed, []
        self._follow(rounds)

    def __iter__(self) -> Iterator[tuple[int, list[Event]]]:
        with self._watchdog.resting():
            self.catch_up()
        for step in self._drain or ():
            yield step
            self.catch_up()


def played(
    target: LiveTarget,
    workload: Workload,
    recording: BinaryIO,
    drain: Drain | Repeat | Lag | None = None,
) -> Generator[LiveRound, None, None]:
    """A scheduler that starts its running jobs again would keep the controller busy for ever."""
    left = most = _ROUNDS_PER_ATTEMPT * _most_attempts(workload)
    with closing(target.play(workload, recording, drain or ())) as rounds:
        for one in rounds:
            yield one
            if drain and drain.after is not None:
                if target.restarts:  # one that follows the workload's last round has been made
                    target.restarts.are_over = True
            elif one.events and type(one.events[0]) is not Tick:
                left -= 1
                if left < 0:
                    raise TargetFailure(NEVER_ENDS, f"still busy after {most:,} rounds")


def _most_attempts(workload: Workload) -> int:
    preempting = {queue.name for queue in workload.queues if queue.preempts}
    widest = attempts = 1
    sweeps = 0  # what may send every running job back to PEND
    for job in workload.jobs:
        elements = len(job.spec.array) or 1
        attempts += elements * (1 + job.quirks.refusals)
        widest = max(widest, elements)
        sweeps += elements * (1 + job.quirks.refusals) * (job.spec.queue in preempting)
    events = widest * len(workload.events)
    sweeps += events if preempting else sum(type(e.action) is RemoveHost for e in workload.events)
    return attempts * (1 + sweeps) + events
