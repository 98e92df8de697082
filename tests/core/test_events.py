import pytest
from attrs import evolve

from xce.core.core import make_core
from xce.model.decisions import Allocation, Share
from xce.model.events import Acknowledge, Finish, Forced, Kill, Modify, Refuse, Requeue, Tick
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.recordings import Snapshot
from xce.model.resources import Host, Queue

ONE, TWO = job_id(1), job_id(2)


def after(core, *events):
    core.apply(events)
    core.begin_round(0)
    core.account()
    core.decide()
    core.end_round()
    return core.observe()


@pytest.fixture
def core():
    """Job 1 runs its second attempt on the only slot, and job 2 pends."""
    core = make_core(Snapshot((Host("n1", (("slots", 1),)),), (Queue("normal"),)))
    after(core, JobSpec(1), JobSpec(2))
    after(core, Refuse(ONE, 1))
    after(core, Acknowledge(ONE, 2))
    return core


@pytest.mark.parametrize(
    "event",
    [
        JobSpec(1, tasks=5),
        Acknowledge(ONE, 2),
        Acknowledge(TWO, 0),
        Refuse(ONE, 2),
        Finish(ONE, 1),
        Finish(TWO, 0),
        Requeue(ONE, 1),
        Forced(ONE, 3),
        Forced(TWO, 2),
        Modify(ONE, priority=5),
        Tick(ONE, (("mem", 5),)),
        Kill(job_id(9)),
    ],
)
def test_a_stale_event_changes_nothing(core, event):
    before = core.snapshot()
    assert after(core, event).states == {}
    assert core.snapshot() == evolve(before, round=4)


def test_a_job_that_has_gone_is_not_submitted_again(core):
    seen = after(core, Finish(ONE, 2), Finish(ONE, 2), JobSpec(1))
    assert seen.states == {ONE: JobState.GONE, TWO: JobState.STARTING}
    assert seen.usage.res_in_use == {"slots": (1,)}


def test_a_requeued_job_keeps_its_place(core):
    seen = after(core, Requeue(ONE, 2))
    assert seen.decisions[0] == (ONE, Allocation((Share(1, (), 1),)))


def test_a_bare_id_means_every_element(core):
    after(core, JobSpec(3, array=(0, 4)))
    gone = after(core, Kill(job_id(3))).states
    assert gone == {job_id(3, 0): JobState.GONE, job_id(3, 4): JobState.GONE}


def test_an_unknown_queue_is_reported(core):
    seen = after(core, JobSpec(3, queue="nowhere"))
    assert seen.states == {}
    assert list(seen.errors) == ["job 3: unknown queue 'nowhere'; the event is ignored"]
