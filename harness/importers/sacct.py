"""Slurm's accounting output as job histories: the rows of each job, put together."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from harness.importers.history import Attempt, JobHistory, JobOptions, Log, require_jobs
from harness.importers.omissions import Omissions
from harness.importers.sacct_rows import Row, rows_of
from harness.importers.sacct_table import SacctTable
from harness.importers.scontrol import Site
from harness.importers.sizing import warn_if_most_never_fit
from harness.importers.slurm_cluster import SlurmCluster
from xce.model.jobs import job_id, job_label
from xce.model.resources import Host
from xce.workload.textfiles import collector_paused, lines_of, open_text
from xce.workload.validation import validate

_GOES_ON = ("REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "SPECIAL_EXIT", "RESIZING")
_MAY_GO_ON = (*_GOES_ON, "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "PENDING", "")


def read_sacct(
    path: Path,
    hosts: tuple[Host, ...] | None = None,
    scontrol: Sequence[Path] = (),
    columns: str | None = None,
    to_record: bool = False,
) -> Log:
    site = Site(scontrol)
    # Fixed width can cut a job's name inside a character. The cells that we read are checked.
    with open_text(path, errors="surrogateescape") as text:
        return parse_sacct(lines_of(text), hosts, site, columns, to_record)


def parse_sacct(
    lines: Iterator[str],
    hosts: tuple[Host, ...] | None = None,
    site: Site | None = None,
    columns: str | None = None,
    to_record: bool = False,
) -> Log:
    omissions = Omissions()
    table = SacctTable(lines, columns, omissions)
    with collector_paused():
        rows = sorted(rows_of(table, omissions), key=_order)
        require_jobs(rows, omissions)
        if to_record:
            table.require(("NodeList",))
        by_job = list(_rows_by_job(rows, omissions))
        kept = [row for own, _ in by_job for row in own]
        cluster = SlurmCluster(site or Site(), hosts, kept, omissions)
        jobs = [_history(own, index, cluster, omissions) for own, index in by_job]
    validate(cluster.empty)
    log = Log(
        "imported from Slurm's sacct",
        cluster.empty,
        jobs,
        omissions,
        cluster.notes,
        min(row.submit for row in rows),
        "sacct has no tasks per node, so they are spread as evenly as free CPUs allow",
        numbered_hosts=hosts is not None,
    )
    warn_if_most_never_fit(log, "check --scontrol or --hosts")
    return log


def _order(row: Row) -> tuple[object, ...]:
    """By job and time, and then by all the rest, so that the order of the lines cannot matter."""
    known = (row.start or 0, row.end or 0, row.raw or 0, row.hosts or ())
    return (
        row.number,
        row.submit,
        *known,
        row.indexes[:1],
        row.state,
        row.demand,
        row.extras,
        row.suspended,
    )


def _rows_by_job(rows: list[Row], omissions: Omissions) -> Iterator[tuple[list[Row], int | None]]:
    """The rows of each job or array element, with its index."""
    for _, alike in groupby(rows, lambda row: row.number):
        by_index: dict[int | None, list[Row]] = {}
        for row in alike:
            for index in row.indexes or (None,):
                by_index.setdefault(index, []).append(row)
        for index in sorted(by_index, key=lambda index: -1 if index is None else index):
            for own in _jobs_with_id(by_index[index], index, omissions):
                yield own, index


def _jobs_with_id(rows: list[Row], index: int | None, omissions: Omissions) -> list[list[Row]]:
    """The rows of each job that had this id: Slurm repeats it for a requeue, and reuses it."""
    jobs = [[rows[0]]]
    for row in rows[1:]:
        last = jobs[-1][-1]
        if row.submit == last.submit and (last.end is None or row[:4] == last[:4]):
            # Dumps that were joined overlap. The later row knows at least as much.
            label = job_label(job_id(row.number, index))
            omissions.add("skipped {} of the same job", "repeat", label)
            jobs[-1][-1] = row
        elif last.state == "RESIZING" and last.start is not None and last.end == row.start:
            # Slurm splits one run into a row for each size.
            label = job_label(job_id(row.number, index))
            omissions.add("kept the first size for all of the run in {}", "resize", label)
            jobs[-1][-1] = last._replace(
                end=row.end,
                state=row.state,
                extras=row.extras,
                suspended=last.suspended or row.suspended,
            )
        elif last.state in _MAY_GO_ON and last.end and last.end <= (row.start or row.submit):
            jobs[-1].append(row)
        else:
            jobs.append([row])
    return jobs


def _history(
    rows: list[Row], index: int | None, cluster: SlurmCluster, omissions: Omissions
) -> JobHistory:
    last, demand = rows[-1], rows[-1].demand
    label = job_label(job_id(last.number, index))
    attempts = tuple(
        # Others had a suspended job's CPUs at times, so a recording cannot say what it held.
        Attempt(
            row.start,
            row.end,
            None if row.suspended else row.hosts,
            row is not last or row.state in _GOES_ON,
        )
        for row in rows
        if row.start is not None
    )
    if any(row.demand != demand for row in rows):
        omissions.add("kept the last request of {} that changed", "job", label)
    request = cluster.request(demand, last.hosts, label)
    options = JobOptions(demand.cpus, request, demand.user, demand.partition, demand.account)
    cancelled = last.end if last.start is None else None
    extras = last.extras
    if len(rows) > 1:
        extras = extras._replace(
            held=any(row.extras.held for row in rows),
            preempted=tuple(end for row in rows for end in row.extras.preempted),
            failures=tuple(each for row in rows for each in row.extras.failures),
        )
    if demand.partition in cluster.exclusive:
        extras = extras._replace(exclusive=True)
    return JobHistory(
        last.number, index, rows[0].submit, options, attempts, cancelled, last.raw, extras
    )
