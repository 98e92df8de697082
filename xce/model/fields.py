"""How a value declares its fields, so that code which treats them all alike needs no list of them.

In a class made with `@frozen(field_transformer=checked)`, a field's annotation carries its check
and may say what it is: `tasks: Annotated[int, whole(1), About(Kind.TASKS)]`. `fields_of` gives
these as a table, which the codecs, the shrinker, the anonymiser and the displays follow.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, ParamSpec, TypeVar

import attrs

from xce.model.checks import Check

_T = TypeVar("_T")
_Value = TypeVar("_Value", bound=attrs.AttrsInstance)
_P = ParamSpec("_P")


class Kind(Enum):
    """What a field holds, which settles how it is written and how it shrinks."""

    ID = auto()  # the job's own number
    INDEXES = auto()  # of an array
    INSTANT = auto()
    DURATION = auto()
    TASKS = auto()
    COUNT = auto()
    PRIORITY = auto()
    FLAG = auto()
    NAME = auto()  # of a user, queue or project, as the field is named
    REQUEST = auto()
    JOBS = auto()  # the numbers of other jobs
    QUEUES = auto()  # the names of other queues


class About(NamedTuple):
    kind: Kind
    key: str = ""  # in files, if that is not the field's name
    feature: str = ""  # what a scheduler needs for any value but the default


class FieldSpec(NamedTuple):
    name: str
    default: Any  # `attrs.NOTHING` if it must be given
    check: Check[Any]
    kind: Kind
    key: str
    feature: str

    @property
    def private(self) -> bool:
        """Whether it can hold a name, which the anonymiser must replace."""
        return self.kind in (Kind.NAME, Kind.REQUEST, Kind.QUEUES)


def checked(_: type, fields: "list[attrs.Attribute[Any]]") -> "list[attrs.Attribute[Any]]":
    return [each.evolve(converter=_converter(_notes(each)[0], each.name)) for each in fields]


def _converter(check: Check[Any], name: str) -> Callable[[Any], Any]:
    return lambda value: check(name, value)  # attrs is slow to read the signature of a `partial`


def _notes(field: Any) -> Any:
    return field.type.__metadata__


@cache
def fields_of(cls: Any) -> tuple[FieldSpec, ...]:
    """The fields that have an `About`, in the order of their declaration."""
    return tuple(
        FieldSpec(each.name, each.default, check, kind, key or each.name, feature)
        for each in attrs.fields(cls)
        for check, *about in [_notes(each)]
        for kind, key, feature in about
    )


def given(value: Any) -> dict[str, Any]:
    """The fields that differ from their defaults, by name."""
    return {
        each.name: held
        for each in value.__attrs_attrs__
        if (held := getattr(value, each.name)) != each.default
    }


@cache
def _unfrozen(cls: Any) -> Any:
    """A subclass that assigns its slots directly, and then becomes `cls`."""

    def freeze(value: object) -> None:
        value.__class__ = cls

    body: dict[str, Any] = {"__attrs_post_init__": freeze}
    fields = {each.name: attrs.field(default=each.default) for each in attrs.fields(cls)}
    plain = attrs.make_class(cls.__name__, fields, class_body=body, eq=False, repr=False)
    body |= {name: getattr(plain, name) for name in ("__init__", "__setattr__", "__delattr__")}
    return type(cls.__name__, (cls,), body | {"__slots__": ()})


def unchecked(cls: Callable[_P, _T]) -> Callable[_P, _T]:
    """A constructor without the checks, several times as fast, for callers that have their own."""
    return _unfrozen(cls)  # type: ignore[no-any-return]


@cache
def _copier(cls: Any) -> tuple[Callable[[Any], Any], dict[str, int], Any]:
    """What reads a value's fields, the place of each, and what makes a value of them."""
    names = cls.__match_args__
    read = attrgetter(*names) if names[1:] else lambda value: (getattr(value, names[0]),)
    return read, {name: at for at, name in enumerate(names)}, _unfrozen(cls)


def amended(value: _Value, **changes: Any) -> _Value:
    """`attrs.evolve` without the checks: a recording may hold names that a workload cannot."""
    read, places, make = _copier(type(value))
    values = list(read(value))
    for name in changes:
        values[places[name]] = changes[name]
    return make(*values)  # type: ignore[no-any-return]
