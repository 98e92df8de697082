"""Usage is the sum over running jobs, and no dispatch takes more than is left.

The books follow the target's own dispatches, so this holds under any policy.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from harness.properties.comparison import amounts_agree, compare_round
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Inconclusive, Verdict
from harness.reference.cluster import Allowance, Books, allowances, counted, listed, total_of
from harness.reference.model import GONE, PEND, RUN, STARTING, ReferenceModel
from harness.targets.builtin import BuiltinLive
from harness.targets.seam import Field
from xce.model.events import Event
from xce.model.jobs import JobId, job_label
from xce.model.plain import PlainAllocation, PlainObservation, plain
from xce.model.recordings import Snapshot

SIDES = "live", "sum of jobs"

_Taken: TypeAlias = tuple[str, str, float, int]  # of what kind, where, now in use, and the total


def check(trial: Trial) -> Verdict:
    target = trial.targets.live
    initial, live = trial.spelt
    our_policy = isinstance(target, BuiltinLive) or "policy" in trial.names
    fields = target.observed - {Field.DECISIONS, Field.STATES}
    ledger = Ledger(initial, our_policy)
    doubt = None
    for events, compact in live:
        seen = plain(compact)
        if seen.decisions is None:
            return Inconclusive("decisions are unavailable")
        summed = ledger.follow(events, seen)
        if isinstance(summed, Finding):
            return summed._replace(round=seen.round, time=seen.time)
        if summed is None:
            doubt = Inconclusive("a job ran on an unknown allocation")
        elif summed != seen or seen.errors:
            sides = target.comparable(compact), target.comparable(summed)
            verdict = compare_round(*sides, SIDES, fields)
            if isinstance(verdict, Finding):
                return verdict
            doubt = doubt or verdict
    trial.live.whole()
    return doubt


class Ledger(ReferenceModel):
    """It takes events as the reference model does, and decisions from the target.

    Under another policy we cannot know which jobs a limit counts, or what it means that a host
    does not list a resource. Those are then left unchecked.
    """

    def __init__(self, initial: Snapshot, our_policy: bool) -> None:
        super().__init__(initial)
        self.our_policy = our_policy

    def follow(
        self, events: Sequence[Event], seen: PlainObservation
    ) -> PlainObservation | Finding | None:
        """The round with the usage that it should have, or `None` where that is unknown."""
        self.forced = []
        for event in events:
            self.apply(event)
        for job, _ in self.forced:
            job.allocation = None  # only what the target reports counts
        # Another scheduler may stop a job of its own accord.
        for name, state in (seen.states or {}).items():
            if state in (PEND, GONE) and name in self.jobs:
                self.move(self.jobs[name], PEND)

        books = Books()
        for name, job in self.jobs.items():
            if job.allocation:
                books.charge(job.allocation, self.limits_of(name))
        for position, (name, outcome) in enumerate(seen.decisions or ()):
            if isinstance(outcome, PlainAllocation) and (
                finding := self.dispatch(name, outcome, books, position < seen.reconstructed)
            ):
                return finding
        for job, _ in self.forced:
            if job.state is RUN and not job.allocation:  # the target declined to start it
                job.state, job.attempt = PEND, job.attempt - 1
        if any(job.state is not PEND and not job.allocation for job in self.jobs.values()):
            return None
        return seen._replace(
            res_in_use=books.hosts,
            shared_in_use=books.shared,
            limits=self.instances(books, seen),
        )

    def dispatch(
        self, name: JobId, allocation: PlainAllocation, books: Books, adopted: bool
    ) -> Finding | None:
        job = self.jobs.get(name)
        if job is None or job.allocation:
            return Finding("not pending", f"job {job_label(name)} is dispatched, but does not pend")
        if unknown := allocation.hosts.keys() - self.cluster.hosts.keys():
            summary = f"job {job_label(name)} is dispatched to the unknown host {min(unknown)!r}"
            return Finding("no such host", summary)
        if job.state is PEND:  # or else an event has begun this attempt
            job.attempt += 1
        job.state, job.allocation = RUN if adopted else STARTING, allocation
        limits = self.limits_of(name)
        books.charge(allocation, limits)
        for kind, where, used, total in () if adopted else self.taken(allocation, limits, books):
            if used > total and not amounts_agree(used, total):
                summary = f"job {job_label(name)} takes more than is left"
                rows = ((where, str(used), str(total)),)
                return Finding(f"overdrawn {kind}", summary, sides=("in use", "total"), rows=rows)
        return None

    def taken(
        self, allocation: PlainAllocation, limits: list[Allowance], books: Books
    ) -> Iterator[_Taken]:
        """Each consumable that a dispatch drew on."""
        hosts, shared = self.cluster.hosts, self.cluster.shared
        for name, amount in allocation.shared.items():
            if amount > 0 and name in shared:
                yield "shared", f"shared {name}", books.shared.get(name, 0), shared[name]
        for host, held in allocation.hosts.items():
            for name, amount in held.items():
                if amount > 0 and (self.our_policy or type(hosts[host].reported.get(name)) is int):
                    used = books.hosts[host][name]
                    yield "host", f"{host} {name}", used, hosts[host].total(name)
        for limit in limits:
            if limit.per_host:
                charged = {
                    limit.on(host): held
                    for host, held in allocation.hosts.items()
                    if listed(host, limit.per_host)
                }
            else:
                charged = {limit.name: total_of(allocation)}
            for instance, held in charged.items():
                for name, amount in counted(held, limit.caps).items():
                    if amount > 0 and name in limit.caps:
                        used = books.limits[instance][name]
                        yield "limit", f"{instance} {name}", used, limit.caps[name]

    def limits_of(self, name: JobId) -> list[Allowance]:
        return allowances(self.cluster.limits, self.jobs[name].spec) if self.our_policy else []

    def instances(self, books: Books, seen: PlainObservation) -> dict[str, dict[str, float]]:
        """Whether an idle instance exists is policy. Under any policy, none is held by no job."""
        reported = seen.limits or {}
        if self.our_policy or not (books.hosts or books.shared):
            return {name: {} for name in reported} | books.limits
        return {name: dict(held) for name, held in reported.items()}
