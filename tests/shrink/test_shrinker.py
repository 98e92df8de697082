"""The shrinker against plain predicates, with no scheduler."""

from itertools import pairwise
from unittest.mock import Mock

import pytest
from attrs import evolve

from harness.shrink import bulk, reduction, removal
from harness.shrink.editable import editable_fields, edited, renamed
from harness.shrink.order import size_of, size_text, sort_key
from harness.shrink.shrinker import shrink
from strategies.decoder import seeded_workload
from strategies.features import ALL_FEATURES, ONLY_DRAWN, Feature, features_of
from tests.running import live, said, workload
from xce.model.events import AddHost, Kill
from xce.model.jobs import JobSpec, number_of
from xce.model.resources import Host, Queue
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.validation import validate
from xce.workload.values import Job, Workload


def shrunk(text, still_fails, **options):
    start = workload(text)
    assert still_fails(start)
    return shrink(start, still_fails, **options).workload


def slots(case):
    return sum(dict(host.attributes).get("slots", 0) for host in case.hosts)


def test_no_edit_changes_nothing():
    for index in range(30):
        case = seeded_workload(1, index)
        queues = tuple(queue for queue in case.queues if queue != Queue("normal"))
        assert edited(case, {}) == evolve(case, queues=queues)


def test_whatever_always_fails_shrinks_to_nothing():
    for index in range(30):
        assert shrink(seeded_workload(2, index), lambda _: True).workload == Workload()


@pytest.mark.parametrize("feature", sorted(ALL_FEATURES - ONLY_DRAWN))
def test_each_feature_shrinks_through_new_and_ever_simpler_files(feature):
    generated = (seeded_workload(3, index) for index in range(1000))
    start = next(case for case in generated if feature in features_of(case))
    tried, kept = [], [start]

    def has_it(case):
        tried.append(case)
        return feature in features_of(case)

    result = shrink(start, has_it, on_progress=kept.append)
    assert len(set(tried)) == len(tried)
    assert all(parse_workload(workload_text(case), "tried") == case for case in tried[-8:])
    keys = list(map(sort_key, kept))
    assert keys == sorted(set(keys), reverse=True)
    assert result.workload == kept[-1]
    size = size_of(result.workload)
    assert size.jobs <= 1 + (feature is Feature.DEPENDENCIES)
    assert max(size.hosts, size.events, size.limits) <= 1


def test_a_number_stops_at_its_threshold():
    case = shrunk(
        "jobs = [{ id = 9, tasks = 70000 }]", lambda w: sum(j.spec.tasks for j in w.jobs) > 776
    )
    assert case == workload("jobs = [{ id = 1, tasks = 777 }]")


def test_a_capacity_and_its_demand_go_down_together():
    def fills(case):
        return bool(case.jobs) and case.jobs[0].spec.tasks == slots(case)

    case = shrunk("hosts = [{ name = 'a', slots = 96 }]\njobs = [{ id = 4, tasks = 96 }]", fills)
    assert case == workload("hosts = [{ name = 'n1', slots = 1 }]\njobs = [{ id = 1 }]")


def test_times_keep_only_their_order():
    def killed_while_it_runs(case):
        return any(
            isinstance(event.action, Kill)
            and number_of(event.action.job) == job.spec.number
            and job.spec.submit < event.at < job.spec.submit + (job.runtime or 0)
            for job in case.jobs
            for event in case.events
        )

    text = "jobs = [{ id = 7, submit = 5000, runtime = 900 }]\nevents = [{ at = 5300, kill = 7 }]"
    expected = "jobs = [{ id = 1, runtime = 2 }]\nevents = [{ at = 1, kill = 1 }]"
    assert shrunk(text, killed_while_it_runs) == workload(expected)


def test_a_name_stays_only_if_it_matters():
    text = "jobs = [{ id = 5, user = 'ann', project = 'web' }, { id = 8, user = 'ben' }]"
    two_users = shrunk(text, lambda w: len({job.spec.user for job in w.jobs}) > 1)
    assert sorted(job.spec.user for job in two_users.jobs) == ["u1", "user"]
    ann = shrunk(text, lambda w: any(job.spec.user == "ann" for job in w.jobs))
    assert ann == workload("jobs = [{ id = 1, user = 'ann' }]")


def test_a_request_keeps_only_the_part_that_matters():
    request = "{rusage[mem=1G]} || {1*{span[ptile=2]} + 3*{select[ssd && gpu>2] rusage[mem=8G]}}"
    case = shrunk(
        f"jobs = [{{ id = 1, resreq = '{request}' }}]", lambda w: "ssd" in workload_text(w)
    )
    assert case == workload("jobs = [{ id = 1, resreq = 'select[ssd]' }]")


