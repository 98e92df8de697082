"""Resource requirements and the other things that many jobs have in common."""

import struct
from itertools import pairwise
from operator import attrgetter
from typing import Any, TypeAlias

from xce.model.errors import InputError
from xce.model.jobs import MAX_INDEX, JobSpec, check_after
from xce.model.resources import SLOTS
from xce.model.resreq import (
    Alternative,
    Compound,
    Defined,
    Expr,
    Member,
    Name,
    Number,
    Op,
    Per,
    Primary,
    Request,
    Rusage,
    Span,
    SpanKind,
    Text,
    check_tasks,
    choices_of,
    counted_tasks,
    members_of,
)
from xce.wire.basics import at_least, finite, sorted_by_name, unsigned_bytes
from xce.wire.interning import Memo, decodings, encodings
from xce.wire.schema import Fields, Reader, Struct

MAX_DEPTH = 64  # as in a workload file
MAX_NUMBER_BYTES = 1024
_EXACT_BELOW = 1 << 53

Description: TypeAlias = tuple[Any, ...]
"""A `JobSpec` without its first two fields, the number and the submit time."""

_description_of = attrgetter(*JobSpec.__match_args__[2:])

_DESCRIPTION = Struct("Description")
_REQUEST = Struct("Request")
_CHOICE = Struct("Choice")
_MEMBER = Struct("Member")
_RUSAGE = Struct("Rusage")

# In the order of the schema's enumerants.
_PERS = (Per.DEFAULT, Per.TASK, Per.HOST, Per.JOB)
_SPANS = (None, SpanKind.HOSTS, SpanKind.PTILE, SpanKind.BLOCK)

_UNARY = {"!", "-", "+", "~"}
_CHAINED = {"*", "/", "%", "+", "-", "<<", ">>", "<", "<=", ">", ">=", "==", "!="}
_CHAINED |= {"&", "^", "|", "&&", "||"}


def encode_description(spec: JobSpec) -> bytes:
    # With the id in the key, a hit never has to compare two long requests.
    return _encoded_descriptions[id(spec.request), _description_of(spec)]


def _encode_description(description: Description) -> bytes:
    tasks, request, user, queue, project, priority, array, min_tasks = description[:8]
    run_limit, exclusive, throttle, after = description[8:]
    return _DESCRIPTION.encode(
        tasks=tasks,
        request=encoded_requests[request],
        user=user,
        queue=queue,
        project=project,
        priority=priority,
        array=struct.pack(f"<{len(array)}I", *array),
        minTasks=-1 if min_tasks is None else min_tasks,
        runLimit=run_limit or 0,
        exclusive=exclusive,
        throttle=throttle or 0,
        **{"after": struct.pack(f"<{len(after)}q", *after)} if after else {},
    )


def _read_description(reader: Reader) -> Description:
    tasks, encoded, user, queue, project, priority, indexes, fewest, *more = _DESCRIPTION.values(
        reader
    )
    run_limit, exclusive, throttle, numbers = more
    request = decoded_requests[encoded]
    check_tasks(request, tasks)
    array = struct.unpack(f"<{len(indexes) // 4}I", indexes)
    if array and (array[-1] > MAX_INDEX or any(a >= b for a, b in pairwise(array))):
        raise InputError(f"array indexes must ascend, to at most {MAX_INDEX}")
    return (
        *(tasks, request, user, queue, project, priority, array, None if fewest < 0 else fewest),
        at_least(0, run_limit, "a run limit") or None,
        exclusive,
        at_least(0, throttle, "a throttle") or None,
        check_after("after", struct.unpack(f"<{len(numbers) // 8}q", numbers)),
    )


def _encode_request(request: Request) -> bytes:
    choices = [
        {
            "compound": isinstance(choice, Compound),
            "members": [_member_fields(*member) for member in members_of(choice, 0)],
        }
        for choice in choices_of(request)
    ]
    return _REQUEST.encode(alternative=isinstance(request, Alternative), choices=choices)


def _read_request(reader: Reader) -> Request:
    alternative, readers = _REQUEST.values(reader)
    choices = tuple(_read_choice(*values) for values in _CHOICE.each(readers))
    _check_count(len(choices), alternative, "choices")
    request = Alternative(choices) if alternative else choices[0]
    tasks = counted_tasks(request)
    if tasks is not None:
        check_tasks(request, tasks)
        if tasks >> 63:
            raise InputError("a compound's counts add up to a number beyond 64 bits")
    return request


