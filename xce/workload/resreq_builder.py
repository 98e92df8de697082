"""Builds a request from the parser's reductions, and refuses what is well formed but wrong."""

import math
import re
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

from lark import Token, Transformer, v_args

from xce.model.checks import MAX_INTEGER, MAX_NESTING
from xce.model.errors import InputError, placed, quoted, suggestion
from xce.model.resources import MEM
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
)
from xce.workload.notation import megabytes
from xce.workload.request_text import ANY_TYPE, EQUALITY, LEVELS, check_rusage_name


def _column(at: int | None) -> str:
    return f"column {(at or 0) + 1}"


def error_at(at: int | None, cause: str) -> InputError:
    return InputError(cause, _column(at))


class _Term(NamedTuple):
    """An expression. A chain stays open, so that each further term costs the same."""

    operands: list[Expr]
    chain: str = ""  # the operator between the operands; with none there is one operand
    depth: int = 0
    bare: bool = False  # a word without parentheses

    def closed(self) -> Expr:
        return Op(self.chain, tuple(self.operands)) if self.chain else self.operands[0]


class _Section(NamedTuple):
    name: str
    at: int | None
    value: Any


def _checked_depth(sign: Token, depth: int) -> int:
    if depth > MAX_NESTING:
        raise error_at(sign.start_pos, f"select nests more than {MAX_NESTING} operators deep")
    return depth


def _applied(sign: Token, operator: str, *terms: _Term) -> _Term:
    depth = _checked_depth(sign, 1 + max(term.depth for term in terms))
    return _Term([Op(operator, tuple(term.closed() for term in terms))], depth=depth)


def _operator(sign: Token) -> str:
    return "==" if sign == "=" else str(sign)


def _joined(left: _Term, sign: Token, right: _Term) -> _Term:
    operator, operand = _operator(sign), right.closed()
    if right.bare and operator in EQUALITY:
        assert isinstance(operand, Name)
        operand = Text(operand.name)
    if left.chain == operator and (len(left.operands) > 2 or left.closed() != ANY_TYPE):
        operands, depth = left.operands, max(left.depth, right.depth + 1)
    else:
        operands, depth = [left.closed()], max(left.depth, right.depth) + 1
    operands.append(operand)
    return _Term(operands, operator, _checked_depth(sign, depth))


def _integer(digits: str, base: int = 10) -> int:
    digits = digits.lstrip("0") or "0"
    if len(digits) > 20 or int(digits, base) > MAX_INTEGER:
        raise InputError(f"{quoted(digits)} is too large")
    return int(digits, base)


def _number(text: str) -> int | float:
    if re.fullmatch("[0-9]+", text):
        return _integer(text)
    if re.fullmatch("0[xX][0-9a-fA-F]+", text):
        return _integer(text[2:], 16)
    if re.fullmatch(r"[0-9]*\.[0-9]*", text):
        value = float(text)
        if math.isinf(value) or Decimal(repr(value)) != Decimal(text):
            raise InputError(f"{quoted(text)} has too many digits; 15 are always safe")
        return value
    if re.fullmatch(r"(?ai)[0-9.]+[KMGT]B?", text):
        return megabytes(text)
    raise InputError(
        f"{quoted(text)} is not a number or a size in K, M, G or T; a string like it needs quotes"
    )


def _amount(name: str, text: str) -> int:
    if text.startswith("-"):
        raise InputError("an amount cannot be negative")
    if name == MEM:
        return megabytes(text)
    if whole := re.fullmatch(r"([0-9]+)(\.0*)?", text):
        return _integer(whole[1])
    raise InputError(
        f"expected a whole number, not {quoted(text)}; only mem takes a unit or is rounded up"
    )


def _span(body: str) -> Span:
    word, equals, value = (part.strip() for part in body.partition("="))
    if word in ("stripe", "gtile"):
        raise InputError(f"span[{word}] is not supported")
    if word not in tuple(SpanKind):
        hint = suggestion(word, map(str, SpanKind))
        raise InputError(f"expected hosts=1, ptile=N or block=N, not {quoted(body)}{hint}")
    kind = SpanKind(word)
    if kind is SpanKind.PTILE and re.match(r"""['"]?!""", value):
        raise InputError("ptile='!' (each host's own slot limit) is not supported")
    if kind is SpanKind.PTILE and re.match(r"[^\W\d]\w*\s*:", value):
        raise InputError("a ptile for each host type or model is not supported")
    if kind is SpanKind.HOSTS and re.fullmatch("-1|0*([2-9]|[1-9][0-9]+)", value):
        raise InputError(f"hosts={value[:20]} is not supported, only hosts=1")
    if not equals or not re.fullmatch("0*[1-9][0-9]*", value):
        raise InputError(f"{kind} takes one whole number, at least 1, not {quoted(value)}")
    return Span(kind, _integer(value))


