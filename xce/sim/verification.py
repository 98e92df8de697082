"""Holding a replayed round to what was recorded."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from xce.model.decisions import CauseKind, Decision, Preemption, Reason
from xce.model.formatting import decision_text
from xce.model.plain import plain_outcome


class Mismatch(NamedTuple):
    """A round's first difference. With neither decision, only the digest differs."""

    round: int
    time: int
    position: int  # from 1, among the decisions that are compared
    own: Decision | None
    recorded: Decision | None
    inconclusive: bool  # a job ran on an unknown allocation, and that may still matter

    def lines(self, hosts: Sequence[str]) -> list[str]:
        head = f"round {self.round} (time {self.time})"
        doubt = " (inconclusive: usage is unavailable)" if self.inconclusive else ""
        if self.own is None and self.recorded is None:
            return [f"{head}: usage or an allocation differs from the recorded digest{doubt}"]
        return [
            f"{head}: decision {self.position} differs{doubt}",
            f"  recorded  {_decision_text(self.recorded, hosts)}",
            f"  sim       {_decision_text(self.own, hosts)}",
        ]


def first_difference(
    own: list[Decision], recorded: list[Decision], has_pends: bool
) -> tuple[int, Decision | None, Decision | None] | None:
    """Compare by position, as far as the recording has something to compare with."""
    if not has_pends:
        own = [decision for decision in own if not isinstance(decision[1], Reason)]
    if own != recorded:
        for position, (ours, theirs) in enumerate(zip_longest(own, recorded), 1):
            if ours != theirs and not _alike(ours, theirs):
                return position, ours, theirs
    return None


def _alike(ours: Decision | None, theirs: Decision | None) -> bool:
    """Another scheduler's reason is in its own words, and its PREEMPT need not name a job."""
    if ours is None or theirs is None or ours[0] != theirs[0]:
        return False
    if isinstance(theirs[1], Preemption):
        return isinstance(ours[1], Preemption) and theirs[1].for_job is None
    reason = theirs[1]
    return (
        isinstance(ours[1], Reason)
        and isinstance(reason, Reason)
        and any(cause.kind is CauseKind.FOREIGN for cause in reason.causes)
    )


def _decision_text(decision: Decision | None, hosts: Sequence[str]) -> str:
    return decision_text(decision and (decision[0], plain_outcome(decision[1], hosts)))
