import os
import signal
from collections import Counter
from itertools import islice
from multiprocessing import active_children

import pytest
from attrs import evolve
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.observability import ObservabilityConfig

import strategies
from harness.check import search as engine
from harness.check.budget import EARLY, WHOLLY_CHECKED, left_out
from harness.check.checker import Checker
from harness.check.drawing import Drawer
from harness.check.failure import Standing
from harness.check.plan import CHUNK, SearchPlan
from harness.check.search import search
from harness.corpus.variations import varied_workload
from harness.faults.planting import Build
from harness.properties.registry import SEARCH_SHARES
from harness.properties.verdicts import Finding
from harness.shrink.shrinker import Shrunk
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from strategies.features import ALL_FEATURES
from tests.builds import checker_with, late
from xce.command import Exit
from xce.model.errors import InputError
from xce.wire import messages
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload

PLAN = SearchPlan(seed=1, examples=12)
LONGER = evolve(PLAN, examples=2 * CHUNK + 1, workers=2)


@pytest.fixture
def workers_at_once(monkeypatch):
    monkeypatch.setattr(engine, "_SECONDS_BEFORE_WORKERS", 0)


def honest():
    return checker_with(lambda seen: None)


def search_strategy(checker, plan, strategy):
    return search(checker, plan, strategy=strategy)


def drawn_by(plan):
    drawn = []
    for chunk in plan.chunks():
        Drawer(plan, ALL_FEATURES).run(chunk, drawn.append)
    return drawn


def test_shards_and_their_parts_take_every_workload_once():
    for examples in 101, None:
        shards = [SearchPlan(1, examples, shard=(number, 3)) for number in (1, 2, 3)]
        parts = [shard.part(number, 4) for shard in shards for number in (1, 2, 3, 4)]
        taken = [n for part in parts for chunk in islice(part.chunks(), 2) for n in chunk]
        assert sorted(taken) == list(range(examples or 24 * CHUNK))


def test_shards_draw_what_one_run_does_and_none_is_repeated_or_small():
    plan = evolve(PLAN, examples=70)
    whole = drawn_by(plan)
    assert [one for n in (1, 2, 3) for one in drawn_by(evolve(plan, shard=(n, 3)))] == whole
    assert drawn_by(PLAN) == whole[:12]
    assert len({one.workload.jobs for one in whole}) == 70
    assert sum(len(one.workload.jobs) >= 6 for one in whole) >= 50  # a few are quiet
    assert max(len(one.workload.jobs) + len(one.workload.hosts) for one in whole) > 64


def test_costly_properties_see_their_share_of_a_search_whatever_its_period():
    for period in 1, 2, 3, 10, 11, CHUNK:
        numbers = range(EARLY, EARLY + 300 * period, period)
        spared = Counter(name for number in numbers for name in left_out(Subject(), number))
        assert {name: 1 - count / 300 for name, count in spared.items()} == pytest.approx(
            SEARCH_SHARES, abs=0.02
        )
    assert not any(left_out(Subject(), number) for number in (None, *range(WHOLLY_CHECKED)))
    for first, size in (EARLY - 100, 0), (EARLY, 64):
        seen = sum("snapshot" not in left_out(Subject(), first + n, size) for n in range(100))
        assert seen / 100 == pytest.approx(3 * SEARCH_SHARES["snapshot"], abs=0.03)
    asked = {"live": "a"}, {"against": "a"}, {"properties": ("trace",)}, {"thorough": True}
    assert not any(left_out(Subject(**how), number) for how in asked for number in range(100))


def test_a_search_says_what_it_left_out():
    with Checker() as checker:
        coverage = search(checker, SearchPlan(1, 45, shard=(9, 9))).coverage
    assert coverage.unseen.keys() == SEARCH_SHARES.keys()
    assert 0 < coverage.unseen["snapshot"] < coverage.rounds
    assert coverage.sample_lines()[0].startswith("sampled in ")


def test_a_share_comes_from_the_corpus():
    drawn = drawn_by(SearchPlan(1, 42, variations=varied_workload))
    assert [index for index, one in enumerate(drawn) if one.is_variation] == [20, 41]
    assert "a variation of" in drawn[20].origin


def test_hypothesis_counts_every_workload_and_mark():
    seen = []
    observing = ObservabilityConfig(coverage=False, callbacks=(seen.append,))
    settings.register_profile("observing", observability=observing)
    before = settings.get_current_profile_name()
    settings.load_profile("observing")
    try:
        result = search(honest(), SearchPlan(1, 25, variations=varied_workload))
    finally:
        settings.load_profile(before)
    passed = [one for one in seen if one.type == "test_case" and one.status == "passed"]
    assert len(passed) == result.coverage.workloads == 25
    assert Counter(mark for one in passed for mark in one.features) == result.coverage.marks
    first, second = (one.content for one in seen if one.type == "info")
    assert "20 passing" in first
    assert " 5 passing" in second


def test_saved_failures_come_first_and_a_damaged_one_is_named():
    saved = {"bad.toml": b"?", "old.toml": workload_text(seeded_workload(1, 0)).encode()}
    plan = evolve(PLAN, examples=2, saved=saved)
    (failure,) = search(checker_with(late), plan).failures
    assert failure.origin == "the saved failure old.toml"
    fixed = search(honest(), plan)
    assert (fixed.status, fixed.saved, fixed.coverage.workloads) == (Exit.AGREE, 1, 2)
    assert "bad.toml" in fixed.notes[0]


