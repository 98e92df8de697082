"""Jobs, their ids and their states."""

from enum import StrEnum
from typing import NamedTuple, NewType

from xce.model.resources import DEFAULT_QUEUE
from xce.model.resreq import NO_REQUEST, Request

JobId = NewType("JobId", int)
"""A job number and an optional array index in one integer, which sorts as the pair does."""

INDEX_BITS = 24
MAX_INDEX = (1 << INDEX_BITS) - 2
MAX_NUMBER = (1 << 63 - INDEX_BITS) - 1


def job_id(number: int, index: int | None = None) -> JobId:
    return JobId(number << INDEX_BITS if index is None else number << INDEX_BITS | index + 1)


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


class JobSpec(NamedTuple):
    """A job as submitted. It is also the event that submits it."""

    number: int
    submit: int = 0
    tasks: int = 1
    request: Request = NO_REQUEST
    user: str = "user"
    queue: str = DEFAULT_QUEUE
    project: str = "default"
    priority: int = 0
    array: tuple[int, ...] = ()  # its indexes, ascending; empty for a plain job
    min_tasks: int | None = None  # shown, but no decision depends on it

    def ids(self) -> list[JobId]:
        if self.array:
            return [job_id(self.number, index) for index in self.array]
        return [job_id(self.number)]
