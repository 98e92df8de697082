"""The normal-mode driver."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Protocol

from xce.core.core import CoreFactory
from xce.model.decisions import Published, quickly
from xce.model.events import Event, Forced, ForceStart
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound, Snapshot
from xce.wire.digest import digest

if TYPE_CHECKING:
    from xce.wire.recorder import Recorder


class Transport(Protocol):
    def receive(self) -> Sequence[Event]:
        """Take the messages that have arrived, without waiting."""

    def publish(self, result: Published) -> None: ...


class NormalDriver:
    def __init__(
        self,
        make_core: CoreFactory,
        initial: Snapshot,
        transport: Transport,
        clock: Callable[[], int],
    ) -> None:
        self.core = make_core(initial)
        self.transport = transport
        self.clock = clock
        self.recorder: Recorder | None = None
        self._snapshot_after: Collection[int] = ()
        self._last_snapshot = 0
        self._observation: Observation | None = None

    def record_to(self, recorder: Recorder, snapshot_after: Collection[int] = ()) -> None:
        """Record from now on, with a snapshot after these rounds besides the periodic ones."""
        self.recorder = recorder
        self._snapshot_after = snapshot_after
        self.record_snapshot(recorder)

    def run_round(self) -> None:
        core = self.core
        arrived = self.transport.receive()
        core.apply(arrived)
        core.begin_round(self.clock())
        if core.table.unaccounted:
            self.adopt_forced_starts()
        core.account()
        core.decide()
        core.end_round()
        self._observation = None
        if self.recorder:
            self.record_round(self.recorder, arrived)
        result = core.round, core.time, core.decisions, core.reconstructed
        self.transport.publish(quickly(Published, result))

    def observe(self) -> Observation:
        """The last round."""
        if self._observation is None:
            self._observation = self.core.observe()
        return self._observation

    def adopt_forced_starts(self) -> None:
        for job in list(self.core.table.unaccounted.values()):
            if job.forced_onto:
                self.core.adopt(job, job.forced_onto)

    def record_round(self, recorder: Recorder, arrived: Sequence[Event]) -> None:
        seen = self.observe()
        events = [Forced(e.job, e.attempt) if isinstance(e, ForceStart) else e for e in arrived]
        summary = (
            None
            if seen.usage is None
            else digest(seen.decisions, seen.usage, self.core.cluster.tuning)
        )
        recorder.round(
            quickly(RecordedRound, (seen.round, seen.time, events, seen.decisions, summary))
        )
        if seen.round in self._snapshot_after or self._snapshot_is_due():
            self.record_snapshot(recorder)

    def record_snapshot(self, recorder: Recorder) -> None:
        recorder.snapshot(self.core.snapshot())
        self._last_snapshot = self.core.round

    def _snapshot_is_due(self) -> bool:
        core, tuning = self.core, self.core.cluster.tuning
        rounds = core.round - self._last_snapshot
        items = len(core.table.jobs) + len(core.cluster.hosts)
        return rounds >= tuning.snapshot_rounds and rounds * tuning.snapshot_items >= items
