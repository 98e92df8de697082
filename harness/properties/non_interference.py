"""Whatever the debugger is told to do, each round and the output are those of the batch run."""

from harness.properties.comparison import compare_round, mismatch_text
from harness.properties.scripted import scripted
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from harness.targets.seam import ReplayRound
from xce.sim.driver import Replayed

SIDES = "batch", "debugger"


def check(trial: Trial) -> Verdict:
    expected = trial.output
    run = scripted(trial)
    batch = {each.seen.round: each for each in trial.replayed}
    findings = (_difference(batch[ran.observation.round], ran) for ran in run.ran)
    finding = next(filter(None, findings), None)
    if not finding:
        run.steps.whole()
        if run.output.getvalue() == expected:
            return None
        finding = Finding("output", "the debugger's --sim-output differs from the batch run's")
    return finding._replace(detail=f"{finding.detail}\n{run.told()}".lstrip())


def _difference(batch: ReplayRound, debugged: Replayed) -> Finding | None:
    seen = debugged.observation
    if seen != batch.seen:
        verdict = compare_round(batch.seen, seen, SIDES)
        if isinstance(verdict, Finding):
            return verdict
    if debugged.mismatch == batch.mismatch:
        return None
    detail = "\n".join(
        f"{side}: {mismatch_text(mismatch, seen.hosts) if mismatch else 'no mismatch'}"
        for side, mismatch in zip(SIDES, (batch.mismatch, debugged.mismatch), strict=True)
    )
    summary = "verification says otherwise in the debugger"
    return Finding("verification", summary, seen.round, seen.time, detail=detail)