def test_time_bounds_shrinking_and_the_search_says_why_it_stopped():
    result = search(checker_with(late), evolve(PLAN, seconds=1e-9, keep_going=True))
    (failure,) = result.failures
    assert (failure.standing, failure.workload) == (Standing.OUT_OF_TIME, failure.original)
    assert result.lines() == ["Stopped early: the time was up."]


def test_workers_cover_what_one_process_does(workers_at_once, tmp_path):
    def note_process(_):
        (tmp_path / str(os.getpid())).touch()

    alone = search(honest(), evolve(LONGER, workers=1))
    together = search(checker_with(note_process), LONGER)
    assert (together.status, together.coverage) == (Exit.AGREE, alone.coverage)
    assert alone.coverage.workloads == LONGER.examples
    assert len({path.name for path in tmp_path.iterdir()} - {str(os.getpid())}) == 2
    assert not active_children()


def test_workers_and_shards_find_the_failure_that_one_process_does(workers_at_once):
    plan = evolve(PLAN, examples=4 * CHUNK)
    wanted = drawn_by(plan)[2 * CHUNK + 3]
    bad = honest().check(wanted.workload).recording

    def check(checker, workload, *more, real=Checker.check, **options):
        result = real(checker, workload, *more, **options)
        if result.recording == bad:
            result.finding = Finding("rare", "it fails", property_name="equivalence")
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checker, "check", check)
        patch.setattr("harness.shrink.shrinker.shrink", lambda one, *_, **__: Shrunk(one, False))
        for changes in {}, {"workers": 3}, {"shard": (2, 3)}:
            (failure,) = search(honest(), evolve(plan, **changes)).failures
            assert (failure.origin, failure.original) == (wanted.origin, wanted.workload)
    assert not active_children()


def ending_workers_with(number):
    parent = os.getpid()
    return checker_with(lambda _: os.getpid() != parent and os.kill(os.getpid(), number))


def test_a_killed_worker_is_no_pass(workers_at_once):
    outcome = search(ending_workers_with(signal.SIGKILL), LONGER)
    assert outcome.status is Exit.INCONCLUSIVE
    assert outcome.why_inconclusive == [
        "a worker was ended by signal 9 while it checked workload 21 of seed 1"
    ]


def test_a_worker_that_crashes_is_a_finding_with_its_workload(workers_at_once):
    parent = os.getpid()

    def crash(_):
        if os.getpid() != parent:
            signal.signal(signal.SIGFPE, signal.SIG_DFL)  # pytest would print a traceback
            signal.raise_signal(signal.SIGFPE)

    (failure,) = search(checker_with(crash), LONGER).failures
    assert (failure.standing, failure.workload) == (
        Standing.FATAL,
        drawn_by(LONGER)[CHUNK].workload,
    )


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
    outcome = search(honest(), evolve(PLAN, examples=2, shard=(3, 3)))
    assert (outcome.status, outcome.why_inconclusive) == (
        Exit.INCONCLUSIVE,
        ["no workload was checked"],
    )
    assert search_strategy(honest(), PLAN, st.just(Workload())).status is Exit.INCONCLUSIVE


def test_a_time_budget_ends_a_search_without_a_count():
    outcome = search(honest(), evolve(PLAN, examples=None, seconds=1e-9))
    assert (outcome.status, outcome.coverage.workloads) == (Exit.AGREE, 1)


def test_each_kind_of_failure_is_reported_once():
    def two_bugs(seen):
        if len(seen.hosts) % 2:
            return late(seen)
        raise KeyError("even")

    plan, reported = evolve(PLAN, examples=1000), []
    assert len(search(checker_with(two_bugs), plan).failures) == 1
    outcome = search(checker_with(two_bugs), evolve(plan, keep_going=True), reported.append)
    kinds = sorted(failure.finding.kind for failure in reported)
    assert kinds == ["equivalence: sim driver KeyError", "equivalence: time"]
    assert outcome.coverage.workloads == 12
    assert outcome.stopped.startswith("10 more workloads failed")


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
    assert failure.standing is Standing.MINIMAL
    assert len(failure.workload.jobs) <= 2
    assert len(failure.workload.hosts) == 1


def test_hypothesis_follows_the_seed_and_the_shard_also_in_ci():
    def drawn(**changes):
        return {one.workload for one in drawn_by(evolve(PLAN, examples=6, **changes))}

    before = settings.get_current_profile_name()
    settings.load_profile("ci")
    try:
        first = drawn(shard=(1, 2))
        assert len(first) == 3
        assert first == drawn(shard=(1, 2))
        assert not first & (drawn(shard=(2, 2)) | drawn(shard=(1, 2), seed=2))
    finally:
        settings.load_profile(before)


def test_a_users_strategy_gives_distinct_contended_workloads():
    drawn = []
    drawer = Drawer(PLAN, ALL_FEATURES, strategies.workloads())
    drawer.run(range(CHUNK), lambda one: drawn.append(one.workload))
    assert len(set(drawn)) == CHUNK
    assert sum(len(workload.jobs) >= 6 for workload in drawn) >= CHUNK * 0.6


def test_an_invalid_workload_is_the_strategys_fault():
    workload = seeded_workload(1, 0)
    with pytest.raises(InputError, match="id"):
        search_strategy(honest(), PLAN, st.just(evolve(workload, jobs=workload.jobs * 2)))
