import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.check.checker import Checker
from harness.check.drawing import Drawer
from harness.check.investigation import investigate
from harness.check.plan import SearchPlan
from harness.check.playing import job_count
from harness.check.search import search
from harness.check.side_by_side import Check
from harness.shrink.shrinker import shrink, upcoming
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from strategies.features import ALL_FEATURES
from tests.running import workload


@pytest.fixture
def slow(tmp_path, monkeypatch):
    monkeypatch.setenv("MEETING_PLACE", str(tmp_path))

    @contextmanager
    def checker(name, width):
        target = f"tests.check.slow_targets:{name}"
        with Checker(Subject(live=target, replay=target, properties=("accounting",))) as one:
            one.side_by_side.width = width
            yield one

    return checker


def test_runs_overlap(slow):
    with slow("Meets", 3) as checker:
        result = search(checker, SearchPlan(1, 3))
    assert (result.status, result.coverage.workloads) == (0, 3)


def test_shrinking_side_by_side_ends_where_one_at_a_time_does(slow):
    jobs = "jobs = [{ id = 1 }, { id = 2 }, { id = 3 }]"
    given = workload('hosts = [{ name = "n1", slots = 2 }]\n' + jobs)
    steps, expected = [], []
    with slow("Miscounts", 6) as checker:
        failure = investigate(checker, given, checker.check(given), "a test", steps.append)
        with Checker(checker.subject, in_threads=False) as plain:
            investigate(plain, given, plain.check(given), "a test", expected.append)
    assert steps == expected
    assert steps[-1] == failure.workload
    assert job_count(failure.workload) == 2


def test_a_run_that_nobody_wants_is_stopped(slow, tmp_path):
    with slow("Waits", 1) as checker:
        checker.side_by_side.expect([Check(seeded_workload(1, 0, checker.targets.features))])
        while not (begun := list(tmp_path.iterdir())):
            time.sleep(0.01)
    assert not Path("/proc", begun[0].name).exists()


def test_the_shrinker_asks_for_what_it_foresaw():
    given, asked = seeded_workload(1, 3), {}

    def still_fails(candidate):
        asked[candidate] = job_count(candidate) > 1
        return asked[candidate]

    shrink(given, still_fails)
    order = list(asked)
    at = next(at for at in range(len(order)) if not (asked[order[at]] or asked[order[at + 1]]))
    answers = {candidate: asked[candidate] for candidate in order[:at]}
    assert upcoming(given, answers, 3, None) == order[at : at + 3]


def test_a_slow_target_gets_small_workloads():
    usual, small = [], []
    Drawer(SearchPlan(1), ALL_FEATURES).run(range(20), usual.append)
    Drawer(SearchPlan(1), ALL_FEATURES, keeps_small=True).run(range(20), small.append)
    assert max(job_count(one.workload) for one in usual) > 16
    assert max(job_count(one.workload) for one in small) <= 16
    assert len({one.workload for one in small}) == 20
