"""Cutting a stretch of a large run down to what the reference model can afford."""

from harness.targets.seam import LiveRound
from xce.model.jobs import JobId, JobState
from xce.model.recordings import Snapshot

# The model tries every pending job on every host, and adds up usage afresh in each round.
_SAMPLE_STEPS = 30_000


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
