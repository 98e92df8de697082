"""No decision breaks a rule that holds under any policy.

The rules are in `harness.ledger.rules`, and an `Auditor` applies them in every round.
"""

from typing import TYPE_CHECKING

from harness.ledger.ledger import Ledger
from harness.ledger.rules import Violation
from harness.properties.verdicts import Finding, Verdict
from xce.model.decisions import Allocation
from xce.model.formatting import count_text, outcome_text
from xce.model.jobs import JobSpec
from xce.model.plain import plain_outcome
from xce.workload.request_text import request_text

if TYPE_CHECKING:
    from harness.properties.trial import Trial

_MOST_HOST_GROUPS = 8


def check(trial: "Trial") -> Verdict:
    return trial.audited("legality")


def legality_finding(violation: Violation, ledger: Ledger) -> Finding:
    summary, lines = violation.summary, []
    if violation.overdraft:
        what, used, total = violation.overdraft
        summary += f": {what} is at {used} of {total}"
    if dispatch := violation.dispatch:
        if dispatch.job:
            lines.append(f"asked:   {asking_text(dispatch.job.spec)}")
        given = dispatch.given
        plain = (
            plain_outcome(given, ledger.cluster.names) if isinstance(given, Allocation) else given
        )
        lines.append(f"decided: {outcome_text(plain, most=_MOST_HOST_GROUPS)}")
    rule = str(violation.rule)
    return Finding(rule, f"{summary} (rule {rule})", detail="\n".join(lines))


def asking_text(spec: JobSpec) -> str:
    """`2 to 4 tasks, rusage[mem=100]`."""
    tasks = count_text(spec.tasks, "task")
    if spec.min_tasks and spec.min_tasks < spec.tasks:
        tasks = f"{spec.min_tasks:,} to {tasks}"
    return ", ".join(
        filter(None, [tasks, request_text(spec.request), "exclusive" * spec.exclusive])
    )
