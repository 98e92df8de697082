"""Allocations and reasons. Their shapes repeat and their hosts rarely do, so the two go apart."""

import struct
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any, TypeAlias

from xce.model.checks import MAX_HOSTS
from xce.model.decisions import (
    Allocation,
    Cause,
    CauseKind,
    Outcome,
    Preemption,
    Reason,
    Share,
    quickly,
)
from xce.model.errors import InputError
from xce.model.hostsets import HostSet
from xce.model.resources import SLOTS, Amounts
from xce.model.tuning import DEFAULT_TUNING
from xce.wire.basics import amounts_fields, at_least, read_amounts
from xce.wire.interning import Memo, decodings, encodings
from xce.wire.schema import Reader, Struct

Encoded: TypeAlias = tuple[bytes, bytes]
"""A serialized shape, and its host sets."""

Shape: TypeAlias = tuple[Amounts | None, tuple[Any, ...]]
"""An allocation's shared amounts and its shares, or `None` and a reason's causes; without hosts."""

_SHAPE = Struct("Shape")
_SHARE = Struct("Share")
_CAUSE = Struct("Cause")
_AS_RANGES = 1 << 31  # in the length of a host set
_KINDS = tuple(CauseKind)
_PEND, _DISPATCH, _PREEMPT = range(3)  # the schema's DecisionKind


def decode_allocation(shape: bytes, host_sets: bytes) -> Allocation:
    outcome = decoded_outcomes[shape, host_sets]
    if not isinstance(outcome, Allocation):
        raise InputError("another decision stands where an allocation should")
    return outcome


def check_hosts(allocation: Allocation, host_count: int) -> None:
    for _, _, hosts in allocation.shares:
        if hosts.bit_length() > host_count:
            raise InputError(f"an allocation uses host number {hosts.bit_length()} of {host_count}")


@lru_cache(maxsize=4)
def outcome_encodings(bitmap_bytes: int) -> Memo[Outcome, Encoded]:
    return Memo(partial(_encode_outcome, bitmap_bytes), _weight)


def _encode_outcome(bitmap_bytes: int, outcome: Outcome) -> Encoded:
    if isinstance(outcome, Preemption):
        job = outcome.for_job
        return _SHAPE.encode(kind=_PREEMPT, forJob=-1 if job is None else job), b""
    items: list[tuple[Any, ...]] = []
    host_sets = []
    shared = outcome.shared if isinstance(outcome, Allocation) else None
    for item in outcome[0]:  # shares and causes both have their hosts third
        items.append(item[:2] + item[3:])
        host_sets.append(_encode_hosts(item[2], bitmap_bytes))
    return _encoded_shapes[shared, tuple(items)], b"".join(host_sets)


def _decode_outcome(encoded: Encoded) -> Outcome:
    shape, data = encoded
    decoded = _decoded_shapes[shape]
    if isinstance(decoded, Preemption):
        return decoded
    shared, items = decoded
    kind = Cause if shared is None else Share
    filled: list[Any] = []
    end = 0
    for before, after in items:
        start = end + 4
        size = int.from_bytes(data[end:start], "little")
        end = start + (size & ~_AS_RANGES)
        held = data[start:end]
        hosts = _decode_ranges(held) if size & _AS_RANGES else int.from_bytes(held, "little")
        filled.append(quickly(kind, (*before, hosts, *after)))
    if end != len(data):
        raise InputError("an outcome's host sets do not fit its shape")
    if shared is None:
        # Reasons are only ever compared, so an ill-formed one is for verification to report.
        return quickly(Reason, (tuple(filled),))
    if len(filled) == 1 and filled[0].hosts:
        return quickly(Allocation, (tuple(filled), shared))
    _check_disjoint(share.hosts for share in filled)
    return Allocation.of(filled, dict(shared))


def _encode_hosts(hosts: HostSet, bitmap_bytes: int) -> bytes:
    """As a bitmap or, where that is long and they are shorter, as ranges."""
    size = (hosts.bit_length() + 7) >> 3
    if bitmap_bytes < size <= MAX_HOSTS >> 3:
        edges = hosts ^ hosts << 1
        count = edges.bit_count()
        if 4 * count < size or not bitmap_bytes:
            bounds = []
            while edges:
                bounds.append(edges.bit_length() - 1)
                edges ^= 1 << bounds[-1]
            return struct.pack(f"<{count + 1}I", 4 * count | _AS_RANGES, *reversed(bounds))
    return (hosts << 32 | size).to_bytes(4 + size, "little")


def _decode_ranges(data: bytes) -> HostSet:
    hosts = last = 0
    for first, end in struct.iter_unpack("<II", data):
        if not last <= first < end <= MAX_HOSTS:
            raise InputError(f"ranges of hosts must ascend, and end by host {MAX_HOSTS:,}")
        hosts |= (1 << end - first) - 1 << first
        last = end
    return hosts


def _weight(outcome: Outcome, encoded: Encoded) -> int:
    weight = len(encoded[0])
    for item in () if isinstance(outcome, Preemption) else outcome[0]:
        weight += item[2].bit_length() >> 3
    return weight


def _check_disjoint(host_sets: Iterable[HostSet]) -> None:
    taken = 0
    for hosts in host_sets:
        if hosts & taken:
            raise InputError("an allocation lists a host twice")
        taken |= hosts


def _encode_shape(shape: Shape) -> bytes:
    shared, items = shape
    if shared is None:
        causes = [
            {"kind": int(kind), "name": name, "choice": choice, "member": member}
            for kind, name, choice, member in items
        ]
        return _SHAPE.encode(causes=causes)
    shares = [{"tasks": tasks, "resources": amounts_fields(held)} for tasks, held in items]
    return _SHAPE.encode(kind=_DISPATCH, shares=shares, shared=amounts_fields(shared))


def _read_shape(reader: Reader) -> Shape | Preemption:
    """Each item is a pair: the fields before its hosts, and those after."""
    decision, shares, shared, causes, job = _SHAPE.values(reader)
    if decision.raw == _PREEMPT:
        return Preemption(None if job < 0 else job)
    if decision.raw not in (_PEND, _DISPATCH):
        raise InputError(f"unknown kind of decision {decision.raw}")
    if decision.raw == _DISPATCH:
        return _read_held(shared), tuple(
            ((at_least(1, tasks, "tasks"), _read_held(held)), ())
            for tasks, held in _SHARE.each(shares)
        )
    return None, tuple(
        ((_KINDS[kind.raw], name), (choice, member))
        for kind, name, choice, member in _CAUSE.each(causes)
    )


def _read_held(readers: Reader) -> Amounts:
    held = tuple(pair for pair in read_amounts(readers) if pair[1])
    if SLOTS in dict(held):
        raise InputError("an allocation lists slots apart from its tasks")
    return held


_encoded_shapes = encodings(_encode_shape)
_decoded_shapes = decodings(_SHAPE, _read_shape)
encoded_outcomes = outcome_encodings(DEFAULT_TUNING.bitmap_bytes)
decoded_outcomes = Memo(_decode_outcome, lambda encoded, outcome: _weight(outcome, encoded))
