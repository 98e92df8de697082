"""Requests as text, and the normal form in which they come back from it unchanged."""

import math
import re
from functools import lru_cache

from xce.model.checks import MAX_INTEGER, MAX_NESTING, MAX_REQUEST
from xce.model.errors import InputError, quoted
from xce.model.resources import JOBS, SLOTS
from xce.model.resreq import (
    NO_REQUEST,
    Alternative,
    Compound,
    Defined,
    Expr,
    Name,
    Number,
    Op,
    Primary,
    Request,
    SpanKind,
    Text,
    check_tasks,
    choices_of,
    counted_tasks,
    members_of,
)
from xce.workload.notation import short_amount

WORD = r"[^\W\d][\w.]*"
RESOURCE = r"[^\W\d][\w.@-]*"
RUSAGE_KEYWORDS = ("duration", "decay", "threshold")

BINARY_LEVELS = (
    ("||",),
    ("&&",),
    ("|",),
    ("^",),
    ("&",),
    ("==", "!="),
    ("<", "<=", ">", ">="),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
)
"""C's binary operators, loosest first."""
UNARY = ("!", "-", "+", "~")
EQUALITY = ("==", "!=")
ANY_TYPE = Op("==", (Name("type"), Text("any")))

LEVELS = {sign: level for level, signs in enumerate(BINARY_LEVELS, 1) for sign in signs}
_TIGHTEST = len(BINARY_LEVELS) + 1


@lru_cache(maxsize=4096)
def parse_request(text: str) -> Request:
    """Parse a resource requirement. An `InputError` has the column as its place."""
    if len(text) > MAX_REQUEST:
        raise InputError(f"a request can have at most {MAX_REQUEST:,} characters")
    if not text.strip():
        return NO_REQUEST

    # Importing lark and building its tables takes longer than most commands do.
    from xce.workload.resreq_grammar import parse

    return parse(text)


@lru_cache(maxsize=4096)
def request_text(request: Request) -> str:
    """The text that parses to this request. It is empty for the empty request."""
    if isinstance(request, Alternative):
        return " || ".join(map(_braced, request.choices))
    if isinstance(request, Compound):
        return " + ".join(f"{tasks}*{_braced(member)}" for tasks, member in request.members)
    sections = []
    if request.select is not None:
        sections.append(f"select[{expression_text(request.select)}]")
    if request.rusage:
        amounts = (
            f"{name}={short_amount(name, amount)}" + f"/{per}" * bool(per)
            for name, amount, per in request.rusage
        )
        sections.append(f"rusage[{','.join(amounts)}]")
    if request.span:
        sections.append(f"span[{request.span.kind}={request.span.size}]")
    return " ".join(sections)


def _braced(request: Request) -> str:
    return "{" + (request_text(request) or "-") + "}"


def expression_text(expr: Expr, loosest: int = 0) -> str:
    """The expression, in parentheses if its operator is looser than level `loosest`."""
    match expr:
        case Number(float(value)):
            from decimal import Decimal

            digits = f"{Decimal(repr(abs(value))):f}"
            return digits if "." in digits else digits + ".0"
        case Number(value):
            return str(int(value))
        case Text(value):
            return f'"{value}"' if "'" in value else f"'{value}'"
        case Name(name):
            return name
        case Defined(name):
            return f"defined({name})"
    sign, (first, *rest) = expr.operator, expr.operands
    if not rest:
        return sign + expression_text(first, _TIGHTEST)
    level = LEVELS.get(sign, 0)
    if sign == "?:":
        yes, no = map(expression_text, rest)
        text = f"{expression_text(first, 1)} ? {yes} : {no}"
    else:
        others = (
            _compared(operand) if sign in EQUALITY else expression_text(operand, level + 1)
            for operand in rest
        )
        tight = sign in EQUALITY or level == LEVELS["<"]
        text = (sign if tight else f" {sign} ").join((expression_text(first, level), *others))
    return f"({text})" if level < loosest else text


