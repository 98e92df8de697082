"""Faults in how the core contains a plugin's error."""

from harness.faults.planting import Faults
from xce.core.core import Core
from xce.core.jobs import JobClass
from xce.model.decisions import Allocation

FAULTS = Faults()


@FAULTS.add(
    "plugin-error-keeps-charge",
    "a job that loses its decision to a plugin's error keeps what it was charged",
    "containment",
)
class KeepsCharge(Core):
    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        self.cluster.charge(allocation, sign)
        for charge in self.hooks.charge:
            charge(job_class, allocation, sign)
