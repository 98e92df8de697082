"""A target's lines as observations, which hold only what it declared."""

import json
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from harness.jsonl import fields
from harness.jsonl.fields import Fields, one_of, parse_line
from harness.jsonl.outcomes import read_allocation, read_observation, read_preemption, read_reason
from harness.targets.outside.declaration import CAUSES, OPTIONAL_FIELDS, PENDS, RESERVES
from harness.targets.seam import INCONCLUSIVE, Field, TargetFailure
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.model.jobs import JobId
from xce.model.plain import PlainDecision, PlainObservation

_LONGEST_REMEMBERED = 2048  # bytes
_OBSERVATION_KEYS = [key for key in OPTIONAL_FIELDS if key != RESERVES]
_TYPES = "dispatch", "pend", "preempt", "reserve", "observation", "inconclusive", "end"
_type = one_of({word: word for word in _TYPES})


class Decided(NamedTuple):
    decision: PlainDecision | None  # none: a PEND from a target that did not declare them
    reconstructed: bool = False


class Reserved(NamedTuple):
    job: JobId
    details: str  # the line's other keys, as JSON


Answer: TypeAlias = Decided | Reserved | PlainObservation | None


def read_answer(text: bytes, observations: frozenset[str]) -> Answer:
    """`None` is the end line. An observation comes without its decisions."""
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else _read)(text, observations)


def _read(text: bytes, observations: frozenset[str]) -> Answer:
    try:
        line = Fields(parse_line(text.decode()))
    except UnicodeDecodeError:
        raise InputError("not UTF-8") from None
    answer: Answer = None
    match line.need("type", _type):
        case "dispatch":
            decision = line.need("job", fields.job), read_allocation(line)
            answer = Decided(decision, line.get("reconstructed", fields.flag, False))
        case "pend":
            if CAUSES in observations:
                _check_given(line, CAUSES)
            pend = line.need("job", fields.job), read_reason(line)
            answer = Decided(pend if PENDS in observations else None)
        case "preempt":
            victim = line.need("job", fields.job), read_preemption(line)
            answer = Decided(victim, line.get("reconstructed", fields.flag, False))
        case "reserve":
            _check_declared(RESERVES, observations)
            return Reserved(line.need("job", fields.job), _as_it_is(line.unread))
        case "inconclusive":
            raise TargetFailure(INCONCLUSIVE, printable(line.need("reason", fields.text)))
        case "observation":
            if line.unread.get(Field.STATE) is not None:
                _check_declared(Field.STATE, observations)
            for key in _OBSERVATION_KEYS:
                if key in observations:
                    _check_given(line, key)
                else:
                    line.unread.pop(key, None)
            answer = read_observation(line)
            if (state := line.get("state", _as_it_is, None)) is not None:
                answer = answer._replace(state=state)
    line.refuse_unread()
    return answer


def _as_it_is(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    except RecursionError:
        raise InputError("values are nested too deeply") from None


def _check_declared(word: str, observations: frozenset[str]) -> None:
    """No summary would say that it was not compared."""
    if word not in observations:
        raise InputError(f'it needs "{word}" among the observations of the hello line')


def _check_given(line: Fields, key: str) -> None:
    if key not in line.unread:
        raise InputError(f'"{key}" is missing, though the hello line declares it')


# A replay mostly repeats the live run's very bytes, and a round its predecessor's PENDs.
_remembered = lru_cache(maxsize=4096)(_read)
