import pickle

import pytest
from attrs import evolve
from attrs.exceptions import FrozenInstanceError

from xce.model.errors import InputError
from xce.model.events import AddHost, Kill, Modify, Reconfigure, Tick
from xce.model.fields import amended, unchecked
from xce.model.jobs import JobSpec
from xce.model.recordings import Snapshot
from xce.model.resources import Host, Limit, Queue
from xce.workload.validation import validate
from xce.workload.values import Job, Probes, Quirks, Timed, Workload

WRONG = {
    "tasks: expected at least 1, not 0": lambda: JobSpec(1, tasks=0),
    "tasks: expected at least 1, not -1": lambda: evolve(JobSpec(1), tasks=-1),
    "number: expected a whole number, not true": lambda: JobSpec(True),
    "user: expected a name of 1 to": lambda: JobSpec(1, user=""),
    "request: expected a request": lambda: JobSpec(1, request="rusage[mem=1]"),
    "array: index 1 is there twice": lambda: JobSpec(1, array=(1, 1)),
    "attributes: slots: expected at least 0": lambda: Host("a", (("slots", -1),)),
    "attributes: expected (name, value) pairs": lambda: Host("a", ("slots", 4)),
    "attributes: a name is there twice": lambda: Host("a", (("x", 1), ("x", "y"))),
    "closed: expected true or false, not 1": lambda: Queue("q", closed=1),
    "max: jobs: expected a whole number, not 1.5": lambda: Limit("l", (("jobs", 1.5),)),
    "users: expected a list": lambda: Limit("l", (("jobs", 1),), users="ann"),
    "runtime: expected at least 0": lambda: Job(JobSpec(1), -1),
    "tick: expected a whole number": lambda: Quirks(tick=None),
    "action: expected an event": lambda: Timed(0, JobSpec(1)),
    "alter_how: expected one of any, details": lambda: Probes(alter_how="lost"),
    "jobs: expected each to be a Job, not a JobSpec": lambda: Workload(jobs=(JobSpec(1),)),
    "queues: expected each to be a Queue, not a str": lambda: Snapshot((), ("normal",)),
    "job: expected a whole number": lambda: Kill("7"),
    "used: mem: expected at least 0": lambda: Tick(1, (("mem", -1),)),
    "priority: expected a whole number": lambda: Modify(1, priority="high"),
    "host: expected a Host": lambda: AddHost("n1"),
    "limits: expected a list": lambda: Reconfigure(limits=3),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_value_is_refused_with_its_field(message):
    with pytest.raises(InputError) as caught:
        WRONG[message]()
    assert str(caught.value).startswith(message)


def test_lists_mappings_and_unsorted_pairs_give_the_same_value():
    host = Host("a", (("mem", 8), ("slots", 4)))
    assert Host("a", {"slots": 4, "mem": 8}) == Host("a", [("slots", 4), ("mem", 8)]) == host
    assert hash(Workload(hosts=[host])) == hash(Workload(hosts=(host,)))


def test_an_unchecked_value_is_an_ordinary_one():
    spec = unchecked(JobSpec)(1, tasks=2)
    assert type(spec) is JobSpec
    assert {spec} == {JobSpec(1, tasks=2)} == {pickle.loads(pickle.dumps(spec))}
    with pytest.raises(FrozenInstanceError):
        spec.tasks = 3


def test_validation_finds_what_was_built_unchecked():
    with pytest.raises(InputError, match="job 1: tasks: expected at least 1"):
        validate(Workload(jobs=(Job(amended(JobSpec(1), tasks=0)),)))
