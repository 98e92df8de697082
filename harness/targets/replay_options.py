"""How `snapshot`, `reconciliation` and `degradation` ask a sim driver to vary a replay.

We cannot edit a recording in another scheduler's format, so an outside driver is sent the options
in its `replay` line. For our own they are applied to the recording's frames.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from attrs import Factory, frozen

from harness.jsonl.writing import event_message
from xce.model.events import AttemptEvent
from xce.model.fields import amended
from xce.model.recordings import RecordedRound, Snapshot

REPLAY_PROPERTIES = "snapshot", "reconciliation", "degradation"


@frozen
class ReplayOptions:
    after_round: int | None = None  # begin at the snapshot that follows it
    allocations: bool = True  # whether those in that snapshot are used
    early: Mapping[int, Sequence[AttemptEvent]] = Factory(dict)  # as each round's last events

    def keys(self) -> dict[str, Any]:
        """Of the `replay` line, which has only those that are in use."""
        keys: dict[str, Any] = {}
        if self.after_round is not None:
            keys["after_round"] = self.after_round
        if not self.allocations:
            keys["allocations"] = False
        if self.early:
            keys["early"] = [
                event_message(event, ()) | {"round": number}
                for number, events in self.early.items()
                for event in events
            ]
        return keys

    def applied(
        self, snapshots: Sequence[Snapshot], rounds: Iterable[RecordedRound]
    ) -> tuple[Snapshot, list[RecordedRound]]:
        """The recording whose plain replay is the one that these options ask for."""
        start = next(each for each in snapshots if self.after_round in (None, each.round))
        if not self.allocations:
            start = amended(start, jobs=tuple(job._replace(allocation=None) for job in start.jobs))
        return start, [
            each._replace(events=[*each.events, *early])
            if (early := self.early.get(each.round))
            else each
            for each in rounds
            if each.round > start.round
        ]
