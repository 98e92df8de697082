"""What one row of `sacct` output says."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from sys import intern
from typing import NamedTuple, TypeVar

from harness.importers.history import LAST_TIME, Extras
from harness.importers.omissions import Omissions
from harness.importers.sacct_table import SacctTable
from xce.model.checks import MAX_HOSTS, MAX_INTEGER, MAX_JOBS, MAX_PLACEMENTS, check_name
from xce.model.errors import InputError, quoted
from xce.model.jobs import MAX_INDEX, MAX_NUMBER
from xce.model.resources import MEM, Amounts
from xce.workload.notation import expand_hosts, expand_indexes, megabytes

_Parsed = TypeVar("_Parsed")

_ABSENT = {"unknown", "none", "n/a", "none assigned", "(null)", "invalid"}
_CPU_COLUMNS = ("NCPUS", "AllocCPUS", "ReqCPUS", "AllocTRES", "ReqTRES")
_DEMAND_COLUMNS = (
    *_CPU_COLUMNS,
    *("NNodes", "AllocNodes", "ReqNodes", "ReqMem", "User", "Account", "Partition", "Constraints"),
)
_MAY_NOT_HAVE_RUN = ("CANCELLED", "DEADLINE", "REVOKED")
_MEASUREMENTS = ("gres/gpumem", "gres/gpuutil")  # listed among resources, but never requested
_JOB = re.compile(r"(?a)(\d{1,18})(?:\+(\d{1,6})|_(\d+)|_\[([-\d,:]+)(?:%(\d{1,9}))?\])?")
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[-T ]\d\d:\d\d:\d\d")
_DURATION = re.compile(r"(?a)(?:(?:(?:(\d{1,9})-)?(\d{1,9}):)?(\d\d?):)?(\d{1,12})")
_CLOCK_CHANGE = 3600
_EPOCH = datetime(1970, 1, 1)
LICENCE = "license/"
GRES = "gres/"


class Requested(NamedTuple):
    """What a job held, or asked for if it never started."""

    cpus: int
    nodes: int  # 0 if the log does not say
    totals: Amounts  # mem, gres/NAME and license/NAME, for the whole job
    user: str
    account: str
    partition: str
    constraints: str


class Row(NamedTuple):
    number: int
    submit: int
    start: int | None
    end: int | None
    state: str
    indexes: tuple[int, ...]  # of the array elements that it stands for
    raw: int | None  # the number that Slurm knows the element by
    demand: Requested
    hosts: tuple[str, ...] | None  # none if the log does not say
    extras: Extras
    suspended: bool  # for some of its time, and the log does not say when


def rows_of(table: SacctTable, omissions: Omissions) -> Iterator[Row]:
    table.require(
        ("JobID", "JobIDRaw"),
        ("Submit",),
        ("Start",),
        ("End", "Elapsed", "ElapsedRaw"),
        _CPU_COLUMNS,
    )
    elements = placements = 0
    nodes: set[str] = set()
    clusters: set[str] = set()
    for line, text, cut in table:
        if _is_step(text.get("JobID") or text.get("JobIDRaw", "")):
            omissions.add("skipped {}", "job step")
            continue
        reader = _CellReader(text, cut)
        try:
            if row := reader.row():
                elements += len(row.indexes) or 1
                placements += len(row.hosts or ())
                nodes.update(row.hosts or ())
            if len(nodes) > MAX_HOSTS:
                raise InputError(f"a log can name at most {MAX_HOSTS:,} nodes")
            if elements > MAX_JOBS:
                raise InputError(f"a log can have at most {MAX_JOBS:,} jobs and array elements")
            if placements > MAX_PLACEMENTS:
                raise InputError(f"a log's node lists can add up to {MAX_PLACEMENTS:,} nodes")
        except InputError as error:
            raise error.within(f"line {line}") from None
        for note in reader.notes:
            omissions.add(note, "row", f"line {line}")
        if reader.unreadable:
            omissions.unreadable(reader.unreadable, "row", line)
        if row:
            omissions.rows_read += 1
            clusters.add(text.get("Cluster", ""))
            yield row
    if len(named := sorted(filter(None, clusters))) > 1:
        note = "put the jobs of {} on one; `sacct --clusters NAME` gives one at a time"
        for name in named:
            omissions.add(note, "cluster", name[:40])


class _CellReader:
    def __init__(self, text: Mapping[str, str], cut: frozenset[str]) -> None:
        self.text = text
        self.cut = cut
        self.notes: list[str] = []
        self.unreadable = ""  # why there is no row

    def get(self, column: str, parse: Callable[[str], _Parsed]) -> _Parsed | None:
        cell = self.text.get(column)
        if not cell or cell.lower() in _ABSENT:
            return None
        if column in self.cut:
            self.notes.append(f"{column} is cut short in {{}}, and was not read there")
            return None
        try:
            return parse(cell)
        except InputError as error:
            raise error.within(column) from None

    def name(self, column: str) -> str:
        name = self.text.get(column, "")
        if column in self.cut:
            self.notes.append(f"{column} is cut short in {{}}, and was kept with its '+'")
        return name and _name(column, name)

    def row(self) -> Row | None:
        text, get = self.text, self.get
        if "..." in text.get("JobID", ""):
            self.unreadable = "skipped {} whose array indexes are cut; set SLURM_BITSTR_LEN=0"
            return None
        raw = get("JobIDRaw", _job)
        job = get("JobID", _job) or raw
        submit, start, end = get("Submit", _time), get("Start", _time), get("End", _time)
        state = intern(text.get("State", "").upper().partition(" ")[0])
        timed_by = "End" if "End" in text else "ElapsedRaw" if "ElapsedRaw" in text else "Elapsed"
        suspended = state == "SUSPENDED"
        if suspended:
            self.notes.append("kept the CPUs of {} whose job is suspended now")
        if timed_by != "End" and start is not None and state not in ("RUNNING", "SUSPENDED"):
            elapsed = get(timed_by, _duration)
            end = None if elapsed is None else start + elapsed
        elif start is not None and end is not None:
            logged, end = end, self.end_of_run(start, end)
            clock_changed = logged - end == _CLOCK_CHANGE and not text["End"].isdigit()
            suspended = logged > end and not clock_changed
        hosts = get("NodeList", _hosts)
        unplaced = text.get("NodeList", "").lower() == "none assigned"
        if "NodeList" not in text and state.startswith(_MAY_NOT_HAVE_RUN) and start == end:
            unplaced = not text.get("AllocTRES")
        if unplaced or state == "PENDING":
            start, hosts = None, None
        times = [time for time in (submit, start, end) if time is not None]
        demand, notes = _demand(tuple(map(text.get, _DEMAND_COLUMNS)), self.cut, len(hosts or ()))
        self.notes += notes
        if job is None:
            self.unreadable = "skipped {} with no job id"
        elif submit is None or "Start" in self.cut or timed_by in self.cut:
            self.unreadable = "skipped {} with no submit time, or with a time cut short"
        elif times != sorted(times):
            self.unreadable = "skipped {} whose times run backwards"
        elif not demand.cpus:
            self.unreadable = "skipped {} with no CPU count"
        else:
            number, indexes, throttle = job
            never_eligible = start is None and text.get("Eligible") == "Unknown"
            held = never_eligible or (get("Eligible", _time) or 0) > submit
            run_limit = self.seconds("Timelimit") or 60 * (self.seconds("TimelimitRaw") or 0)
            extras = Extras(run_limit, False, throttle, (), held)
            if start is not None and end is not None and state in ("PREEMPTED", "NODE_FAIL"):
                extras = self.with_stop(extras, state, end, hosts or ())
            if "Timelimit" in self.cut and text["Timelimit"][0].isdigit():
                self.notes.append("Timelimit is cut short in {}, and was not read there")
            if "+" in text.get("JobID", "")[:-1]:
                self.notes.append("scheduled {} of heterogeneous jobs as jobs of their own")
            return Row(
                number,
                submit,
                start,
                end,
                state,
                indexes,
                raw and raw[0],
                demand,
                hosts,
                extras,
                suspended,
            )
        return None

    def with_stop(self, extras: Extras, state: str, end: int, hosts: tuple[str, ...]) -> Extras:
        """Of several nodes, only the column FailedNode says which it was that failed."""
        if state == "PREEMPTED":
            return extras._replace(preempted=(end,))
        failed = self.get("FailedNode", _hosts) or (hosts if len(hosts) == 1 else ("",))
        return extras._replace(failures=tuple((end, host) for host in failed))

    def end_of_run(self, start: int, end: int) -> int:
        """Elapsed counts neither a suspension nor a change of the clock between Start and End."""
        elapsed = self.seconds("ElapsedRaw") or self.seconds("Elapsed")
        if elapsed is None:
            elapsed = end - start - (self.seconds("Suspended") or 0)
        if elapsed == end - start or not 0 <= elapsed <= end - start + _CLOCK_CHANGE:
            return end
        self.notes.append("took the time run from {} that spans a suspension or a clock change")
        return start + elapsed

    def seconds(self, column: str) -> int | None:
        """A duration that a row can do without, such as a limit that may be UNLIMITED."""
        cell = self.text.get(column)
        return _duration(cell) if cell and _DURATION.fullmatch(cell) else None

    def demand(self, host_count: int) -> Requested:
        given = dict(self.get("AllocTRES", tres_amounts) or ())
        asked = {} if given else dict(self.get("ReqTRES", tres_amounts) or ())
        cpus = given.get("cpu") or self.count("NCPUS", "AllocCPUS")
        cpus = cpus or asked.get("cpu") or self.count("ReqCPUS")
        nodes = host_count or given.get("node") or self.count("NNodes", "AllocNodes")
        nodes = nodes or asked.get("node") or self.count("ReqNodes")
        totals = {
            name: amount
            for name, amount in (given or asked).items()
            if name == MEM or name.startswith((LICENCE, GRES))
        }
        if any(name.startswith("bb/") for name in given or asked):
            self.notes.append("left out the burst buffer of {}")
        if MEM not in totals and (memory := self.get("ReqMem", _memory)):
            size, per = memory
            totals[MEM] = min(size * {"c": cpus, "n": nodes or 1, "": 1}[per], MAX_INTEGER)
        partition, comma, _ = self.name("Partition").partition(",")
        if comma:
            self.notes.append("kept only the first of several partitions in {}")
        return Requested(
            cpus,
            min(nodes, cpus),
            tuple(sorted(pair for pair in totals.items() if pair[1])),
            self.name("User"),
            self.name("Account"),
            partition,
            self.get("Constraints", str) or "",
        )

    def count(self, *columns: str) -> int:
        return next(filter(None, (self.get(column, whole_count) for column in columns)), 0)


@lru_cache(maxsize=1 << 15)
def _demand(
    cells: tuple[str | None, ...], cut: frozenset[str], host_count: int
) -> tuple[Requested, list[str]]:
    """With the notes on reading it. Most rows repeat the demand of an earlier one."""
    pairs = zip(_DEMAND_COLUMNS, cells, strict=True)
    reader = _CellReader({column: cell for column, cell in pairs if cell}, cut)
    return reader.demand(host_count), reader.notes


@lru_cache(maxsize=4096)
def _name(column: str, name: str) -> str:
    if re.search("[\udc80-\udcff]", name):
        raise InputError("this is not UTF-8 text; save it as UTF-8", column)
    check_name(column, name)
    return name


def _is_step(cell: str) -> bool:
    return "." in cell and bool(re.match(r"[0-9]+([_+][0-9]+)?\.(?![0-9]+[eE]\+)", cell))


@lru_cache(maxsize=1)  # JobID and JobIDRaw are mostly the same
def _job(cell: str) -> tuple[int, tuple[int, ...], int]:
    """The number, array indexes and throttle of `12`, `12_3`, `12_[1-8%3]` or the part `12+1`."""
    if not (match := _JOB.fullmatch(cell)):
        raise InputError(f"expected a job id such as 12, 12_3 or 12_[1-8], not {quoted(cell)}")
    number, written = int(match[1]) + int(match[2] or 0), match[3] or match[4]
    indexes = expand_indexes(written) if written else ()
    if number > MAX_NUMBER // 2 or (indexes and indexes[-1] > MAX_INDEX):
        raise InputError(f"{quoted(cell)} is too large")
    return number, indexes, int(match[5] or 0)


@lru_cache(maxsize=4096)
def _time(cell: str) -> int:
    try:
        if cell.isascii() and cell.isdigit():
            seconds = int(cell)
        elif _DATE.match(cell):
            moment = datetime.fromisoformat(cell.removesuffix(" UTC").replace("/", "-"))
            seconds = int(
                moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
            )
        else:
            seconds = -1
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds < LAST_TIME:
        raise InputError(
            "expected a time such as 2027-01-02T17:03:59 or seconds since 1970,"
            f" not {quoted(cell)}; run sacct with SLURM_TIME_FORMAT=%s"
        )
    return seconds


@lru_cache(maxsize=4096)
def _duration(cell: str) -> int:
    match = _DURATION.fullmatch(cell)
    if not match:
        raise InputError(f"expected a duration such as 1-02:03:04, not {quoted(cell)}")
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def whole_count(cell: str) -> int:
    """`12`; `1.50K`, which is sacct's 1536; or the larger of a pending job's `2-4`."""
    match = re.fullmatch(r"(?a)(?:[\d.]+[KM]?-)?(\d{1,12})(?:\.(\d{1,6}))?([KMGT]?)", cell)
    whole, fraction, unit = match.groups("") if match else ("0", "", "")
    count, rest = divmod(int(whole + fraction) << 10 * " KMGT".index(unit), 10 ** len(fraction))
    if rest or not match:
        hint = "; run sacct with --noconvert" if cell.endswith(("K", "M")) else ""
        raise InputError(f"expected a whole number, not {quoted(cell)}{hint}")
    return min(int(count), MAX_INTEGER)


def _size(text: str) -> int:
    """In MB. Slurm has one unit more than we do."""
    if text.endswith("P"):
        return min(megabytes(text[:-1] + "T") << 10, MAX_INTEGER)
    return megabytes(text)


def _memory(cell: str) -> tuple[int, str]:
    """The size, and whether it is for each CPU (`c`), for each node (`n`) or in all."""
    per = cell[-1] if cell[-1] in "cn" else ""
    return _size(cell.removesuffix(per).removesuffix("?")), per


@lru_cache(maxsize=4096)
def tres_amounts(cell: str) -> Amounts:
    """The CPUs, nodes, memory, generic resources and licences in `cpu=4,mem=2G,gres/gpu=1`."""
    amounts: dict[str, int] = {}
    typed: dict[str, int] = {}
    for entry in cell.split(","):
        name, equals, amount = (part.strip() for part in entry.partition("="))
        name = name.lower()
        if not equals:
            raise InputError(f"expected a list such as cpu=4,mem=2G, not {quoted(cell)}")
        if name.partition(":")[0] in _MEASUREMENTS:
            continue
        if name == MEM:
            amounts[name] = _size(amount)
        elif name.startswith(GRES) and ":" in name:
            kind = name.partition(":")[0]
            amounts[name] = whole_count(amount)
            typed[kind] = min(typed.get(kind, 0) + amounts[name], MAX_INTEGER)
        elif name.startswith("bb/"):
            amounts[name] = 0  # a burst buffer, which is only named
        elif name in ("cpu", "node") or name.startswith((GRES, LICENCE)):
            amounts[name] = whole_count(amount)
    return tuple((typed | amounts).items())


@lru_cache(maxsize=4096)
def _hosts(cell: str) -> tuple[str, ...]:
    if not cell.isprintable() or re.search("(?<!,) ", cell):
        raise InputError(f"expected nodes such as n[1-3],gpu7, not {quoted(cell)}")
    return tuple(dict.fromkeys(map(intern, expand_hosts(cell))))
