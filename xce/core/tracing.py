"""Where an observer can watch a round's search. It must change nothing that it is shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    from xce.core.jobs import Job
    from xce.core.parts import Part
    from xce.model.decisions import Allocation, Attempted, Reason
    from xce.model.hostsets import HostSet
    from xce.model.jobs import JobId

Victims: TypeAlias = "list[tuple[JobId, Reason]]"
"""Each with the reason that the preempting job did not fit beside it."""


class SearchTrace(Protocol):
    """One job's attempt. The gauges of a part's needs hold what the search sees at each call."""

    def enter(self, part: Part, held: HostSet) -> None:
        """A primary request or member is about to have its shared check, then its plans."""

    def plan(self, plan: Sequence[tuple[int, int]]) -> None:
        """A plan is tried: (tasks, buckets) pairs. A `block` pass is one pair of its blocks."""

    def claim(self, tasks: int, wanted: int, taken: HostSet, claimed: HostSet) -> None:
        """`wanted` buckets of `tasks` looked for hosts beyond `taken`, and claimed these."""

    def rollback(self, hosts: HostSet) -> None:
        """The plan failed, and gives up what it had claimed."""

    def leave(self, outcome: Attempted) -> None:
        """The part that was entered last is placed, or has failed."""

    def abandon(self, earlier: Allocation) -> None:
        """A member failed, so the compound gives up what the earlier members had claimed."""

    def preemption(
        self, unaided: Reason, candidates: list[JobId], victims: Victims, hopeless: Reason | None
    ) -> None:
        """The job did not fit. If there are victims, it is now placed again without them."""

    def decided(self, outcome: Attempted | str) -> None:
        """The attempt's outcome, or the plugin error that left the job without one."""


class Tracer(Protocol):
    """While a core has a tracer it takes no failure from another class or an earlier round."""

    def watch(self, jobs: Iterator[Job]) -> Iterator[Job]:
        """Pass on the round's jobs. One that never comes pends with its class."""

    def try_job(self, job: Job) -> SearchTrace | None:
        """The job is about to be elected and tried."""