def _read_choice(compound: bool, readers: Reader) -> Primary | Compound:
    members = tuple(_read_member(*values) for values in _MEMBER.each(readers))
    _check_count(len(members), compound, "members")
    return Compound(members) if compound else members[0].request


def _check_count(count: int, may_be_several: bool, what: str) -> None:
    if not 1 <= count <= (0xFFFF if may_be_several else 1):
        raise InputError(f"a request cannot have {count} {what} here")


def _member_fields(tasks: int, primary: Primary) -> Fields:
    fields: Fields = {"tasks": tasks}
    if primary.select is not None:
        fields["select"] = _terms(primary.select)
    if primary.rusage:
        fields["rusage"] = [
            {"name": name, "amount": amount, "per": _PERS.index(per)}
            for name, amount, per in primary.rusage
        ]
    if primary.span:
        fields |= {"span": _SPANS.index(primary.span.kind), "spanSize": primary.span.size}
    return fields


def _read_member(tasks: int, terms: Reader, uses: Reader, span: Reader, size: int) -> Member:
    rusage = [
        Rusage(name, at_least(0, amount, "an amount"), _PERS[per.raw])
        for name, amount, per in _RUSAGE.each(uses)
    ]
    if any(use.name == SLOTS for use in rusage):
        raise InputError("rusage cannot name slots")
    kind = _SPANS[span.raw]
    if kind is SpanKind.HOSTS and size != 1:
        raise InputError(f"span hosts must be 1, not {size}")
    spread = Span(kind, at_least(1, size, "a span's size")) if kind else None
    return Member(tasks, Primary(_read_select(terms), sorted_by_name(rusage, "resource"), spread))


def _terms(expr: Expr) -> list[Fields]:
    match expr:
        case Op(operator, operands):
            terms = [term for operand in operands for term in _terms(operand)]
            return [*terms, {"operator": operator, "operands": len(operands)}]
        # `1.0` equals `1` and means the same, so it must have the same bytes.
        case Number(float(value)) if not (value.is_integer() and value < _EXACT_BELOW):
            return [{"decimal": value}]
        case Number(value):
            return [{"whole": unsigned_bytes(int(value))}]
        case Text(text):
            return [{"text": text}]
        case Name(name):
            return [{"name": name}]
        case Defined(name):
            return [{"defined": name}]


def _read_select(terms: Reader) -> Expr | None:
    stack: list[tuple[Expr, int]] = []  # with the depth of each
    for term in terms:
        kind = term.which()
        value = getattr(term, kind)
        if kind != "operator":
            stack.append((_leaf(kind, value), 0))
            continue
        count = term.operands
        known = value in (_UNARY if count == 1 else _CHAINED) or (value, count) == ("?:", 3)
        if not known or not 1 <= count <= len(stack):
            raise InputError(f"select cannot apply {value!r} to {count} operands")
        operands, depths = zip(*stack[-count:], strict=True)
        if max(depths) >= MAX_DEPTH:
            raise InputError(f"select is nested more than {MAX_DEPTH} deep")
        stack[-count:] = [(Op(value, operands), max(depths) + 1)]
    if len(stack) > 1:
        raise InputError("select has operands without an operator")
    return stack[0][0] if stack else None


def _leaf(kind: str, value: Any) -> Expr:
    match kind:
        case "whole" if len(value) <= MAX_NUMBER_BYTES:
            return Number(int.from_bytes(value, "little"))
        case "decimal" if finite(value) >= 0:
            return Number(value)
        case "text":
            return Text(value)
        case "name":
            return Name(value)
        case "defined":
            return Defined(value)
    raise InputError(f"a number in select is negative or over {MAX_NUMBER_BYTES} bytes long")


encoded_requests = encodings(_encode_request)
_encoded_descriptions: Memo[tuple[int, Description], bytes] = encodings(
    lambda key: _encode_description(key[1])
)
decoded_requests = decodings(_REQUEST, _read_request)
decoded_descriptions = decodings(_DESCRIPTION, _read_description)
