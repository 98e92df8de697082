"""Evaluating the `select` tree of a parsed request, as docs/policy.md reads it."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from math import trunc
from typing import Any

_ALIASES = {"maxmem": "mem", "maxslots": "slots", "ncpus": "slots", "swap": "swp"}
_ALWAYS = [[{"name": "type"}, "any"], [{"name": "type"}, "local"], [{"name": "model"}, "any"]]
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: Fraction(a) / b if b else 0,
    "%": lambda a, b: a - b * trunc(Fraction(a) / b) if b else 0,
    "&": lambda a, b: trunc(a) & trunc(b),
    "|": lambda a, b: trunc(a) | trunc(b),
    "^": lambda a, b: trunc(a) ^ trunc(b),
    "<<": lambda a, b: trunc(a) << min(max(trunc(b), 0), 64),
    ">>": lambda a, b: trunc(a) >> min(max(trunc(b), 0), 64),
}


def evaluate(tree: Any, host: Mapping[str, Any]) -> Any:
    """The value of a tree on a host with these attributes. One that it lacks is None."""
    match tree:
        case {"name": name}:
            name = _ALIASES.get(name, name)
            return evaluate(host.get(name, host.get("swap") if name == "swp" else None), host)
        case {"defined": name}:
            return evaluate({"name": name}, host) is not None
        case {"op": "==", "args": args} if args in _ALWAYS:
            return True
        case {"op": op, "args": args}:
            return _apply(op, [evaluate(arg, host) for arg in args])
        case float():
            return Fraction(str(tree))
    return tree


def _apply(op: str, values: list[Any]) -> Any:
    match op, values:
        case "?:", [condition, then, otherwise]:
            return then if condition else otherwise
        case "&&", _:
            return all(values)
        case "||", _:
            return any(values)
        case "!", [value]:
            return not value
        case "~", [value]:
            return ~trunc(_number(value))
        case _, [value]:
            return _ARITHMETIC[op](0, _number(value))
        case _ if op in _COMPARISONS:
            return reduce(lambda a, b: _compare(op, a, b), values)
    return reduce(_ARITHMETIC[op], map(_number, values))


def _compare(op: str, a: Any, b: Any) -> bool:
    if not isinstance(a, str) and not isinstance(b, str):
        return bool(_COMPARISONS[op](a or 0, b or 0))
    a, b = ("" if side is None else side for side in (a, b))
    return bool(_COMPARISONS[op](a, b)) if type(a) is type(b) else op == "!="


def _number(value: Any) -> Any:
    return 0 if value is None or isinstance(value, str) else value
