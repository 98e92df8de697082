import os
import signal
from multiprocessing import active_children

import pytest
from hypothesis import strategies as st

import strategies
from harness.check import search as engine
from harness.check.checker import Checker
from harness.check.failure import Standing
from harness.check.given import search_strategy
from harness.check.plan import Plan
from harness.check.search import search
from harness.faults.planting import Build
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from strategies.features import ALL_FEATURES
from tests.builds import checker_with, late
from xce.command import Exit
from xce.model.errors import InputError
from xce.wire import messages
from xce.workload.values import Workload

PLAN = Plan(seed=1, examples=12, variations=False)


@pytest.fixture
def workers_at_once(monkeypatch):
    monkeypatch.setattr(engine, "_SECONDS_BEFORE_WORKERS", 0)


def honest():
    return checker_with(lambda seen: None)


def test_shards_and_their_parts_take_every_workload_once():
    plan = Plan(1, examples=101)
    shards = [plan._replace(shard=(number, 3)) for number in (1, 2, 3)]
    parts = [shard.part(number, 4) for shard in shards for number in (1, 2, 3, 4)]
    assert sorted(index for part in parts for index in part.indexes()) == list(range(101))


def test_a_share_comes_from_the_corpus_unless_it_is_switched_off():
    drawn = [Plan(1).draw(index, ALL_FEATURES) for index in range(22)]
    assert [index for index, one in enumerate(drawn) if one.is_variation] == [10, 21]
    assert "a variation of" in drawn[10].origin
    assert PLAN.draw(10, ALL_FEATURES).workload == seeded_workload(1, 10)


def test_workers_cover_what_one_process_does(workers_at_once, tmp_path):
    def note_process(_):
        (tmp_path / str(os.getpid())).touch()

    alone = search(honest(), PLAN)
    together = search(checker_with(note_process), PLAN._replace(workers=2))
    assert (together.status, together.coverage) == (Exit.AGREE, alone.coverage)
    assert alone.coverage.workloads == 12
    assert len({path.name for path in tmp_path.iterdir()} - {str(os.getpid())}) == 2
    assert not active_children()


def test_workers_find_the_failure_that_one_process_does(workers_at_once):
    checker = checker_with(lambda seen: late(seen) if len(seen.hosts) == 1 else None)
    plan = PLAN._replace(examples=100)
    (alone,) = search(checker, plan).failures
    (together,) = search(checker, plan._replace(workers=3)).failures
    assert (together.origin, together.workload) == (alone.origin, alone.workload)
    assert not active_children()


def ending_workers_with(number):
    parent = os.getpid()
    return checker_with(lambda _: os.getpid() != parent and os.kill(os.getpid(), number))


def test_a_killed_worker_is_no_pass(workers_at_once):
    outcome = search(ending_workers_with(signal.SIGKILL), PLAN._replace(workers=2))
    assert outcome.status is Exit.INCONCLUSIVE
    assert outcome.why_inconclusive == [
        "a worker was ended by signal 9 while it checked workload 1 of seed 1"
    ]


def test_a_worker_that_crashes_is_a_finding_with_its_workload(workers_at_once):
    parent = os.getpid()

    def crash(_):
        if os.getpid() != parent:
            signal.signal(signal.SIGFPE, signal.SIG_DFL)  # pytest would print a traceback
            signal.raise_signal(signal.SIGFPE)

    (failure,) = search(checker_with(crash), PLAN._replace(workers=2)).failures
    assert (failure.standing, failure.workload) == (Standing.FATAL, seeded_workload(1, 0))


def test_a_second_process_that_is_killed_is_no_pass_and_one_that_crashes_is_a_finding():
    def ended_by(number):
        checker.targets.second._started().send_signal(number)
        return checker.check(seeded_workload(1, 0))

    with Checker(Subject(properties=("fixed-point",))) as checker:
        killed, crashed = ended_by(signal.SIGKILL), ended_by(signal.SIGFPE)
    assert killed.finding is None
    assert killed.why_inconclusive == ["fixed-point: the second process was ended by signal 9"]
    assert crashed.finding.kind == "fixed-point: second process crash"


