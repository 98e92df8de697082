"""The jobs in LSF's `lsb.acct` and `lsb.events`.

A record is a line of fields. A list in it is a count and then its items, so positions move, and
later versions add fields at the end. So each record is read from the left, as far as we need it.
"""

import csv
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from operator import attrgetter
from sys import intern
from typing import NamedTuple

from attrs import Factory, define

from harness.importers.history import LAST_TIME, Attempt, Extras
from harness.importers.omissions import Omissions
from xce.model.checks import MAX_JOBS, MAX_PLACEMENTS, check_host_name, check_name
from xce.model.errors import InputError
from xce.model.jobs import MAX_INDEX, MAX_NUMBER
from xce.workload.notation import expand_indexes

MAX_SLOTS = 10**9  # of one job

_RECORD = re.compile(r'\s*"([A-Z][A-Z_0-9]*)"\s+"[0-9.]+"\s+[0-9]+\s')
_JOB_RECORD = re.compile(r'(?="JOB_[A-Z_0-9]+" "[0-9.]+" [0-9]{9})')
_ARRAY = re.compile(r"\[([-0-9,:]+)\](?:%([0-9]{1,9}))?$")
_ENDED = re.compile(r"\s*(?:(?:done|ended)\(\s*([0-9]{1,11})\s*\)|([0-9]{1,11}))\s*")
_PEND, _SUSPENDED, _EXIT, _DONE = 1, 8 | 16, 32, 64  # bits of a job's state
_EXCLUSIVE, _HELD = 0x40, 1  # bits of its options, and of its second options
_USAGE_FIELDS = 19
_TERM_PREEMPT = ["1"]  # as the reason for a job's end
_start_of = attrgetter("start")
# These say nothing about a schedule that the records which we read do not.
_HARMLESS = frozenset(
    {"JOB_START_ACCEPT", "JOB_EXECUTE", "JOB_CLEAN", "LOAD_INDEX", "MBD_START", "MBD_DIE"}
)


class Submitted(NamedTuple):
    """What `bsub` was told. Most jobs share theirs with many others."""

    slots: int
    user: str
    queue: str
    project: str
    request: str
    hosts: tuple[str, ...]  # of `-m`
    extras: Extras


@define
class LsfJob:
    submitted: Submitted
    effective: str = ""  # its request with the queue's and LSF's defaults added
    attempts: list[Attempt] = Factory(list)  # by their starts
    cancelled: int | None = None
    preempted: tuple[int, ...] = ()  # the ends of the attempts that were

    def ran(self, attempt: Attempt) -> None:
        """Files that were joined repeat a start, and one of them may know its end."""
        at = bisect_left(self.attempts, attempt.start, key=_start_of)
        if at == len(self.attempts) or self.attempts[at].start != attempt.start:
            self.attempts.insert(at, attempt)
        elif attempt.end is not None:
            self.attempts[at] = attempt


_Key = tuple[int, int, int]  # number, array index or 0, and submit time: ids are reused


def jobs_in(lines: Iterable[str], omissions: Omissions) -> dict[_Key, LsfJob]:
    reader = _Reader(omissions)
    for number, line in enumerate(lines, 1):
        # A writer that died leaves half a record, and the next one begins on the same line.
        joined = line.find('"JOB_', 1) > 0
        for record in _JOB_RECORD.split(line) if joined else (line,):
            reader.read(record, number)
        if len(reader.jobs) > MAX_JOBS or reader.placements > MAX_PLACEMENTS:
            cause = f"a log can have {MAX_JOBS:,} jobs, whose hosts add up to {MAX_PLACEMENTS:,}"
            raise InputError(cause, f"line {number}")
    for kind, count in sorted(reader.unread.items()):
        what = "change no schedule" if kind in _HARMLESS else "are not read"
        omissions.name(f"skipped {{}} of types that {what}", "record", kind, count)
    return reader.jobs


