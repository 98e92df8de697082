"""Each property of the sim driver fails when it should, on a fault that equivalence cannot see."""

from itertools import count

import pytest
from attrs import evolve

from harness.check.checker import Checker
from harness.faults.planting import Build
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from tests.running import frames_of, replayed, workload
from xce.core.core import Core, standard_plugins
from xce.model.decisions import Allocation, Share
from xce.model.jobs import job_id
from xce.sim.driver import SimDriver
from xce.workload.values import Force, Placement, Probes, Timed

# Job 2 waits for job 1, and round 2 falls in between.
WAITING = workload("""
hosts = [{ name = "a", slots = 2 }, { name = "b", slots = 1 }]
jobs = [
    { id = 1, runtime = 5, tasks = 2 },
    { id = 2, runtime = 5, tasks = 2 },
    { id = 3, runtime = 9, submit = 1, tasks = 9 },
]
""")


def finding_of(build, played=WAITING):
    with Checker(Subject(), build) as checker:
        return checker.check(played).finding


def with_core(faulty, *sides):
    return Build(**dict.fromkeys(sides, lambda snapshot: faulty(snapshot, standard_plugins())))


def altering(decision, how):
    return evolve(WAITING, probes=Probes.unpacking(how, alter_decision=decision))


def test_the_honest_scheduler_passes_every_property():
    with Checker() as checker:
        for index in range(60):
            result = checker.check(seeded_workload(0, index))
            assert (result.finding, result.inconclusive) == (None, {})


def test_snapshot_sees_a_verification_that_ignores_later_snapshots(monkeypatch):
    monkeypatch.setattr("xce.sim.replay.wrong_snapshot", lambda recorded, own: None)
    assert finding_of(Build()).kind == "snapshot: unreported"


def test_containment_sees_an_error_that_is_swallowed():
    class Silent(Core):
        def _report(self, subject, error):
            return ""

    assert finding_of(with_core(Silent, "sim_core")).kind == "containment: report"


@pytest.mark.parametrize("snapshots", [(), (1,)])
def test_snapshot_sees_a_dropped_job_with_or_without_a_recorded_snapshot(snapshots):
    class Forgets(Core):
        def snapshot(self):
            whole = super().snapshot()
            return evolve(whole, jobs=whole.jobs[:1])

    played = evolve(WAITING, probes=evolve(WAITING.probes, snapshots=snapshots))
    finding = finding_of(with_core(Forgets, "live_core", "sim_core"), played)
    assert finding.kind == "snapshot: decisions"
    assert len(frames_of(finding.recording)[0].jobs) == 1


def test_reconciliation_sees_an_entry_left_in_the_list():
    class Leaves(SimDriver):
        def reconcile(self, recorded):
            super().reconcile(recorded)
            return recorded

    finding = finding_of(Build(sim_driver=Leaves))
    assert (finding.kind, finding.round) == ("reconciliation: false mismatch", 1)
    assert replayed(finding.recording)[0].observation.reconstructed == 1


class Invents(SimDriver):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        for job in list(self.core.table.unaccounted.values()):
            self.core.table.adopt(job, Allocation((Share(2, (), 1),)))


class Certain(SimDriver):
    def verify(self, *arguments):
        mismatch = super().verify(*arguments)
        return mismatch and mismatch._replace(inconclusive=False)


class GoesItsOwnWay(Core):
    def overrule(self, decisions):
        pass


@pytest.mark.parametrize(
    ("build", "what"),
    [
        (Build(sim_driver=Invents), "invented usage"),
        (Build(sim_driver=Certain), "false mismatch"),
        (with_core(GoesItsOwnWay, "sim_core"), "decisions"),
    ],
)
def test_degradation(build, what):
    played = evolve(WAITING, probes=evolve(WAITING.probes, snapshots=(1,)))
    assert finding_of(build, played).kind == f"degradation: {what}"


class Blind(SimDriver):
    def verify(self, *arguments):
        return None


def test_verification_notices_every_alteration_in_every_dialect():
    with (
        Checker(Subject(), Build()) as honest,
        Checker(Subject(), Build(sim_driver=Blind)) as blind,
    ):
        for decision in 0, 1:
            for how in range(8 * 9):
                played = altering(decision, how)
                assert honest.check(played, ["verification"]).finding is None
                assert blind.check(played, ["verification"]).finding.what == "missed"


def test_verification_wants_the_right_position():
    class OffByOne(SimDriver):
        def verify(self, *arguments):
            mismatch = super().verify(*arguments)
            return mismatch and mismatch._replace(position=mismatch.position + 1)

    assert finding_of(Build(sim_driver=OffByOne)).kind == "verification: misreported"


def test_verification_alters_a_reconstruction_that_only_the_digest_can_tell():
    class IgnoresDigest(SimDriver):
        def verify(self, recorded, expected, seen, summary):
            return super().verify(recorded, expected, seen, None)

    force = Timed(1, Force(job_id(2), (Placement("b", 1),)))
    played = evolve(altering(0, 4 + 8), events=(force,))
    assert finding_of(Build(), played) is None
    assert finding_of(Build(sim_driver=IgnoresDigest), played).kind == "verification: missed"


def test_verification_wants_a_dispatch_followed_that_only_the_recording_has():
    class OnlyWithdraws(Core):
        def overrule(self, decisions):
            own = {job for job, outcome in self.decisions if isinstance(outcome, Allocation)}
            super().overrule([each for each in decisions if each[0] in own])

    with Checker(Subject(), with_core(OnlyWithdraws, "sim_core")) as checker:
        results = [checker.check(altering(1, 8 * way), ["verification"]) for way in range(8)]
    assert {each.finding.what for each in results if each.finding} == {"not followed"}


def test_verification_wants_the_recording_followed():
    with Checker(Subject(), with_core(GoesItsOwnWay, "sim_core")) as checker:
        assert checker.check(WAITING, ["verification"]).finding.what == "not followed"


def test_fixed_point_sees_state_that_outlives_a_replay():
    calls = count()

    class Counts(Core):
        def snapshot(self):
            return evolve(super().snapshot(), time=next(calls))

    with Checker(Subject(), with_core(Counts, "sim_core")) as checker:
        finding = checker.check(WAITING, ["fixed-point"]).finding
    assert finding.kind == "fixed-point: output"
    assert [row[0] for row in finding.rows] == ["snapshot time"]


def test_fixed_point_sees_an_output_that_leaves_something_out():
    class NoDigest(SimDriver):
        def run_round(self, recorded):
            return super().run_round(recorded)._replace(digest=None)

    finding = finding_of(Build(sim_driver=NoDigest))
    assert (finding.kind, finding.rows[0][0]) == ("fixed-point: recording", "round digest")


def test_policy_sees_a_clock_that_is_behind_in_both_drivers():
    class Stopped(Core):
        def begin_round(self, time):
            super().begin_round(0)

    assert finding_of(with_core(Stopped, "live_core", "sim_core")).kind == "policy: time"


def test_fixed_point_sees_hash_order_in_the_second_process():
    limits = "".join(f"[[limits]]\nname = 'l{n}'\nmax = {{ jobs = 1 }}\n" for n in range(20))
    played = evolve(WAITING, limits=workload(limits).limits)
    with Checker(Subject(fault="output-in-hash-order")) as checker:
        assert checker.check(played, ["fixed-point"]).finding.what == "second process"
