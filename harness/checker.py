"""Checking one workload."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from io import BytesIO
from typing import Self

from attrs import Factory, define

from harness.faults.build import Build
from harness.properties.registry import PROPERTIES, Needs
from harness.properties.trial import LIVE, Trial
from harness.properties.verdicts import Finding, Inconclusive, Verdict
from harness.targets.pair import Targets
from harness.targets.seam import TargetFailure
from harness.targets.subject import Subject
from harness.targets.watchdog import Watchdog
from xce.controller.controller import initial_snapshot
from xce.model.errors import InputError
from xce.workload.values import Workload


@define
class Result:
    finding: Finding | None = None  # of the first property that failed; later ones did not run
    inconclusive: dict[str, str] = Factory(dict)  # property, and why
    rounds: int = 0
    recording: bytes = b""


class Checker:
    """Holds the targets, so keep one for many workloads, and close it."""

    def __init__(self, subject: Subject = Subject(), build: Build | None = None) -> None:  # noqa: B008
        self.subject = subject
        self.properties = properties_for(subject)
        self.targets = Targets(subject, build)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.targets.close()

    def check(self, workload: Workload, only: Sequence[str] = ()) -> Result:
        names = only or self.properties
        with Watchdog(self.subject.timeout or 2) as watchdog:
            stream = BytesIO()
            live = watchdog.run(LIVE, self.targets.live.play(workload, stream))
            trial = Trial(
                self.targets,
                watchdog,
                names,
                workload.probes,
                initial_snapshot(workload),
                live,
                stream.getvalue(),
            )
            result = Result(rounds=len(live.done), recording=trial.recording)
            for name in names:
                try:
                    verdict = _check_of(name)(trial)
                except TargetFailure as failure:
                    verdict = Finding(
                        failure.what, failure.summary, detail=failure.detail, crashed=True
                    )
                if isinstance(verdict, Finding):
                    result.finding = verdict._replace(property_name=name)
                    break
                if isinstance(verdict, Inconclusive):
                    result.inconclusive[name] = verdict.reason
        return result

    def again(self, workload: Workload, like: Finding) -> Finding | None:
        """This workload's finding, if it is of the same kind. Only that property runs."""
        finding = self.check(workload, (like.property_name,)).finding
        return finding if finding and finding.kind == like.kind else None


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


@cache
def _check_of(name: str) -> Callable[[Trial], Verdict]:
    module = import_module(f"harness.properties.{PROPERTIES[name].module}")
    check: Callable[[Trial], Verdict] = module.check
    return check
