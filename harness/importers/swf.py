"""A log in the Standard Workload Format of the Parallel Workloads Archive, as job histories."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path

from harness.importers.history import NO_EXTRAS, Attempt, JobHistory, JobOptions, Log, require_jobs
from harness.importers.omissions import Omissions
from xce.model.checks import MAX_INTEGER, MAX_JOBS, MAX_TIME
from xce.model.decisions import quickly
from xce.model.errors import InputError, placed, quoted
from xce.model.jobs import MAX_NUMBER
from xce.model.resources import Host, Queue
from xce.model.resreq import Primary, Span, SpanKind
from xce.workload.notation import numbered_hosts
from xce.workload.textfiles import collector_paused, lines_of, open_text
from xce.workload.values import Workload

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
_NO_WAIT = "skipped {} with no wait time"
_PARTIAL = ("2", "3", "4")  # statuses of a row for one stretch of a checkpointed job


class _Names(dict[str, str]):
    """One string for each user, group or queue number, made when it is first seen."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def __missing__(self, field: str) -> str:
        number = int(field)
        if abs(number) > MAX_INTEGER:
            raise ValueError(field)
        name = self[field] = "" if number < 0 else f"{self.prefix}{number}"
        return name


def read_swf(path: Path, hosts: tuple[Host, ...] | None = None, to_record: bool = False) -> Log:
    # Only comments hold letters, and old logs are not in UTF-8.
    with open_text(path, errors="replace") as text:
        return parse_swf(lines_of(text), hosts, to_record)


def parse_swf(
    lines: Iterable[str], hosts: tuple[Host, ...] | None = None, to_record: bool = False
) -> Log:
    """Without `hosts`, the header gives the cluster. Only a log `to_record` needs wait times."""
    rows, assumptions = _Rows(lines, to_record), []
    if rows.counts[_NO_WAIT] and not rows.jobs:
        raise InputError(
            "no row has a wait time, so the log does not say when jobs started;"
            " `xce run --record` records our own schedule for it"
        )
    omissions = Omissions()
    for text, count in rows.counts.items():
        omissions.add(text, "row", count=count)
    require_jobs(rows.jobs, omissions)
    if hosts is None:
        groups = rows.header_cluster()
        with placed("header"):
            hosts = numbered_hosts(groups)
        shape = ",".join(f"{count}x{slots}" for count, slots in groups if count)
        assumptions.append(f"took the cluster from the header, as --hosts {shape}")
    queues = sorted({job.options.queue for job in rows.jobs} - {""})
    return Log(
        "imported from an SWF log",
        Workload(hosts, queues=tuple(map(Queue, queues))),
        rows.jobs,
        omissions,
        assumptions,
        recording_assumption="SWF names no hosts, so each job starts on the first free slots",
    )


class _Rows:
    def __init__(self, lines: Iterable[str], to_record: bool) -> None:
        self.header: dict[str, int] = {}
        self.jobs: list[JobHistory] = []
        self.counts: Counter[str] = Counter()
        self._to_record = to_record
        # A recording holds what a job was given, and a workload what it asked for.
        self._sizes = (_ALLOCATED, _REQUESTED) if to_record else (_REQUESTED, _ALLOCATED)
        self._names = _Names("u"), _Names("q"), _Names("g")
        self._partial_rows: list[list[str]] = []
        with collector_paused():
            self._read(lines)
            self._settle()

    def _read(self, lines: Iterable[str]) -> None:
        """A plain row is read here, for speed. Any other is left to `_odd_line`."""
        users, queues, groups = self._names
        append, to_record = self.jobs.append, self._to_record
        asking = itemgetter(*self._sizes, _USER, _QUEUE, _GROUP)
        known: dict[tuple[str, ...], JobOptions] = {}  # most rows ask as an earlier one did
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
                    wait = int(fields[_WAIT]) if to_record else 0
                    runtime = int(fields[_RUNTIME])
                    options = known.get(asked := asking(fields))
                    if options is None:
                        size = max(int(asked[0]), 0) or int(asked[1])
                        names = users[asked[2]], queues[asked[3]], groups[asked[4]]
                        options = known[asked] = JobOptions(size, ANY_SLOTS, *names)
                    size = options.tasks
                except ValueError:
                    pass
                else:
                    if size and 0 <= number | submit | wait | runtime | size <= MAX_NUMBER:
                        ran = quickly(
                            Attempt, (submit + wait, submit + wait + runtime, (), False, ())
                        )
                        job = number, None, submit, options, (ran,), None, None, NO_EXTRAS
                        append(quickly(JobHistory, job))
                        if line_number <= MAX_JOBS:
                            continue
            try:
                if line_number > MAX_JOBS:
                    raise InputError(f"a log can have at most {MAX_JOBS:,} lines")
                self._odd_line(line)
            except InputError as error:
                raise error.within(f"line {line_number}") from None
        self.counts["left out the requested memory of {}"] = with_memory
        self.counts["left out the dependency of {} on an earlier job"] = dependent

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
            self._partial_rows.append(whole)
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
        self.counts["rounded times up to whole seconds in {}"] += rounded
        return fields

    def _add(self, fields: list[str]) -> None:
        number, submit, wait, runtime = map(int, fields[: _RUNTIME + 1])
        size = max(int(fields[self._sizes[0]]), 0) or int(fields[self._sizes[1]])
        if size <= 0:
            self.counts["skipped {} with no size"] += 1
        elif runtime < 0:
            self.counts["skipped {} with a negative runtime"] += 1
        elif submit < 0:
            self.counts["skipped {} with no submit time"] += 1
        elif wait < 0 and self._to_record:
            self.counts[_NO_WAIT] += 1
        else:
            users, queues, groups = self._names
            names = users[fields[_USER]], queues[fields[_QUEUE]], groups[fields[_GROUP]]
            start = submit + wait * self._to_record
            options, ran = JobOptions(size, ANY_SLOTS, *names), Attempt(start, start + runtime)
            self.jobs.append(JobHistory(number, None, submit, options, (ran,)))

    def _settle(self) -> None:
        """Make the result independent of the order of the rows."""
        numbers = {job.number for job in self.jobs}
        if len(numbers) < len(self.jobs):
            [(number, _)] = Counter(job.number for job in self.jobs).most_common(1)
            raise InputError("more than one row has this job number", f"job {number}")
        for fields in sorted(self._partial_rows, key=lambda row: [int(row[i]) for i in _TITLES]):
            if int(fields[_NUMBER]) in numbers:
                self.counts["skipped {} for a further stretch of a checkpointed job"] += 1
            else:
                numbers.add(int(fields[_NUMBER]))
                self._add(fields)
        # Numbers are unique, so comparing jobs compares nothing else.
        self.jobs.sort()

    def header_cluster(self) -> list[tuple[int, int]]:
        processors = self.header.get("procs") or self.header.get("nodes")
        if not processors:
            raise InputError(
                "the header has no MaxProcs or MaxNodes; give the cluster, as in --hosts 100x1"
            )
        nodes = min(self.header.get("nodes") or processors, processors)
        slots, larger = divmod(processors, nodes)
        return [(larger, slots + 1), (nodes - larger, slots)]
