"""Large inputs: what is checked in every round, and where the costly properties look."""

from io import BytesIO

import pytest

from benchmarks.late_faults import late_finding
from harness.check import budget, streaming, windows
from harness.check.checker import Checker
from harness.check.rarity import rare_times
from harness.faults.catalogue import fault_named
from harness.faults.planting import Build, Side, build_with
from harness.ledger.ledger import Ledger
from harness.properties.trial import decoded
from harness.targets.builtin import BuiltinLive
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from tests.builds import checker_with, late
from tests.running import workload
from xce.controller.controller import initial_snapshot
from xce.core.core import Core
from xce.model.fields import amended
from xce.model.recordings import Snapshot
from xce.model.tuning import Tuning

ROUNDS = 301
# Each job has a round of its own but the last hundred.
JOBS = ", ".join(f"{{ id = {n + 1}, submit = {n}, runtime = 100 }}" for n in range(201))
LARGE = workload(f'hosts = [{{ name = "n[1-2]", slots = 50 }}]\njobs = [{JOBS}]')


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr(budget, "WHOLE_STEPS", 0)
    monkeypatch.setattr(budget, "SAMPLE_STEPS", 1000)


def jobs_on(hosts, *jobs):
    return workload(f"hosts = [{hosts}]\njobs = [{', '.join(jobs)}]")


@pytest.mark.parametrize("number", [1, 128, 129, 200, ROUNDS])
def test_equivalence_is_compared_in_every_round(streamed, number):
    result = checker_with(lambda seen: seen.round == number and late(seen)).check(LARGE)
    assert result.finding.round == number
    assert result.rounds < number + 128  # it stopped there
    assert result.recording


def test_a_difference_is_reported_before_the_crash_that_follows_it(streamed):
    def meddle(seen):
        return late(seen) if seen.round == 140 else 1 // (seen.round - 141) and None

    assert checker_with(meddle).check(LARGE).finding.round == 140


@pytest.mark.parametrize("batch", [1, ROUNDS, ROUNDS + 1, ROUNDS + 2])
def test_a_batch_may_end_anywhere_in_the_drain(streamed, monkeypatch, batch):
    monkeypatch.setattr(streaming, "_BATCH", batch)
    result = Checker(build=Build()).check(LARGE, ["equivalence", "progress"])
    assert (result.finding, result.why_inconclusive, result.rounds) == (None, [], ROUNDS)


def test_what_fits_the_budget_is_checked_whole():
    result = Checker(build=Build()).check(LARGE)
    assert (result.finding, result.rounds, result.sampled) == (None, ROUNDS, {})


def test_only_the_costly_properties_see_a_share(streamed):
    result = Checker(build=Build()).check(LARGE)
    assert (result.finding, result.why_inconclusive, result.rounds) == (None, [], ROUNDS)
    assert not {"equivalence", "accounting"} & result.sampled.keys()
    assert 0 < result.sampled["snapshot"] < result.sampled["policy"] < ROUNDS


def test_a_bug_after_two_hundred_jobs_is_found():
    late_bug = jobs_on(
        '{ name = "n1", slots = 1 }',
        '{ id = 1, array = "1-198", runtime = 1 }',
        "{ id = 2, submit = 500, runtime = 5, repeat = 1 }",
        "{ id = 3, submit = 500, runtime = 50 }",
        "{ id = 4, submit = 500, runtime = 50 }",
    )
    with Checker(Subject("finish-releases-twice")) as checker:
        assert checker.check(late_bug).finding.property_name == "accounting"


LATE_LEAK = """
from examples.fifo import Fifo

class LateLeak(Fifo):
    now = 0

    def handle(self, message):
        self.now = message.get("time", self.now) if message["type"] == "round" else self.now
        if message["type"] != "finish" or self.now <= 150:
            yield from super().handle(message)
"""


def test_an_outside_target_is_accounted_in_every_round(streamed, tmp_path):
    (tmp_path / "leak.py").write_text(LATE_LEAK)
    target = f"{tmp_path}/leak.py:LateLeak"
    jobs = (f"{{ id = {n}, runtime = 1 }}" for n in range(1, 301))
    with Checker(Subject(live=target, replay=target)) as checker:
        finding = checker.check(jobs_on('{ name = "n1", slots = 1 }', *jobs)).finding
    assert (finding.property_name, finding.round) == ("accounting", 153)


def idle_in(number):
    class Idle(Core):
        def decide(self):
            if self.round != number:
                super().decide()

    return build_with(Idle)


POLICY = Subject(properties=("equivalence", "policy"))


@pytest.mark.parametrize("rare", ['user = "eve"', "priority = 3", 'resreq = "span[hosts=1]"'])
def test_a_rare_job_gets_a_window(streamed, monkeypatch, rare):
    monkeypatch.setattr(windows, "WINDOW_ROUNDS", 3)
    assert not Checker(POLICY, idle_in(138)).check(LARGE).finding
    jobs = JOBS.replace("submit = 137,", f"submit = 137, {rare},")
    played = jobs_on('{ name = "n[1-2]", slots = 50 }', jobs)
    assert Checker(POLICY, idle_in(138)).check(played).finding.round == 138


def test_rare_times_come_from_events_too_and_a_uniform_input_has_none():
    assert set(rare_times(LARGE, 12)) <= {0, 100}  # the first job follows no other
    killed = workload("jobs = [{ id = 7 }]\nevents = [{ at = 77, kill = 7 }]").events
    assert 77 in rare_times(amended(LARGE, events=killed), 12)


