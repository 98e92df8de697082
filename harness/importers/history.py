"""What any scheduler's log comes down to: a cluster, and a history for each job.

A reader builds a `Log`. Everything that follows is the same for every format. The records here are
tuples because a log has millions of them.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from datetime import UTC, datetime
from itertools import accumulate, count, groupby
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

from attrs import define, evolve, frozen

from harness.importers.constraints import Constraints, Family, Numbered, last_time
from harness.importers.omissions import Omissions
from xce.model.errors import InputError
from xce.model.events import AddHost, Finish, Kill, RemoveHost, Requeue
from xce.model.fields import unchecked
from xce.model.jobs import JobSpec, job_id, job_label
from xce.model.resources import MEM, Host, check_attributes
from xce.model.resreq import Request
from xce.workload.notes import Loaded
from xce.workload.request_text import check_rusage_name
from xce.workload.textfiles import collector_paused
from xce.workload.values import Job, Timed, Workload

LAST_TIME = 1 << 37  # past the year 6000, so a larger number is not in seconds

_DEFAULTS = JobSpec(0)
_NO_FIELDS: dict[str, Any] = {}
_new_job, _new_spec = unchecked(Job), unchecked(JobSpec)  # a reader checks each value once


class JobOptions(NamedTuple):
    """What a job was submitted with. An empty name is one that the log does not give."""

    tasks: int
    request: Request
    user: str = ""
    queue: str = ""
    project: str = ""


class Extras(NamedTuple):
    """What only some logs say, and mostly of few jobs."""

    run_limit: int = 0  # in seconds; 0 for none
    exclusive: bool = False
    throttle: int = 0  # of its array; 0 for none
    after: tuple[int, ...] = ()  # the log's numbers of the jobs whose end it waits for
    held: bool = False  # by a user, a begin time or any other dependency
    preempted: tuple[int, ...] = ()  # the ends of the attempts that were
    failures: tuple[tuple[int, str], ...] = ()  # when a host failed under it, and which, if known


NO_EXTRAS = Extras()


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


@frozen
class Outage:
    """A host failed. It was back by the time that a job next started there, if one did."""

    start: int
    end: int | None
    host: Host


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

    def loaded(self) -> Loaded:
        """The workload in which each job arrives and runs for as long as it did."""
        jobs, zero = [], self.zero or 0
        events: list[Timed] = []
        preemptable = {name for queue in self.cluster.queues for name in queue.preempts}
        with collector_paused():
            for spec, elements in self.submissions(to_record=False):
                runtime = elements[0].runtime
                jobs.append(_new_job(spec, runtime))
                for element in elements:
                    if runtime is None or len(element.attempts) > 1 or element.extras.preempted:
                        events += self._events(spec, element, spec.queue in preemptable)
        if outages := self.outages():
            # Our schedule may still need a host that the log never uses again.
            last = last_time(self.jobs) + 1
            events += (Timed((each.end or last) - zero, AddHost(each.host)) for each in outages)
            events += (Timed(each.start - zero, RemoveHost(each.host.name)) for each in outages)
        events.sort(key=attrgetter("at"))
        return Loaded(evolve(self.cluster, jobs=tuple(jobs), events=tuple(events)), self.notes())

    def _events(self, spec: JobSpec, element: JobHistory, preemptable: bool) -> Iterator[Timed]:
        """Where our scheduler can preempt the job, it decides that afresh."""
        job, zero = job_id(spec.number, element.array_index), self.zero or 0
        for _, end, _, requeued, _ in element.attempts:
            is_ours = preemptable and end in element.extras.preempted
            if end is not None and requeued and not is_ours:
                yield Timed(end - zero, Requeue(job))
                text = "requeued {} at the log's times, which miss a job that we start later"
                self.omissions.add(text, "attempt", element.label)
            elif end is not None and is_ours and not requeued:
                yield Timed(end - zero, Kill(job))  # as a victim of ours it would run again
        if element.cancelled is not None:
            yield Timed(element.cancelled - zero, Kill(job))
        elif element.runtime is None:
            until = "to its run limit" if spec.run_limit else "for ever"
            text = f"gave no runtime to {{}} that had not ended: each runs {until}"
            self.omissions.add(text, "job", element.label)
        elif len(element.attempts) > 1:
            # A job has one runtime, so an event ends a last attempt that is shorter than another.
            *_, before, last = element.attempts
            assert before.end is not None
            assert last.end is not None
            if (length := last.end - last.start) < element.runtime:
                restart = before.end
                if preemptable and restart in element.extras.preempted:
                    restart = last.start  # it waits for the job that took its place
                yield Timed(restart + max(length, 1) - zero, Finish(job))
                text = (
                    "a finish event ends the last attempt of {}, since an earlier one was longer;"
                    " its time is fixed, and wrong for a job that we start later"
                )
                self.omissions.add(text, "job", element.label)

    def outages(self) -> list[Outage]:
        """The failures of hosts of the cluster, where no job went on running there."""
        failures = sorted({each for job in self.jobs for each in job.extras.failures})
        hosts = {} if self.numbered_hosts else {host.name: host for host in self.cluster.hosts}
        runs: dict[str, list[tuple[int, float]]] = {name: [] for _, name in failures}
        for job in self.jobs if failures else ():
            for start, end, names, *_ in job.attempts:
                for name in filter(runs.__contains__, names or ()):
                    runs[name].append((start, inf if end is None else end))
        busy_until = {}
        for name, on_host in runs.items():
            on_host.sort()
            busy_until[name] = [-inf, *accumulate((end for _, end in on_host), max)]
        found = []
        for time, name in failures:
            at = bisect_left(runs[name], (time, -inf))
            back = runs[name][at][0] if at < len(runs[name]) else None
            if name in hosts and back != time and busy_until[name][at] <= time:
                found.append(Outage(time, back, hosts[name]))
                self.omissions.add("removed a host for {}, until its next job", "failure", name)
            else:
                text = "removed no host for {}: it is unknown, or other jobs ran on it"
                self.omissions.add(text, "failure", name)
        return found

    def notes(self) -> tuple[str, ...]:
        notes = [*self.omissions.notes(), *self.assumptions]
        if self.zero is not None:
            notes.append(f"time 0 is {datetime.fromtimestamp(self.zero, UTC):%Y-%m-%dT%H:%M:%S}")
        return tuple(notes)

    def submissions(self, to_record: bool) -> Iterator[tuple[JobSpec, Sequence[JobHistory]]]:
        """Each job by number, with its elements. An array whose elements differ becomes several."""
        zero = self.zero or 0
        numbered, families = self._numbered(same_runtime=not to_record)
        fields: Mapping[int, dict[str, Any]] = {}
        if any(job.extras != NO_EXTRAS for job in self.jobs):
            families = families or {(job.submit, job.number): [job.number] for job in self.jobs}
            fields = Constraints(numbered, families, self.omissions, to_record).fields()
            for job in self.jobs:
                if job.extras.held:
                    text = "left out the hold, dependency or begin time of {}"
                    self.omissions.add(text, "job", job.label)
        for number, elements in numbered.items():
            first = elements[0]
            array = () if first.array_index is None else _indexes(elements)
            more = fields.get(number, _NO_FIELDS)
            yield job_spec(number, first.submit - zero, first.options, array, **more), elements

    def _numbered(self, same_runtime: bool) -> tuple[Numbered, dict[Family, list[int]]]:
        """With our numbers for each of the log's jobs, unless those are its own throughout."""
        found: Numbered = {job.number: (job,) for job in self.jobs}
        if len(found) == len(self.jobs):
            return found, {}
        found, unnumbered = {}, []
        families: defaultdict[Family, list[int]] = defaultdict(list)
        for number, alike in groupby(self.jobs, attrgetter("number")):
            for family, elements in _families(list(alike)):
                if _are_one_job(elements, same_runtime) and number not in found:
                    found[number] = elements
                    families[family].append(number)
                    continue
                throttled = any(
                    each.extras.throttle for each in elements
                )  # so each goes in a chain
                for _, same in groupby(elements, lambda each: each[2:]):  # all but the id
                    part = list(same)
                    whole = _are_one_job(part, same_runtime) and not throttled
                    parts = [part] if whole else [[each] for each in part]
                    unnumbered += [(family, each) for each in parts]
        fresh = count(max(max(job.number, job.alias or 0) for job in self.jobs) + 1)
        for family, part in unnumbered:
            first = part[0]
            own = first.number if first.alias is None else first.alias
            number = next(fresh) if own in found else own
            found[number] = part if len(part) > 1 else [first._replace(array_index=None)]
            families[family].append(number)
            if (number, found[number][0].array_index) != (first.number, first.array_index):
                text = "renumbered {}, as an array's elements differ or an id was reused"
                self.omissions.add(text, "job", f"{first.label} is {number}", len(part))
        return dict(sorted(found.items())), families


def _families(alike: list[JobHistory]) -> Iterable[tuple[Family, list[JobHistory]]]:
    """Those that had one number: the elements of an array, or else jobs that reused an id."""
    if len(alike) == 1 or len(set(_indexes(alike))) == len(alike):
        return [((min(each.submit for each in alike), alike[0].number), alike)]
    found = defaultdict(list)
    for each in alike:
        found[each.submit, each.number].append(each)
    return sorted(found.items())


def job_spec(
    number: int, submit: int, options: JobOptions, array: tuple[int, ...] = (), **fields: Any
) -> JobSpec:
    return _new_spec(
        number,
        submit,
        options.tasks,
        options.request,
        options.user or _DEFAULTS.user,
        options.queue or _DEFAULTS.queue,
        options.project or _DEFAULTS.project,
        array=array,
        **fields,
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
