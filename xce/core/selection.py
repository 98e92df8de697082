"""Which hosts a `select` expression holds on."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, TypeAlias

from xce.model.hostsets import HostSet, host_set
from xce.model.resources import MEM, SLOTS, Value
from xce.model.resreq import Defined, Expr, Name, Number, Op, Text

Operand: TypeAlias = int | Fraction | str | None
"""`None` is a name that the host lacks."""

HNAME = "hname"
_ALIASES = {"maxmem": MEM, "maxslots": SLOTS, "ncpus": SLOTS}
_ANY_TYPE = Op("==", (Name("type"), Text("any")))
_MAX_SHIFT = 64

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_UNARY: dict[str, Callable[[Any], Operand]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": lambda a: ~int(a),
}
_BINARY: dict[str, Callable[[Any, Any], int | Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: Fraction(a, b) if b else 0,
    "%": lambda a, b: a - b * int(Fraction(a, b)) if b else 0,
    "&": lambda a, b: int(a) & int(b),
    "|": lambda a, b: int(a) | int(b),
    "^": lambda a, b: int(a) ^ int(b),
    "<<": lambda a, b: int(a) << _shift(b),
    ">>": lambda a, b: int(a) >> _shift(b),
}


def selected(expr: Expr, reports: Sequence[Mapping[str, Value]]) -> HostSet:
    """The expression is evaluated once for each kind of host that it can tell apart."""
    names = {_ALIASES.get(n.name, n.name) for n in _nodes(expr) if isinstance(n, Name | Defined)}
    names_hosts = HNAME in names
    spelt = _host_names_spelt(expr)
    read = sorted(names - {HNAME})
    verdicts: dict[tuple[Value | None, ...], bool] = {}
    chosen = []
    for index, report in enumerate(reports):
        kind = tuple(map(report.get, read))
        if names_hosts and (spelt is None or report[HNAME] in spelt):
            kind += (report[HNAME],)
        if kind not in verdicts:
            verdicts[kind] = holds(expr, report)
        if verdicts[kind]:
            chosen.append(index)
    return host_set(chosen)


def holds(expr: Expr, report: Mapping[str, Value]) -> bool:
    return bool(_value(expr, report))


def _nodes(expr: Expr) -> Iterator[Expr]:
    yield expr
    if isinstance(expr, Op):
        for operand in expr.operands:
            yield from _nodes(operand)


def _host_names_spelt(expr: Expr) -> set[str] | None:
    """The names that `hname` is matched against, if that is its only use: other hosts are alike."""
    spelt = []
    uses = 0
    for node in _nodes(expr):
        match node:
            case Name(name) if name == HNAME:
                uses += 1
            case Op("==" | "!=", (Name(name), Text(text))) if name == HNAME:
                spelt.append(text)
    return set(spelt) if uses == len(spelt) else None


def _value(expr: Expr, report: Mapping[str, Value]) -> Operand:
    if isinstance(expr, Op):
        return _apply(expr, report)
    if isinstance(expr, Number | Text):
        return _exact(expr.value)
    found = report.get(_ALIASES.get(expr.name, expr.name))
    return _exact(found) if isinstance(expr, Name) else found is not None


def _apply(expr: Op, report: Mapping[str, Value]) -> Operand:
    if expr == _ANY_TYPE:
        return True
    symbol = expr.operator
    values = (_value(operand, report) for operand in expr.operands)
    if symbol == "&&":
        return all(values)
    if symbol == "||":
        return any(values)
    if symbol == "!":
        return not next(values)
    if symbol == "?:":
        condition, then, otherwise = values
        return then if condition else otherwise
    if symbol in _COMPARISONS:
        return reduce(lambda left, right: _compare(symbol, left, right), values)
    numbers = [0 if value is None or isinstance(value, str) else value for value in values]
    return _UNARY[symbol](numbers[0]) if len(numbers) == 1 else reduce(_BINARY[symbol], numbers)


def _compare(symbol: str, left: Operand, right: Operand) -> bool:
    lacking = "" if isinstance(left, str) or isinstance(right, str) else 0
    left = lacking if left is None else left
    right = lacking if right is None else right
    if isinstance(left, str) != isinstance(right, str):
        return symbol == "!="
    return bool(_COMPARISONS[symbol](left, right))


def _exact(value: Value | None) -> Operand:
    return Fraction(repr(value)) if isinstance(value, float) else value


def _shift(count: int | Fraction) -> int:
    return min(max(int(count), 0), _MAX_SHIFT)
