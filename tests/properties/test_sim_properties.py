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
from xce.core.trace_builder import JobTracer
from xce.model.decisions import Allocation, Preemption, Reason, Share
from xce.model.jobs import job_id
from xce.sim.driver import SimDriver
from xce.workload.values import Dialect, Force, Placement, Probes, Timed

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
        for index in range(20):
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


# Jobs 1 and 2 give way to job 3 in round 2.
PREEMPTING = workload("""
hosts = [{ name = "a", slots = 2 }]
queues = [{ name = "high", priority = 1, preempts = ["normal"] }]
jobs = [
    { id = 1, runtime = 5 },
    { id = 2, runtime = 5 },
    { id = 3, runtime = 2, tasks = 2, queue = "high", submit = 1 },
]
""")


def flaws_of(build, name, probes=(PREEMPTING.probes,), played=PREEMPTING):
    with Checker(Subject(), build) as checker:
        findings = [checker.check(evolve(played, probes=each), [name]).finding for each in probes]
    return {finding.what for finding in findings if finding}


@pytest.mark.parametrize("probes", [Probes(), Probes(alter_way=1)])
def test_reconciliation_wants_a_preemption_reconstructed(probes):
    class DropsIt(Core):
        def adopt_preemption(self, name, preemption):
            pass

    assert not flaws_of(Build(), "reconciliation", [probes])
    assert flaws_of(with_core(DropsIt, "sim_core"), "reconciliation", [probes]) == {"decisions"}


ON_PREEMPTIONS = [
    Probes(alter_decision=decision, alter_way=way, alter_other=1, alter_recording=dialect)
    for decision in range(3)
    for way in range(6)
    for dialect in (Dialect.OURS, Dialect.FOREIGN_REASONS, Dialect.NO_PENDS)
]


def test_verification_alters_preemptions():
    class IgnoresPreemptions(SimDriver):
        def verify(self, *arguments):
            mismatch = super().verify(*arguments)
            is_preempt = mismatch and mismatch.own and isinstance(mismatch.own[1], Preemption)
            return None if is_preempt else mismatch

    class KeepsItsVictims(Core):
        def overrule(self, decisions):
            victims = [each for each in self.decisions if isinstance(each[1], Preemption)]
            super().overrule([*victims, *decisions])

    assert not flaws_of(Build(), "verification", ON_PREEMPTIONS)
    blind = Build(sim_driver=IgnoresPreemptions)
    assert flaws_of(blind, "verification", ON_PREEMPTIONS) == {"missed"}
    stubborn = with_core(KeepsItsVictims, "sim_core")
    assert flaws_of(stubborn, "verification", ON_PREEMPTIONS) == {"not followed"}


def test_containment_fails_in_each_charge_of_a_preemption():
    class StopsVictimsFirst(GoesItsOwnWay):
        def try_job(self, job):
            if job.job_class.preempts:
                self.decisions.append((job_id(1), Preemption(job.id)))
            failure = super().try_job(job)
            if job.job_class.preempts and job.allocation:
                del self.decisions[0]
            return failure

    probes = [Probes(alter_decision=call, alter_way=1) for call in range(16)]
    assert not flaws_of(Build(), "containment", probes)
    hasty = with_core(StopsVictimsFirst, "sim_core")
    assert "decisions" in flaws_of(hasty, "containment", probes)


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        (lambda search: search._replace(victims=search.victims[:1]), "names other victims"),
        (lambda search: search._replace(candidates=search.candidates[:1]), "misstates the search"),
        (
            lambda search: search._replace(
                victims=tuple(each._replace(why=Reason(())) for each in search.victims)
            ),
            "gives a victim a reason",
        ),
    ],
)
def test_trace_judges_the_search_for_victims(monkeypatch, change, flaw):
    assert not flaws_of(Build(), "trace")
    honest = JobTracer.decided

    def decided(self, outcome):
        self.preempting = self.preempting and change(self.preempting)
        honest(self, outcome)

    monkeypatch.setattr(JobTracer, "decided", decided)
    (found,) = flaws_of(Build(), "trace")
    assert found.startswith(flaw)


def test_degradation_follows_a_job_that_loses_its_host_unseen(monkeypatch):
    played = workload("""
    hosts = [{ name = "a", slots = 1 }, { name = "b", slots = 1 }]
    jobs = [{ id = 1, runtime = 5 }, { id = 2, runtime = 1, submit = 20 }]
    events = [{ at = 1, remove_host = "a" }]
    """)
    probes = [Probes(snapshots=(1,))]
    assert not flaws_of(Build(), "degradation", probes, played)
    monkeypatch.setattr("xce.sim.unknown_losses.UnknownLosses.begin", lambda self, events: False)
    assert flaws_of(Build(), "degradation", probes, played)


def test_a_job_that_is_forced_and_preempted_in_one_round_passes_every_property():
    force = Timed(1, Force(job_id(4), (Placement("a", 1),)))
    extra = workload("jobs = [{ id = 4, submit = 1 }]").jobs
    played = evolve(PREEMPTING, jobs=PREEMPTING.jobs + extra, events=(force,))
    assert finding_of(Build(), played) is None
