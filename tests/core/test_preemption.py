"""Preemption. Each expected value is worked out from the four steps in docs/policy.md."""

import pytest

from tests.running import both, frames_of, live, recording_of, replayed, said, workload
from xce.controller.controller import Controller, play
from xce.core.core import Core, make_core, standard_plugins
from xce.core.plugins import Plugin
from xce.core.trace_builder import RoundTracer
from xce.model.decisions import Allocation, Preemption
from xce.model.events import Acknowledge, Requeue
from xce.model.formatting import outcome_text
from xce.model.jobs import JobState, job_id, job_label
from xce.model.plain import plain, plain_outcome
from xce.normal.memory import MemoryScheduler, MemoryTransport

QUEUES = 'queues = [{ name = "high", priority = 1, preempts = ["normal"] }]\n'
ONE_VICTIM = f"""{QUEUES}
    hosts = [{{ name = "n1", slots = 4 }}]
    jobs = [
      {{ id = 1, runtime = 60 }},
      {{ id = 2, runtime = 60, tasks = 2 }},
      {{ id = 3, runtime = 60 }},
      {{ id = 4, runtime = 10, tasks = 2, queue = "high", submit = 5 }},
    ]
"""


def story(text):
    return [(seen.time, said(seen)) for seen in both(text)]


def test_no_victim_is_needless_and_it_runs_afresh():
    assert story(ONE_VICTIM)[1:] == [
        (5, ["2 PREEMPT for job 4", "4 DISPATCH n1(slots=2)"]),
        (5, ["2 PEND n1 short of slots"]),
        (15, ["2 DISPATCH n1(slots=2)"]),
        (60, []),
        (75, []),
    ]


def test_nobody_is_preempted_for_a_job_that_still_cannot_start():
    # With job 1 released it would be short of mem alone. It keeps the reason that it had.
    assert story(f"""{QUEUES}
        hosts = [{{ name = "n1", slots = 1, mem = 1 }}]
        jobs = [{{ id = 1 }}, {{ id = 2, queue = "high", submit = 1, resreq = "rusage[mem=2]" }}]
    """)[1:] == [(1, ["2 PEND n1 short of mem; n1 short of slots"])]


def test_a_job_without_hope_gets_some_when_its_equal_ends():
    assert story(f"""{QUEUES}
        hosts = [{{ name = "n1", slots = 2 }}]
        jobs = [
          {{ id = 1, queue = "high", runtime = 9 }},
          {{ id = 2 }},
          {{ id = 3, queue = "high", submit = 1, tasks = 2 }},
        ]
    """)[1:3] == [
        (1, ["3 PEND n1 short of slots"]),
        (9, ["2 PREEMPT for job 3", "3 DISPATCH n1(slots=2)"]),
    ]


def test_victims_come_in_the_policys_order_from_the_queues_named():
    # The order is 4 (queue), 3 (priority), 1, 2. Job 4's queue is not named. Job 3 can stay.
    assert story("""
        queues = [
          { name = "high", priority = 2, preempts = ["normal"] }, { name = "safe", priority = 1 },
        ]
        hosts = [{ name = "n1", slots = 4 }]
        jobs = [
          { id = 1 }, { id = 2 }, { id = 3, priority = 5 }, { id = 4, queue = "safe" },
          { id = 5, queue = "high", submit = 1, tasks = 2 },
        ]
    """)[1] == (1, ["1 PREEMPT for job 5", "2 PREEMPT for job 5", "5 DISPATCH n1(slots=2)"])


def test_a_gang_releases_everything_once():
    seen = both(f"""{QUEUES}
        shared = {{ lic = 2 }}
        hosts = [{{ name = "n[1-2]", slots = 2, mem = 4 }}]
        limits = [
          {{ name = "all", max = {{ slots = 9 }} }},
          {{ name = "node", per_host = ["all"], max = {{ mem = 4 }} }},
        ]
        jobs = [
          {{ id = 1, tasks = 2, resreq = "rusage[mem=3,lic=2] span[ptile=1]" }},
          {{ id = 2, queue = "high", submit = 1, runtime = 1, resreq = "rusage[lic=1]" }},
        ]
        events = [{{ at = 2, kill = 1 }}]
    """)
    assert said(seen[1]) == ["1 PREEMPT for job 2", "2 DISPATCH n1(slots=1) shared(lic=1)"]
    assert seen[1].res_in_use == {"n1": {"slots": 1}}
    assert seen[1].shared_in_use == {"lic": 1}
    assert seen[1].limits == {"limit=all": {"jobs": 1, "slots": 1}, "limit=node/h=n1": {"jobs": 1}}
    assert seen[1].states == {job_id(1): JobState.PEND, job_id(2): JobState.STARTING}
    assert (seen[-1].res_in_use, seen[-1].shared_in_use, seen[-1].limits) == ({}, {}, {})


