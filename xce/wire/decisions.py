"""Decisions, as a column of jobs and runs of outcomes, or as changes to an earlier round's."""

import struct
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

from xce.model.decisions import Allocation, Decision, Outcome
from xce.model.errors import InputError
from xce.model.jobs import JobId
from xce.model.tuning import MAX_EDITS
from xce.wire.interning import Memo, PartTable
from xce.wire.outcomes import Encoded, check_hosts, decoded_outcomes, encoded_outcomes

_RUN = _CHANGE = struct.Struct("<III")  # a count or a position, then the parts of an outcome
_EDIT = struct.Struct("<qI")
_REMOVE = -1

_Parts: TypeAlias = tuple[int, int]
Split: TypeAlias = tuple[Sequence[JobId], bytes]
"""A round's jobs, and the runs of their outcomes."""


def encode_jobs(jobs: Sequence[JobId]) -> bytes:
    return struct.pack(f"<{len(jobs)}q", *jobs)


def decode_jobs(column: bytes) -> Sequence[JobId]:
    jobs = struct.unpack(f"<{len(column) >> 3}q", column)
    if jobs and min(jobs) < 0:
        raise InputError("a decision has a negative job id")
    return jobs


def split_decisions(
    decisions: list[Decision], parts: PartTable, encoded: Memo[Outcome, Encoded] = encoded_outcomes
) -> tuple[list[JobId], bytes]:
    """The jobs, and the encoded runs of their outcomes."""
    jobs: list[JobId] = []
    rows: list[int] = []
    current = None
    for job, outcome in decisions:
        if outcome is current or outcome == current:
            rows[-3] += 1
        else:
            shape, host_sets = encoded[outcome]
            rows += 1, parts[shape], parts[host_sets]
            current = outcome
        jobs.append(job)
    return jobs, struct.pack(f"<{len(rows)}I", *rows)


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


def job_edits(old: Sequence[JobId], new: list[JobId], most: int) -> bytes | None:
    """Edits that turn one column into the other, or `None` where the new one is as short."""
    changed = set(old).symmetric_difference(new)
    if len(changed) > most or len(changed) * _EDIT.size >= len(new) * 8:
        return None
    removed = [(_REMOVE, at) for at, job in enumerate(old) if job in changed]
    added = [(job, at) for at, job in enumerate(new) if job in changed]
    edits = b"".join([_EDIT.pack(*edit) for edit in removed[::-1] + added])
    # A job can have moved, or be listed twice.
    fits = len(edits) <= most * _EDIT.size and len(old) - len(removed) == len(new) - len(added)
    return edits if fits and edited(old, edits) == new else None


def edited(old: Sequence[JobId], edits: bytes) -> list[JobId]:
    if len(edits) > MAX_EDITS * _EDIT.size:
        raise InputError(f"a round has more than {MAX_EDITS:,} edits")
    jobs = list(old)
    for job, position in _EDIT.iter_unpack(edits):
        if job == _REMOVE:
            del jobs[position]
        elif job >= 0 and position <= len(jobs):
            jobs.insert(position, job)
        else:
            raise InputError("a round's edits do not fit the round before")
    return jobs


def outcome_changes(old: Split, jobs: Sequence[JobId], runs: bytes, few: int) -> bytes | None:
    """The outcomes as changes to the old round's, or `None` where the runs are short enough.

    Jobs that shared an outcome mostly go on sharing one, so a change speaks for all of them.
    """
    if len(runs) <= few * _RUN.size:
        return None
    became: dict[_Parts | None, _Parts] = {}
    rows = []
    for at, (was, now) in enumerate(zip(_earlier(old, jobs), _each(runs), strict=True)):
        if became.get(was, was) != now:
            became[was] = now
            rows.append(_CHANGE.pack(at, *now))
    changes = b"".join(rows)
    return changes if len(changes) < len(runs) else None


def changed_runs(old: Split, jobs: Sequence[JobId], changes: bytes) -> bytes:
    given = {at: (shape, host_sets) for at, shape, host_sets in _CHANGE.iter_unpack(changes)}
    became: dict[_Parts | None, _Parts] = {}
    outcomes = []
    for at, was in enumerate(_earlier(old, jobs)):
        if at in given:
            became[was] = given.pop(at)
        if not (now := became.get(was, was)):
            raise InputError("a round's changes leave a new job without an outcome")
        outcomes.append(now)
    if given:
        raise InputError("a round changes the outcome of a job that it does not have")
    return b"".join([_RUN.pack(len(list(alike)), *now) for now, alike in groupby(outcomes)])


def _earlier(old: Split, jobs: Sequence[JobId]) -> Iterator[_Parts | None]:
    return map(dict(zip(old[0], _each(old[1]), strict=True)).get, jobs)


def _each(runs: bytes) -> list[_Parts]:
    outcomes: list[_Parts] = []
    for count, shape, host_sets in _RUN.iter_unpack(runs):
        outcomes += [(shape, host_sets)] * count
    return outcomes
