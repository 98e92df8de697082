"""The reference model alone, with expected values worked out from docs/policy.md."""

import pytest
from attrs import evolve

from harness.reference.model import ReferenceModel
from tests.running import said, workload
from xce.controller.controller import initial_snapshot
from xce.model.decisions import Allocation, Share
from xce.model.events import (
    AddHost,
    Finish,
    ForceStart,
    Kill,
    Modify,
    Reconfigure,
    RemoveHost,
    Requeue,
    SetQueueClosed,
)
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.resources import Host
from xce.workload.request_text import parse_request

QUEUES = """
shared = { lic = 1 }
queues = [{ name = "high", priority = 1, preempts = ["normal"] }, { name = "low", priority = -1 }]
"""
TWO = 'hosts = [{ name = "a", slots = 2 }, { name = "b", slots = 2 }]\n' + QUEUES
ONE = 'hosts = [{ name = "a", slots = 4 }]\n' + QUEUES
GANG = "rusage[lic=1] span[ptile=1]"


def job(number, tasks=1, resreq="", **fields):
    return JobSpec(number, tasks=tasks, request=parse_request(resreq), **fields)


def last_round(cluster, *rounds):
    model = ReferenceModel(initial_snapshot(workload(cluster)))
    return [model.round(time, events) for time, events in enumerate(rounds)][-1]


def decided(cluster, *rounds):
    return said(last_round(cluster, *rounds))


def test_candidates_stay_in_order_for_as_long_as_the_job_fits():
    running = [job(1), job(2, 2), job(3)]
    assert decided(ONE, running, [job(4, 2, queue="high")]) == [
        "2 PREEMPT for job 4",
        "4 DISPATCH a(slots=2)",
    ]
    running = [job(1), job(2), job(3), job(4, priority=1)]
    assert decided(ONE, running, [job(5, 2, queue="high")])[:2] == [
        "2 PREEMPT for job 5",
        "3 PREEMPT for job 5",
    ]


def test_nobody_is_preempted_in_vain_and_the_reason_is_the_first_one():
    running = [job(1, 2, "rusage[lic=1]"), job(2, 2, queue="low")]
    urgent = job(3, 3, "rusage[lic=1]", queue="high")
    assert decided(ONE, running, [urgent]) == ["3 PEND short of shared lic"]


def test_a_job_that_is_held_back_preempts_nobody():
    full = [job(1, 4)]
    assert decided(ONE, full, [job(2, queue="high", after=(1,))]) == ["2 PEND waiting for job 1"]
    closed = [job(2, queue="high"), SetQueueClosed("high", True)]
    assert decided(ONE, full, closed) == ["2 PEND queue high is closed"]


def test_a_preempted_gang_releases_everything_and_is_not_tried_again():
    limit = 'limits = [{ name = "x", per_queue = ["all"], max = { slots = 9 } }]'
    seen = last_round(TWO + limit, [job(1, 2, GANG)], [job(2, 1, "rusage[lic=1]", queue="high")])
    assert said(seen) == ["1 PREEMPT for job 2", "2 DISPATCH a(slots=1) shared(lic=1)"]
    assert (seen.res_in_use, seen.shared_in_use) == ({"a": {"slots": 1}}, {"lic": 1})
    assert seen.limits == {"limit=x/q=high": {"slots": 1, "jobs": 1}, "limit=x/q=normal": {}}
    assert seen.states == {job_id(1): JobState.PEND, job_id(2): JobState.STARTING}


def test_a_removed_host_stops_every_job_on_it_and_comes_back_last():
    running = [job(1, 2, GANG), job(2), job(3)]
    seen = last_round(TWO, running, [RemoveHost("a")])
    assert said(seen) == ["1 PEND too few hosts", "2 DISPATCH b(slots=1)"]
    assert (seen.res_in_use, seen.shared_in_use) == ({"b": {"slots": 2}}, {})
    again = [RemoveHost("a"), AddHost(Host("a", (("slots", 1),))), job(1, 2, "span[ptile=1]")]
    assert decided(TWO, again) == ["1 DISPATCH b a(slots=1)"]


def test_a_job_is_pending_from_the_moment_that_it_loses_its_host():
    events = [RemoveHost("a"), Finish(job_id(1), 1), Modify(job_id(1), tasks=2)]
    assert decided(TWO, [job(1)], events) == ["1 DISPATCH b(slots=2)"]


def test_a_snapshot_s_removed_host_keeps_its_place():
    initial = evolve(initial_snapshot(workload(TWO)), removed=(0,))
    forced = ForceStart(job_id(1), 1, Allocation((Share(2, (), 0b10),)))
    seen = ReferenceModel(initial).round(0, [job(1), job(2), forced])
    assert said(seen) == ["1 DISPATCH b(slots=2)", "2 PEND b short of slots"]


def test_exclusivity_works_both_ways_and_is_a_class_of_its_own():
    jobs = [job(1), job(2, exclusive=True), job(3, exclusive=True), job(4), job(5)]
    assert decided(TWO, jobs) == [
        "1 DISPATCH a(slots=1)",
        "2 DISPATCH b(slots=1)",
        "3 PEND a b exclusive",
        "4 DISPATCH a(slots=1)",
        "5 PEND a short of slots; b exclusive",
    ]


def test_a_throttle_holds_back_only_its_own_array():
    twins = [job(number, array=(1, 2), throttle=1) for number in (1, 2)]
    assert [line.split()[:2] for line in decided(ONE, twins)] == [
        ["1[1]", "DISPATCH"],
        ["1[2]", "PEND"],
        ["2[1]", "DISPATCH"],
        ["2[2]", "PEND"],
    ]


@pytest.mark.parametrize(
    ("events", "awaited"),
    [
        ([Finish(job_id(1, 1), 1)], 1),
        ([Finish(job_id(1, 1), 1), Requeue(job_id(1, 2), 1)], 1),
        ([Kill(job_id(1))], 2),
        ([Kill(job_id(1)), job(2), Kill(job_id(2))], None),
    ],
)
def test_a_job_waits_until_the_others_have_come_and_wholly_gone(events, awaited):
    expected = f"3 PEND waiting for job {awaited}" if awaited else "3 DISPATCH a(slots=1)"
    assert decided(ONE, [job(1, array=(1, 2)), job(3, after=(1, 2))], events)[-1] == expected


@pytest.mark.parametrize(
    ("select", "holds"),
    [
        *(("type==local", True), ("model==any", True), ("model==local", False)),
        *(("swap==7", True), ("defined(swap)", True), ("lic==1", True), ("lic>1", False)),
    ],
)
def test_select_additions(select, holds):
    cluster = 'hosts = [{ name = "a", slots = 1, swp = 7 }]\n' + QUEUES
    assert ("DISPATCH" in decided(cluster, [job(1, 1, f"select[{select}]")])[0]) == holds


def test_select_follows_a_shared_total():
    waiting = [job(1, 1, "select[lic>1]")]
    assert decided(ONE, waiting, [Reconfigure(shared=(("lic", 2),))]) == ["1 DISPATCH a(slots=1)"]
