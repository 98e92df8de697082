"""Checkers with a sim driver that misbehaves as a test says."""

from harness.check.checker import Checker
from harness.faults.planting import Build
from harness.targets.subject import Subject
from xce.sim.driver import SimDriver


def checker_with(meddle, **subject):
    """`meddle` sees each replayed observation, and may return another in its place."""

    class Meddled(SimDriver):
        def run_round(self, recorded):
            replayed = super().run_round(recorded)
            seen = meddle(replayed.observation)
            return replayed._replace(observation=seen) if seen else replayed

    subject.setdefault("properties", ("equivalence",))
    return Checker(Subject(**subject), Build(sim_driver=Meddled))


def late(seen):
    return seen._replace(time=seen.time + 1)
