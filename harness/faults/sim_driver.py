"""Faults that only sim mode has."""

from harness.faults.planting import Faults, Side
from xce.core.core import Core

FAULTS = Faults()


@FAULTS.add(
    "sim-skips-accounting",
    "the sim has no accounting step, so its usage never follows the jobs that end",
    "equivalence",
    Side.SIM,
)
class SkipsAccounting(Core):
    def account(self) -> None:
        self.table.unfolded.clear()
        super().account()
