"""Jobs, their ids and their states."""

from enum import StrEnum
from itertools import pairwise
from typing import Annotated, NewType

from attrs import frozen

from xce.model.checks import (
    MAX_ARRAY,
    MAX_TIME,
    check_count,
    check_flag,
    check_integer,
    check_name,
    check_positive,
    each,
    instance,
    optional,
    whole,
)
from xce.model.errors import InputError
from xce.model.fields import About, Kind, checked, fields_of
from xce.model.resources import DEFAULT_QUEUE
from xce.model.resreq import NO_REQUEST, Request

JobId = NewType("JobId", int)
"""A job number and an optional array index in one integer, which sorts as the pair does."""

INDEX_BITS = 24
MAX_INDEX = (1 << INDEX_BITS) - 2
MAX_NUMBER = (1 << 63 - INDEX_BITS) - 1


def job_id(number: int, index: int | None = None) -> JobId:
    # Without a call of `JobId`, which would double the cost.
    return number << INDEX_BITS if index is None else number << INDEX_BITS | index + 1  # type: ignore[return-value]


def number_of(job: JobId) -> int:
    return job >> INDEX_BITS


def index_of(job: JobId) -> int | None:
    stored = job & (1 << INDEX_BITS) - 1
    return stored - 1 if stored else None


def job_label(job: JobId) -> str:
    """`12`, or `12[3]` for an array element."""
    index = index_of(job)
    return str(number_of(job)) if index is None else f"{number_of(job)}[{index}]"


class JobState(StrEnum):
    PEND = "PEND"
    STARTING = "STARTING"
    RUN = "RUN"
    GONE = "GONE"


check_number = whole(0, MAX_NUMBER)
check_indexes = each(whole(0, MAX_INDEX))
check_parsed = instance(Request, "a request, as `parse_request` gives it")


def check_array(key: str, value: object) -> tuple[int, ...]:
    if value == ():
        return ()
    indexes = check_indexes(key, value)
    if len(indexes) > MAX_ARRAY:
        raise InputError(f"an array can have at most {MAX_ARRAY:,} elements", key)
    for one, other in pairwise(indexes):
        if one >= other:
            raise InputError(f"index {other} is there twice, or out of order", key)
    return indexes


def check_after(key: str, value: object) -> tuple[int, ...]:
    """Job numbers, ascending and each once."""
    return () if value == () else tuple(sorted(set(each(check_number)(key, value))))


@frozen(field_transformer=checked)
class JobSpec:
    """A job as submitted. It is also the event that submits it.

    These declarations are the table of job fields. docs/developing.md says how to add one.
    """

    number: Annotated[int, check_number, About(Kind.ID, key="id")]
    submit: Annotated[int, check_count, About(Kind.INSTANT)] = 0
    tasks: Annotated[int, check_positive, About(Kind.TASKS, feature="parallel")] = 1
    request: Annotated[Request, check_parsed, About(Kind.REQUEST, key="resreq")] = NO_REQUEST
    user: Annotated[str, check_name, About(Kind.NAME)] = "user"
    queue: Annotated[str, check_name, About(Kind.NAME)] = DEFAULT_QUEUE
    project: Annotated[str, check_name, About(Kind.NAME)] = "default"
    priority: Annotated[int, check_integer, About(Kind.PRIORITY, feature="priorities")] = 0
    array: Annotated[tuple[int, ...], check_array, About(Kind.INDEXES, feature="arrays")] = ()
    min_tasks: Annotated[  # shown, but no decision depends on it
        int | None, optional(check_positive), About(Kind.TASKS, feature="task-range")
    ] = None
    run_limit: Annotated[  # in seconds; it is the controller that ends the attempt
        int | None, optional(whole(1, MAX_TIME)), About(Kind.DURATION, feature="run-limit")
    ] = None
    exclusive: Annotated[bool, check_flag, About(Kind.FLAG, feature="exclusive")] = False
    throttle: Annotated[  # the most elements of its array that run at a time
        int | None, optional(check_positive), About(Kind.COUNT, feature="throttle")
    ] = None
    after: Annotated[tuple[int, ...], check_after, About(Kind.JOBS, feature="dependencies")] = ()

    def ids(self) -> list[JobId]:
        if self.array:
            return [job_id(self.number, index) for index in self.array]
        return [job_id(self.number)]


JOB_FIELDS = fields_of(JobSpec)
