"""What is decoded equals what was encoded, in messages and in the recording.

It comes first, since a value lost on the wire would look like a wrong decision to the others.
"""

from io import BytesIO
from itertools import zip_longest

from harness.properties.round_trips import is_same, lost
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from harness.targets.builtin import TappedRound
from harness.targets.seam import LiveRound, ReplayRound
from xce.model.observations import Observation
from xce.wire.reader import RecordingReader

SIDES = "encoded", "decoded"


def check(trial: Trial) -> Verdict:
    live, replayed = trial.live, trial.replayed
    for played, again in zip_longest(live.done, replayed.done):
        if finding := of_round(played, again):
            return finding
    if live.failure and "equivalence" in trial.names:
        return None  # which looks for a difference before the crash
    live.whole()
    if replayed.failure:
        _ = trial.frames  # which fails too if the reader is to blame, and not the sim
    return _of_snapshots(trial)


def of_round(played: LiveRound | None, replayed: ReplayRound | None) -> Finding | None:
    if not isinstance(played, TappedRound):
        return None
    for before, after in played.messages:
        if not is_same(before, after):
            return _lost("a message", before, after, played)
    if replayed and played.recorded and not is_same(played.recorded, replayed.recorded):
        return _lost("the recording", played.recorded, replayed.recorded, played)
    return None


def _of_snapshots(trial: Trial) -> Finding | None:
    """Those that lie in the trial's recording, which may be a window."""
    taken = {
        snapshot.round: (snapshot, played)
        for played in trial.live.done
        if isinstance(played, TappedRound)
        for snapshot in played.snapshots
        if trial.workload or snapshot.round > trial.initial.round  # a window's first is made anew
    }
    for frame in RecordingReader(BytesIO(trial.recording), "the recording").snapshots():
        if frame.round in taken:
            (before, played), after = taken[frame.round], frame.load()
            if not is_same(before, after):
                return _lost("the recording", before, after, played)
    return None


def _lost(carrier: str, before: object, after: object, played: LiveRound) -> Finding:
    seen = played.seen
    assert isinstance(seen, Observation)
    finding = lost(carrier, before, after, SIDES, seen.hosts)
    return finding._replace(round=seen.round, time=seen.time)
