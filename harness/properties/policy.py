"""The reference model, given the controller's own events, decides and counts the same."""

from collections.abc import Iterator

from harness.properties.comparison import compare_runs
from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.reference.model import ReferenceModel
from harness.targets.seam import LiveRound, Seen
from xce.model.jobs import JobState
from xce.model.plain import plain
from xce.model.recordings import Snapshot

# The model tries every pending job on every host, and adds up usage afresh in each round.
_SAMPLE_STEPS = 30_000


def check(trial: Trial) -> Verdict:
    initial, live = trial.initial, trial.live.done
    if trial.is_sample:
        live = _affordable(initial, live)
        initial = _without_bystanders(initial, live)
        trial.policy_rounds = len(live)
    target = trial.targets.live
    model = ReferenceModel(initial)
    trial.noticed = model.noticed

    def expected() -> Iterator[Seen]:
        for events, seen in live:
            yield target.comparable(model.round(seen.time, events))

    # Only a compact observation with unavailable usage needs to be known for what it is.
    seen = (s if getattr(s, "usage", True) is None else plain(s) for _, s in live)
    verdict = compare_runs(
        map(target.comparable, seen), expected(), ("live", "policy"), target.observed
    )
    if not verdict:
        trial.live.whole()
    return verdict


def _affordable(initial: Snapshot, live: list[LiveRound]) -> list[LiveRound]:
    steps = 0
    for count, (_, seen) in enumerate(live, 1):
        steps += (len(seen.decisions or ()) + 2) * len(initial.hosts)
        if steps > _SAMPLE_STEPS:
            return live[:count]
    return live


def _without_bystanders(initial: Snapshot, live: list[LiveRound]) -> Snapshot:
    """Drop the jobs that only wait behind another of their class, which changes no decision."""
    named = set()
    for _, seen in live:
        if seen.decisions is None or seen.states is None:
            return initial
        named.update(seen.states, (job for job, _ in seen.decisions))
    jobs = (job for job in initial.jobs if job.state is not JobState.PEND or job.id in named)
    return initial._replace(jobs=tuple(jobs))
