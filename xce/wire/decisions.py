"""Decisions, as a column of jobs and runs of outcomes."""

import struct
from collections.abc import Sequence

from xce.model.decisions import Allocation, Decision, Outcome
from xce.model.errors import InputError
from xce.model.jobs import JobId
from xce.wire.interning import PartTable
from xce.wire.outcomes import check_hosts, decoded_outcomes, encoded_outcomes

_RUN = struct.Struct("<III")


def encode_jobs(jobs: Sequence[JobId]) -> bytes:
    return struct.pack(f"<{len(jobs)}q", *jobs)


def decode_jobs(column: bytes) -> Sequence[JobId]:
    jobs = struct.unpack(f"<{len(column) >> 3}q", column)
    if jobs and min(jobs) < 0:
        raise InputError("a decision has a negative job id")
    return jobs


def split_decisions(decisions: list[Decision], parts: PartTable) -> tuple[list[JobId], bytes]:
    """The jobs, and the encoded runs of their outcomes."""
    jobs: list[JobId] = []
    runs = []
    current = None
    start = 0
    for job, outcome in decisions:
        if outcome is not current and outcome != current:
            if current is not None:
                runs.append(_encode_run(len(jobs) - start, current, parts))
                start = len(jobs)
            current = outcome
        jobs.append(job)
    if current is not None:
        runs.append(_encode_run(len(jobs) - start, current, parts))
    return jobs, b"".join(runs)


def _encode_run(count: int, outcome: Outcome, parts: PartTable) -> bytes:
    shape, host_sets = encoded_outcomes[outcome]
    return _RUN.pack(count, parts[shape], parts[host_sets])


def join_decisions(
    jobs: Sequence[JobId], runs: bytes, parts: Sequence[bytes], host_count: int | None = None
) -> list[Decision]:
    outcomes: list[Outcome] = []
    left = len(jobs)
    for count, shape, host_sets in _RUN.iter_unpack(runs):
        left -= count
        if left < 0:
            break
        outcome = decoded_outcomes[parts[shape], parts[host_sets]]
        if host_count is not None and type(outcome) is Allocation:
            check_hosts(outcome, host_count)
        outcomes += (outcome,) * count
    if left:
        raise InputError("the decisions' jobs and outcomes differ in number")
    return list(zip(jobs, outcomes))  # noqa: B905