@pytest.mark.parametrize(
    "garbled",
    [
        lambda result: result._replace(decisions=result.decisions[: result.reconstructed + 1]),
        lambda result: result._replace(reconstructed=0),
        lambda result: result._replace(time=0),
    ],
)
def test_what_the_controller_hears_is_compared(monkeypatch, garbled):
    encode = messages.encode_published
    monkeypatch.setattr(messages, "encode_published", lambda result: encode(garbled(result)))
    checker = Checker(Subject(properties=("equivalence",)), Build())
    findings = (checker.check(seeded_workload(1, index)).finding for index in range(50))
    assert not next(filter(None, findings)).crashed


def test_a_run_that_checked_nothing_is_no_pass():
    outcome = search(honest(), PLAN._replace(examples=2, shard=(3, 3)))
    assert (outcome.status, outcome.why_inconclusive) == (
        Exit.INCONCLUSIVE,
        ["no workload was checked"],
    )
    assert search_strategy(honest(), PLAN, st.just(Workload())).status is Exit.INCONCLUSIVE


def test_a_time_budget_ends_a_search_without_a_count():
    outcome = search(honest(), PLAN._replace(examples=None, seconds=1e-9))
    assert (outcome.status, outcome.coverage.workloads) == (Exit.AGREE, 1)


def test_each_kind_of_failure_is_reported_once():
    def two_bugs(seen):
        if len(seen.hosts) % 2:
            return late(seen)
        raise KeyError("even")

    plan, reported = PLAN._replace(examples=1000), []
    assert len(search(checker_with(two_bugs), plan).failures) == 1
    outcome = search(checker_with(two_bugs), plan._replace(keep_going=True), reported.append)
    kinds = sorted(failure.finding.kind for failure in reported)
    assert kinds == ["equivalence: sim driver KeyError", "equivalence: time"]
    assert outcome.coverage.workloads == 12  # the known ones hide all else


def test_ctrl_c_during_the_search_is_no_pass():
    outcome = search(checker_with(lambda _: signal.raise_signal(signal.SIGINT)), PLAN)
    assert outcome.status is Exit.INTERRUPTED


def test_the_first_workloads_meet_the_second_process_later(monkeypatch):
    asked = []
    with Checker(Subject(properties=("equivalence", "fixed-point"))) as checker:

        def output_of(recording, _seconds):
            asked.append(recording)
            return recording

        monkeypatch.setattr(checker.targets.second, "output_of", output_of)
        assert search(checker, PLAN).coverage.workloads == 12
    assert len(set(asked)) == len(asked) == 12


def test_hypothesis_finds_a_fault_and_our_shrinker_reduces_it():
    with Checker(Subject("sim-skips-accounting")) as checker:
        (failure,) = search_strategy(checker, PLAN, strategies.workloads()).failures
    assert len(failure.original.jobs) > 2 >= len(failure.workload.jobs)
    assert len(failure.workload.hosts) == 1


def test_hypothesis_follows_the_seed_and_the_shard_also_in_ci():
    from hypothesis import settings

    def drawn(**changes):
        seen = []
        strategy = strategies.workloads().map(lambda workload: seen.append(workload) or workload)
        search_strategy(honest(), PLAN._replace(examples=6, **changes), strategy)
        return set(seen)

    before = settings.get_current_profile_name()
    settings.load_profile("ci")
    try:
        first = drawn(shard=(1, 2))
        assert len(first) == 3
        assert first == drawn(shard=(1, 2))
        assert not first & (drawn(shard=(2, 2)) | drawn(shard=(1, 2), seed=2))
    finally:
        settings.load_profile(before)


def test_an_invalid_workload_is_the_strategys_fault():
    workload = seeded_workload(1, 0)
    with pytest.raises(InputError, match="id"):
        search_strategy(honest(), PLAN, st.just(workload._replace(jobs=workload.jobs * 2)))