class _Reader:
    def __init__(self, omissions: Omissions) -> None:
        self.jobs: dict[_Key, LsfJob] = {}
        self.placements = 0
        self.unread: Counter[str] = Counter()
        self._omissions = omissions
        self._latest: dict[tuple[int, int], tuple[int, LsfJob]] = {}  # with its submit time
        self._line = 0
        self._readers: dict[str, Callable[[list[str]], None]] = {
            "JOB_FINISH": self._finish,
            "JOB_NEW": self._new,
            "JOB_START": self._start,
            "JOB_STATUS": self._status,
        }

    def read(self, record: str, line: int) -> None:
        head = _RECORD.match(record)
        if not head:
            if record.strip(" \t\r\n\ufeff") and not record.lstrip("\ufeff \t").startswith("#"):
                self._omissions.unreadable("skipped {} as damaged or cut short", "record", line)
        elif read := self._readers.get(head[1]):
            self._line = line
            try:
                read(_fields(record))
                self._omissions.rows_read += 1
            except (ValueError, IndexError, InputError, csv.Error):
                self._omissions.unreadable("skipped {} as damaged or cut short", "record", line)
        else:
            self.unread[head[1]] += 1

    def _finish(self, fields: list[str]) -> None:
        end, submit, start = _time(fields[2]), _time(fields[7]), _time(fields[10])
        used = _after_list(fields, 22)
        state = _after_list(fields, used)
        tail = state + 4 + _USAGE_FIELDS
        key = _number(fields[3]), _index(fields[tail + 6]), submit
        int(fields[tail + 7])  # or the index itself may be cut
        hosts, tasks = _hosts(*fields[used + 1 : state])
        ran = bool(start and hosts)
        if not submit <= (start if ran else submit) <= end or not int(fields[state]):
            raise ValueError
        run_limit, effective = self._late_fields(fields, tail + 30)
        submitted = _submitted(
            *(fields[6], fields[11], fields[12], fields[tail + 1], fields[13]),
            tuple(fields[23:used]),
            _extras(fields[5], run_limit, fields[state + 2], fields[14], int(fields[8]) > submit),
        )
        job = self.jobs.get(key) or self.jobs.setdefault(key, LsfJob(submitted))
        job.effective = intern(effective) or job.effective
        if ran:
            self.placements += len(hosts)
            job.ran(Attempt(start, end, hosts, False, tasks))
            if fields[tail + 15 : tail + 16] == _TERM_PREEMPT and len(fields) > tail + 16:
                job.preempted += (end,)
        else:
            job.cancelled = end

    def _late_fields(self, fields: list[str], at: int) -> tuple[str, str]:
        """A JOB_FINISH's run limit and effective request, which LSF 9 added."""
        if int(fields[1].partition(".")[0]) < 9:
            return "0", ""
        try:
            usage = _after_list(fields, at, 2)
            for width in 6, 5:  # of a host's usage, which differs between versions
                late = _after_list(fields, usage, width, must_fit=False)
                found = fields[late : late + 5]
                if (
                    len(found) == 5
                    and _are_numbers(found[:3])
                    and ("[" in found[3] or not found[3])
                ):
                    return found[0], found[3]
        except (ValueError, IndexError):
            pass
        self._note_cut_request()
        return "0", ""

    def _note_cut_request(self) -> None:
        text = "took the user's own request from {} that is cut before the effective one"
        self._omissions.name(text, "record", f"line {self._line}")

    def _new(self, fields: list[str]) -> None:
        number, submit = _number(fields[3]), _time(fields[7])
        dependency = _after_list(fields, 38)
        mail = _after_list(fields, dependency + 4, 3)
        int(fields[mail + 2])  # or the project may be cut
        name, more = fields[dependency + 2], fields[mail + 8 : mail + 9]
        held = int(fields[8]) > submit or (_are_numbers(more) and bool(int(more[0]) & _HELD))
        submitted = _submitted(
            *(fields[6], fields[13], fields[28], fields[mail + 1], fields[29]),
            tuple(fields[39:dependency]),
            _extras(fields[5], fields[23], name, fields[dependency], held),
        )
        array = _ARRAY.search(name)
        indexes = expand_indexes(array[1]) if array else (0,)
        _index(str(indexes[-1]))
        for index in indexes:
            job = self.jobs.setdefault((number, index, submit), LsfJob(submitted))
            self._latest[number, index] = submit, job

    def _start(self, fields: list[str]) -> None:
        after = _after_list(fields, 8)
        hosts, tasks = _hosts(*fields[9:after])
        start, index = _time(fields[2]), _index(fields[after + 4])
        if not hosts or len(fields) <= after + 5:
            raise ValueError
        if job := self._job(fields[3], index, start):
            self.placements += len(hosts)
            job.ran(Attempt(start, None, hosts, False, tasks))
            if len(fields) > after + 9 and "[" in fields[after + 8]:
                job.effective = intern(fields[after + 8])
            elif len(fields) == after + 9 and "[" in fields[after + 8]:  # it may be half of one
                self._note_cut_request()

    def _status(self, fields: list[str]) -> None:
        state, time = int(fields[4]), _time(fields[8]) or _time(fields[2])
        wait_status = 10 + _USAGE_FIELDS * bool(int(fields[9]))
        int(fields[wait_status + 2])  # or the index itself may be cut
        if not (job := self._job(fields[3], _index(fields[wait_status + 1]), time)):
            return
        ended = bool(state & (_EXIT | _DONE))
        if state & _SUSPENDED:
            self._omissions.add("counted {} as time that the job ran", "suspension", fields[3])
        elif not job.attempts:
            if ended and job.cancelled is None:
                job.cancelled = time
                if state & _DONE:
                    text = "took {} as cancelled, since its start is not in the log"
                    self._omissions.add(text, "job", fields[3])
        elif (last := job.attempts[-1]).end is None:
            if (ended or state == _PEND) and time >= last.start:
                job.attempts[-1] = last._replace(end=time, requeued=not ended)
        elif last.requeued and ended:
            job.cancelled = time

    def _job(self, number: str, index: int, time: int) -> LsfJob | None:
        submit, job = self._latest.get((_number(number), index), (0, None))
        if job is None:
            text = "skipped {} about a job whose JOB_NEW is not in the log"
            self._omissions.add(text, "record", f"line {self._line}")
        elif time < submit:
            raise ValueError
        return job


