"""Which hosts a `select` expression holds on."""

import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache, reduce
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
    """Terms that name a host are joined as sets, since requests chain hundreds of them."""
    if HNAME not in _names_read(expr):
        return _selected_by_kind(expr, reports)
    every = (1 << len(reports)) - 1
    index = {report[HNAME]: at for at, report in enumerate(reports)}

    @cache
    def hosts(term: Expr) -> HostSet:
        match term:
            case Op("==" | "!=" as symbol, (Name(name), Text(text))) if name == HNAME:
                named = 1 << index[text] if text in index else 0
                return named if symbol == "==" else every ^ named
            case Op("&&", operands):
                return reduce(operator.and_, map(hosts, operands))
            case Op("||", operands):
                return reduce(operator.or_, map(hosts, operands))
            case Op("!", (operand,)):
                return every ^ hosts(operand)
        return _selected_by_kind(term, reports)

    return hosts(expr)


def holds(expr: Expr, report: Mapping[str, Value]) -> bool:
    return bool(_value(expr, report))


def _selected_by_kind(expr: Expr, reports: Sequence[Mapping[str, Value]]) -> HostSet:
    """The expression is evaluated once for each kind of host that it can tell apart."""
    read = _names_read(expr)
    verdicts: dict[tuple[Value | None, ...], bool] = {}
    chosen = []
    for index, report in enumerate(reports):
        kind = tuple(map(report.get, read))
        if kind not in verdicts:
            verdicts[kind] = holds(expr, report)
        if verdicts[kind]:
            chosen.append(index)
    return host_set(chosen)


def _names_read(expr: Expr) -> set[str]:
    if isinstance(expr, Op):
        return set().union(*map(_names_read, expr.operands))
    return {_ALIASES.get(expr.name, expr.name)} if isinstance(expr, Name | Defined) else set()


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
