"""The plugin that keeps exclusive jobs and other jobs off each other's hosts."""

from xce.core.cluster import Cluster
from xce.core.gauges import HostGauge
from xce.core.jobs import JobClass
from xce.core.limits import Instance
from xce.core.parts import Part
from xce.core.plugins import Plugin
from xce.model.decisions import Allocation


class Exclusivity(Plugin):
    dormant = True  # until there is an exclusive job

    def __init__(self) -> None:
        self.jobs = HostGauge(())  # exclusive ones on each host; a forced start can make it two

    def configure(self, cluster: Cluster) -> bool:
        if self.dormant and cluster.has_exclusive:
            self.dormant = False
            return True
        return False

    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        part.avoids = part.slots.gauge if part.exclusive else self.jobs

    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        if job_class.exclusive:
            self.jobs.charge(sign, allocation.hosts)
