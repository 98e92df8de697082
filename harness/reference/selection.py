"""Whether a host satisfies a `select` expression."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from math import trunc
from typing import Any, TypeAlias

from xce.model.resources import Value
from xce.model.resreq import Defined, Expr, Name, Number, Op, Text

Exact: TypeAlias = int | Fraction
Result: TypeAlias = Exact | str | None  # `None` is a name that the host lacks

ALIASES = {"maxmem": "mem", "maxslots": "slots", "ncpus": "slots", "swap": "swp"}
ALWAYS_TRUE = [
    Op("==", (Name(name), Text(word)))
    for name, word in (("type", "any"), ("type", "local"), ("model", "any"))
]

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

ARITHMETIC: dict[str, Callable[[Exact, Exact], Exact]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: Fraction(a, b) if b else 0,
    "%": lambda a, b: a - b * trunc(Fraction(a, b)) if b else 0,
    "&": lambda a, b: trunc(a) & trunc(b),
    "|": lambda a, b: trunc(a) | trunc(b),
    "^": lambda a, b: trunc(a) ^ trunc(b),
    "<<": lambda a, b: trunc(a) << min(max(trunc(b), 0), 64),
    ">>": lambda a, b: trunc(a) >> min(max(trunc(b), 0), 64),
}


def selects(expression: Expr, host: str, reported: Mapping[str, Value]) -> bool:
    swap = {"swp": reported["swap"]} if "swap" in reported else {}
    return bool(evaluate(expression, {**swap, **reported, "hname": host}))


def evaluate(expression: Expr, reported: Mapping[str, Value]) -> Result:
    if isinstance(expression, Op):
        symbol, operands = expression.operator, expression.operands
        if symbol == "==" and expression in ALWAYS_TRUE:
            return 1
        return apply(symbol, [evaluate(operand, reported) for operand in operands])
    if isinstance(expression, Number | Text):
        return exact(expression.value)
    name = ALIASES.get(expression.name, expression.name)
    return int(name in reported) if isinstance(expression, Defined) else exact(reported.get(name))


def exact(value: Value | None) -> Result:
    """A decimal means what it spells: 0.1 is a tenth."""
    return Fraction(str(value)) if isinstance(value, float) else value


def number(value: Result) -> Exact:
    return 0 if value is None or isinstance(value, str) else value


def apply(symbol: str, operands: list[Result]) -> Result:
    result, *rest = operands
    if symbol == "?:":
        return rest[0] if result else rest[1]
    if not rest:
        return unary(symbol, result)
    for operand in rest:
        result = binary(symbol, result, operand)
    return result


def unary(symbol: str, value: Result) -> Exact:
    if symbol == "!":
        return int(not value)
    if symbol == "~":
        return ~trunc(number(value))
    return -number(value) if symbol == "-" else number(value)


def binary(symbol: str, left: Result, right: Result) -> Exact:
    if symbol == "&&":
        return int(bool(left and right))
    if symbol == "||":
        return int(bool(left or right))
    if symbol in COMPARISONS:
        return int(compare(symbol, left, right))
    return ARITHMETIC[symbol](number(left), number(right))


def compare(symbol: str, left: Result, right: Result) -> bool:
    if left is None:
        left = "" if isinstance(right, str) else 0
    if right is None:
        right = "" if isinstance(left, str) else 0
    if isinstance(left, str) != isinstance(right, str):
        return symbol == "!="
    return COMPARISONS[symbol](left, right)