def test_hosts_merge():
    case = shrunk("hosts = [{ name = 'h[1-12]', slots = 1 }]", lambda w: slots(w) >= 12)
    assert case == workload("hosts = [{ name = 'n1', slots = 12 }]")


def test_a_backlog_becomes_one_array():
    jobs = ", ".join(f"{{ id = {n}, submit = {n}, tasks = {n} }}" for n in range(1, 30))
    case = shrunk(f"jobs = [{jobs}]", lambda w: size_of(w).jobs > 20)
    assert case == workload("jobs = [{ id = 1, array = '1-21' }]")


def test_two_needles_among_thousands_take_few_checks():
    start = workload("hosts = [{ name = 'n[1-1000]', slots = 8 }]\njobs = [{ id = 1 }]")
    plain = start.jobs[0]
    jobs = (evolve(plain, spec=evolve(plain.spec, number=n, tasks=n)) for n in range(1, 4001))
    has_both = Mock(side_effect=lambda w: {1234, 3210} <= {j.spec.tasks for j in w.jobs})
    result = shrink(evolve(start, jobs=tuple(jobs)), has_both)
    assert size_text(result.workload) == "2 jobs, 0 hosts"
    assert has_both.call_count < 200


def test_nothing_after_the_failing_round_is_tried():
    tried = []
    text = "jobs = [{ id = 1, runtime = 99 }, { id = 2, submit = 50 }]"
    text += "\nevents = [{ at = 60, kill = 1 }]"
    shrink(workload(text), lambda w: tried.append(w) or bool(w.jobs), failed_at=10)
    assert tried[0] == workload("jobs = [{ id = 1 }]")


def test_ctrl_c_keeps_the_best_so_far():
    start, failed = seeded_workload(1, 0), []

    def fails(case):
        if len(failed) == 2:
            raise KeyboardInterrupt
        if case.jobs:
            failed.append(case)
        return bool(case.jobs)

    result = shrink(start, fails)
    assert (result.workload, result.interrupted) == (failed[-1], True)
    assert sort_key(result.workload) < sort_key(start)


def test_a_huge_workload_is_cut_down_before_its_details_are_looked_at(monkeypatch):
    def few_fields(workload):
        assert len(workload.jobs) <= 60
        return editable_fields(workload)

    for module in reduction, bulk:
        monkeypatch.setattr(module, "MOST_IN_DETAIL", 60)
        monkeypatch.setattr(module, "editable_fields", few_fields)
    jobs = tuple(Job(JobSpec(number, number), 500) for number in range(1, 201))
    huge = Workload(hosts=(Host("a", ()), Host("b", ())), jobs=jobs)
    shrunk = shrink(huge, lambda w: {1, 200} <= {j.spec.number for j in w.jobs}, failed_at=200)
    assert [job.spec.number for job in shrunk.workload.jobs] == [1, 200]


def test_a_workload_stays_valid_without_any_one_part():
    for index in range(60):
        case = seeded_workload(4, index)
        for kind in removal.JOBS, removal.HOSTS, removal.LIMITS:
            for item in kind.items(case)[:12]:
                validate(kind.without(case, [item]))
        for at, event in enumerate(case.events):
            if not isinstance(event.action, AddHost):  # other events may name the host
                validate(removal.without_events(case, [at]))


def test_a_queue_stops_preempting_one_that_no_longer_ranks_below_it():
    case = workload('queues = [{ name = "high", priority = 1, preempts = ["normal"] }]')
    assert renamed(case, "queue", {"high": "normal"}).queues == (Queue("normal", 1),)


def test_a_cut_keeps_a_later_job_that_another_waits_for():
    case = workload(
        "jobs = [{ id = 1, after = [2] }, { id = 2, submit = 9 }, { id = 3, submit = 9 }]"
    )
    cut = reduction.Reduction(case, lambda _: True)
    removal.cut_after(cut, 0)
    assert cut.best.jobs == case.jobs[:2]


def happens(text):
    return lambda case: any(text in line for seen in live(text_of(case))[0] for line in said(seen))


def text_of(case):
    return workload_text(case).partition("\n")[2]


ONE_SLOT = 'hosts = [{ name = "n1", slots = 1 }]\n'


