"""A target's lines as observations, which hold only what it declared."""

from functools import lru_cache
from typing import NamedTuple

from harness.jsonl import fields
from harness.jsonl.fields import Fields, one_of, parse_line
from harness.jsonl.outcomes import read_allocation, read_observation, read_reason
from harness.targets.outside.declaration import CAUSES, OPTIONAL_FIELDS, PENDS
from xce.model.errors import InputError
from xce.model.plain import PlainDecision, PlainObservation

_LONGEST_REMEMBERED = 2048  # bytes
_type = one_of({word: word for word in ("dispatch", "pend", "observation", "end")})


class Decided(NamedTuple):
    decision: PlainDecision | None  # none: a PEND from a target that did not declare them
    reconstructed: bool = False


def read_answer(text: bytes, observations: frozenset[str]) -> Decided | PlainObservation | None:
    """`None` is the end line. An observation comes without its decisions."""
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else _read)(text, observations)


def _read(text: bytes, observations: frozenset[str]) -> Decided | PlainObservation | None:
    try:
        line = Fields(parse_line(text.decode()))
    except UnicodeDecodeError:
        raise InputError("not UTF-8") from None
    answer: Decided | PlainObservation | None = None
    match line.need("type", _type):
        case "dispatch":
            decision = line.need("job", fields.job), read_allocation(line)
            answer = Decided(decision, line.get("reconstructed", fields.flag, False))
        case "pend":
            if CAUSES in observations:
                _check_given(line, CAUSES)
            pend = line.need("job", fields.job), read_reason(line)
            answer = Decided(pend if PENDS in observations else None)
        case "observation":
            for key in OPTIONAL_FIELDS:
                if key in observations:
                    _check_given(line, key)
                else:
                    line.unread.pop(key, None)
            answer = read_observation(line)
    line.refuse_unread()
    return answer


def _check_given(line: Fields, key: str) -> None:
    if key not in line.unread:
        raise InputError(f'"{key}" is missing, though the hello line declares it')


# A replay mostly repeats the live run's very bytes, and a round its predecessor's PENDs.
_remembered = lru_cache(maxsize=4096)(_read)
