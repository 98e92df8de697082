"""Decisions, as a column of jobs and runs of outcomes."""

import struct
from collections.abc import Sequence
from itertools import groupby
from operator import countOf, itemgetter

from xce.model.decisions import Allocation, Cause, CauseKind, Decision, Outcome, Reason, Share
from xce.model.errors import InputError
from xce.model.jobs import JobId
from xce.model.resources import SLOTS
from xce.wire.basics import amounts_fields, at_least, read_amounts, unsigned_bytes
from xce.wire.parts import Memo, PartTable
from xce.wire.schema import Fields, Reader, Struct

_OUTCOME = Struct("Outcome")
_SHARE = Struct("Share")
_CAUSE = Struct("Cause")
_RUN = struct.Struct("<II")
_KINDS = tuple(CauseKind)

job_of = itemgetter(0)
_outcome_of = itemgetter(1)


def encode_jobs(jobs: Sequence[JobId]) -> bytes:
    return struct.pack(f"<{len(jobs)}q", *jobs)


def decode_jobs(column: bytes) -> Sequence[JobId]:
    jobs = struct.unpack(f"<{len(column) >> 3}q", column)
    if jobs:
        at_least(0, min(jobs), "a job id")
    return jobs


def encode_runs(decisions: list[Decision], parts: PartTable) -> bytes:
    runs = [
        _RUN.pack(countOf(run, outcome), parts[encoded_outcomes[outcome]])
        for outcome, run in groupby(map(_outcome_of, decisions))
    ]
    return b"".join(runs)


def decode_decisions(
    jobs: Sequence[JobId], runs: bytes, parts: Sequence[bytes], host_count: int | None = None
) -> list[Decision]:
    outcomes: list[Outcome] = []
    left = len(jobs)
    for count, part in _RUN.iter_unpack(runs):
        left -= count
        if left < 0:
            break
        outcome = decoded_outcomes[parts[part]]
        if host_count is not None and type(outcome) is Allocation:
            check_hosts(outcome, host_count)
        outcomes += (outcome,) * count
    if left:
        raise InputError("the decisions' jobs and outcomes differ in number")
    return list(zip(jobs, outcomes))  # noqa: B905


def decode_allocation(data: bytes) -> Allocation:
    outcome = decoded_outcomes[data]
    if not isinstance(outcome, Allocation):
        raise InputError("a pend reason stands where an allocation should")
    return outcome


def check_hosts(allocation: Allocation, host_count: int) -> None:
    for share in allocation.shares:
        if share.hosts.bit_length() > host_count:
            last = share.hosts.bit_length()
            raise InputError(f"an allocation uses host number {last}, of {host_count}")


def _encode_outcome(outcome: Outcome) -> bytes:
    if isinstance(outcome, Reason):
        return _OUTCOME.encode(causes=[_cause_fields(*cause) for cause in outcome.causes])
    shares = [
        {"tasks": tasks, "resources": amounts_fields(resources), "hosts": unsigned_bytes(hosts)}
        for tasks, resources, hosts in outcome.shares
    ]
    return _OUTCOME.encode(dispatch=True, shares=shares, shared=amounts_fields(outcome.shared))


def _cause_fields(kind: CauseKind, name: str, hosts: int, choice: int, member: int) -> Fields:
    fields: Fields = {"kind": int(kind)}
    if name:
        fields["name"] = name
    if hosts:
        fields["hosts"] = unsigned_bytes(hosts)
    if choice or member:
        fields |= {"choice": choice, "member": member}
    return fields


def _read_outcome(reader: Reader) -> Outcome:
    dispatch, share_readers, shared, cause_readers = _OUTCOME.values(reader)
    if not dispatch:
        # Reasons are only ever compared, so an ill-formed one is for verification to report.
        causes = [
            Cause(_KINDS[kind.raw], name, int.from_bytes(hosts, "little"), choice, member)
            for kind, name, hosts, choice, member in _CAUSE.each(cause_readers)
        ]
        return Reason(tuple(causes))
    shares = []
    taken = 0
    for tasks, amounts, bitmap in _SHARE.each(share_readers):
        hosts, resources = int.from_bytes(bitmap, "little"), read_amounts(amounts)
        if hosts & taken:
            raise InputError("an allocation lists a host twice")
        if resources and SLOTS in dict(resources):
            raise InputError("an allocation lists slots apart from its tasks")
        taken |= hosts
        shares.append(Share(at_least(1, tasks, "tasks"), resources, hosts))
    return Allocation.of(shares, dict(read_amounts(shared)))


encoded_outcomes = Memo[Outcome, bytes](_encode_outcome)
decoded_outcomes = Memo[bytes, Outcome](lambda data: _OUTCOME.decode(data, _read_outcome))
