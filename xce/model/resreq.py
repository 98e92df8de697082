"""Parsed resource requirements."""

from enum import StrEnum
from typing import NamedTuple, TypeAlias

from attrs import frozen

from xce.model.errors import InputError


@frozen
class Number:
    value: int | float  # never negative: a minus sign is an `Op`


@frozen
class Text:
    value: str


@frozen
class Name:
    name: str


@frozen
class Defined:
    name: str


@frozen(cache_hash=True)
class Op:
    """One of C's operators, written as in C; `=` is parsed as `==`.

    One operand: `! - + ~`. Three: `?:`. The others take two or more and apply from the left, so
    that a chain of hundreds of terms is not nested.
    """

    operator: str
    operands: "tuple[Expr, ...]"


Expr: TypeAlias = Number | Text | Name | Defined | Op


class Per(StrEnum):
    """What a `rusage` amount is counted by."""

    DEFAULT = ""
    TASK = "task"
    HOST = "host"
    JOB = "job"


class Rusage(NamedTuple):
    name: str
    amount: int
    per: Per = Per.DEFAULT


class SpanKind(StrEnum):
    HOSTS = "hosts"  # always of size 1
    PTILE = "ptile"
    BLOCK = "block"


class Span(NamedTuple):
    kind: SpanKind
    size: int


@frozen(cache_hash=True)
class Primary:
    select: Expr | None = None
    rusage: tuple[Rusage, ...] = ()  # sorted by name
    span: Span | None = None


class Member(NamedTuple):
    tasks: int
    request: Primary


@frozen(cache_hash=True)
class Compound:
    members: tuple[Member, ...]


@frozen(cache_hash=True)
class Alternative:
    choices: tuple[Primary | Compound, ...]


Request: TypeAlias = Primary | Compound | Alternative

NO_REQUEST = Primary()


def choices_of(request: Request) -> tuple[Primary | Compound, ...]:
    return request.choices if isinstance(request, Alternative) else (request,)


def members_of(choice: Primary | Compound, tasks: int) -> tuple[Member, ...]:
    if isinstance(choice, Compound):
        return choice.members
    return (tuple.__new__(Member, (tasks, choice)),)  # twice as fast as `Member(...)`


def counted_tasks(request: Request) -> int | None:
    """The task count that the request's first compound gives, if it has one."""
    for choice in choices_of(request):
        if isinstance(choice, Compound):
            return sum([member.tasks for member in choice.members])
    return None


def check_tasks(request: Request, tasks: int) -> None:
    """Raise `InputError` unless a job of this many tasks can make this request."""
    for choice in choices_of(request):
        if isinstance(choice, Compound) and (total := counted_tasks(choice)) != tasks:
            raise InputError(f"the compound's counts add up to {total} tasks, not {tasks}")
        for count, primary in members_of(choice, tasks):
            if count < 1:
                raise InputError(f"tasks must be at least 1, not {count}")
            span = primary.span
            if span and span.kind is SpanKind.BLOCK and count % span.size:
                raise InputError(f"{count} tasks are not a multiple of block={span.size}")
