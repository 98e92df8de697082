"""What a target says of itself in its first line."""

from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache, partial

from attrs import frozen

from harness.jsonl import FORMAT, fields
from harness.jsonl.fields import Convert, Fields, list_of, one_of, parse_line
from harness.targets.replay_options import REPLAY_PROPERTIES
from harness.targets.seam import ALL_FIELDS, Field
from strategies.features import Feature, Features
from xce.model.checks import whole
from xce.model.errors import InputError
from xce.model.resources import SLOTS

PENDS, CAUSES, RESERVES = "pends", "causes", "reserves"
OPTIONAL_FIELDS = {field.name.lower(): field for field in Field if field is not Field.DECISIONS}
OBSERVATIONS = (PENDS, CAUSES, *OPTIONAL_FIELDS)
OUR_OBSERVATIONS = (PENDS, CAUSES, *(key for key, f in OPTIONAL_FIELDS.items() if f in ALL_FIELDS))
WORK_CONSERVING = "work-conserving"  # listed as a feature, though no workload asks for it
DRIVERS = ("live", "replay")

_LEAST_SIZE, _USUAL_SIZE = 16, 100

_names = list_of(fields.name)


class Recording(StrEnum):
    OWN = "own"
    CAPTURE = "capture"
    XCE = "xce"


@frozen
class Declaration:
    features: Features
    observations: frozenset[str]  # besides dispatches, which every target reports
    drivers: frozenset[str]
    recording: Recording
    has_our_policy: bool
    reusable: bool  # one process can do one run after another
    work_conserving: bool
    waives: frozenset[str]
    places_freely: bool
    resources: frozenset[str] | None
    parsed_requests: bool
    restart_ways: tuple[str, ...]
    replay_properties: frozenset[str]
    is_slow: bool
    max_size: int


@lru_cache(maxsize=2)  # every run may have a new process
def read_declaration(text: bytes) -> Declaration:
    line = Fields(parse_line(text.decode(errors="replace")))
    line.need("type", one_of({"hello": None}))
    line.need("format", partial(fields.known_format, newest=FORMAT))
    features = line.need("features", _some_of([*Feature, WORK_CONSERVING]))
    resources = line.get("resources", _names, None)
    declaration = Declaration(
        frozenset(map(Feature, features - {WORK_CONSERVING})),
        line.need("observations", _some_of(OBSERVATIONS)),
        line.get("drivers", _some_of(DRIVERS), frozenset(DRIVERS)),
        line.get("recording", one_of({str(kind): kind for kind in Recording}), Recording.OWN),
        line.get("policy", one_of({"own": False, "xce": True}), False),
        line.get("reusable", fields.flag, False),
        work_conserving=WORK_CONSERVING in features,
        waives=frozenset(line.get("waives", _names, ())),
        places_freely=line.get("placement", one_of({"fixed": False, "free": True}), False),
        resources=None if resources is None else frozenset(resources) - {SLOTS},
        parsed_requests=line.get("requests", one_of({"text": False, "parsed": True}), False),
        replay_properties=line.get("replay_properties", _some_of(REPLAY_PROPERTIES), frozenset()),
        restart_ways=line.get("restarts", _names, ()),
        is_slow=line.get("slow", fields.flag, False),
        max_size=line.get("max_size", fields.checked_by(whole(_LEAST_SIZE)), _USUAL_SIZE),
    )
    line.refuse_unread()
    if CAUSES in declaration.observations and PENDS not in declaration.observations:
        raise InputError(f'"{CAUSES}" needs "{PENDS}"', "observations")
    if declaration.restart_ways and Feature.RESTART not in declaration.features:
        raise InputError(f'they need the feature "{Feature.RESTART}"', "restarts")
    from_snapshots = declaration.replay_properties - {"reconciliation"}
    if from_snapshots and Feature.SNAPSHOTS not in features:
        cause = f'"{min(from_snapshots)}" needs the feature "{Feature.SNAPSHOTS}"'
        raise InputError(cause, "replay_properties")
    return declaration


def _some_of(words: Iterable[str]) -> Convert[frozenset[str]]:
    listed = list_of(one_of({str(word): str(word) for word in words}))
    return lambda value: frozenset(listed(value))
