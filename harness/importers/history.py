"""What any scheduler's log comes down to: a cluster, and a history for each job.

A reader builds a `Log`. Everything that follows is the same for every format. The records here are
tuples because a log has millions of them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from datetime import UTC, datetime
from itertools import count, groupby
from operator import attrgetter
from typing import NamedTuple

from attrs import Factory, define, evolve

from harness.importers.omissions import Omissions
from xce.model.errors import InputError
from xce.model.events import Finish, Kill, Requeue
from xce.model.fields import unchecked
from xce.model.jobs import JobSpec, job_id, job_label
from xce.model.resources import MEM, check_attributes
from xce.model.resreq import Request
from xce.workload.notes import Loaded
from xce.workload.request_text import check_rusage_name
from xce.workload.textfiles import collector_paused
from xce.workload.values import Job, Timed, Workload

LAST_TIME = 1 << 37  # past the year 6000, so a larger number is not in seconds

_DEFAULTS = JobSpec(0)
_new_job, _new_spec = unchecked(Job), unchecked(JobSpec)  # a reader checks each value once


class JobOptions(NamedTuple):
    """What a job was submitted with. An empty name is one that the log does not give."""

    tasks: int
    request: Request
    user: str = ""
    queue: str = ""
    project: str = ""


class Extras(NamedTuple):
    """What a log says of a job that a workload has no place for. `Log` counts each by name."""

    run_limit: int = 0  # in seconds; 0 for none
    exclusive: bool = False
    throttle: int = 0  # of its array; 0 for none
    after: tuple[int, ...] = ()  # the log's numbers of the jobs whose end it waits for
    held: bool = False  # by a user, a begin time or any other dependency


NO_EXTRAS = Extras()
_EXTRAS_IN_WORDS = (
    "run limit",
    "exclusive use of hosts",
    "array throttle",
    "dependency on the end of other jobs",
    "hold, dependency or begin time",
)


class Attempt(NamedTuple):
    start: int
    end: int | None  # none if it was still running
    hosts: tuple[str, ...] | None = ()  # empty where the format has no hosts, none if unreadable
    requeued: bool = False
    tasks: tuple[int, ...] = ()  # on each of the hosts, where the log says


class JobHistory(NamedTuple):
    """One job or array element. Its times are the log's own, and never run backwards."""

    number: int
    array_index: int | None
    submit: int
    options: JobOptions
    attempts: tuple[Attempt, ...] = ()
    cancelled: int | None = None  # while it was pending
    alias: int | None = None  # the scheduler's own number for an array element
    extras: Extras = NO_EXTRAS

    @property
    def runtime(self) -> int | None:
        """Long enough for each attempt to reach its requeue or its end. None if it never ended."""
        if not self.attempts or (last := self.attempts[-1]).requeued or last.end is None:
            return None
        if len(self.attempts) == 1:
            return last.end - last.start
        return max(
            end - start + requeued
            for start, end, _, requeued, _ in self.attempts
            if end is not None
        )

    @property
    def label(self) -> str:
        return job_label(job_id(self.number, self.array_index))


