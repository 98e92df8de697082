"""Slurm's accounting output as a workload or a recording."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import count, groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

from harness.importers.log_recording import Attempt, Fate, Submission, record_log
from harness.importers.omissions import Omissions
from harness.importers.sacct_rows import Row, rows_of
from harness.importers.sacct_table import SacctTable
from harness.importers.scontrol import Site
from harness.importers.slurm_cluster import SlurmCluster, natural_order
from xce.model.errors import InputError, placed
from xce.model.events import Kill, Requeue
from xce.model.jobs import JobSpec, job_id, job_label
from xce.model.resources import Host
from xce.workload.notation import parse_hosts
from xce.workload.notes import Loaded
from xce.workload.textfiles import collector_paused, lines_of, open_text
from xce.workload.validation import validate
from xce.workload.values import Job, Timed, Workload

_GOES_ON = ("REQUEUED", "RESIZING")
_MAY_GO_ON = (*_GOES_ON, "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "PENDING", "")
_DEFAULTS = JobSpec(0)


class _Element(NamedTuple):
    """One job or array element, over all of its rows."""

    number: int
    array_index: int | None
    raw: int | None
    spec: JobSpec  # without its number and array
    fate: Fate

    @property
    def runtime(self) -> int | None:
        """That of its last attempt, if that ran to its end."""
        last = self.fate.attempts[-1] if self.fate.attempts else None
        return None if not last or last.requeued or last.end is None else last.end - last.start


def read_sacct(
    path: Path, hosts: str | None = None, scontrol: Sequence[Path] = (), columns: str | None = None
) -> "SacctLog":
    given = None if hosts is None else parse_hosts(hosts)
    site = Site(scontrol)
    # Fixed width can cut a job's name inside a character. The cells that we read are checked.
    with open_text(path, errors="surrogateescape") as text:
        return SacctLog(lines_of(text), str(path), given, site, columns)


class SacctLog:
    """Ask it for either `loaded` or `record`, once."""

    def __init__(
        self,
        lines: Iterator[str],
        name: str,
        hosts: tuple[Host, ...] | None = None,
        site: Site | None = None,
        columns: str | None = None,
    ) -> None:
        self._name = name
        self._renames = hosts is not None
        self._omissions = Omissions()
        self._table = SacctTable(lines, columns, self._omissions)
        with collector_paused():
            rows = sorted(rows_of(self._table, self._omissions), key=_order)
            if not rows:
                raise InputError(
                    "; ".join(("there is no job in this log", *self._omissions.notes()))
                )
            self._zero = min(row.submit for row in rows)
            lives = list(self._all_lives(rows))
            kept = [row for life, _ in lives for row in life]
            self._cluster = SlurmCluster(site or Site(), hosts, kept, self._omissions)
            self._elements = [self._element(life, index) for life, index in lives]

    def loaded(self) -> Loaded:
        jobs, events = [], []
        with collector_paused():
            for spec, elements in self._submissions(same_runtime=True):
                jobs.append(Job(spec, elements[0].runtime))
                for job, element in zip(spec.ids(), elements, strict=True):
                    attempts, cancelled = element.fate
                    ends = (attempt.end for attempt in attempts if attempt.requeued)
                    events += [Timed(end, Requeue(job)) for end in ends if end is not None]
                    if cancelled is not None:
                        events.append(Timed(cancelled, Kill(job)))
                    elif element.runtime is None:
                        wording = "gave no runtime to {} that had not ended: each runs for ever"
                        self._omissions.add(wording, "job", _label(element))
        events.sort(key=lambda event: event.at)
        return Loaded(self._checked(jobs, events), self._notes())

    def record(self, out: BinaryIO) -> tuple[str, ...]:
        with placed(self._name):
            self._table.require(("NodeList",))
        extra_hosts = self._place_on_cluster()
        submissions = [
            Submission(spec, [element.fate for element in elements])
            for spec, elements in self._submissions(same_runtime=False)
        ]
        cluster = self._checked((Job(each.spec) for each in submissions), (), extra_hosts)
        submissions.sort(key=lambda each: each.spec.submit)
        notes = record_log(cluster, submissions, "imported from Slurm's sacct", out)
        assumption = "sacct has no tasks per node, so they are spread as evenly as free CPUs allow"
        return (*self._notes(), assumption, *notes)

    def _checked(
        self, jobs: Iterable[Job], events: Iterable[Timed], extra_hosts: Iterable[Host] = ()
    ) -> Workload:
        empty = self._cluster.empty
        hosts = (*empty.hosts, *extra_hosts)
        workload = empty._replace(hosts=hosts, jobs=tuple(jobs), events=tuple(events))
        with placed(self._name):
            validate(workload)
        return workload

    def _notes(self) -> tuple[str, ...]:
        zero = datetime.fromtimestamp(self._zero, UTC).replace(tzinfo=None).isoformat()
        return (*self._omissions.notes(), *self._cluster.notes, f"time 0 is {zero}")

    def _all_lives(self, rows: list[Row]) -> Iterator[tuple[list[Row], int | None]]:
        """The rows of each job or array element, with its index."""
        for _, alike in groupby(rows, lambda row: row.number):
            by_index: dict[int | None, list[Row]] = {}
            for row in alike:
                for index in row.indexes or (None,):
                    by_index.setdefault(index, []).append(row)
            for index in sorted(by_index, key=lambda index: -1 if index is None else index):
                for life in self._lives(by_index[index], index):
                    yield life, index

    def _lives(self, rows: list[Row], index: int | None) -> list[list[Row]]:
        """The rows of each job that had this id: Slurm repeats it for a requeue, and reuses it."""
        lives = [[rows[0]]]
        for row in rows[1:]:
            last = lives[-1][-1]
            label = job_label(job_id(row.number, index))
            if row.submit == last.submit and (last.end is None or row[:4] == last[:4]):
                # Dumps that were joined overlap. The later row knows at least as much.
                self._omissions.add("skipped {} of the same job", "repeat", label)
                lives[-1][-1] = row
            elif last.state in _MAY_GO_ON and last.end and last.end <= (row.start or row.submit):
                lives[-1].append(row)
            else:
                lives.append([row])
        return lives

    def _element(self, rows: list[Row], index: int | None) -> _Element:
        last, zero = rows[-1], self._zero
        label = job_label(job_id(last.number, index))
        attempts = tuple(
            Attempt(
                row.start - zero,
                None if row.end is None else row.end - zero,
                row.hosts,
                row is not last or row.state in _GOES_ON,
            )
            for row in rows
            if row.start is not None
        )
        cancelled = last.end - zero if last.start is None and last.end is not None else None
        if any(row.held for row in rows):
            wording = "left out the hold, dependency or begin time of {}"
            self._omissions.add(wording, "job", label)
        if any(row.demand != last.demand for row in rows):
            self._omissions.add("kept the last request of {} that changed", "job", label)
        demand = last.demand
        spec = JobSpec(
            0,
            rows[0].submit - zero,
            demand.cpus,
            self._cluster.request(demand, label),
            demand.user or _DEFAULTS.user,
            demand.partition or _DEFAULTS.queue,
            demand.account or _DEFAULTS.project,
        )
        return _Element(last.number, index, last.raw, spec, Fate(attempts, cancelled))

    def _submissions(self, same_runtime: bool) -> list[tuple[JobSpec, list[_Element]]]:
        """The jobs, by number. An array whose elements differ becomes several."""
        found: dict[int, list[_Element]] = {}
        homeless = []
        for number, alike in groupby(self._elements, lambda element: element.number):
            elements = list(alike)
            if _are_one_job(elements, same_runtime):
                found[number] = elements
                continue
            for _, same_row in groupby(elements, lambda each: (each.raw, each.spec, each.fate)):
                part = list(same_row)
                homeless += [part] if _are_one_job(part, same_runtime) else [[e] for e in part]
        highest = max(max(element.number, element.raw or 0) for element in self._elements)
        fresh = count(highest + 1)
        for part in homeless:
            first = part[0]
            own = first.number if first.raw is None else first.raw
            number = next(fresh) if own in found else own
            found[number] = part if len(part) > 1 else [first._replace(array_index=None)]
            if (number, found[number][0].array_index) != (first.number, first.array_index):
                wording = "renumbered {}, as an array's elements differ or an id was reused"
                self._omissions.add(wording, "job", f"{_label(first)} is {number}", len(part))
        return [
            (part[0].spec._replace(number=number, array=_indexes(part)), part)
            for number, part in sorted(found.items())
        ]

    def _place_on_cluster(self) -> list[Host]:
        """Give the log's nodes the cluster's names, and return hosts for those that it lacks."""
        hosts = [host.name for host in self._cluster.empty.hosts]
        lists = {attempt.hosts for each in self._elements for attempt in each.fate.attempts}
        nodes = sorted({node for names in lists for node in names or ()}, key=natural_order)
        missing = set(nodes).difference(hosts)
        if missing and self._renames:
            numbered = {node: f"n{number}" for number, node in enumerate(nodes, 1)}
            renamed = {names: names and tuple(map(numbered.__getitem__, names)) for names in lists}
            for at, element in enumerate(self._elements):
                attempts = (a._replace(hosts=renamed[a.hosts]) for a in element.fate.attempts)
                fate = element.fate._replace(attempts=tuple(attempts))
                self._elements[at] = element._replace(fate=fate)
            for node, name in numbered.items():
                self._omissions.add("renamed {} to fit --hosts", "node", f"{node} is {name}")
            missing = set(numbered.values()).difference(hosts)
        extra = [Host(name, (), closed=True) for name in sorted(missing, key=natural_order)]
        for host in extra:
            self._omissions.add("added {} that the cluster lacks, closed", "node", host.name)
        return extra


def _order(row: Row) -> tuple[object, ...]:
    """By job and time, and then by all the rest, so that the order of the lines cannot matter."""
    known = (row.start or 0, row.end or 0, row.raw or 0, row.hosts or ())
    return row.number, row.submit, *known, row.indexes[:1], row.state, row.demand, row.held


def _label(element: _Element) -> str:
    return job_label(job_id(element.number, element.array_index))


def _indexes(elements: list[_Element]) -> tuple[int, ...]:
    return tuple(element.array_index for element in elements if element.array_index is not None)


def _are_one_job(elements: list[_Element], same_runtime: bool) -> bool:
    first = elements[0]
    return len(elements) == 1 or (
        len(set(_indexes(elements))) == len(elements)
        and all(element.spec == first.spec for element in elements)
        and (not same_runtime or all(element.runtime == first.runtime for element in elements))
    )
