"""A run with restarts between its rounds equals the run without them."""

from collections.abc import Iterator

from harness.properties.reruns import Comparison, check_rerun
from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.targets.builtin import BuiltinLive, Restartable
from harness.targets.pair import RESTART
from harness.targets.seam import Seen
from xce.model.fields import amended
from xce.normal.memory import MemoryTransport


def check(trial: Trial) -> Verdict:
    return check_rerun(trial, RESTART) if trial.play else _check_window(trial)


def _check_window(trial: Trial) -> Verdict:
    """Our scheduler begins at the window's snapshot, hears its events, and restarts half way."""
    live, before = trial.live.whole(), trial.initial.round
    probes = amended(trial.probes, restarts=(before + max(1, len(live) // 2),))
    rerun = trial.targets.rerun(RESTART, probes, before)
    target = rerun.targets.live
    assert isinstance(target, BuiltinLive)

    def restarted() -> Iterator[Seen]:
        scheduler = Restartable(target.build, trial.initial, MemoryTransport(), rerun.restarts)
        for events, seen in live:
            scheduler.round(seen.time, list(events), [])
            yield scheduler.driver.observe()

    second = trial.watchdog.run(rerun.actor, restarted())
    return Comparison(rerun).verdict((played.seen for played in live), second)
