"""How a job came by its decision, as values. They hold no text that depends on a setting."""

from typing import NamedTuple

from xce.model.decisions import Attempted, CauseKind, Outcome, Reason
from xce.model.hostsets import HostSet, Planes
from xce.model.jobs import JobId, JobSpec
from xce.model.resreq import Primary


class SharedCheck(NamedTuple):
    """A shared resource, or one cap of a cluster-wide limit instance."""

    kind: CauseKind
    name: str  # as a reason gives it
    resource: str
    total: int
    in_use: int  # by other jobs, this round's dispatches included
    uncommitted: int  # claimed by this job's earlier members
    wanted: int

    @property
    def free(self) -> int:
        return self.total - self.in_use - self.uncommitted

    @property
    def short(self) -> bool:
        return self.wanted > self.free


class HostCheck(NamedTuple):
    """A host resource, or one cap of a host-scoped limit, on every host."""

    kind: CauseKind
    name: str
    resource: str
    total: Planes
    in_use: Planes
    held: Planes  # in use or uncommitted
    per_host: int
    per_task: int

    def wanted(self, tasks: int) -> int:
        return self.per_host + self.per_task * tasks


class Claim(NamedTuple):
    """A plan's buckets of one size looking for hosts, from the top of the configured order."""

    tasks: int  # in each bucket
    buckets: int
    claimed: HostSet
    # The verdicts on the other hosts that it reached:
    closed: HostSet
    unselected: HostSet
    taken: HostSet  # by the plan's larger buckets
    short: tuple[HostSet, ...]  # of each of the part's host checks
    exclusive: HostSet = 0  # which comes before `short`


class Plan(NamedTuple):
    shape: tuple[tuple[int, int], ...]  # (tasks, buckets) pairs; a `block` pass has one
    claims: tuple[Claim, ...]
    rolled_back: HostSet | None  # none if it was filled


class PartSearch(NamedTuple):
    """The search for a primary request, or for one member of a compound."""

    choice: int  # from 1 in an alternative
    member: int  # from 1 in a compound
    tasks: int
    request: Primary
    smallest: int  # the bucket by which a reason judges hosts
    shared_checks: tuple[SharedCheck, ...]  # for what one host would take
    host_checks: tuple[HostCheck, ...]
    plans: tuple[Plan, ...] = ()  # those that were tried, in order
    rechecks: tuple[SharedCheck, ...] = ()  # where the filled plan's real total is more
    room: tuple[tuple[int, HostSet], ...] = ()  # tasks that hosts could take, if no split fitted
    outcome: Attempted | None = None  # none if an error cut the search short
    abandoned: HostSet = 0  # what the earlier members gave up when this one failed


class Victim(NamedTuple):
    job: JobId
    why: Reason  # why the preempting job did not fit once this one was put back


class PreemptionSearch(NamedTuple):
    """The search for victims. If it found some, the job's parts show the placement without them."""

    unaided: Reason  # why the job did not fit as things stood
    candidates: tuple[JobId, ...]  # in the policy's order; all but the victims are spared
    victims: tuple[Victim, ...]  # in the policy's order
    hopeless: Reason | None  # why it would not fit with every candidate released, if so


class JobSearch(NamedTuple):
    """One try at placing a job: every choice and member that was searched, and the outcome."""

    job: JobId
    limits: tuple[str, ...]  # the cluster-wide instances matched
    host_limits: tuple[str, ...]  # the host-scoped ones, without their `/h=`
    parts: tuple[PartSearch, ...]  # none if it waits, is throttled or its queue is closed
    outcome: Attempted | str  # or the plugin error
    preemption: PreemptionSearch | None = None  # if it did not fit, and had candidates


class Trace(NamedTuple):
    round: int
    time: int
    position: int  # from 1, among all the round's jobs
    jobs_in_round: int
    job: JobId
    spec: JobSpec
    queue_priority: int
    outcome: Outcome | str  # as decided, or the plugin error that left the job without a decision
    reconstructed: bool
    attempt: JobSearch | None  # its own, else the one that it repeats; none if nothing was tried
    pends_with: JobId | None  # the earlier job of its class whose reason it carries
    charged: tuple[str, ...] = ()  # the limit instances of a dispatch, without their `/h=`
    unaccounted: tuple[JobId, ...] = ()  # running jobs whose usage the search could not count
