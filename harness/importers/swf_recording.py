"""An SWF log as a recording."""

from pathlib import Path
from typing import BinaryIO

from harness.importers.log_recording import Attempt, Fate, Submission, record_log
from xce.model.errors import InputError
from xce.workload.notation import parse_hosts
from xce.workload.notes import counted_notes
from xce.workload.swf import SwfLog
from xce.workload.textfiles import lines_of, open_text
from xce.workload.values import Job


def record_swf(path: Path, hosts: str | None, out: BinaryIO) -> tuple[str, ...]:
    cluster = None if hosts is None else parse_hosts(hosts)
    with open_text(path, errors="replace") as text:
        log = SwfLog(lines_of(text), keep_waits=True)
        workload, notes = log.loaded(cluster)
        jobs = [job for job in workload.jobs if job.spec.number in log.waits]
        if not jobs:
            raise InputError(
                "no row has a wait time, so the log does not say when jobs started;"
                " `xce run --record` records our own schedule for it"
            )
        jobs.sort(key=lambda job: job.spec.submit)
        submissions = (_submission(job, log.waits[job.spec.number]) for job in jobs)
        return (
            *notes,
            *counted_notes({"skipped {} with no wait time": len(workload.jobs) - len(jobs)}),
            "SWF names no hosts, so each job starts on the first free slots",
            *record_log(workload, submissions, "imported from an SWF log", out),
        )


def _submission(job: Job, wait: int) -> Submission:
    start = job.spec.submit + wait
    return Submission(job.spec, (Fate((Attempt(start, start + (job.runtime or 0)),)),))
