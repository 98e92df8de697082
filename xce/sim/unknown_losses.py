"""Jobs that ran on an unknown allocation when a host was removed, and so may have been stopped."""

from collections.abc import Iterable, Sequence

from xce.core.table import JobTable
from xce.model.decisions import Decision, Preemption
from xce.model.events import Acknowledge, Event, Forced, ForceStart, Modify, RemoveHost, Requeue
from xce.model.fields import amended
from xce.model.jobs import JobId, JobState


class UnknownLosses:
    """Such a job counts as running, which keeps usage unavailable, until it shows that it pends.

    For each round call `begin`, then `before` each event is applied, then `settle`.
    """

    def __init__(self, table: JobTable) -> None:
        self._table = table
        self._earlier: dict[JobId, int] = {}  # the unknown attempts that began before this round
        self._doubtful: dict[JobId, tuple[int, list[Modify]]] = {}  # and what waits to be applied
        self._guessed: set[JobId] = set()  # an event came for them that may not have applied

    @property
    def has_guessed(self) -> bool:
        """Whether a live job may have another spec or attempt than it had when recorded."""
        return not self._table.jobs.keys().isdisjoint(self._guessed)

    def begin(self, arrived: Sequence[Event]) -> bool:
        """Whether this round needs the other calls."""
        unaccounted = self._table.unaccounted
        self._earlier = {}
        if any(isinstance(event, RemoveHost) for event in arrived):
            self._earlier = {name: job.attempt for name, job in unaccounted.items()}
        return bool(self._earlier or self._doubtful)

    def before(self, event: Event) -> None:
        if isinstance(event, RemoveHost):
            for name, attempt in self._earlier.items():
                doubted, changes = self._doubtful.get(name, (None, []))
                if (
                    doubted == attempt and changes
                ):  # which applied only if it had lost a host before
                    self._guessed.add(name)
                self._doubtful[name] = attempt, []
        elif self._doubtful and isinstance(event, Modify | Acknowledge | Forced | ForceStart):
            for job in self._table.named(event.job):
                if job.id in self._doubtful:
                    if isinstance(event, Modify):
                        self._doubtful[job.id][1].append(amended(event, job=job.id))
                    elif event.attempt == job.attempt + 1:
                        # A controller that is about to refuse a job takes it to be pending.
                        if job.state is JobState.STARTING:
                            self._guessed.add(job.id)
                        self._was_stopped(job.id)

    def settle(self, decisions: Iterable[Decision]) -> None:
        """Only a pending job is tried. It is then decided afresh, and not reconciled."""
        for name, outcome in decisions:
            if name in self._doubtful and not isinstance(outcome, Preemption):
                self._was_stopped(name)

    def _was_stopped(self, name: JobId) -> None:
        attempt, changes = self._doubtful.pop(name)
        job = self._table.unaccounted.get(name)
        if job and job.attempt == attempt:
            self._table.requeue(Requeue(name, attempt))
            for change in changes:
                self._table.modify(change)