@pytest.mark.parametrize(
    ("start", "line", "expected"),
    [
        (
            ONE_SLOT + "jobs = [{ id = 1, run_limit = 5 }, { id = 2, submit = 1 }]",
            None,
            ONE_SLOT + "jobs = [{ id = 1, runtime = 1 }, { id = 2 }]",
        ),
        (
            ONE_SLOT + "jobs = [{ id = 1 }, { id = 2, after = [1] }, { id = 3, after = [2] }]",
            "waiting",
            "jobs = [{ id = 1 }, { id = 2, after = [1] }]",
        ),
        (
            ONE_SLOT
            + 'queues = [{ name = "normal", preempts = ["x"] }, { name = "x", priority = -7 }]\n'
            'jobs = [{ id = 1, queue = "x", exclusive = true }, { id = 2, submit = 4 }]',
            "PREEMPT",
            ONE_SLOT + 'queues = [{ name = "q1", priority = 1, preempts = ["normal"] }]\n'
            'jobs = [{ id = 1 }, { id = 2, submit = 1, queue = "q1" }]',
        ),
    ],
)
def test_a_case_keeps_a_feature_only_if_it_needs_it(start, line, expected):
    def starts_later(case):
        rounds = [said(seen) for seen in live(text_of(case))[0]]
        return any(
            "2 PEND" in "".join(a) and "2 DISPATCH" in "".join(b) for a, b in pairwise(rounds)
        )

    assert shrunk(start, happens(line) if line else starts_later) == workload(expected)


@pytest.mark.parametrize("hosts", [65, 129])
def test_a_failure_that_needs_many_hosts_shrinks_to_just_so_many_in_few_checks(hosts):
    start = workload(f"""
        hosts = [{{ name = "a[1-{hosts}]", slots = 3, ssd = true }},
                 {{ name = "b[1-40]", slots = 2 }}]
        jobs = [{{ id = 1, array = "1-90" }}, {{ id = 2, tasks = {3 * hosts + 70} }}]
    """)

    tried = []

    def needs_many_hosts(case):
        tried.append(case)
        largest = sorted((dict(host.attributes)["slots"] for host in case.hosts), reverse=True)
        return any(sum(largest[: hosts - 1]) < job.spec.tasks <= slots(case) for job in case.jobs)

    result = shrink(start, needs_many_hosts)
    assert result.workload == workload(f"""
        hosts = [{{ name = "n[1-{hosts}]", slots = 1 }}]
        jobs = [{{ id = 1, tasks = {hosts} }}]
    """)
    assert len(tried) < 300


def crowd(count, fields):
    return "jobs = [" + "".join(f"{{ id = {n}, {fields(n)} }}," for n in range(1, count + 1)) + "]"


def rounds_of(case):
    return len(live(text_of(case))[0])


def many_classes(case):
    return len({job.spec.request for job in case.jobs}) > case.tuning.many_classes


@pytest.mark.parametrize(
    ("start", "fails", "expected"),
    [
        (
            "hosts = [{ name = 'a[1-90]', slots = 2 }]\n" + crowd(150, lambda n: f"runtime = {n}"),
            lambda case: min(size_of(case).jobs, slots(case)) > 100,
            "hosts = [{ name = 'n1', slots = 101 }]\njobs = [{ id = 1, array = '1-101' }]",
        ),
        (
            "hosts = [{ name = 'a[1-300]', slots = 1 }]\njobs = [{ id = 1, array = '1-300' }]",
            lambda case: len(case.hosts) == size_of(case).jobs > 256,
            "hosts = [{ name = 'n[1-257]', slots = 1 }]\njobs = [{ id = 1, array = '1-257' }]",
        ),
        (
            ONE_SLOT + crowd(40, lambda n: f"submit = {9 * n}, runtime = 2"),
            lambda case: rounds_of(case) > 64,
            ONE_SLOT + "jobs = [{ id = 1, refusals = 64 }]",
        ),
        (
            crowd(140, lambda n: f"resreq = 'rusage[mem={n}]'"),
            many_classes,
            "tuning = { many_classes = 1 }\n"
            "jobs = [{ id = 1, resreq = 'rusage[mem=1]' }, { id = 2 }]",
        ),
    ],
    ids=["hosts pool", "counts keep step", "rounds", "a threshold"],
)
def test_a_crowd_stays_only_if_nothing_else_will_do(start, fails, expected):
    fails = Mock(side_effect=fails)
    assert workload_text(shrunk(start, fails)) == workload_text(
        parse_workload(f"format = 2\n{expected}", "")
    )
    assert fails.call_count < 250


def test_the_details_of_a_needed_crowd_take_few_checks():
    fails = Mock(side_effect=lambda case: len({job.spec.tasks for job in case.jobs}) > 300)
    case = shrunk(crowd(340, lambda n: f"tasks = {n * n}, submit = {n % 7}"), fails)
    assert sorted(job.spec.tasks for job in case.jobs) == list(range(1, 302))
    assert fails.call_count < 300