@define
class Log:
    """Ask for either its workload or its recording, once."""

    origin: str  # for the header of a recording
    cluster: Workload  # without jobs
    jobs: list[JobHistory]  # by number and array index
    omissions: Omissions
    assumptions: list[str]
    zero: int | None = None  # the time that becomes 0, where the log's times count from 1970
    recording_assumption: str = ""
    numbered_hosts: bool = False  # --hosts gave the cluster, so the log has other names for them
    preempts: Mapping[str, Sequence[str]] = Factory(dict)  # queues, by the one that preempts them

    def loaded(self) -> Loaded:
        """The workload in which each job arrives and runs for as long as it did."""
        jobs = []
        events: list[Timed] = []
        with collector_paused():
            for spec, elements in self.submissions(same_runtime=True):
                runtime = elements[0].runtime
                jobs.append(_new_job(spec, runtime))
                for element in elements:
                    if runtime is None or len(element.attempts) > 1:
                        events += self._events(spec.number, element)
        events.sort(key=attrgetter("at"))
        return Loaded(evolve(self.cluster, jobs=tuple(jobs), events=tuple(events)), self.notes())

    def _events(self, number: int, element: JobHistory) -> Iterator[Timed]:
        job, zero = job_id(number, element.array_index), self.zero or 0
        for attempt in element.attempts:
            if attempt.requeued and attempt.end is not None:
                yield Timed(attempt.end - zero, Requeue(job))
        if element.cancelled is not None:
            yield Timed(element.cancelled - zero, Kill(job))
        elif element.runtime is None:
            text = "gave no runtime to {} that had not ended: each runs for ever"
            self.omissions.add(text, "job", element.label)
        else:
            # A job has one runtime, so an event ends a last attempt that is shorter than another.
            *_, before, last = element.attempts
            assert before.end is not None
            assert last.end is not None
            if (length := last.end - last.start) < element.runtime:
                yield Timed(before.end + max(length, 1) - zero, Finish(job))
                text = "a finish event ends the last attempt of {}, since an earlier one was longer"
                self.omissions.add(text, "job", element.label)

    def notes(self) -> tuple[str, ...]:
        notes = [*self.omissions.notes(), *self.assumptions]
        if self.zero is not None:
            notes.append(f"time 0 is {datetime.fromtimestamp(self.zero, UTC):%Y-%m-%dT%H:%M:%S}")
        return tuple(notes)

    def submissions(self, same_runtime: bool) -> Iterator[tuple[JobSpec, Sequence[JobHistory]]]:
        """Each job by number, with its elements. An array whose elements differ becomes several."""
        self._count_left_out()
        zero = self.zero or 0
        for number, elements in self._numbered(same_runtime):
            first = elements[0]
            array = () if first.array_index is None else _indexes(elements)
            yield job_spec(number, first.submit - zero, first.options, array), elements

    def _count_left_out(self) -> None:
        for job in self.jobs:
            if job.extras != NO_EXTRAS:
                for words, value in zip(_EXTRAS_IN_WORDS, job.extras, strict=True):
                    if value:
                        self.omissions.add(f"left out the {words} of {{}}", "job", job.label)
        for queue in self.preempts:
            self.omissions.name("left out the preemption by {}", "queue", queue)

    def _numbered(self, same_runtime: bool) -> Iterable[tuple[int, Sequence[JobHistory]]]:
        if len({job.number for job in self.jobs}) == len(self.jobs):
            return ((job.number, (job,)) for job in self.jobs)
        found: dict[int, list[JobHistory]] = {}
        unnumbered = []
        for number, alike in groupby(self.jobs, attrgetter("number")):
            elements = list(alike)
            if _are_one_job(elements, same_runtime):
                found[number] = elements
                continue
            for _, same in groupby(elements, lambda each: each[2:]):  # all but the id
                part = list(same)
                unnumbered += [part] if _are_one_job(part, same_runtime) else [[e] for e in part]
        fresh = count(max(max(job.number, job.alias or 0) for job in self.jobs) + 1)
        for part in unnumbered:
            first = part[0]
            own = first.number if first.alias is None else first.alias
            number = next(fresh) if own in found else own
            found[number] = part if len(part) > 1 else [first._replace(array_index=None)]
            if (number, found[number][0].array_index) != (first.number, first.array_index):
                text = "renumbered {}, as an array's elements differ or an id was reused"
                self.omissions.add(text, "job", f"{first.label} is {number}", len(part))
        return sorted(found.items())


def job_spec(number: int, submit: int, options: JobOptions, array: tuple[int, ...] = ()) -> JobSpec:
    return _new_spec(
        number,
        submit,
        options.tasks,
        options.request,
        options.user or _DEFAULTS.user,
        options.queue or _DEFAULTS.queue,
        options.project or _DEFAULTS.project,
        array=array,
    )


def is_resource_name(word: str) -> bool:
    """Whether a host can have this and a request reserve it, with no meaning of our own."""
    try:
        check_rusage_name(word)
        check_attributes(((word, 0),))
    except InputError:
        return False
    return word != MEM


def require_jobs(jobs: Sized, omissions: Omissions) -> None:
    if not jobs:
        raise InputError("; ".join(("there is no job in this log", *omissions.notes())))


def natural_order(name: str) -> list[str]:
    """`n2` before `n10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name)]


def _indexes(elements: Sequence[JobHistory]) -> tuple[int, ...]:
    return tuple(element.array_index for element in elements if element.array_index is not None)


def _are_one_job(elements: list[JobHistory], same_runtime: bool) -> bool:
    first = elements[0]
    return len(elements) == 1 or (
        len(set(_indexes(elements))) == len(elements)
        and all((each.submit, each.options) == (first.submit, first.options) for each in elements)
        and (not same_runtime or all(each.runtime == first.runtime for each in elements))
    )
