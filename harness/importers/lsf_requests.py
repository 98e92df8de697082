"""An LSF job's request as one that means the same on the imported cluster."""

import re
from collections.abc import Callable, Iterator, Mapping, Set
from math import ceil, floor

from attrs import Factory, evolve, frozen

from harness.importers.lsf_site import SIZES, in_megabytes
from xce.model.errors import InputError
from xce.model.resreq import (
    NO_REQUEST,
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
    Span,
    SpanKind,
    Text,
    check_tasks,
    choices_of,
    members_of,
)
from xce.workload.foreign_requests import parse_foreign_request

_SIZE = re.compile(
    rf"\b(?:max)?({'|'.join(SIZES)}|swap)(\s*[<>=!]=?[\s(]*+)([0-9.]+(?:[KMGTkmgt][Bb]?)?)\b"
)
_LOCAL = Op("==", (Name("type"), Text("local")))
# LSF adds one of these to every request. They need no host to report anything.
_ALWAYS_TRUE = {
    Op("==", (Name(name), Text(value)))
    for name, value in (("type", "any"), ("type", "local"), ("model", "any"))
}
_ANY_SLOTS = Span(SpanKind.BLOCK, 1)
_MOST_ASKED_HOSTS = 1000


def read_request(text: str, unit: str) -> tuple[Request, tuple[str, ...]]:
    """The request with its sizes in MB, and the names of the parts that are left out."""

    def in_mb(match: re.Match[str]) -> str:
        name = "swp" if match[1] == "swap" else match[1]  # `select` reads totals anyway
        return f"{name}{match[2]}{in_megabytes(match[3], unit)}"

    try:
        return parse_foreign_request(_SIZE.sub(in_mb, text))
    except InputError:
        return NO_REQUEST, ("an unreadable request",)


def primaries_of(request: Request) -> Iterator[Primary]:
    return (member.request for choice in choices_of(request) for member in members_of(choice, 1))


@frozen
class RequestFitter:
    """Takes out of a request what the cluster cannot answer, or its job could never start."""

    selectable: Set[str]  # what the hosts really report
    reservable: Set[str]
    shared: Set[str]
    methods: Mapping[str, Per]
    per_task: bool
    hosts: Mapping[str, str]  # by the log's names for them
    has_several_types: bool
    least_totals: dict[str, int] = Factory(dict)  # of shared resources, for the selects so far

    def fitted(
        self, request: Request, tasks: int, asked_hosts: tuple[str, ...]
    ) -> tuple[Request, list[str]]:
        """With the names of what was left out."""
        left_out: list[str] = []
        wanted: list[Expr] = []
        if 0 < len(asked_hosts) <= _MOST_ASKED_HOSTS and all(map(self._can_name, asked_hosts)):
            tests = [Op("==", (Name("hname"), Text(self.hosts[name]))) for name in asked_hosts]
            wanted.append(Op("||", tuple(tests)) if tests[1:] else tests[0])
        elif asked_hosts:
            left_out.append("bsub -m")
        try:
            check_tasks(request, tasks)
        except InputError:
            left_out.append("a shape that the job's slots do not have")
            request = evolve(next(primaries_of(request)), span=None)
        fitted = _each_primary(
            request, tasks, lambda count, primary: self._primary(primary, count, wanted, left_out)
        )
        return fitted, left_out

    def _can_name(self, host: str) -> bool:
        return host in self.hosts and not {"'", '"'} & set(host)

    def _primary(
        self, primary: Primary, tasks: int, wanted: list[Expr], left_out: list[str]
    ) -> Primary:
        conditions = []
        for condition in _conjuncts(primary.select):
            if condition in _ALWAYS_TRUE:
                left_out += ["type==local"] * (condition == _LOCAL and self.has_several_types)
                continue
            if (enough := _floor_in(condition)) and enough[0] in self.shared:
                name, least = enough
                self.least_totals[name] = max(least, self.least_totals.get(name, 0))
                conditions.append(condition)
                continue
            unknown = sorted(set(_names_in(condition)) - self.selectable)
            left_out += (f"select on {name}" for name in unknown)
            conditions += [] if unknown else [condition]
        conditions += wanted
        rusage = []
        for each in primary.rusage:
            if each.name not in self.reservable:
                left_out.append(f"rusage of {each.name}")
                continue
            per = each.per or self.methods.get(each.name, Per.TASK if self.per_task else each.per)
            on_no_host = per is Per.HOST and each.name in self.shared
            rusage.append(each._replace(per=Per.DEFAULT if on_no_host else per))
        select = Op("&&", tuple(conditions)) if conditions[1:] else next(iter(conditions), None)
        # Without a span LSF takes any free slots, where we would split the tasks evenly.
        return Primary(select, tuple(rusage), primary.span or (_ANY_SLOTS if tasks > 1 else None))


def _each_primary(
    request: Request, tasks: int, change: Callable[[int, Primary], Primary]
) -> Request:
    choices = tuple(
        Compound(tuple(Member(each.tasks, change(*each)) for each in choice.members))
        if isinstance(choice, Compound)
        else change(tasks, choice)
        for choice in choices_of(request)
    )
    return Alternative(choices) if choices[1:] else choices[0]


def _conjuncts(expr: Expr | None) -> Iterator[Expr]:
    if isinstance(expr, Op) and expr.operator == "&&":
        for operand in expr.operands:
            yield from _conjuncts(operand)
    elif expr is not None:
        yield expr


def _floor_in(condition: Expr) -> tuple[str, int] | None:
    """The name and its least amount, if it asks for no more than that there is enough.

    LSF tests what is free of a shared resource and we its total, so only these carry over.
    """
    match condition:
        case Defined(name):
            return name, 0
        case Name(name):
            return name, 1
        case Op(">", (Name(name), Number(value))):
            return name, floor(value) + 1
        case Op(">=", (Name(name), Number(value))):
            return name, ceil(value)
    return None


def _names_in(expr: Expr) -> Iterator[str]:
    if isinstance(expr, Name | Defined):
        yield expr.name
    elif isinstance(expr, Op) and expr not in _ALWAYS_TRUE:
        for operand in expr.operands:
            yield from _names_in(operand)
