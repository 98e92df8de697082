"""Whatever the debugger is told to do, each round and the output are those of the batch run."""

from harness.properties.comparison import compare_round, mismatch_text
from harness.properties.scripted import scripted
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict

SIDES = "batch", "debugger"


def check(trial: Trial) -> Verdict:
    expected = trial.output
    run = scripted(trial)
    batch = {each.seen.round: each for each in trial.replayed}
    finding = None
    for _, seen, _, mismatch in run.ran:
        plain = batch[seen.round]
        if seen != plain.seen:
            verdict = compare_round(plain.seen, seen, SIDES)
            finding = verdict if isinstance(verdict, Finding) else None
        if not finding and mismatch != plain.mismatch:
            one, other = (
                mismatch_text(each, seen.hosts) if each else "-"
                for each in (plain.mismatch, mismatch)
            )
            summary = "verification says otherwise in the debugger"
            rows = (("mismatch", one, other),)
            finding = Finding("verification", summary, seen.round, seen.time, SIDES, rows)
        if finding:
            break
    else:
        run.steps.whole()
        if run.output.getvalue() != expected:
            finding = Finding("output", "the debugger's --sim-output differs from the batch run's")
    return finding and finding._replace(detail=f"{finding.detail}\n{run.told()}".lstrip())
