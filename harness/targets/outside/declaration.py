"""What a target says of itself in its first line."""

from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from harness.jsonl import fields
from harness.jsonl.fields import Convert, Fields, list_of, one_of, parse_line
from harness.targets.seam import Field
from strategies.features import Feature, Features
from xce.model.errors import InputError

PENDS, CAUSES = "pends", "causes"
OPTIONAL_FIELDS = {field.name.lower(): field for field in Field if field is not Field.DECISIONS}
OBSERVATIONS = (PENDS, CAUSES, *OPTIONAL_FIELDS)
DRIVERS = ("live", "replay")


class Recording(StrEnum):
    OWN = "own"
    CAPTURE = "capture"
    XCE = "xce"


class Declaration(NamedTuple):
    features: Features
    observations: frozenset[str]  # besides dispatches, which every target reports
    drivers: frozenset[str]
    recording: Recording
    has_our_policy: bool
    reusable: bool  # one process can do one run after another


@lru_cache(maxsize=2)  # every run may have a new process
def read_declaration(text: bytes) -> Declaration:
    line = Fields(parse_line(text.decode(errors="replace")))
    line.need("type", one_of({"hello": None}))
    line.need("format", fields.known_format)
    declaration = Declaration(
        frozenset(map(Feature, line.need("features", _some_of(Feature)))),
        line.need("observations", _some_of(OBSERVATIONS)),
        line.get("drivers", _some_of(DRIVERS), frozenset(DRIVERS)),
        line.get("recording", one_of({str(kind): kind for kind in Recording}), Recording.OWN),
        line.get("policy", one_of({"own": False, "xce": True}), False),
        line.get("reusable", fields.flag, False),
    )
    line.refuse_unread()
    if CAUSES in declaration.observations and PENDS not in declaration.observations:
        raise InputError(f'"{CAUSES}" needs "{PENDS}"', "observations")
    return declaration


def _some_of(words: Iterable[str]) -> Convert[frozenset[str]]:
    listed = list_of(one_of({str(word): str(word) for word in words}))
    return lambda value: frozenset(listed(value))
