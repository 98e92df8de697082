"""The parts that the built-in targets run, any of which a fault can replace."""

from typing import NamedTuple

from xce.core.core import CoreFactory, make_core
from xce.normal.driver import NormalDriver
from xce.sim.driver import SimDriver


class Build(NamedTuple):
    """`Build()` is the honest scheduler."""

    live_core: CoreFactory = make_core
    sim_core: CoreFactory = make_core
    normal_driver: type[NormalDriver] = NormalDriver
    sim_driver: type[SimDriver] = SimDriver