def test_a_rare_dependency_or_run_limit_is_looked_at_when_it_takes_effect():
    rare = workload("""jobs = [
        { id = 9001, submit = 3, runtime = 900, run_limit = 50 },
        { id = 9002, submit = 4, runtime = 7, after = [9001] },
        { id = 9003, submit = 5, runtime = 11, after = [9002], exclusive = true },
    ]""").jobs
    assert {53, 60, 71} <= set(rare_times(amended(LARGE, jobs=LARGE.jobs + rare), 12))


def test_windows_are_spread_over_a_run_whose_jobs_all_come_at_once(streamed):
    class Tires(Core):
        def decide(self):
            if self.round < 900:
                super().decide()

    backlog = jobs_on('{ name = "n1", slots = 1 }', '{ id = 1, array = "1-1000", runtime = 1 }')
    ticking = workload("jobs = [{ id = 2, tasks = 2 }]\nevents = [{ at = 5000, kill = 2 }]")
    played = amended(backlog, jobs=backlog.jobs + ticking.jobs, events=ticking.events)
    assert Checker(POLICY, build_with(Tires)).check(played).finding.round >= 900


@pytest.mark.parametrize("whole_steps", [0, budget.WHOLE_STEPS])
def test_the_model_sees_the_jobs_that_the_scheduler_never_mentions(monkeypatch, whole_steps):
    class StopsInBacklog(Core):
        def decide(self):
            offered = self.picker.begin_pass
            if len(self.table.jobs) > 1000:
                self.picker.begin_pass = lambda: (
                    job for job in offered() if job.spec.user != "bob"
                )
            super().decide()
            self.picker.begin_pass = offered

    monkeypatch.setattr(budget, "WHOLE_STEPS", whole_steps)
    starved = jobs_on(
        '{ name = "n[1-100]", slots = 1 }',
        "{ id = 1, runtime = 1 }",
        '{ id = 2, array = "1-1900", runtime = 1, user = "bob" }',
    )
    finding = Checker(POLICY, build_with(StopsInBacklog)).check(starved).finding
    assert (finding.kind, finding.round) == ("policy: decisions", 1)


def test_past_the_model_s_budget_later_windows_and_a_round_s_first_decisions_count(monkeypatch):
    monkeypatch.setattr(budget, "WHOLE_MODEL_STEPS", 500)
    result = Checker(POLICY, Build()).check(LARGE)
    assert not result.finding
    assert 100 < result.sampled["policy"] < ROUNDS

    monkeypatch.setattr(budget, "sample_model_steps", lambda workload: 0)
    burst = jobs_on('{ name = "n[1-100]", slots = 1 }', '{ id = 1, array = "1-100" }')
    assert Checker(POLICY, Build()).check(burst).sampled == {"policy": 0}
    assert Checker(POLICY, idle_in(1)).check(burst).finding


def test_thorough_sees_every_round_window_by_window(streamed, monkeypatch):
    monkeypatch.setattr(windows, "THOROUGH_ROUNDS", 70)
    subject = Subject(properties=("equivalence", "policy", "snapshot"), thorough=True)
    result = Checker(subject, Build()).check(LARGE)
    assert (result.finding, result.sampled) == (None, {})
    assert Checker(subject, idle_in(141)).check(LARGE).finding.round == 141


def test_the_ledger_has_the_state_that_the_core_would_snapshot():
    for index in range(25):
        played = seeded_workload(0, index)
        played = amended(played, probes=amended(played.probes, snapshots=tuple(range(1, 60, 7))))
        recording, ledger, states = BytesIO(), Ledger(initial_snapshot(played), True), {}
        for events, seen in BuiltinLive(Build()).play(played, recording):
            list(ledger.follow(events, seen.decisions, seen.reconstructed))
            states[seen.round] = ledger.snapshot(seen.round, seen.time)
        for frame in decoded(recording.getvalue()):
            if isinstance(frame, Snapshot) and frame.round:
                assert states[frame.round] == frame


def test_windows_raise_no_false_alarm(streamed, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_ROUNDS", 5)
    with Checker(build=Build()) as checker:
        for index in range(15):
            assert checker.check(seeded_workload(1, index)).finding is None


@pytest.mark.parametrize(
    "name",
    [
        "finish-releases-twice",
        "cache-key-omits-user",
        "reconcile-swaps-entry",
        "trace-skips-failed-choices",
    ],
)
def test_a_fault_s_case_is_caught_after_many_plain_jobs(streamed, name):
    assert late_finding(fault_named(name), 1000)


@pytest.mark.parametrize("number", [137, 274])
def test_a_periodic_snapshot_is_checked_outside_the_windows(streamed, monkeypatch, number):
    class LosesJobs(Core):
        def snapshot(self):
            taken = super().snapshot()
            return amended(taken, jobs=taken.jobs[1:]) if self.round == number else taken

    monkeypatch.setattr(windows, "WINDOW_ROUNDS", 3)
    checker = Checker(Subject(properties=("snapshot",)), build_with(LosesJobs, Side.LIVE))
    finding = checker.check(amended(LARGE, tuning=Tuning(snapshot_rounds=137))).finding
    assert (finding.kind, finding.round) == ("snapshot: wrong", number)
