"""Naming the field that a value lost on its way out and back."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import has

from harness.properties.verdicts import Finding
from xce.model.decisions import Allocation, Reason
from xce.model.events import AddHost, Event, UpdateHost
from xce.model.recordings import RecordedRound, Snapshot
from xce.model.resreq import Request
from xce.sim.snapshot_check import value_text
from xce.workload.values import Workload

_LONGEST_VALUE = 300  # characters


def is_same(before: Any, after: Any) -> bool:
    """To Python 1 equals true and 1.0, but a host that reports one does not report the others."""
    return bool(before == after) and _kinds(before) == _kinds(after)


def lost(
    carrier: str, before: Any, after: Any, sides: tuple[str, str], hosts: Sequence[str] = ()
) -> Finding:
    """For values that are not the same. `carrier` is what they went through, in a few words."""
    field, place, *values = next(_differences(before, after, type(before).__name__, ""))
    one, other = (value_text(value, hosts)[:_LONGEST_VALUE] for value in values)
    if one == other:  # such as nothing and an empty list
        one, other = (ascii(value)[:_LONGEST_VALUE] for value in values)
    summary = f"{field} does not come back from {carrier} as it went in"
    row = place.lstrip(".") or field, one, other
    return Finding(f"{field} in {carrier}", summary, sides=sides, rows=(row,))


def _kinds(value: object) -> list[type]:
    """The types of what hosts report in it."""
    reporters: list[Any] = []
    events: Sequence[Event | object] = ()
    if isinstance(value, list):
        events = value
    elif isinstance(value, RecordedRound):
        events = value.events
    elif isinstance(value, Snapshot):
        reporters += value.hosts
    elif isinstance(value, Workload):
        reporters += value.hosts
        events = [timed.action for timed in value.events]
    for event in events:
        if type(event) is AddHost:
            reporters.append(event.host)
        elif type(event) is UpdateHost:
            reporters.append(event)
    return [type(held) for reporter in reporters for _, held in reporter.attributes]


def _differences(one: Any, other: Any, field: str, place: str) -> Iterator[tuple[Any, ...]]:
    """Each as the innermost class and field, the whole path to it, and the two values."""
    names = getattr(one, "_fields", None) or (has(type(one)) and one.__match_args__)
    if isinstance(one, Request | Allocation | Reason):  # which have words of their own
        if one != other:
            yield field, place, one, other
    elif names and type(one) is type(other):
        for name in names:
            inner = f"{type(one).__name__}.{name}", f"{place}.{name}"
            yield from _differences(getattr(one, name), getattr(other, name), *inner)
    elif not names and isinstance(one, tuple | list) and isinstance(other, tuple | list):
        if len(one) != len(other):
            yield field, place, one, other
        for at, pair in enumerate(zip(one, other, strict=False)):
            yield from _differences(*pair, field, f"{place}[{at}]")
    elif one != other or type(one) is not type(other):
        yield field, place, one, other
