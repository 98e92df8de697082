"""Hosts, queues, limits and amounts of resources."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from attrs import frozen

from xce.model.checks import (
    Flag,
    Name,
    Texts,
    check_count,
    check_flag,
    check_integer,
    check_list,
    check_name,
    check_text,
    wrong,
)
from xce.model.errors import InputError, quoted, suggestion
from xce.model.fields import About, Kind, checked

SLOTS = "slots"
JOBS = "jobs"
MEM = "mem"
DEFAULT_QUEUE = "normal"

Amounts: TypeAlias = tuple[tuple[str, int], ...]
"""(resource, amount) pairs, sorted by resource."""

Value: TypeAlias = int | bool | float | str
"""What a host reports. An `int` proper is consumable there; the rest are facts."""

Attributes: TypeAlias = tuple[tuple[str, Value], ...]
"""What a host reports, sorted by name."""

_RESERVED = {
    "name": "it is the host's own key",
    "closed": "it is the host's own key",
    "hname": "it is always the host's name",
    "maxmem": f"it always means {MEM}",
    "maxslots": f"it always means {SLOTS}",
    "ncpus": f"it always means {SLOTS}",
    JOBS: "only limits count jobs",
}
_MISSPELT = {"slot": SLOTS, "job": JOBS, "close": "closed", "memory": MEM}
_MISSPELT |= {word: word for word in _MISSPELT.values()}


def check_pairs(key: str, value: Any) -> Any:
    """(name, value) pairs, from pairs in any order or from a mapping."""
    pairs = tuple(value.items()) if isinstance(value, dict) else check_list(key, value)
    previous, in_order = "", True
    try:
        for pair in pairs:
            if type(pair) is not tuple or len(pair) != 2:
                raise wrong("", '(name, value) pairs such as ("slots", 4)', pair)
            name, held = check_name("", pair[0]), pair[1]
            if type(held) is int:
                check_count(name, held)
            elif isinstance(held, str):
                check_text(name, held)
            elif not isinstance(held, bool | float) or not math.isfinite(held):
                raise wrong(name, "a finite number, a string, true or false", held)
            previous, in_order = name, in_order and previous < name
    except InputError as error:
        raise (error.within(key) if key else error) from None
    if not in_order and len(dict(pairs)) < len(pairs):
        raise InputError("a name is there twice", key)
    return pairs if in_order else tuple(sorted(pairs))


def check_amounts(key: str, value: Any) -> Amounts:
    amounts: Amounts = check_pairs(key, value)
    for name, amount in amounts:
        if type(amount) is not int:
            raise wrong(f"{key}: {name}", "a whole number", amount)
    return amounts


def check_spelling(pairs: Attributes) -> None:
    """Files may name any resource, so a near miss of a built-in name would go unnoticed."""
    for name, _ in pairs:
        if (meant := _MISSPELT.get(name.lower(), name)) != name:
            raise InputError(f"unknown key {quoted(name)}; did you mean {meant!r}?")


def check_attributes(attributes: Attributes) -> None:
    """What a file may say that a host reports."""
    check_spelling(check_pairs("", attributes))
    for name, value in attributes:
        if name in _RESERVED:
            raise InputError(f"a host cannot report this: {_RESERVED[name]}", name)
        if name in (SLOTS, MEM):
            check_count(name, value)


@frozen(field_transformer=checked)
class Host:
    name: Name
    attributes: Annotated[Attributes, check_pairs]
    closed: Flag = False


@frozen(field_transformer=checked)
class Queue:
    name: Name
    priority: Annotated[int, check_integer, About(Kind.PRIORITY)] = 0
    closed: Annotated[bool, check_flag, About(Kind.FLAG, feature="close-queue")] = False
    preempts: Annotated[Texts, About(Kind.QUEUES, feature="preemption")] = ()


def check_preempts(queue: Queue, queues: Mapping[str, Queue]) -> None:
    """Victims rank below the job that takes their place, or two queues could preempt for ever."""
    for name in queue.preempts:
        if name not in queues:
            raise InputError(f"unknown queue {quoted(name)}{suggestion(name, queues)}", "preempts")
        if (theirs := queues[name].priority) >= queue.priority:
            cause = f"queue {quoted(name)} has priority {theirs}, which must be lower than"
            raise InputError(f"{cause} this queue's {queue.priority}", "preempts")


@frozen(field_transformer=checked)
class Limit:
    """Lists hold names, `all` and `~name`. An empty one was not given, and restricts nothing."""

    name: Name
    max: Annotated[Amounts, check_amounts]
    users: Texts = ()
    queues: Texts = ()
    projects: Texts = ()
    per_user: Texts = ()
    per_queue: Texts = ()
    per_project: Texts = ()
    per_host: Texts = ()


LIMIT_LISTS = Limit.__match_args__[2:]
