"""A subject turned into targets, in the process that will use them."""

from contextlib import ExitStack, nullcontext
from copy import copy
from importlib import import_module
from typing import Any

from attrs import frozen

from harness.faults.catalogue import fault_named
from harness.faults.planting import Build
from harness.targets.builtin import BuiltinLive, BuiltinReplay
from harness.targets.restarts import Restarts
from harness.targets.seam import ALL_FIELDS, Field, LiveTarget, ReplayTarget, Seen, Target
from harness.targets.second_process import SecondProcess
from harness.targets.subject import OUR_NAME, Subject
from strategies.features import Feature
from xce.model.errors import InputError
from xce.workload.values import Probes

RESTART, AGAINST = "restart", "against"  # the properties that play a workload a second time


def build_of(fault: str | None) -> Build:
    return fault_named(fault).build() if fault else Build()


class Targets:
    """`build` is for tests that plant a fault of their own, which no second process can have."""

    def __init__(self, subject: Subject, build: Build | None = None) -> None:
        if subject.fault and subject.live and subject.replay:
            raise InputError("it is planted in our own drivers, and neither would run", "--fault")
        self.build = build or build_of(subject.fault)
        if subject.against == OUR_NAME and not isinstance(self.build.planted, nullcontext):
            raise InputError("a source edit would be in both schedulers", "--against")
        self.live: LiveTarget = BuiltinLive(self.build)
        self.replay: ReplayTarget | None = BuiltinReplay(self.build)  # none: it has no such mode
        self.other: LiveTarget | None = None  # which `--against` names
        self.second = None if build else SecondProcess(subject.fault)
        if subject.fault:
            self.live.name = f"{OUR_NAME} with {subject.fault}"
        with ExitStack() as started:
            if self.second:
                started.callback(self.second.close)
            self._start(subject, started)
            self.close = started.pop_all().close
        drivers = [target for target in (self.live, self.replay) if target]
        self.observed = frozenset.intersection(*(target.observed for target in drivers))
        self.features = self.live.features
        if self.replay:
            self.features &= self.replay.features | {Feature.RESTART}
        if self.other:
            self.features &= self.other.features | {Feature.RESTART, Feature.SNAPSHOTS}
        listed = [target.resources for target in self.all if target.resources is not None]
        self.resources = frozenset.intersection(*listed) if listed else None
        self.max_size = min(filter(None, (target.max_size for target in self.all)), default=None)

    @property
    def all(self) -> list[Target]:
        return [target for target in (self.live, self.replay, self.other) if target]

    def comparable(self, seen: Seen) -> Seen:
        seen = self.live.comparable(seen)
        return self.replay.comparable(seen) if self.replay else seen

    def reset(self) -> None:
        for target in self.all:
            target.reset()

    def rerun(self, name: str, probes: Probes, rounds_before: int = 0) -> "Rerun":
        """The second live run of `RESTART` or `AGAINST`. It can be played once."""
        first, alone = self.live, copy(self)
        alone.replay = alone.other = None
        if name == AGAINST:
            assert self.other
            alone.live = self.other
            names = first.name, self.other.name
            sides = names if names[0] != names[1] else (f"{names[0]} (1)", f"{names[1]} (2)")
            return Rerun(first, alone, sides, "other target")
        alone.live = copy(first)
        alone.live.is_replayed = False
        alone.live.restarts = Restarts(probes, first.restart_ways, rounds_before)
        return Rerun(first, alone, ("without restarts", "with restarts"), "restarted scheduler")

    def not_compared(self) -> list[str]:
        reported = [target.observed for target in self.all]
        unseen = ALL_FIELDS.union(*reported) - frozenset.intersection(*reported)
        parts = [part for target in self.all for part in target.not_compared]
        return list(dict.fromkeys([*(str(field) for field in Field if field in unseen), *parts]))

    def waived(self) -> list[str]:
        """The rules that a live target is not held to, with whose they are if there are two."""
        if not self.other:
            return sorted(self.live.waives)
        both = self.live, self.other
        return [f"{rule} (by {one.name})" for one in both for rule in sorted(one.waives)]

    def _start(self, subject: Subject, started: ExitStack) -> None:
        def outside(maker: str) -> Any:
            target = getattr(import_module("harness.targets.outside"), maker)(subject)
            started.callback(target.close)
            return target

        if subject.live:
            self.live = outside("live_target")
        if subject.replay:
            self.replay = outside("replay_target") if self.live.is_replayed else None
        if subject.against:
            is_ours = subject.against == OUR_NAME
            self.other = other = BuiltinLive(Build()) if is_ours else outside("other_target")
            other.is_replayed = False


@frozen
class Rerun:
    """A second live run of a workload, and how it is compared with the first."""

    first: LiveTarget
    targets: Targets  # whose live target plays it, and which has no other
    sides: tuple[str, str]
    actor: str  # whose failure a crash is, in words that stay the same

    @property
    def restarts(self) -> Restarts | None:
        return self.targets.live.restarts

    @property
    def fields(self) -> frozenset[Field]:
        return self.first.observed & self.targets.live.observed

    @property
    def places_freely(self) -> bool:
        return self.first.places_freely or self.targets.live.places_freely

    def comparable(self, seen: Seen) -> Seen:
        return self.targets.live.comparable(self.first.comparable(seen))
