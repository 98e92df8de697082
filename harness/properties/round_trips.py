"""Naming the field that a value lost on its way out and back."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum
from itertools import zip_longest
from typing import Any

from attrs import has

from harness.properties.verdicts import Finding
from xce.model.decisions import Allocation, Reason
from xce.model.events import AddHost, Event, UpdateHost
from xce.model.recordings import RecordedRound, Snapshot
from xce.model.resreq import Op, Request
from xce.sim.snapshot_check import value_text
from xce.workload.values import Workload

_LONGEST_VALUE = 300  # characters


def is_same(before: Any, after: Any) -> bool:
    """To Python 1 equals true and 1.0, but a host that reports one does not report the others."""
    return bool(before == after) and (not (kinds := _kinds(before)) or kinds == _kinds(after))


def lost(
    carrier: str, before: Any, after: Any, sides: tuple[str, str], hosts: Sequence[str] = ()
) -> Finding:
    """For values that are not the same. `carrier` is what they went through, in a few words."""
    field, place, *values = next(_differences(before, after, type(before).__name__, ""))
    one, other = (value_text(value, hosts) for value in values)
    if one == other:  # such as nothing and an empty list
        one, other = map(spelled_out, values)
    alike = next((at for at, (a, b) in enumerate(zip_longest(one, other)) if a != b), 0)
    if alike >= _LONGEST_VALUE:
        one, other = ("..." + text[alike - _LONGEST_VALUE // 2 :] for text in (one, other))
    one, other = one[:_LONGEST_VALUE], other[:_LONGEST_VALUE]
    summary = f"{field} does not come back from {carrier} as it went in"
    row = place.lstrip(".") or field, one, other
    return Finding(f"{field} in {carrier}", summary, sides=sides, rows=(row,))


def spelled_out(value: Any) -> str:
    """In words that tell apart what reads alike: each part is named, and so is its kind."""
    match value:
        case None:
            return "not given"
        case bool():
            return str(value).lower()
        case Enum():
            return value.name.lower().replace("_", " ")
        case str():
            return f"text {json.dumps(value)}"
        case bytes():
            return f"bytes {value.hex()}"
        case Op(sign, operands):
            return f"({sign} of {', '.join(map(spelled_out, operands))})"
        case _ if names := _field_names(value):
            parts = (f"{name}: {spelled_out(getattr(value, name))}" for name in names)
            return f"{type(value).__name__.lower()} ({', '.join(parts)})"
        case Mapping():
            return spelled_out(list(value.items()))
        case Collection():
            return f"[{', '.join(map(spelled_out, value))}]" if value else "an empty list"
    return str(value)


def _field_names(value: Any) -> Sequence[str]:
    return value.__match_args__ if has(type(value)) else getattr(value, "_fields", ())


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
    names = _field_names(one)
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
