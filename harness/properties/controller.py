"""The controller sends what the workload says, at the time that it says.

Every other property takes the first snapshot and the events as given. Only this one can fault them.
"""

from collections.abc import Sequence
from itertools import zip_longest
from weakref import WeakKeyDictionary

from harness.properties.round_trips import is_same, lost
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from harness.reference.controller import ReferenceController
from harness.targets.seam import LiveRound
from xce.controller.controller import initial_snapshot
from xce.model.events import Event
from xce.model.formatting import event_text
from xce.model.observations import Observation
from xce.model.recordings import Snapshot
from xce.model.resources import DEFAULT_QUEUE, Queue
from xce.sim.snapshot_check import value_text
from xce.workload.values import Workload

SIDES = "controller", "workload"


def check(trial: Trial) -> Verdict:
    return followed(trial).verdict()


_followers: WeakKeyDictionary[Trial, "Follower"] = WeakKeyDictionary()


def followed(trial: Trial) -> "Follower":
    """One that has taken the whole of a workload's run."""
    assert trial.workload
    if trial not in _followers:
        follower = Follower(trial.workload, keeps_ended=True)
        for played in trial.live:
            follower.follow(played)
        _followers[trial] = follower
    return _followers[trial]


def _misconfigured(workload: Workload) -> Finding | None:
    queues = list(workload.queues)
    if DEFAULT_QUEUE not in {queue.name for queue in queues}:
        queues.insert(0, Queue(DEFAULT_QUEUE))
    parts = workload.hosts, tuple(queues), workload.limits, workload.shared
    due, sent = Snapshot(*parts, tuning=workload.tuning), initial_snapshot(workload)
    return None if is_same(due, sent) else lost("the first snapshot", due, sent, SIDES[::-1])


class Follower:
    """Takes the workload's rounds one at a time, and none of the drain's."""

    def __init__(self, workload: Workload, keeps_ended: bool = False) -> None:
        self.reference = ReferenceController(workload, keeps_ended)
        self._finding = _misconfigured(workload)
        self._rounds = 0

    def follow(self, played: LiveRound) -> None:
        if self._finding:
            return
        reference, sent, seen = self.reference, played.events, played.seen
        assert isinstance(seen, Observation)
        self._rounds += 1
        if (due := reference.next_time()) != seen.time:
            self._finding = self._mistimed(seen.time, due, sent)
        elif (expected := reference.events(due)) != sent:
            pairs = enumerate(zip_longest(sent, expected))
            at, pair = next((at, pair) for at, pair in pairs if pair[0] != pair[1])
            row = f"event {at}", self._text(pair[:1]), self._text(pair[1:])
            summary = "the controller's events are not those that the workload calls for"
            self._finding = Finding("events", summary, seen.round, seen.time, SIDES, (row,))
        else:
            reference.hear(seen.decisions, seen.reconstructed)

    def verdict(self) -> Finding | None:
        """Once the run is over."""
        if not self._finding and (due := self.reference.next_time()) is not None:
            self._finding = self._mistimed(None, due, ())._replace(round=self._rounds or None)
        return self._finding

    def _mistimed(self, time: int | None, due: int | None, sent: Sequence[Event]) -> Finding:
        expected = () if due is None else self.reference.events(due)
        ours, theirs = ("never" if one is None else str(one) for one in (time, due))
        rows = ("next round", ours, theirs), ("events", self._text(sent), self._text(expected))
        summary = "the controller's next round is not at the time that the workload calls for"
        return Finding("time", summary, self._rounds, time, SIDES, rows)

    def _text(self, events: Sequence[Event | None]) -> str:
        hosts = self.reference.hosts
        return "; ".join(f"{event_text(e)} {value_text(e, hosts)}" for e in events if e) or "-"
