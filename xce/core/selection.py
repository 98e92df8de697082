"""Which hosts a `select` expression holds on."""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

from xce.core.planes import at_least, planes_from
from xce.model.hostsets import HostSet, host_set
from xce.model.resources import MEM, SLOTS, Value
from xce.model.resreq import Defined, Expr, Name, Number, Op, Text

Operand: TypeAlias = int | Fraction | str | None
"""`None` is a name that the host lacks."""

Report: TypeAlias = Mapping[str, Value]

HNAME = "hname"
SWAP, SWP = "swap", "swp"
_ALIASES = {"maxmem": MEM, "maxslots": SLOTS, "ncpus": SLOTS, SWAP: SWP}
_ALWAYS = [
    Op("==", (Name(name), Text(word)))
    for name, word in (("type", "any"), ("type", "local"), ("model", "any"))
]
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


class _Column:
    """One attribute of every host, in order of value, so that a range of values is a host set."""

    def __init__(self, name: str, reports: Sequence[Report]) -> None:
        reported = [report.get(name) for report in reports]
        examples = dict(zip(reported, reports, strict=True))
        keys = {value: _order(_exact(value)) for value in examples}
        values = sorted(keys, key=keys.__getitem__)
        places = {value: at for at, value in enumerate(values, 1)}
        self._keys = [keys[value] for value in values]
        self._examples = [examples[value] for value in values]
        self._places = planes_from([places[value] for value in reported])

    def where(self, comparison: Expr, *constants: Operand) -> HostSet:
        """Values of one type on one side of each constant compare alike, so one speaks for all."""
        keys = self._keys
        cuts = {0, bisect_left(keys, (1,)), bisect_left(keys, (2,)), len(keys)}
        for key in map(_order, constants):
            cuts |= {bisect_left(keys, key), bisect_right(keys, key)}
        hosts = 0
        for low, high in pairwise(sorted(cuts)):
            if holds(comparison, self._examples[low]):
                hosts |= at_least(self._places, low + 1) ^ at_least(self._places, high + 1)
        return hosts


class Selector:
    """Evaluates expressions on all hosts at once. It holds until a host changes."""

    def __init__(self, reports: Sequence[Report]) -> None:
        self._reports = reports
        self._every = (1 << len(reports)) - 1
        self._columns: dict[str, _Column] = {}

    def hosts(self, term: Expr) -> HostSet:
        match term:
            case Op("&&", operands):
                return reduce(operator.and_, map(self.hosts, operands))
            case Op("||", operands):
                return reduce(operator.or_, map(self.hosts, operands))
            case Op("!", (operand,)):
                return self._every ^ self.hosts(operand)
            case Op(symbol, (Name(name), other) | (other, Name(name))) if (
                symbol in _COMPARISONS and not _names_read(other)
            ):
                return self._column(name).where(term, _value(other, {}))
            case Name(name) | Defined(name):
                return self._column(name).where(term, 0, "")
        return _selected_by_kind(term, self._reports)

    def _column(self, name: str) -> _Column:
        name = _ALIASES.get(name, name)
        if name not in self._columns:
            self._columns[name] = _Column(name, self._reports)
        return self._columns[name]


def _order(value: Operand) -> tuple[Any, ...]:
    return (0,) if value is None else (2 if isinstance(value, str) else 1, value)


def holds(expr: Expr, report: Report) -> bool:
    return bool(_value(expr, report))


def _selected_by_kind(expr: Expr, reports: Sequence[Report]) -> HostSet:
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


def _value(expr: Expr, report: Report) -> Operand:
    if isinstance(expr, Op):
        return _apply(expr, report)
    if isinstance(expr, Number | Text):
        return _exact(expr.value)
    found = report.get(_ALIASES.get(expr.name, expr.name))
    return _exact(found) if isinstance(expr, Name) else found is not None


def _apply(expr: Op, report: Report) -> Operand:
    if expr.operator == "==" and expr in _ALWAYS:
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
