"""Sparing a restarted run its audit changes no finding."""

from itertools import count

import pytest

from harness.check.checker import Checker
from harness.faults.planting import Build
from harness.properties.auditor import Auditor
from harness.targets.subject import Subject
from xce.model.jobs import JobSpec
from xce.model.resources import SLOTS, Host
from xce.normal.driver import NormalDriver
from xce.workload.values import Job, Workload

WORKLOAD = Workload(
    hosts=(Host("n1", ((SLOTS, 2),)),),
    jobs=(Job(JobSpec(1), 2), Job(JobSpec(2, tasks=2), None), Job(JobSpec(3, 3), None)),
)


def crash(core):
    raise RuntimeError("planted")


def stall(core):
    core.decide = lambda: None


def restart_finding(spoil, at):
    """Of a scheduler that is spoilt from this round on, but only once it has been restarted."""

    class Spoilt(NormalDriver):
        def __init__(self, make_core, initial, *rest):
            super().__init__(make_core, initial, *rest)
            self.is_restarted = initial.round > 0

        def run_round(self):
            if self.is_restarted and self.core.round >= at:
                spoil(self.core)
            super().run_round()

    with Checker(Subject(), Build(normal_driver=Spoilt)) as checker:
        return checker.check(WORKLOAD, ["restart"]).finding


@pytest.mark.parametrize("spoil", [crash, stall])
def test_it_may_go_wrong_in_any_round_of_the_run_or_its_drain(spoil, monkeypatch):
    found = []
    for at in count(1):
        finding = restart_finding(spoil, at)
        with monkeypatch.context() as patch:
            patch.setattr(Auditor, "has_passed", False)
            assert restart_finding(spoil, at) == finding
        if not finding:
            break
        found.append(finding.summary)
    assert len(found) > 4  # the workload has 3 rounds
    assert spoil is crash or "progress fails" in found[-1]


def test_a_run_that_is_the_same_is_audited_once(monkeypatch):
    auditors, follow = set(), Auditor.follow

    def noted(auditor, played):
        auditors.add(auditor)
        follow(auditor, played)

    monkeypatch.setattr(Auditor, "follow", noted)
    assert restart_finding(crash, at=1000) is None
    assert len(auditors) == 1
