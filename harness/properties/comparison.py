"""The first round in which two runs differ, and only the values that do."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from json import dumps, loads
from math import isclose

from harness.properties.verdicts import Finding, Inconclusive, Row, Verdict
from harness.targets.seam import ALL_FIELDS, Field, ReplayRound, Seen
from xce.model.formatting import decision_text, hosts_text
from xce.model.jobs import JobId, job_label
from xce.model.observations import Observation
from xce.model.plain import Held, PlainAllocation, PlainDecision, PlainObservation, plain
from xce.sim.driver import Replayed
from xce.sim.snapshot_check import WrongSnapshot
from xce.sim.verification import Mismatch

_ABSENT = "-"
_MISSING = object()
_LONGEST_VALUE = 1000  # characters of a free-form value that a report shows


def compare_runs(
    left: Iterable[Seen],
    right: Iterable[Seen],
    sides: tuple[str, str],
    fields: Collection[Field] = ALL_FIELDS,
) -> Verdict:
    unsure = None
    ours = theirs = None  # host names that were found equal: too many to compare in every round
    for one, other in zip_longest(left, right):
        names = getattr(one, "hosts", None), getattr(other, "hosts", None)
        if ours and names[0] is ours and names[1] is theirs:
            equal = one[:-1] == other[:-1]
        elif equal := one == other:
            ours, theirs = names
        if not equal or one.errors:
            verdict = compare_round(one, other, sides, fields)
            if isinstance(verdict, Finding):
                return verdict
            unsure = unsure or verdict
    return unsure


def compare_round(
    left: Seen | None,
    right: Seen | None,
    sides: tuple[str, str],
    fields: Collection[Field] = ALL_FIELDS,
) -> Verdict:
    if left is None or right is None:
        seen = left or right
        assert seen
        ran = ("round", "runs" if left else _ABSENT, "runs" if right else _ABSENT)
        summary = f"{sides[left is not None]} stops early"
        return Finding("rounds", summary, seen.round, seen.time, sides, (ran,))
    if finding := error_in(left, sides[0]) or error_in(right, sides[1]):
        return finding
    one, other = plain(left), plain(right)
    found: dict[str, list[Row]] = {}
    if one[:2] != other[:2]:
        found["time"] = _changed({"round": one.round, "time": one.time}, other._asdict())
    unsure = None
    for field in Field:
        ours, theirs = _value(one, field), _value(other, field)
        if field not in fields or (ours == theirs and ours is not None):
            continue
        if ours is not None and theirs is not None:
            found[field] = _rows(field, one, other)
        elif (ours is None) != (theirs is None) and isinstance(
            left if ours is None else right, Observation
        ):
            # Our own drivers were told every allocation, so they have no excuse.
            known = ["unavailable" if value is None else "known" for value in (ours, theirs)]
            found["availability"] = [("usage", known[0], known[1])]
        else:
            unsure = Inconclusive(f"{field} unavailable in some rounds")
    if Field.DECISIONS in fields and None not in (one.decisions, other.decisions):
        found["marking"] = _changed({"reconstructed": one.reconstructed}, other._asdict())
    differing = [name for name, rows in found.items() if rows]
    if not differing:
        return unsure
    rows = tuple(row for name in differing for row in found[name])
    summary = f"{sides[0]} and {sides[1]} differ in {', '.join(differing)}"
    return Finding(str(differing[0]), summary, one.round, one.time, sides, rows)


def first_unlike_line(
    what: str, command: str, printed: Sequence[str], expected: Sequence[str]
) -> Finding | None:
    for at, (one, other) in enumerate(zip_longest(printed, expected, fillvalue="-"), 1):
        if one != other:
            summary = f"the {what} of {command} does not say what happened"
            rows = ((f"line {at}", one, other),)
            return Finding(what, summary, sides=("printed", "expected"), rows=rows)
    return None


def error_in(seen: Seen, side: str) -> Finding | None:
    if not seen.errors:
        return None
    summary = f"{side} reported an error"
    detail = "\n".join(seen.errors)
    finding = Finding("error", summary, seen.round, seen.time, detail=detail, crashed=True)
    return finding._replace(errors=tuple(seen.errors))


def false_mismatch(replayed: Iterable[Replayed | ReplayRound]) -> Finding | None:
    """The first mismatch that the sim reported with a recording that is honest."""
    for each in replayed:
        seen = each.observation if isinstance(each, Replayed) else each.seen
        if (mismatch := each.mismatch) and isinstance(seen, Observation):
            summary = "verification rejects an honest recording"
            detail = mismatch_text(mismatch, seen.hosts)
            return Finding("false mismatch", summary, seen.round, seen.time, detail=detail)
    return None


def mismatch_text(mismatch: Mismatch, hosts: Sequence[str]) -> str:
    return "\n".join(mismatch.lines(hosts))


def amounts_agree(one: float, other: float) -> bool:
    """Whole amounts are exact. Fractions are summed in some order, which leaves a residue."""
    if isinstance(one, int) and isinstance(other, int):
        return one == other
    return isclose(one, other, rel_tol=1e-9, abs_tol=1e-6)


def held_rows(label: str, one: Held, other: Held) -> list[Row]:
    return [
        (f"{label} {name}", str(one.get(name, 0)), str(other.get(name, 0)))
        for name in sorted({*one, *other})
        if not amounts_agree(one.get(name, 0), other.get(name, 0))
    ]


def host_rows(label: str, one: Mapping[str, Held], other: Mapping[str, Held]) -> list[Row]:
    """Hosts that differ in the same way share a row."""
    alike: dict[Row, list[str]] = {}
    for host in sorted({*one, *other}, key=lambda name: (len(name), name)):
        for row in held_rows("", one.get(host, {}), other.get(host, {})):
            alike.setdefault(row, []).append(host)
    return [(f"{label} {hosts_text(hosts)}{row[0]}", *row[1:]) for row, hosts in alike.items()]


def _value(seen: PlainObservation, field: Field) -> object:
    return getattr(seen, field.name.lower())


def _rows(field: Field, one: PlainObservation, other: PlainObservation) -> list[Row]:
    match field:
        case Field.DECISIONS:
            return _decision_rows(one.decisions or (), other.decisions or ())
        case Field.RES_IN_USE:
            return host_rows(field, one.res_in_use or {}, other.res_in_use or {})
        case Field.SHARED_IN_USE:
            return held_rows(field, one.shared_in_use or {}, other.shared_in_use or {})
        case Field.LIMITS:
            return _limit_rows(one.limits or {}, other.limits or {})
        case Field.STATE:
            return list(path_rows(field, loads(one.state or ""), loads(other.state or "")))
        case Field.RESERVES:
            return _reserve_rows(one.reserves, other.reserves)
    ours, theirs = one.states or {}, other.states or {}
    return [
        (f"state of job {job_label(job)}", ours.get(job, "unchanged"), theirs.get(job, "unchanged"))
        for job in sorted({*ours, *theirs})
        if ours.get(job) != theirs.get(job)
    ]


def _decision_rows(one: Sequence[PlainDecision], other: Sequence[PlainDecision]) -> list[Row]:
    return [
        (f"decision {position}", decision_text(ours, _ABSENT), decision_text(theirs, _ABSENT))
        for position, (ours, theirs) in enumerate(zip_longest(one, other), 1)
        if not decisions_agree(ours, theirs)
    ]


def decisions_agree(one: PlainDecision | None, other: PlainDecision | None) -> bool:
    if one is None or other is None or one[0] != other[0]:
        return False
    ours, theirs = one[1], other[1]
    if ours != theirs and isinstance(ours, PlainAllocation) and isinstance(theirs, PlainAllocation):
        return not (
            host_rows("", ours.hosts, theirs.hosts) or held_rows("", ours.shared, theirs.shared)
        )
    return ours == theirs


def _reserve_rows(
    one: Sequence[tuple[JobId, str]], other: Sequence[tuple[JobId, str]]
) -> list[Row]:
    rows: list[Row] = []
    for position, (ours, theirs) in enumerate(zip_longest(one, other), 1):
        if ours and theirs and ours[0] == theirs[0]:
            rows += path_rows(f"job {job_label(ours[0])} reserve", loads(ours[1]), loads(theirs[1]))
        else:
            texts = [f"job {job_label(it[0])} {it[1]}" if it else _ABSENT for it in (ours, theirs)]
            rows.append((f"reserve {position}", texts[0], texts[1]))
    return rows


def path_rows(root: str, one: object, other: object) -> Iterator[Row]:
    """The innermost places at which two JSON values differ, as in `state.queue[2].job`."""
    left = [(root, one, other)]
    while left:
        path, ours, theirs = left.pop()
        if isinstance(ours, dict) and isinstance(theirs, dict):
            for key in sorted({*ours, *theirs}, reverse=True):
                step = f".{key}" if key.isidentifier() else f"[{_json_text(key)}]"
                left.append((path + step, ours.get(key, _MISSING), theirs.get(key, _MISSING)))
        elif isinstance(ours, list) and isinstance(theirs, list):
            pairs = enumerate(zip_longest(ours, theirs, fillvalue=_MISSING))
            left += reversed([(f"{path}[{at}]", *pair) for at, pair in pairs])
        elif (here := _json_text(ours)) != (there := _json_text(theirs)):
            yield path, here[:_LONGEST_VALUE], there[:_LONGEST_VALUE]


def _json_text(value: object) -> str:
    """JSON has one kind of number, so 2.0 is 2."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _ABSENT if value is _MISSING else dumps(value, ensure_ascii=False)


def _limit_rows(one: Mapping[str, Held], other: Mapping[str, Held]) -> list[Row]:
    rows = []
    for name in sorted({*one, *other}):
        amounts = held_rows(name, one.get(name, {}), other.get(name, {}))
        if not amounts and (name in one) != (name in other):
            exists = ["exists" if name in side else _ABSENT for side in (one, other)]
            amounts = [(name, exists[0], exists[1])]
        rows += amounts
    return rows


def _changed(one: Mapping[str, object], other: Mapping[str, object]) -> list[Row]:
    return [(key, str(one[key]), str(other[key])) for key in one if one[key] != other[key]]


def wrong_snapshot_finding(what: str, wrong: WrongSnapshot) -> Finding:
    summary = "the snapshot after it is not the state that the replay has reached"
    row = wrong.what, wrong.recorded, wrong.own
    return Finding(what, summary, wrong.round, wrong.time, ("recorded", "replay"), (row,))
