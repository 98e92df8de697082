from collections import Counter

import pytest

from harness.check.marks import SHARES, Mark
from harness.check.tracking import marks_of
from harness.reference.model import ReferenceModel
from strategies.decoder import seeded_workload
from tests.running import workload
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.plain import plain
from xce.normal.memory import MemoryScheduler, MemoryTransport

SAMPLE_SIZE = 500


def marks(played, view=lambda seen: seen):
    controller = Controller(played)
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    rounds = [(events, view(scheduler.driver.observe())) for events in play(controller, scheduler)]
    model = ReferenceModel(controller.initial)
    for events, seen in rounds:
        model.round(seen.time, events)
    return marks_of(played, rounds, model.effort.marks)


def test_generated_workloads_hit_every_mark_and_are_contended():
    hits = Counter(mark for i in range(SAMPLE_SIZE) for mark in marks(seeded_workload(0, i)))
    hits.update(mark for i in range(5) for mark in marks(seeded_workload(0, i, size=16)))
    assert [mark for mark in Mark if not hits[mark]] == []
    assert [mark for mark, share in SHARES.items() if hits[mark] < share * SAMPLE_SIZE] == []


@pytest.mark.parametrize("view", [plain, lambda seen: plain(seen)._replace(states=None)])
def test_plain_observations_give_the_same_marks_even_without_states(view):
    for index in range(30):
        assert marks(seeded_workload(0, index), view) == marks(seeded_workload(0, index))


HOST = 'hosts = [{ name = "a", slots = 2 }]\n'
JOB = "jobs = [{ id = 1, tasks = 2, runtime = 5 }]\n"
SECOND_WAITS = "jobs = [{ id = 1, tasks = 2, runtime = 5 }, { id = 2, runtime = 5 }]\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (JOB, ""),
        (SECOND_WAITS, "pend-host-resource pend-then-start"),
        (
            SECOND_WAITS + "events = [{ at = 1, force = 2, hosts = { a = 1 } }]",
            "pend-host-resource reconstructed forced-over-capacity",
        ),
        (SECOND_WAITS + "events = [{ at = 1, kill = 2 }]", "pend-host-resource killed-pending"),
        (JOB + "events = [{ at = 1, kill = 1 }]", "killed-running"),
        (JOB + "events = [{ at = 1, requeue = 1 }]", "requeued restarted-at-once"),
        (
            JOB + 'events = [{ at = 1, update_host = { name = "a", slots = 1 } }]',
            "host-shrunk-under-usage",
        ),
        (JOB + 'events = [{ at = 1, update_host = { name = "a", slots = 2 } }]', ""),
        (
            JOB + "[[events]]\nat = 1\nreconfigure.limits = [{ name = 'x', max = { slots = 1 } }]",
            "reconfigured-under-load limit-lowered-under-usage",
        ),
        ("jobs = [{ id = 1, runtime = 5, ack_delay = 9 }]", "ended-before-ack"),
        ("jobs = [{ id = 1, runtime = 5, ack_delay = 3, tick = 2 }]", "late-ack only-ticks"),
        ("jobs = [{ id = 1, runtime = 5, repeat = 1 }]", "repeated-submit repeated-finish"),
        ("jobs = [{ id = 1, runtime = 0 }]", "same-time"),
        ("jobs = [{ id = 1, runtime = 5, run_limit = 5 }]", "run-limit-reached"),
        ("jobs = [{ id = 1, runtime = 5, run_limit = 6 }]", ""),
        ("jobs = [{ id = 1, exclusive = true }, { id = 2 }]", "pend-exclusive"),
        ("jobs = [{ id = 1, array = '1-2%1' }]", "pend-throttled"),
        (
            "jobs = [{ id = 1, after = [2] }, { id = 2, submit = 1 }]",
            "pend-waiting awaited-unsubmitted overtaking",
        ),
        (
            "jobs = [{ id = 1 }, { id = 2 }]\nevents = [{ at = 1, remove_host = 'a' }]",
            "host-removed-under-job host-removed-under-several pend-too-few-hosts"
            " class-failed-again",
        ),
        (
            "queues = [{ name = 'high', priority = 1, preempts = ['normal'] }]\n"
            "jobs = [{ id = 1 }, { id = 2 }, { id = 3, submit = 1, queue = 'high' }]",
            "preempted candidate-spared same-time pend-host-resource",
        ),
    ],
)
def test_a_small_workload_has_exactly_its_marks(text, expected):
    assert marks(workload(HOST + text)) == set(expected.split())