@v_args(inline=True)
class RequestBuilder(Transformer[Token, Request]):
    """A method for each rule of the grammar."""

    def alternative(self, *choices: Primary | Compound) -> Request:
        return Alternative(choices) if len(choices) > 1 else choices[0]

    def compound(self, *members: Member) -> Compound:
        return Compound(members)

    def member(self, count: Token, request: Primary) -> Member:
        with placed(_column(count.start_pos)):
            tasks = _integer(count.partition("*")[0].strip())
            if not tasks:
                raise InputError("a member needs at least 1 task")
        return Member(tasks, request)

    def primary(self, *sections: _Section) -> Primary:
        values = {}
        for name, at, value in sections:
            if name in values:
                raise error_at(at, f"a request can have only one {name}; join them")
            values[name] = value
        return Primary(**values)

    def bare_select(self, condition: _Term) -> _Section:
        return _Section("select", 0, condition.closed())

    def select(self, opening: Token, condition: _Term) -> _Section:
        return _Section("select", opening.start_pos, condition.closed())

    def rusage(self, opening: Token, *amounts: tuple[Token, Rusage]) -> _Section:
        by_name: dict[str, Rusage] = {}
        for name, amount in amounts:
            if amount.name in by_name:
                raise error_at(name.start_pos, f"{quoted(amount.name)} is in rusage twice")
            by_name[amount.name] = amount
        return _Section("rusage", opening.start_pos, tuple(sorted(by_name.values())))

    def amount(self, name: Token, quantity: Token, per: Token | None) -> tuple[Token, Rusage]:
        with placed(_column(name.start_pos)):
            check_rusage_name(name.value)
        with placed(_column(quantity.start_pos)):
            amount = _amount(name.value, quantity.value)
        if per is not None and per.value not in tuple(Per):
            raise error_at(per.start_pos, f"expected /task, /host or /job, not {quoted(per.value)}")
        return name, Rusage(name.value, amount, Per(per or ""))

    def span(self, opening: Token, body: Token) -> _Section:
        with placed(_column(body.start_pos)):
            return _Section("span", opening.start_pos, _span(body.value))

    def ternary(self, condition: _Term, sign: Token, yes: _Term, no: _Term) -> _Term:
        return _applied(sign, "?:", condition, yes, no)

    def operation(self, term: _Term, *rest: Any) -> _Term:
        """Signs and operands in turn. An operand waits until a sign follows that is no tighter."""
        waiting: list[tuple[int, _Term, Token]] = []
        for sign, right in zip(rest[::2], rest[1::2], strict=True):
            level = LEVELS[_operator(sign)]
            while waiting and waiting[-1][0] >= level:
                term = _joined(*waiting.pop()[1:], term)
            waiting.append((level, term, sign))
            term = right
        while waiting:
            term = _joined(*waiting.pop()[1:], term)
        return term

    def unary(self, sign: Token, operand: _Term) -> _Term:
        return _applied(sign, sign.value, operand)

    def unary_sign(self, token: Token) -> Token:
        return token

    def number(self, token: Token) -> _Term:
        with placed(_column(token.start_pos)):
            return _Term([Number(_number(token.value))])

    def string(self, token: Token) -> _Term:
        return _Term([Text(token[1:-1])])

    def word(self, token: Token) -> _Term:
        return _Term([Name(token.value)], bare=True)

    def dashed_host(self, token: Token) -> NoReturn:
        host = token.rpartition("=")[2].strip()
        raise error_at(
            (token.end_pos or 0) - len(host),
            f"without quotes this is a subtraction; write {quoted(host)}",
        )

    def defined(self, name: Token) -> _Term:
        return _Term([Defined(name.value)])

    def parenthesised(self, term: _Term) -> _Term:
        return term._replace(bare=False)