def _compared(operand: Expr) -> str:
    """To the right of `==` a bare word is a string, so a name needs parentheses."""
    if isinstance(operand, Name):
        return f"({operand.name})"
    if isinstance(operand, Text) and re.fullmatch(WORD, operand.value):
        return operand.value
    return expression_text(operand, LEVELS["=="] + 1)


def check_rusage_name(name: str) -> None:
    if name in (SLOTS, JOBS):
        why = "each task takes one slot" if name == SLOTS else "only limits count jobs"
        raise InputError(f"{name} cannot be in rusage: {why}")
    if name in RUSAGE_KEYWORDS:
        raise InputError(f"'{name}' in rusage is not supported")
    if not re.fullmatch(RESOURCE, name):
        raise InputError(f"{quoted(name)} cannot be the name of a resource in rusage")


@lru_cache(maxsize=4096)
def check_request(request: Request) -> None:
    """Raise `InputError` unless the parser could have returned this request."""
    if isinstance(request, Alternative) and len(request.choices) < 2:
        raise InputError("an alternative needs two or more choices")
    tasks = counted_tasks(request)
    for choice in choices_of(request):
        if isinstance(choice, Compound) and not choice.members:
            raise InputError("a compound needs a member")
        for _, primary in members_of(choice, 1):
            _check_primary(primary)
    if tasks is not None:
        if tasks > MAX_INTEGER:
            raise InputError("the compound's counts are too large")
        check_tasks(request, tasks)
    if len(request_text(request)) > MAX_REQUEST:
        raise InputError(f"as we write it, this request has over {MAX_REQUEST:,} characters")


def _check_primary(primary: Primary) -> None:
    if primary.select is not None:
        _check_expression(primary.select, 0)
    names = [name for name, _, _ in primary.rusage]
    if names != sorted(set(names)):
        raise InputError("the names in rusage must be sorted, and each there once")
    for name, amount, _ in primary.rusage:
        check_rusage_name(name)
        if type(amount) is not int or not 0 <= amount <= MAX_INTEGER:
            raise InputError(f"the amount of {name} is negative, fractional or too large")
    if primary.span:
        kind, size = primary.span
        if not 1 <= size <= (1 if kind is SpanKind.HOSTS else MAX_INTEGER):
            raise InputError(f"span[{kind}] is out of range")


def _check_expression(expr: Expr, depth: int) -> None:
    match expr:
        case Number(value):
            if not (
                0 <= value < math.inf if isinstance(value, float) else 0 <= value <= MAX_INTEGER
            ):
                raise InputError("a number in select is negative or too large")
        case Text(value):
            if ("'" in value and '"' in value) or re.search("[\n\ud800-\udfff]", value):
                raise InputError(f"the string {quoted(value)} cannot be put in quotes")
        case Name(name) | Defined(name):
            if not re.fullmatch(WORD, name):
                raise InputError(f"{quoted(name)} cannot be a name in select")
        case Op(sign, operands):
            if depth >= MAX_NESTING:
                raise InputError(f"select nests more than {MAX_NESTING} operators deep")
            _check_operator(sign, operands)
            for operand in operands:
                _check_expression(operand, depth + 1)


def _check_operator(sign: str, operands: tuple[Expr, ...]) -> None:
    count = len(operands)
    if (sign == "?:" and count == 3) or (sign in UNARY and count == 1):
        return
    if sign not in LEVELS or count < 2:
        raise InputError(f"there is no operator {sign!r} with {count} operands")
    first = operands[0]
    nested = isinstance(first, Op) and first.operator == sign and len(first.operands) > 1
    if nested and first != ANY_TYPE:
        raise InputError(f"a chain of {sign!r} must be one operator, not nested on the left")
    if count > 2 and Op(sign, operands[:2]) == ANY_TYPE:
        raise InputError("type==any must be an operator of its own")
