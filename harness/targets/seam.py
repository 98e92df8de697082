"""The harness's one seam: a live target plays and records, a replay target replays."""

import signal
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextvars import ContextVar
from enum import Enum, StrEnum, auto
from threading import Event as Flag
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeAlias

from harness.targets.restarts import Restarts
from harness.targets.subject import OUR_NAME
from strategies.features import ALL_FEATURES, Features
from xce.controller.controller import Controller, Scheduler, play
from xce.model.events import Event
from xce.model.observations import Observation
from xce.model.plain import PlainObservation
from xce.model.recordings import RecordedRound
from xce.sim.verification import Mismatch
from xce.workload.values import Workload

if TYPE_CHECKING:
    from harness.targets.replay_options import ReplayOptions

Seen: TypeAlias = Observation | PlainObservation


Sequel: TypeAlias = Iterable[tuple[int, list[Event]]]
"""The times and events of more rounds. Each is asked for once the round before has been taken."""


class Field(StrEnum):
    """What a target may report of a round, besides its number and time."""

    DECISIONS = "decisions"
    RES_IN_USE = "resInUse"
    SHARED_IN_USE = "sharedInUse"
    LIMITS = "limits"
    STATES = "states"
    STATE = "state"
    RESERVES = "reserves"


FREE_FORM_FIELDS = frozenset({Field.STATE, Field.RESERVES})  # which our scheduler does not have
ALL_FIELDS = frozenset(Field) - FREE_FORM_FIELDS

CRASH_SIGNALS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}


class Timeout(Enum):
    """How long one round may take."""

    SHORT = auto()  # while a hang is shrunk, since every candidate would cost the whole time-out
    USUAL = auto()
    LONG = auto()  # for the second try after an overrun


LONG_TIMEOUT_FACTOR = 10
SLOW_ROUND_SECONDS = 300.0  # for a target that declares itself slow

NEVER_ENDS = "never ends"
"""The `what` of a `TargetFailure` for a target that keeps its controller busy."""

INCONCLUSIVE = "inconclusive"
"""The `what` of a `TargetFailure` by which a target disowns its run. That is no finding."""

abandoned: ContextVar[Flag | None] = ContextVar("abandoned", default=None)
"""Once its flag is set, nobody wants this thread's run. A wait then raises `InterruptedError`."""


class LiveRound(NamedTuple):
    events: Sequence[Event]  # what the round should have applied, as the controller made it
    seen: Seen


class ReplayRound(NamedTuple):
    seen: Seen
    mismatch: Mismatch | None = None  # with the recording, by the target's own verification
    recorded: RecordedRound | None = None  # what our own sim driver read


class TargetFailure(Exception):
    """A target crashed, hung or talked nonsense. It becomes a finding."""

    def __init__(self, what: str, summary: str, detail: str = "") -> None:
        super().__init__(what, summary, detail)
        self.what = what  # a word or two that stay the same as the workload shrinks
        self.summary = summary
        self.detail = detail  # such as a traceback or stderr
        self.round: int | None = None  # in which it happened, where that is known


class TargetKilled(Exception):
    """Something else ended its process. That says nothing of the target, and is no pass."""


class Target(ABC):  # noqa: B024 (its two kinds have the abstract methods)
    name: str = OUR_NAME  # as the user gave it
    features: Features = ALL_FEATURES  # generation keeps to these
    resources: frozenset[str] | None = None  # and to these on hosts, besides slots; none: any
    observed: frozenset[Field] = ALL_FIELDS  # comparison keeps to these
    has_our_policy: bool = True
    waives: frozenset[str] = frozenset()  # the rules that it is not held to
    work_conserving: bool = False  # it claims to end no round with a pending job that fits
    places_freely: bool = False  # two live runs may choose other hosts
    restart_ways: tuple[str, ...] = ()  # its own words, if it has several ways to restart
    max_size: int | None = None  # no generated workload has more hosts, or more jobs
    is_slow: bool = False  # a run takes seconds, which are mostly spent waiting
    native: bool = True  # its recordings are in our format, and not opaque
    streams: bool = False  # it writes, or reads, its recording exactly a round at a time
    not_compared: tuple[str, ...] = ()  # what `comparable` takes away, in words for the report
    timeout: Timeout = Timeout.USUAL  # for a target that keeps its own time

    def comparable(self, seen: Seen) -> Seen:
        """Either side's observation, without the parts of a field that this target lacks."""
        return seen

    def reset(self) -> bool:
        """Drop what earlier runs left behind, and say whether the last one could have met any."""
        return False

    def close(self) -> None:  # noqa: B027 (most targets hold nothing)
        """Stop whatever the target started."""


class LiveTarget(Target):
    is_replayed: bool = True  # or else it need write no recording
    restarts: Restarts | None = None  # of a copy that is made for one run

    @abstractmethod
    def play(
        self, workload: Workload, recording: BinaryIO, sequel: Sequel = ()
    ) -> Generator[LiveRound, None, None]:
        """Run a round for each item. The recording is whole once they are exhausted.

        A native recording has a snapshot after each round in `workload.probes.snapshots`.
        """


class ReplayTarget(Target):
    replay_properties: frozenset[str] = frozenset()  # for which an outside one takes options

    def replay_with(
        self, recording: BinaryIO, options: "ReplayOptions"
    ) -> Generator[ReplayRound, None, None]:
        raise NotImplementedError

    @abstractmethod
    def replay(
        self, recording: BinaryIO, output: BinaryIO | None = None
    ) -> Generator[ReplayRound, None, None]:
        """Run a round for each item. Only a built-in target is asked for an `output`."""


def all_rounds(
    controller: Controller, scheduler: Scheduler, sequel: Sequel
) -> Iterator[list[Event]]:
    """The controller's rounds and then the sequel's, each as the events that it should apply."""
    yield from play(controller, scheduler)
    for now, events in sequel:
        scheduler.round(now, events, [])
        yield events