def _fields(record: str) -> list[str]:
    return next(csv.reader((record.strip(),), delimiter=" ", skipinitialspace=True))


def _after_list(fields: list[str], at: int, width: int = 1, must_fit: bool = True) -> int:
    after = at + 1 + width * int(fields[at])
    if after <= at or (must_fit and after > len(fields)):
        raise ValueError
    return after


def _are_numbers(fields: list[str]) -> bool:
    return all(fields) and "".join(fields).replace("-", "").isdecimal()


def _within(lowest: int, highest: int) -> Callable[[str], int]:
    def read(field: str) -> int:
        if lowest <= (value := int(field)) <= highest:
            return value
        raise ValueError

    return read


_time, _number, _index = _within(0, LAST_TIME), _within(0, MAX_NUMBER // 2), _within(0, MAX_INDEX)
_slots, _seconds = _within(1, MAX_SLOTS), _within(-1, LAST_TIME)


@lru_cache(maxsize=1 << 14)
def _hosts(*items: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The hosts and the tasks on each, from a name for each slot or from `16*name`."""
    tasks: Counter[str] = Counter()
    for item, times in Counter(items).items():
        count, star, name = item.rpartition("*")
        check_host_name("", name)
        tasks[intern(name)] += times * (_slots(count) if star else 1)
    return tuple(tasks), tuple(tasks.values())


@lru_cache(maxsize=4096)
def _extras(options: str, run_limit: str, name: str, dependency: str, held: bool) -> Extras:
    array = _ARRAY.search(name) if "%" in name else None
    after = tuple(_jobs_waited_for(dependency)) if dependency else ()
    return Extras(
        max(_seconds(run_limit), 0),
        bool(int(options) & _EXCLUSIVE),
        int(array[2] or 0) if array else 0,
        () if None in after else tuple(filter(None, after)),
        held or None in after,
    )


def _jobs_waited_for(dependency: str) -> Iterator[int | None]:
    """None stands for a condition other than the end of a numbered job."""
    for condition in dependency.split("&&"):
        match = _ENDED.fullmatch(condition)
        yield int(match[1] or match[2]) if match else None


@lru_cache(maxsize=1 << 15)
def _submitted(
    slots: str,
    user: str,
    queue: str,
    project: str,
    request: str,
    hosts: tuple[str, ...],
    extras: Extras,
) -> Submitted:
    for name in filter(None, (user, queue, project)):
        check_name("", name)
    names = intern(user), intern(queue), intern(project)
    return Submitted(_slots(slots), *names, intern(request), hosts, extras)
