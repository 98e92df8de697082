"""A fault is a subclass of one of the scheduler's classes, which stands in for it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Flag, auto
from inspect import isfunction, signature
from typing import Any, TypeVar

from attrs import Factory, frozen

from xce.core import core as core_module
from xce.core.core import Core, CoreFactory, make_core
from xce.core.limits import Instance
from xce.core.parts import Part
from xce.core.plugins import Plugin
from xce.model.errors import InputError
from xce.model.recordings import Snapshot
from xce.normal.driver import NormalDriver
from xce.sim.driver import SimDriver

_Class = TypeVar("_Class", bound=type)

ANY_PROPERTY = "any"


@frozen
class Build:
    """`Build()` is the honest scheduler."""

    live_core: CoreFactory = make_core
    sim_core: CoreFactory = make_core
    normal_driver: type[NormalDriver] = NormalDriver
    sim_driver: type[SimDriver] = SimDriver
    planted: AbstractContextManager[None] = Factory(nullcontext)  # a source edit holds inside it


@frozen
class Fault:
    name: str
    summary: str
    caught_by: str  # the property that must catch it, or `ANY_PROPERTY`
    build: Callable[[], Build]
    deep: bool = False  # it needs three features to meet, or a backlog of 64 jobs

    @property
    def properties(self) -> tuple[str, ...]:
        """Those to check. None means all."""
        return () if self.caught_by == ANY_PROPERTY else (self.caught_by,)


class Side(Flag):
    """Whose core has a fault."""

    LIVE = auto()
    SIM = auto()
    BOTH = LIVE | SIM


class Faults(list[Fault]):
    """One module's faults."""

    def add(
        self, name: str, summary: str, caught_by: str, side: Side = Side.BOTH, deep: bool = False
    ) -> Callable[[_Class], _Class]:
        def register(faulty: _Class) -> _Class:
            self.append(Fault(name, summary, caught_by, lambda: build_with(faulty, side), deep))
            return faulty

        return register


def build_with(faulty: type, side: Side = Side.BOTH) -> Build:
    check_overrides(faulty)
    if issubclass(faulty, SimDriver):
        return Build(sim_driver=faulty)
    if issubclass(faulty, NormalDriver):
        return Build(normal_driver=faulty)
    honest, factory = Build(), core_with(faulty)
    return Build(
        live_core=factory if Side.LIVE in side else honest.live_core,
        sim_core=factory if Side.SIM in side else honest.sim_core,
    )


def check_overrides(faulty: type) -> None:
    """A method that overrides nothing would never be called, and the fault would be no fault."""
    honest = faulty.__bases__[0]
    for name, method in vars(faulty).items():
        if isfunction(method):
            original = getattr(honest, name, None)
            if original is None or _parameters(original) != _parameters(method):
                wanted = f"{name}({', '.join(_parameters(method))})"
                raise _stale(faulty, f"{honest.__name__} has no method {wanted}")


def core_with(faulty: type) -> CoreFactory:
    honest = faulty.__bases__[0]
    if honest is Part:
        return lambda snapshot: Core(snapshot, [*core_module.standard_plugins(), _Recast(faulty)])
    if getattr(core_module, honest.__name__, None) is not honest:
        raise _stale(faulty, f"the core is no longer made from {honest.__name__}")

    def make(snapshot: Snapshot) -> Core:
        with _standing_in(faulty, honest):
            return core_module.make_core(snapshot)

    return make


@contextmanager
def _standing_in(faulty: type, honest: type) -> Iterator[None]:
    """Only while one core is being made, so that no other core can get the faulty class."""
    setattr(core_module, honest.__name__, faulty)
    try:
        yield
    finally:
        setattr(core_module, honest.__name__, honest)


class _Recast(Plugin):
    """Parts are made long after their core, so each is given its faulty class as it comes."""

    def __init__(self, faulty: type) -> None:
        self._faulty = faulty

    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        part.__class__ = self._faulty


def _stale(faulty: type, why: str) -> InputError:
    place = f"{faulty.__module__}.{faulty.__name__}"
    return InputError(f"this fault no longer fits the scheduler: {why}", place)


def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(signature(function).parameters)
