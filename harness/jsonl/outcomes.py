"""Decisions and observations, read as they are written: by name, and perhaps fractional."""

import json
from itertools import chain
from typing import Any

from harness.jsonl import fields
from harness.jsonl.fields import Fields, list_of, one_of, table_of
from xce.model.checks import MAX_INTEGER, check_text, whole, wrong
from xce.model.decisions import CauseKind, Preemption
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.model.jobs import JobState
from xce.model.plain import (
    Held,
    PlainAllocation,
    PlainCause,
    PlainObservation,
    PlainReason,
)
from xce.model.resources import SLOTS

_amounts = table_of(fields.number)
_names = list_of(fields.name)
_texts = list_of(fields.text)
_kind = one_of({kind.name.lower(): kind for kind in CauseKind})
_states = table_of(one_of({state.value: state for state in JobState}), fields.job)
_step = fields.checked_by(whole(0, 0xFFFF))  # choices of an alternative, or members of a compound


def read_allocation(line: Fields) -> PlainAllocation:
    hosts = line.need("hosts", _shares)
    if not hosts:
        raise InputError("expected at least one host", "hosts")
    return PlainAllocation(hosts, line.get("shared", _taken, {}))


def read_reason(line: Fields) -> PlainReason:
    """`causes` are in our terms. A `reason` is any JSON value, in the scheduler's own."""
    causes = line.get("causes", _causes, None)
    if not causes:
        return foreign_reason(line.get("reason", _words, ""))
    return PlainReason(tuple(sorted(causes, key=lambda c: (c.choice, c.kind, c.name))))


def read_preemption(line: Fields) -> Preemption:
    return Preemption(line.get("for", fields.job, None))


def foreign_reason(words: str) -> PlainReason:
    return PlainReason((PlainCause(CauseKind.FOREIGN, words),))


def read_observation(line: Fields) -> PlainObservation:
    """Without its decisions, which have lines of their own."""
    hosts = line.get("res_in_use", _held_by_host, None)
    return PlainObservation(
        line.need("round", fields.count),
        line.need("time", fields.count),
        (),
        0,
        hosts and {host: held for host, held in hosts.items() if held},
        line.get("shared_in_use", _held, None),
        line.get("limits", _held_by_instance, None),
        line.get("states", _states, None),
        line.get("errors", _texts, ()),
    )


def _held(value: object) -> Held:
    """Usage may be negative: that is a bug for the properties to show."""
    return {name: amount for name, amount in _amounts(value).items() if amount}


def _held_by_host(value: Any) -> dict[str, Held]:
    """It has every busy host in every round, so the usual case is checked all at once."""
    if type(value) is dict and {*map(type, value.values())} == {dict}:
        amounts = [*chain.from_iterable(map(dict.values, value.values()))]
        names = {*value, *chain.from_iterable(value.values())}
        if {*map(type, amounts)} == {int} and max(map(abs, amounts)) <= MAX_INTEGER:
            _names(tuple(names))
            if 0 not in amounts:
                return value
            return {host: {k: n for k, n in held.items() if n} for host, held in value.items()}
    return _held_by_name(value)


def _taken(value: object) -> Held:
    held = _held(value)
    for name, amount in held.items():
        if amount < 0:
            raise wrong(name, "at least 0", amount)
    return held


def _share(value: object) -> Held:
    if not (held := _taken(value)).get(SLOTS):
        raise InputError(f'expected "{SLOTS}" above 0, for the tasks on this host')
    return held


def _words(value: object) -> str:
    if not isinstance(value, str):
        try:
            value = json.dumps(value, ensure_ascii=False, sort_keys=True)
        except RecursionError:
            raise InputError("values are nested too deeply") from None
    return printable(value)


def _name_or_words(value: object) -> str:
    """A name stays as it is, to equal the one that we make of the same user's or limit's."""
    try:
        return check_text("", value)
    except InputError:
        return _words(value)


def _host_names(value: object) -> tuple[str, ...]:
    """A cause can list thousands, so they are not checked one by one unless one is wrong."""
    return tuple(value) if type(value) is list and {*map(type, value)} == {str} else _texts(value)


def _cause(value: object) -> PlainCause:
    cause = Fields(value)
    read = PlainCause(
        cause.need("kind", _kind),
        cause.get("name", _name_or_words, ""),
        cause.get("hosts", _host_names, ()),
        cause.get("choice", _step, 0),
        cause.get("member", _step, 0),
    )
    cause.refuse_unread()
    return read


_causes = list_of(_cause)
_shares = table_of(_share)
_held_by_name = table_of(_held)
_held_by_instance = table_of(_held, _name_or_words)
