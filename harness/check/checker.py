"""Checking one workload."""

from collections.abc import Sequence
from contextlib import closing
from io import BytesIO
from itertools import islice
from typing import NamedTuple, Self

from harness.check.playing import job_count, played
from harness.check.result import Result, may_have_started
from harness.check.tracking import marks_of
from harness.faults.planting import Build
from harness.properties.registry import PROPERTIES, Needs
from harness.properties.trial import LIVE, Trial
from harness.properties.verdicts import Finding
from harness.targets.pair import Targets
from harness.targets.subject import Subject
from harness.targets.watchdog import Watchdog
from strategies.features import ALL_FEATURES, Feature, features_of
from xce.controller.controller import initial_snapshot
from xce.model.errors import InputError
from xce.workload.values import Workload

__all__ = ["Checker", "Result", "properties_for"]


class _Size(NamedTuple):
    jobs: int
    hosts: int
    rounds: int


# A workload beyond these is streamed.
_WHOLE = _Size(jobs=200, hosts=32, rounds=2000)
_WHOLE_IF_THOROUGH = _Size(jobs=2000, hosts=2000, rounds=10_000)

_HANG_SECONDS = 2
_HANG_SECONDS_PER_ITEM = 0.0005  # one round may submit, or snapshot, everything
_HASTE = 20


class Checker:
    """Holds the targets, so keep one for many workloads, and close it."""

    def __init__(self, subject: Subject = Subject(), build: Build | None = None) -> None:  # noqa: B008
        self.subject = subject
        self.build = build
        self.properties = properties_for(subject)
        self.targets = Targets(subject, build)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.targets.close()

    def check(
        self,
        workload: Workload,
        only: Sequence[str] = (),
        *,
        may_wait: bool = True,
        hasty: bool = False,
    ) -> Result:
        """Without `may_wait` no second process is used. `hasty` calls a slow round a hang early."""
        jobs = job_count(workload)
        self.targets.live.hasty = self.targets.replay.hasty = hasty
        with Watchdog(self.patience(jobs + len(workload.hosts)) / (_HASTE if hasty else 1)) as dog:
            for turn in range(self.subject.repeat):
                if self.targets.second:
                    self.targets.second.turn = turn
                result = self._once(workload, jobs, only or self.properties, dog, may_wait)
                if result.finding:
                    break
        return result

    def like(self, workload: Workload, like: Finding, hasty: bool = False) -> Result | None:
        """This workload's result, if it fails in the same way. Only that property runs."""
        if self.lacks(workload):
            return None
        result = self.check(workload, (like.property_name,), hasty=hasty)
        return result if result.finding and result.finding.kind == like.kind else None

    def playable(self, workload: Workload, name: str) -> Workload:
        """A given workload without the probes that the targets lack. Any other lack is an error."""
        if Feature.SNAPSHOTS not in self.targets.features:
            workload = workload._replace(probes=workload.probes._replace(snapshots=()))
        if lacking := self.lacks(workload):
            cause = f"it needs features that the target does not declare: {', '.join(lacking)}"
            raise InputError(cause, name)
        return workload

    def lacks(self, workload: Workload) -> list[Feature]:
        """The features that this workload needs and the targets do not have."""
        features = self.targets.features
        return [] if features == ALL_FEATURES else sorted(features_of(workload) - features)

    def patience(self, items: int) -> float:
        """The CPU seconds that one round may take, with this many jobs and hosts."""
        return self.subject.timeout or _HANG_SECONDS + int(items * _HANG_SECONDS_PER_ITEM)

    def _once(
        self, workload: Workload, jobs: int, names: Sequence[str], dog: Watchdog, may_wait: bool
    ) -> Result:
        most = _WHOLE_IF_THOROUGH if self.subject.thorough else _WHOLE
        if jobs <= most.jobs and len(workload.hosts) <= most.hosts:
            stream = BytesIO()
            with closing(played(self.targets.live, workload, stream)) as rounds:
                live = dog.run(LIVE, islice(rounds, most.rounds + 1))
            if len(live.done) <= most.rounds:
                initial, recording = initial_snapshot(workload), stream.getvalue()
                trial = Trial(self.targets, dog, names, workload.probes, initial, live, recording)
                trial.may_wait = may_wait
                return _judged(workload, trial, names)

        from harness.check.streaming import StreamedCheck

        return StreamedCheck(self.targets, dog, names, workload, self.subject.thorough).run()


def _judged(workload: Workload, trial: Trial, names: Sequence[str]) -> Result:
    live = trial.live.done
    result = Result(
        rounds=len(live),
        recording=trial.recording,
        started=any(may_have_started(seen) for _, seen in live),
        find_marks=lambda: marks_of(workload, live, trial.noticed),
    )
    if live or trial.live.failure:
        result.judge(trial, names)
    return result


def properties_for(subject: Subject) -> tuple[str, ...]:
    chosen = []
    for name, (_, needs, _) in PROPERTIES.items():
        possible = needs is not Needs.OUR_SIM or not subject.replay
        if name in subject.properties and not possible:
            raise InputError(f"{name} can be checked only of our own sim driver", "--property")
        usual = possible and (needs is not Needs.OUR_POLICY or not subject.live)
        if name in subject.properties or (usual and not subject.properties):
            chosen.append(name)
    return tuple(chosen)
