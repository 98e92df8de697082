"""Faults in what is written down: snapshots, recorded rounds and the sim's own output."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

from harness.faults.planting import Faults, Side
from xce.core.core import Core, CoreFactory
from xce.core.jobs import RangeSet
from xce.model.events import Event
from xce.model.fields import amended
from xce.model.jobs import JobState
from xce.model.recordings import Snapshot
from xce.normal.driver import NormalDriver, Transport

if TYPE_CHECKING:
    from xce.wire.recorder import Recorder

FAULTS = Faults()


@FAULTS.add(
    "snapshot-drops-priority",
    "a snapshot leaves out each job's priority",
    "snapshot",
)
class DropsPriority(Core):
    def snapshot(self) -> Snapshot:
        whole = super().snapshot()
        jobs = (job._replace(spec=amended(job.spec, priority=0)) for job in whole.jobs)
        return amended(whole, jobs=tuple(jobs))


@FAULTS.add(
    "snapshot-drops-attempt",
    "a snapshot says only whether a job has been dispatched, not how often",
    "snapshot",
    deep=True,
)
class DropsAttempt(Core):
    def snapshot(self) -> Snapshot:
        whole = super().snapshot()
        jobs = (job._replace(attempt=min(job.attempt, 1)) for job in whole.jobs)
        return amended(whole, jobs=tuple(jobs))


@FAULTS.add(
    "snapshot-forgets-gone-jobs",
    "a snapshot forgets the numbers of jobs that have gone, so a repeated submit revives one",
    "snapshot",
    deep=True,
)
class ForgetsGoneJobs(Core):
    def snapshot(self) -> Snapshot:
        whole, live = super().snapshot(), RangeSet(())
        for job in whole.jobs:
            live.add(job.spec.number)
        return amended(whole, submitted=live.ranges())


@FAULTS.add(
    "event-in-wrong-round",
    "an event that arrives while a round runs is recorded under that round, not the next",
    "equivalence",
)
class EventInWrongRound(NormalDriver):
    def record_round(self, recorder: Recorder, arrived: Sequence[Event]) -> None:
        meanwhile = self.transport.receive()
        super().record_round(recorder, [*arrived, *meanwhile])
        self.core.apply(meanwhile)


@FAULTS.add(
    "restart-forgets-unacknowledged",
    "a restarted scheduler takes a job that is not yet acknowledged for a pending one",
    "restart",
)
class ForgetsUnacknowledged(NormalDriver):
    def __init__(
        self,
        make_core: CoreFactory,
        initial: Snapshot,
        transport: Transport,
        clock: Callable[[], int],
    ) -> None:
        jobs = (
            job._replace(state=JobState.PEND, allocation=None)
            if job.state is JobState.STARTING
            else job
            for job in initial.jobs
        )
        super().__init__(make_core, amended(initial, jobs=tuple(jobs)), transport, clock)


def _salted_hash(name: str) -> bytes:
    """As `hash` is, by PYTHONHASHSEED; but never at random, or a shrunk case might pass."""
    return sha256(f"{name}{os.environ.get('PYTHONHASHSEED')}".encode()).digest()


@FAULTS.add(
    "output-in-hash-order",
    "the sim's snapshots list the limits in hash order, which differs between processes",
    "fixed-point",
    Side.SIM,
)
class HashOrder(Core):
    def snapshot(self) -> Snapshot:
        whole = super().snapshot()
        limits = sorted(whole.limits, key=lambda limit: _salted_hash(limit.name))
        return amended(whole, limits=tuple(limits))