SURPLUS = """
    queues = [
      { name = "top", priority = 2 },
      { name = "high", priority = 1, preempts = ["normal"] },
      { name = "equal", priority = 1 },
    ]
    hosts = [{ name = "n1", slots = 3 }]
    jobs = [
      { id = 1, tasks = 3 },
      { id = 2, queue = "equal", submit = 1 },
      { id = 3, queue = "high", submit = 1 },
      { id = 4, queue = "equal", submit = 1 },
    ]
"""


def test_a_class_that_failed_is_tried_again_on_what_a_preemption_leaves():
    assert story(SURPLUS)[1][1] == [
        "2 PEND n1 short of slots",
        "1 PREEMPT for job 3",
        "3 DISPATCH n1(slots=1)",
        "4 DISPATCH n1(slots=1)",
    ]


@pytest.mark.parametrize("many_classes", [0, 128])
def test_the_shortcuts_of_a_run_without_pends_lose_no_preemption(many_classes):
    controller = Controller(workload(f"tuning = {{ many_classes = {many_classes} }}\n{SURPLUS}"))
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    scheduler.driver.core.reports_pends = False
    assert [said(plain(scheduler.driver.observe())) for _ in play(controller, scheduler)][1:] == [
        ["1 PREEMPT for job 3", "3 DISPATCH n1(slots=1)", "4 DISPATCH n1(slots=1)"],
        ["2 DISPATCH n1(slots=1)"],
    ]


def test_a_victim_waits_for_the_next_round_though_it_fits_elsewhere():
    assert story(f"""{QUEUES}
        hosts = [{{ name = "n[1-2]", slots = 1 }}]
        jobs = [{{ id = 1 }}, {{ id = 2, queue = "high", submit = 1, resreq = "hname==n1" }}]
    """)[1:] == [
        (1, ["1 PREEMPT for job 2", "2 DISPATCH n1(slots=1)"]),
        (1, ["1 DISPATCH n2(slots=1)"]),
    ]


def test_a_finish_that_a_preemption_overtakes_leaves_no_job_behind():
    seen = both(f"""{QUEUES}
        hosts = [{{ name = "n1", slots = 1 }}]
        jobs = [{{ id = 1 }}, {{ id = 2, queue = "high", submit = 1, runtime = 5 }}]
        events = [{{ at = 1, finish = 1, mid_round = true }}]
    """)
    assert seen[2].states[job_id(1)] is JobState.GONE
    assert seen[-1].res_in_use == {}


def test_the_trace_names_each_victim_and_why():
    tracer = RoundTracer(lambda: core.table.jobs.values())
    controller = Controller(workload(ONE_VICTIM))
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    core, rounds = scheduler.driver.core, play(controller, scheduler)
    core.tracer = tracer
    next(rounds), next(rounds)
    search = tracer.attempts[job_id(4)]
    victims = [
        (job_label(job), outcome_text(plain_outcome(why, ["n1"])))
        for job, why in search.preemption.victims
    ]
    # With jobs 1 and 2 back, n1 could take one of its two tasks.
    assert (len(search.preemption.candidates), victims) == (3, [("2", "PEND too few hosts")])
    assert [part.outcome for part in search.parts] == [search.outcome]
    assert isinstance(search.outcome, Allocation)


def test_a_plugin_error_in_the_search_leaves_no_victim():
    class Failing(Plugin):
        def charge(self, job_class, allocation, sign):
            if sign < 0 and job_class.tasks == 2 and not failed:
                failed.append(True)
                raise ValueError("no")

    failed = []
    seen, _ = live(ONE_VICTIM, lambda start: Core(start, [Failing(), *standard_plugins()]))
    assert (said(seen[1]), seen[1].res_in_use) == ([], {"n1": {"slots": 4}})
    assert seen[1].errors == ["job 4: plugin error: ValueError: no"]


def rewritten(change):
    """`ONE_VICTIM` replayed with its round of the preemption changed, and without digests."""
    start, *rounds = frames_of(live(ONE_VICTIM)[1])
    rounds[1] = change(rounds[1])
    return replayed(recording_of([start, *(each._replace(digest=None) for each in rounds)]))


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_stop_filed_before_its_round_is_reconstructed(acknowledged):
    early = [Requeue(job_id(2), 1), *[Acknowledge(job_id(4), 1)] * acknowledged]
    again = rewritten(lambda old: old._replace(events=[*old.events, *early]))
    assert not any(each.mismatch for each in again)
    seen = plain(again[1].observation)
    assert said(seen) == ["2 PREEMPT for job 4", "4 DISPATCH n1(slots=2)"]
    assert seen.reconstructed == 1 + acknowledged


def test_the_sim_decides_afresh_and_then_follows_the_recording():
    def other_victims(old):
        theirs = [(job_id(n), Preemption(job_id(4))) for n in (1, 3)]
        return old._replace(decisions=[*theirs, old.decisions[-1]])

    again = rewritten(other_victims)
    assert again[1].mismatch.own == (job_id(2), Preemption(job_id(4)))
    assert again[1].observation.reconstructed == 0
    following = plain(again[2].observation)
    assert said(following) == ["1 PEND n1 short of slots"]
    assert following.res_in_use == {"n1": {"slots": 4}}
