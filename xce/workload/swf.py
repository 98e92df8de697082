"""Logs in the Standard Workload Format of the Parallel Workloads Archive."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from xce.model.checks import MAX_INTEGER, MAX_JOBS, MAX_TIME
from xce.model.decisions import quickly
from xce.model.errors import InputError, placed, quoted
from xce.model.jobs import MAX_NUMBER, JobSpec
from xce.model.resources import Host, Queue
from xce.model.resreq import Primary, Span, SpanKind
from xce.workload.notation import numbered_hosts
from xce.workload.notes import Loaded, counted_notes
from xce.workload.textfiles import collector_paused, lines_of, open_text
from xce.workload.values import PROMPT, Job, Workload

ANY_SLOTS = Primary(span=Span(SpanKind.BLOCK, 1))

_FIELDS = 18
_NUMBER, _SUBMIT, _WAIT, _RUNTIME, _ALLOCATED, _REQUESTED = 0, 1, 2, 3, 4, 7
_MEMORY, _STATUS, _USER, _GROUP, _QUEUE, _PRECEDING = 9, 10, 11, 12, 14, 16
_TITLES = {
    _NUMBER: "job number",
    _SUBMIT: "submit time",
    _WAIT: "wait time",
    _RUNTIME: "run time",
    _ALLOCATED: "allocated processors",
    _REQUESTED: "requested processors",
    _STATUS: "status",
    _USER: "user",
    _GROUP: "group",
    _QUEUE: "queue",
}
_TIMES = (_SUBMIT, _WAIT, _RUNTIME)
_RANGES = {_NUMBER: (0, MAX_NUMBER), **dict.fromkeys(_TIMES, (-MAX_TIME, MAX_TIME))}
_PARTIAL = ("2", "3", "4")  # statuses of a row for one stretch of a checkpointed job
_DEFAULTS = JobSpec(0)


class _Names(dict[str, str]):
    """One string for each user, group or queue number, made when it is first seen."""

    def __init__(self, prefix: str, unknown: str) -> None:
        self.prefix = prefix
        self.unknown = unknown

    def __missing__(self, field: str) -> str:
        number = int(field)
        if abs(number) > MAX_INTEGER:
            raise ValueError(field)
        name = self[field] = self.unknown if number < 0 else f"{self.prefix}{number}"
        return name


class SwfLog:
    """The rows of one log. With `keep_waits`, also how long each job waited in reality."""

    def __init__(self, lines: Iterable[str], keep_waits: bool = False) -> None:
        self.header: dict[str, int] = {}
        self.jobs: list[Job] = []
        self.waits: dict[int, int] = {}  # by job number, where the log knows
        self._keep_waits = keep_waits
        self._counts: Counter[str] = Counter()
        self._names = (
            _Names("u", _DEFAULTS.user),
            _Names("q", _DEFAULTS.queue),
            _Names("g", _DEFAULTS.project),
        )
        self._stretches: list[list[str]] = []
        with collector_paused():
            self._read(lines)
            self._settle()

    def _read(self, lines: Iterable[str]) -> None:
        """A plain row costs two microseconds here. Any other is left to `_odd_line`."""
        users, queues, groups = self._names
        append, keep_waits = self.jobs.append, self._keep_waits
        with_memory = dependent = 0
        for line_number, line in enumerate(lines, 1):
            fields = line.split()
            whole_row = len(fields) == _FIELDS and fields[_NUMBER][0] != ";"
            if whole_row:
                with_memory += fields[_MEMORY][0] not in "-0"
                dependent += fields[_PRECEDING][0] not in "-0"
            if whole_row and fields[_STATUS] not in _PARTIAL:
                try:
                    number = int(fields[_NUMBER])
                    submit = int(fields[_SUBMIT])
                    wait = int(fields[_WAIT]) if keep_waits else 0
                    runtime = int(fields[_RUNTIME])
                    size = int(fields[_REQUESTED])
                    if size <= 0:
                        size = int(fields[_ALLOCATED])
                    user = users[fields[_USER]]
                    queue = queues[fields[_QUEUE]]
                    group = groups[fields[_GROUP]]
                except ValueError:
                    pass
                else:
                    if size and 0 <= number | submit | wait | runtime | size <= MAX_NUMBER:
                        spec = (number, submit, size, ANY_SLOTS, user, queue, group, 0, (), None)
                        append(quickly(Job, (quickly(JobSpec, spec), runtime, PROMPT)))
                        if keep_waits:
                            self.waits[number] = wait
                        if line_number <= MAX_JOBS:
                            continue
            try:
                if line_number > MAX_JOBS:
                    raise InputError(f"a log can have at most {MAX_JOBS:,} lines")
                self._odd_line(line)
            except InputError as error:
                raise error.within(f"line {line_number}") from None
        self._counts["left out the requested memory of {}"] = with_memory
        self._counts["left out the dependency of {} on an earlier job"] = dependent

    def _odd_line(self, line: str) -> None:
        row, _, comment = line.partition(";")
        fields = row.split()
        if not fields:
            if match := re.match(r"(?i)[;\s]*max\s?(nodes|procs)\s*:\s*(\S*)", comment):
                digits = match[2].replace(",", "")
                if re.fullmatch("[0-9]{1,18}", digits):
                    self.header[match[1].lower()] = int(digits)
            return
        if len(fields) != _FIELDS:
            raise InputError(
                f"an SWF row has {_FIELDS} numbers with spaces between them, and a comment begins"
                f" with ';', but this has {len(fields)}: {quoted(row.strip())}"
            )
        whole = self._whole_numbers(fields)
        if whole[_STATUS] in _PARTIAL:
            self._stretches.append(whole)
        else:
            self._add(whole)

    def _whole_numbers(self, fields: list[str]) -> list[str]:
        rounded = False
        for column, title in _TITLES.items():
            field = fields[column]
            try:
                value = int(field)
            except ValueError:
                if not re.fullmatch(r"[-+]?[0-9]{0,20}\.[0-9]+|[-+]?[0-9]{1,20}\.", field):
                    raise InputError(f"the {title} must be a number, not {quoted(field)}") from None
                decimal = float(field)
                value = -1 if decimal < 0 else math.ceil(decimal)
                if decimal > 0 and value != decimal:
                    if column not in _TIMES:
                        raise InputError(f"the {title} must be whole, not {field}") from None
                    rounded |= column != _WAIT
            lowest, highest = _RANGES.get(column, (-MAX_INTEGER, MAX_INTEGER))
            if not lowest <= value <= highest:
                raise InputError(f"the {title} is out of range: {quoted(field)}")
            fields[column] = str(value)
        self._counts["rounded times up to whole seconds in {}"] += rounded
        return fields

    def _add(self, fields: list[str]) -> None:
        number, submit, wait, runtime, allocated = map(int, fields[: _ALLOCATED + 1])
        size = max(int(fields[_REQUESTED]), 0) or allocated
        if size <= 0:
            self._counts["skipped {} with no size"] += 1
        elif runtime < 0:
            self._counts["skipped {} with a negative runtime"] += 1
        elif submit < 0:
            self._counts["skipped {} with no submit time"] += 1
        else:
            users, queues, groups = self._names
            names = users[fields[_USER]], queues[fields[_QUEUE]], groups[fields[_GROUP]]
            self.jobs.append(Job(JobSpec(number, submit, size, ANY_SLOTS, *names), runtime))
            if wait >= 0 and self._keep_waits:
                self.waits[number] = wait

    def _settle(self) -> None:
        """Make the result independent of the order of the rows."""
        numbers = {job.spec.number for job in self.jobs}
        if len(numbers) < len(self.jobs):
            [(number, _)] = Counter(job.spec.number for job in self.jobs).most_common(1)
            raise InputError("more than one row has this job number", f"job {number}")
        for fields in sorted(self._stretches, key=lambda row: [int(row[i]) for i in _TITLES]):
            if int(fields[_NUMBER]) in numbers:
                self._counts["skipped {} for a further stretch of a checkpointed job"] += 1
            else:
                numbers.add(int(fields[_NUMBER]))
                self._add(fields)
        # Numbers are unique, so comparing jobs compares nothing else.
        self.jobs.sort()

    def loaded(self, hosts: tuple[Host, ...] | None = None) -> Loaded:
        """The log as a workload. Without `hosts`, its header gives the cluster."""
        notes = counted_notes(self._counts)
        if not self.jobs:
            raise InputError("; ".join(("there is no job in this log", *notes)))
        if hosts is None:
            groups = self._header_cluster()
            with placed("header"):
                hosts = numbered_hosts(groups)
            shape = ",".join(f"{count}x{slots}" for count, slots in groups if count)
            notes += (f"took the cluster from the header, as --hosts {shape}",)
        names = {job.spec.queue for job in self.jobs} - {_DEFAULTS.queue}
        return Loaded(Workload(hosts, tuple(self.jobs), tuple(map(Queue, sorted(names)))), notes)

    def _header_cluster(self) -> list[tuple[int, int]]:
        processors = self.header.get("procs") or self.header.get("nodes")
        if not processors:
            raise InputError(
                "the header has no MaxProcs or MaxNodes; give the cluster, as in --hosts 100x1"
            )
        nodes = min(self.header.get("nodes") or processors, processors)
        slots, larger = divmod(processors, nodes)
        return [(larger, slots + 1), (nodes - larger, slots)]


def read_swf(path: Path, hosts: tuple[Host, ...] | None = None) -> Loaded:
    # Only comments hold letters, and old logs are not in UTF-8.
    with open_text(path, errors="replace") as text:
        return SwfLog(lines_of(text)).loaded(hosts)
