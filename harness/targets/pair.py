"""A subject turned into targets, in the process that will use them."""

from contextlib import ExitStack
from importlib import import_module

from harness.faults.catalogue import fault_named
from harness.faults.planting import Build
from harness.targets.builtin import BuiltinLive, BuiltinReplay
from harness.targets.seam import ALL_FIELDS, Field, LiveTarget, ReplayTarget, Seen
from harness.targets.second_process import SecondProcess
from harness.targets.subject import Subject
from xce.model.errors import InputError


def build_of(fault: str | None) -> Build:
    return fault_named(fault).build() if fault else Build()


class Targets:
    """`build` is for tests that plant a fault of their own, which no second process can have."""

    def __init__(self, subject: Subject, build: Build | None = None) -> None:
        if subject.fault and subject.live and subject.replay:
            raise InputError("it is planted in our own drivers, and neither would run", "--fault")
        self.build = build or build_of(subject.fault)
        self.live: LiveTarget = BuiltinLive(self.build)
        self.replay: ReplayTarget = BuiltinReplay(self.build)
        self.second = None if build else SecondProcess(subject.fault)
        with ExitStack() as started:
            if self.second:
                started.callback(self.second.close)
            if subject.live:
                self.live = import_module("harness.targets.outside").live_target(subject)
                started.callback(self.live.close)
            if subject.replay:
                self.replay = import_module("harness.targets.outside").replay_target(subject)
                started.callback(self.replay.close)
            self.close = started.pop_all().close
        self.features = self.live.features & self.replay.features
        self.observed = self.live.observed & self.replay.observed

    def comparable(self, seen: Seen) -> Seen:
        return self.replay.comparable(self.live.comparable(seen))

    def reset(self) -> bool:
        return self.live.reset() | self.replay.reset()

    def not_compared(self) -> list[str]:
        fields = [str(field) for field in Field if field in ALL_FIELDS - self.observed]
        return list(dict.fromkeys([*fields, *self.live.not_compared, *self.replay.not_compared]))
