"""What came of checking one workload."""

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module

from attrs import Factory, define

from harness.check.marks import Mark
from harness.properties.registry import PROPERTIES
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Inconclusive, Verdict
from harness.targets.seam import Seen, TargetFailure, TargetKilled
from harness.targets.watchdog import crash
from xce.model.decisions import Allocation
from xce.model.plain import PlainAllocation


@define
class Result:
    finding: Finding | None = None  # of the first property that failed; later ones did not run
    inconclusive: dict[str, str] = Factory(dict)  # property, and why
    rounds: int = 0
    recording: bytes = b""  # of a large workload, only with a finding
    started: bool = False  # some job did
    sampled: dict[str, int] = Factory(dict)  # property, and the rounds that it saw, if not all
    find_marks: Callable[[], frozenset[Mark]] = frozenset

    @property
    def marks(self) -> frozenset[Mark]:
        """None are looked for in a large workload."""
        return self.find_marks()

    @property
    def doubts(self) -> list[str]:
        """Why it is no pass, even without a finding."""
        if not (self.rounds or self.finding):
            return ["nothing happens in it, so nothing was checked"]
        return [f"{name}: {why}" for name, why in self.inconclusive.items()]

    def judge(self, trial: Trial, names: Iterable[str]) -> None:
        for name in names:
            if not self.finding:
                self.take(name, _check_of(name), trial)

    def take(self, name: str, check: Callable[..., Verdict], *arguments: object) -> None:
        try:
            verdict = check(*arguments)
        except TargetFailure as failure:
            verdict = crash_finding(failure)
        except TargetKilled as killed:
            verdict = Inconclusive(str(killed))
        except OSError:
            raise
        except Exception as error:
            # A broken driver can give a property what it never expected. That shrinks too.
            verdict = crash_finding(crash("check", error))
        if isinstance(verdict, Finding):
            self.finding = verdict._replace(property_name=name)
        elif isinstance(verdict, Inconclusive):
            self.inconclusive[name] = verdict.reason


def crash_finding(failure: TargetFailure) -> Finding:
    return Finding(
        failure.what, failure.summary, failure.round, detail=failure.detail, crashed=True
    )


def may_have_started(seen: Seen) -> bool:
    return seen.decisions is None or any(
        isinstance(outcome, Allocation | PlainAllocation) for _, outcome in seen.decisions
    )


@cache
def _check_of(name: str) -> Callable[[Trial], Verdict]:
    module = import_module(f"harness.properties.{PROPERTIES[name].module}")
    check: Callable[[Trial], Verdict] = module.check
    return check
