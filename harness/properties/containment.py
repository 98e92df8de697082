"""A plugin's error costs one job or one round its decisions, is reported, and leaves no trace."""

from collections.abc import Iterator

from harness.properties.comparison import compare_round
from harness.properties.trial import SIM, Trial
from harness.properties.verdicts import Finding, Verdict
from harness.targets.seam import ALL_FIELDS, Field
from xce.core.cluster import Cluster
from xce.core.jobs import Job, JobClass
from xce.core.limits import Instance
from xce.core.parts import Part
from xce.core.plugins import Plugin
from xce.model.decisions import Allocation, Decision, Preemption
from xce.model.jobs import JobId, job_label
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound

# `charge` is called from the most places.
_HOOKS = "charge", "elect", "prepare", "commit", "charge", "begin round", "end round", "configure"
_OF_A_SEARCH = "prepare", "charge"
_CALLS = 6  # it fails on one of the hook's first calls, so that little need be replayed
_CHARGES_OF_PREEMPTION = 16  # each candidate is released and put back, and more than once
_SIDES = "honest replay", "after a plugin's error"


class PlantedError(Exception):
    pass


class _FailsOnce(Plugin):
    def __init__(self, hook: str, spared_calls: int) -> None:
        self.hook = hook
        self.spared_calls = spared_calls
        self.is_armed = True  # or else it is waiting for the first round with a preemption
        self.job: JobId | None = None  # the one being tried
        self.committed = False
        self.failed: JobId | str | None = None  # the job or the phase that the error fell in

    def configure(self, cluster: Cluster) -> bool:
        self._called("configure", "reconfiguration")
        return super().configure(cluster)

    def begin_round(self, time: int) -> None:
        self.job = None
        self._called("begin round", "begin round")

    def elect(self, job: Job) -> None:
        self.job, self.committed = job.id, False
        self._called("elect", job.id)

    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        self._called("prepare", self.job)

    def commit(self, job: Job, allocation: Allocation) -> None:
        self._called("commit", job.id)
        self.committed = True

    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        releases_victim = self.committed and sign < 0  # for good, and no longer on trial
        self._called("charge", "accounting" if self.job is None or releases_victim else self.job)

    def end_round(self) -> None:
        self._called("end round", "end round")

    def _called(self, hook: str, subject: JobId | str | None) -> None:
        if hook == self.hook and self.is_armed:
            self.spared_calls -= 1
            if self.spared_calls == -1:
                self.failed = subject
                raise PlantedError(hook)


def check(trial: Trial) -> Verdict:
    return next(filter(None, trial.watchdog.run(SIM, _verdicts(trial, trial.baseline))), None)


def _verdicts(trial: Trial, baseline: list[Observation]) -> Iterator[Verdict]:
    probes = trial.probes
    preempting = (seen.round for seen in baseline if any(map(_preempts, seen.decisions)))
    first_round = next(preempting, 0) if probes.alter_way % 2 else 0
    hook = _HOOKS[probes.alter_other % len(_HOOKS)]
    calls = _CHARGES_OF_PREEMPTION if first_round and hook == "charge" else _CALLS
    plugin = _FailsOnce(hook, probes.alter_decision % calls)
    first = trial.frames[0]
    assert not isinstance(first, RecordedRound)
    driver = trial.driver(first)
    driver.core.hooks.register(plugin)
    for recorded, honest in zip(trial.rounds, baseline, strict=False):
        plugin.is_armed = honest.round >= first_round
        has_failed = plugin.failed is not None
        seen = driver.run_round(recorded).observation
        if has_failed:
            # The sim has gone back to the recording, which shows in the states.
            yield compare_round(honest, seen, _SIDES, ALL_FIELDS - {Field.STATES})
            return
        # An index of many classes looks ahead. An error there rules nothing out, and costs nothing.
        may_look_ahead = len(honest.decisions) > first.tuning.many_classes // 2
        is_harmless = may_look_ahead and hook in _OF_A_SEARCH and seen == honest
        yield None if plugin.failed is None or is_harmless else _miscontained(plugin, honest, seen)


def _preempts(decision: Decision) -> bool:
    return isinstance(decision[1], Preemption)


def _is_for(decision: Decision, subject: object) -> bool:
    """A PREEMPT comes of trying the job that it makes room for."""
    job, outcome = decision
    return subject == (outcome.for_job if isinstance(outcome, Preemption) else job)


def _miscontained(plugin: _FailsOnce, honest: Observation, seen: Observation) -> Finding | None:
    subject, expected, decisions = plugin.failed, honest.decisions, seen.decisions
    if isinstance(subject, int):
        # What follows the job in its round may differ, since it takes nothing.
        own = (at for at, each in enumerate(expected) if _is_for(each, subject))
        before = next(own, 0)
        expected = expected[:before]
        decisions = decisions[:before] + [
            each for each in decisions[before:] if _is_for(each, subject)
        ]
        subject = f"job {job_label(subject)}"
    elif subject == "begin round":
        expected = expected[: honest.reconstructed]
    where = f"an error in a plugin's {plugin.hook} hook"
    if decisions != expected:
        return Finding("decisions", f"{where} costs the wrong decisions", seen.round, seen.time)
    report = f"{subject}: plugin error: {PlantedError.__name__}: {plugin.hook}"
    if list(seen.errors) != [report]:
        rows = (("errors", report, "; ".join(seen.errors) or "none"),)
        sides = "expected", "reported"
        return Finding("report", f"{where} is misreported", seen.round, seen.time, sides, rows)
    return None
