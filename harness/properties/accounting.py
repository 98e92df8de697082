"""Usage is the sum over running jobs, and no dispatch takes more than is left.

The ledger follows the target's own dispatches, so this holds under any policy. It is checked in
every round of every input.
"""

from collections.abc import Collection, Iterable

from harness.ledger.ledger import Dispatch, Ledger
from harness.ledger.rules import violation_in
from harness.properties.comparison import compare_round
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Inconclusive, Verdict
from harness.targets.builtin import BuiltinLive
from harness.targets.seam import Field, LiveRound, Target
from xce.model.observations import Observation, Usage
from xce.model.plain import Held, PlainObservation, plain
from xce.model.recordings import Snapshot

SIDES = "live", "sum of jobs"


def check(trial: Trial) -> Verdict:
    accounts = Accounts(trial.initial, trial.targets.live, trial.names)
    for played in trial.live:
        accounts.follow(played)
        if isinstance(accounts.verdict, Finding):
            break
    return accounts.verdict


class Accounts:
    """The property over rounds that come one at a time. `verdict` is on those so far."""

    def __init__(self, initial: Snapshot, target: Target, properties: Collection[str]) -> None:
        self.ledger = Ledger(initial, isinstance(target, BuiltinLive) or "policy" in properties)
        self.verdict: Verdict = None
        self._target = target
        self._fields = target.observed - {Field.DECISIONS, Field.STATES}

    def follow(self, played: LiveRound) -> None:
        events, seen = played
        ledger = self.ledger
        dispatches = ledger.follow(events, seen.decisions or (), seen.reconstructed, seen.states)
        verdict: Verdict
        if finding := first_violation(dispatches, ledger):
            verdict = finding._replace(round=seen.round, time=seen.time)
        elif seen.decisions is None:
            verdict = Inconclusive("decisions are unavailable")
        elif ledger.unaccounted:
            verdict = Inconclusive("a job ran on an unknown allocation")
        elif isinstance(seen, Observation) and not seen.errors and self._agrees(seen.usage):
            return
        else:
            summed = self._summed(plain(seen))
            if summed == seen and not seen.errors:
                return
            comparable = self._target.comparable
            verdict = compare_round(comparable(seen), comparable(summed), SIDES, self._fields)
        if verdict and not isinstance(self.verdict, Finding):
            self.verdict = verdict

    def _agrees(self, usage: Usage | None) -> bool:
        """Without naming any host, which would cost in proportion to the cluster."""
        ledger = self.ledger
        if not usage or usage[:2] != (ledger.hosts.whole, ledger.shared):
            return False
        if not (usage.limits or usage.host_limits or ledger.limits or ledger.host_limits):
            return True
        busy = {name: held for name, held in usage.limits.items() if held}
        on_hosts = {name: held.whole for name, held in ledger.host_limits.items()}
        return busy == ledger.limits and usage.host_limits == on_hosts

    def _summed(self, seen: PlainObservation) -> PlainObservation:
        """The round with the usage that it should have."""
        ledger, names = self.ledger, self.ledger.cluster.names
        limits = seen.limits
        # Whether an idle instance exists is policy. Under any policy, none is held by no job.
        if limits is not None and (ledger.our_policy or not ledger.running):
            summed: dict[str, Held] = {name: {} for name in limits}
            summed.update(ledger.limits)
            for name, amounts in ledger.host_limits.items():
                summed |= {f"{name}/h={host}": on for host, on in amounts.by_name(names).items()}
            limits = summed
        return seen._replace(
            res_in_use=ledger.hosts.by_name(names), shared_in_use=ledger.shared, limits=limits
        )


def first_violation(dispatches: Iterable[Dispatch], ledger: Ledger) -> Finding | None:
    """It takes every dispatch, so that the ledger's round is whole."""
    found = None
    for dispatch in dispatches:
        found = found or violation_in(dispatch, ledger)
    if found is None:
        return None
    if found.overdraft is None:
        return Finding(found.rule, found.summary)
    where, used, total = found.overdraft
    rows = ((where, str(used), str(total)),)
    return Finding(found.rule, found.summary, sides=("in use", "total"), rows=rows)
