"""Cutting a stretch of a large run down to what the reference model can afford."""

from harness.targets.seam import LiveRound
from xce.model.events import Event
from xce.model.jobs import JobId, JobSpec, JobState, index_of
from xce.model.recordings import Snapshot

# The model tries every pending job on every host, and adds up usage afresh in each round.
_SAMPLE_STEPS = 30_000
_FLOOD_STEPS = 10 * _SAMPLE_STEPS


def affordable(initial: Snapshot, live: list[LiveRound]) -> list[LiveRound]:
    steps = 0
    for count, (_, seen) in enumerate(live, 1):
        steps += (len(seen.decisions or ()) + 2) * len(initial.hosts)
        if steps > _SAMPLE_STEPS:
            return live[:count]
    return live


def without_bystanders(initial: Snapshot, live: list[LiveRound]) -> Snapshot:
    """Drop the jobs that only wait behind another of their class, which changes no decision."""
    named: set[JobId] = set()
    for _, seen in live:
        if seen.decisions is None or seen.states is None:
            return initial
        named.update(seen.states, (job for job, _ in seen.decisions))
    jobs = (job for job in initial.jobs if job.state is not JobState.PEND or job.id in named)
    return initial._replace(jobs=tuple(jobs))


def without_a_flood(initial: Snapshot, live: list[LiveRound]) -> list[LiveRound]:
    """The same for bystanders that these rounds submit, if trying them is more than is afforded."""
    named: set[JobId] = set()
    submitted: set[JobId] = set()
    for _, seen in live:
        if seen.decisions is None or seen.states is None:
            return live
        named.update(job for job, _ in seen.decisions)
        for job, state in seen.states.items():
            (submitted if state is JobState.PEND else named).add(job)
    dropped = submitted - named - {job.id for job in initial.jobs}
    if len(dropped) * len(initial.hosts) * len(live) <= _FLOOD_STEPS:
        return live
    return [
        LiveRound(
            [kept for event in events if (kept := _without(dropped, event)) is not None],
            seen._replace(
                states={j: s for j, s in (seen.states or {}).items() if j not in dropped}
            ),
        )
        for events, seen in live
    ]


def _without(dropped: set[JobId], event: Event) -> Event | None:
    if not isinstance(event, JobSpec):
        return event
    kept = [job for job in event.ids() if job not in dropped]
    indexes = tuple(index for job in kept if (index := index_of(job)) is not None)
    return event._replace(array=indexes) if kept else None
