"""Comparing a live run with a second one: for `restart`, and for `against`."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from harness.properties.comparison import compare_round, decisions_agree, error_in
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from harness.targets.pair import Rerun
from harness.targets.seam import INCONCLUSIVE, Seen, TargetFailure
from xce.model.decisions import Preemption
from xce.model.formatting import printable
from xce.model.plain import PlainAllocation, PlainDecision, plain
from xce.model.resources import SLOTS


def check_rerun(trial: Trial, name: str) -> Verdict:
    """The second run is left in `trial.reruns`: the two may have parted, or drain differently."""
    assert trial.play
    first = trial.live.whole()
    rerun = trial.targets.rerun(name, trial.probes)
    second = trial.play(rerun.targets, rerun.actor)
    comparison = Comparison(rerun)
    verdict = comparison.verdict((one.seen for one in first), (one.seen for one in second.live))
    trial.reruns[name] = comparison, second
    return verdict


class Comparison:
    """`parted` is the round at which it ended because a target chose other hosts, as it may."""

    def __init__(self, rerun: Rerun) -> None:
        self.rerun = rerun
        self.parted: int | None = None

    def verdict(self, first: Iterable[Seen], second: Iterable[Seen]) -> Verdict:
        rerun, unsure = self.rerun, None
        for one, other in zip_longest(first, self._named(second)):
            if one and one.errors:  # for which the second run is not to blame
                return error_in(one, "live" if rerun.restarts else rerun.sides[0])
            if one == other:
                continue
            pair = [seen and rerun.comparable(seen) for seen in (one, other)]
            verdict = compare_round(pair[0], pair[1], rerun.sides, rerun.fields)
            if not isinstance(verdict, Finding):
                unsure = unsure or verdict
            elif rerun.places_freely and not verdict.crashed and _placed_elsewhere(*pair):
                self.parted = verdict.round
                break
            else:
                return self._placed(verdict)
        return unsure

    def of_second_run(self, finding: Finding) -> Finding:
        """What another property found in the second run alone."""
        summary = f"{self.rerun.sides[1]}, {finding.property_name} fails: {finding.summary}"
        if not self.rerun.restarts:
            summary = f"in {summary}"
        return self._placed(finding._replace(what=finding.kind, summary=summary))

    def _named(self, second: Iterable[Seen]) -> Iterator[Seen]:
        try:
            yield from second
        except TargetFailure as failure:
            if not self.rerun.restarts:
                actor = f"the {self.rerun.actor}"
                failure.summary = failure.summary.replace(actor, printable(self.rerun.sides[1]), 1)
            elif not failure.what.endswith(INCONCLUSIVE):
                failure.summary += self.rerun.restarts.text(failure.round)
            raise

    def _placed(self, finding: Finding) -> Finding:
        """Say which restart came before it. If none did, restarting is not to blame."""
        restarts = self.rerun.restarts
        if not restarts:
            return finding
        summary = finding.summary.replace(" and ".join(self.rerun.sides), "the runs", 1)
        if after := restarts.text(finding.round):
            return finding._replace(summary=summary + after)
        summary += ", though no restart had come yet: the scheduler does not repeat itself"
        return finding._replace(what="unrepeatable", summary=summary)


def _placed_elsewhere(one: Seen | None, other: Seen | None) -> bool:
    """Whether the first decision that differs starts the same job, only on other hosts.

    Who is preempted for a job follows from where it goes.
    """
    if one is None or other is None or (one.round, one.time) != (other.round, other.time):
        return False
    for ours, theirs in zip(_without_preemptions(one), _without_preemptions(other), strict=False):
        if not decisions_agree(ours, theirs):
            here, there = _tasks_by_host(ours), _tasks_by_host(theirs)
            if ours[0] != theirs[0] or not (here and there) or here == there:
                return False
            return here.keys() != there.keys() or sum(here.values()) == sum(there.values())
    return False


def _without_preemptions(seen: Seen) -> list[PlainDecision]:
    return [each for each in plain(seen).decisions or () if not isinstance(each[1], Preemption)]


def _tasks_by_host(decision: PlainDecision) -> dict[str, float]:
    _, outcome = decision
    hosts = outcome.hosts if isinstance(outcome, PlainAllocation) else {}
    return {host: held[SLOTS] for host, held in hosts.items()}
