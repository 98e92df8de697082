"""Usage is the sum over running jobs, and no dispatch takes more than is left.

The ledger follows the target's own dispatches, so this holds under any policy. An `Auditor` checks
it in every round of every input.
"""

from typing import TYPE_CHECKING

from harness.ledger.ledger import Ledger
from harness.ledger.rules import Violation
from harness.properties.comparison import compare_round
from harness.properties.verdicts import Finding, Verdict
from harness.targets.seam import ALL_FIELDS, Field, Seen, Target
from xce.model.observations import Observation, Usage
from xce.model.plain import Held, PlainObservation, plain

if TYPE_CHECKING:
    from harness.properties.trial import Trial

SIDES = "live", "sum of jobs"


def check(trial: "Trial") -> Verdict:
    return trial.audited("accounting")


class UsageCheck:
    """Compares the usage that a target reports with the ledger's."""

    def __init__(self, ledger: Ledger, target: Target) -> None:
        self.ledger, self._target = ledger, target
        self._fields = target.observed & ALL_FIELDS - {Field.DECISIONS, Field.STATES}

    def verdict(self, seen: Seen) -> Verdict:
        if not seen.errors and (
            not self._fields or (isinstance(seen, Observation) and self._agrees(seen.usage))
        ):
            return None
        summed = self._summed(plain(seen))
        if summed == seen and not seen.errors:
            return None
        comparable = self._target.comparable
        return compare_round(comparable(seen), comparable(summed), SIDES, self._fields)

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
        on_hosts = ledger.hosts.by_name(names) if Field.RES_IN_USE in self._fields else None
        shared = ledger.shared if Field.SHARED_IN_USE in self._fields else None
        return seen._replace(res_in_use=on_hosts, shared_in_use=shared, limits=limits)


def accounting_finding(violation: Violation) -> Finding:
    if violation.overdraft is None:
        return Finding(violation.accounted, violation.summary)
    where, used, total = violation.overdraft
    rows = ((where, str(used), str(total)),)
    return Finding(violation.accounted, violation.summary, sides=("in use", "total"), rows=rows)
