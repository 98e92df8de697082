from io import BytesIO

import pytest

from harness.commands.run_command import schedule_of
from tests.running import frames_of, live, workload
from xce.model.events import Acknowledge, Finish, Forced, Kill, Refuse, Requeue, Tick
from xce.model.jobs import JobSpec, job_id

HOST = 'hosts = [{ name = "n1", slots = 1 }]\n'
ONE = job_id(1)


def rounds(text):
    """Each round's time and events, with a submission as its job number."""
    return [
        (frame.time, [e.number if isinstance(e, JobSpec) else e for e in frame.events])
        for frame in frames_of(live(HOST + text)[1])[1:]
    ]


def test_completions_then_submissions_then_other_events():
    assert rounds("""
        jobs = [{ id = 1, runtime = 5 }, { id = 2, submit = 5 }]
        events = [{ at = 5, kill = 2 }]
    """) == [(0, [1]), (5, [Acknowledge(ONE, 1), Finish(ONE, 1), 2, Kill(job_id(2))])]


def test_runtime_zero_brings_another_round_at_the_same_time():
    assert rounds("jobs = [{ id = 1, runtime = 0 }]") == [
        (0, [1]),
        (0, [Acknowledge(ONE, 1), Finish(ONE, 1)]),
    ]


def test_late_answers_and_repeats():
    assert rounds("jobs = [{ id = 1, ack_delay = 2, refusals = 1, repeat = 1 }]") == [
        (0, [1]),
        (1, [1]),
        (2, [Refuse(ONE, 1)]),
        (3, [Refuse(ONE, 1)]),
        (4, [Acknowledge(ONE, 2)]),
        (5, [Acknowledge(ONE, 2)]),
    ]


def test_a_runtime_counts_from_the_dispatch_however_late_the_answer():
    assert rounds("jobs = [{ id = 1, runtime = 5, ack_delay = 2 }]")[1:] == [
        (2, [Acknowledge(ONE, 1)]),
        (5, [Finish(ONE, 1)]),
    ]


def test_a_requeue_cancels_the_completion():
    seen = rounds("jobs = [{ id = 1, runtime = 5 }]\nevents = [{ at = 3, requeue = 1 }]")
    assert seen[1:] == [
        (3, [Acknowledge(ONE, 1), Requeue(ONE, 1)]),
        (8, [Acknowledge(ONE, 2), Finish(ONE, 2)]),
    ]


def test_the_run_ends_when_only_ticks_are_left():
    seen = rounds("jobs = [{ id = 1, tick = 2 }, { id = 2, submit = 3 }]")
    assert [time for time, _ in seen] == [0, 2, 3]
    assert seen[1][1][-1] == Tick(ONE, (("seconds", 2),))


def test_an_event_sent_during_a_round_is_filed_under_the_next():
    seen = rounds("jobs = [{ id = 1 }]\nevents = [{ at = 0, kill = 1, mid_round = true }]")
    assert seen == [(0, [1]), (0, [Kill(ONE)])]


def forced(then):
    return f"""
        jobs = [{{ id = 1, tasks = 2 }}]
        events = [{{ at = 5, force = 1, hosts = {{ n1 = 2 }} }}, {{ at = 5, {then} }}]
    """


@pytest.mark.parametrize(("then", "kind"), [("finish = 1", Finish), ("requeue = 1", Requeue)])
def test_an_event_at_the_instant_of_a_forced_start_names_that_attempt(then, kind):
    assert rounds(forced(then))[1:] == [(5, [Forced(ONE, 1), kind(ONE, 1)])]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (forced("kill = 1"), "1,0,5,5,2,COMPLETED_KILLED,n1:2"),
        (forced("modify = 1, tasks = 3"), "1,0,5,,2,RUNNING,n1:2"),
        (
            "jobs = [{ id = 1, refusals = 1, ack_delay = 5 }]\n"
            "events = [{ at = 2, modify = 1, tasks = 3 }]",
            "1,0,5,,1,RUNNING,n1:1",
        ),
        (
            "jobs = [{ id = 1 }]\nevents = [{ at = 0, modify = 1, tasks = 3, mid_round = true }]",
            "1,0,0,,1,RUNNING,n1:1",
        ),
        (
            "jobs = [{ id = 1, tasks = 2 }]\n"
            "events = [{ at = 0, modify = 1, tasks = 1, mid_round = true }]",
            "1,0,0,,1,RUNNING,n1:1",
        ),
    ],
)
def test_its_books_agree_with_what_the_scheduler_made_of_an_event(text, row):
    table = BytesIO()
    schedule_of(workload(HOST + text), None, keep_jobs=True).write_csv(table)
    assert table.getvalue().decode().splitlines()[1:] == [row]
