"""Faults in what the core remembers to save work. Both drivers have them, and so agree."""

from attrs import evolve

from harness.faults.planting import Faults
from xce.core.cluster import Cluster
from xce.core.core import Core
from xce.core.jobs import ClassKey, Job, JobClass
from xce.core.limits import Limits
from xce.core.parts import Part
from xce.core.placement import NoFit, Placer
from xce.core.table import JobTable
from xce.core.tracing import SearchTrace
from xce.model.decisions import Allocation, Reason
from xce.model.fields import amended
from xce.model.hostsets import HostSet
from xce.model.jobs import JobSpec
from xce.model.recordings import Snapshot
from xce.model.resreq import Expr

FAULTS = Faults()


@FAULTS.add(
    "cache-truncates-reason",
    "a cache hit gives only the first cause of the reason",
    "policy",
)
class TruncatesReason(Core):
    def try_job(self, job: Job) -> NoFit | None:
        failure = super().try_job(job)
        cache_key = job.job_class.cache_key
        if failure and cache_key in self.unsatisfiable:
            self.unsatisfiable[cache_key] = evolve(
                failure, reason=Reason(failure.reason.causes[:1])
            )
        return failure


@FAULTS.add(
    "cache-key-omits-user",
    "jobs of different users form one class, and share its limits and failures",
    "policy",
)
class KeyOmitsUser(JobTable):
    def class_key(self, spec: JobSpec) -> ClassKey:
        return super().class_key(amended(spec, user=""))


@FAULTS.add(
    "cache-skips-compound",
    "a failed compound is not tried again, though a dispatch has moved its first member aside",
    "policy",
    deep=True,
)
class SkipsCompound(Placer):
    def place_members(
        self, job_class: JobClass, parts: list[Part], trace: SearchTrace | None
    ) -> Allocation | NoFit:
        outcome = super().place_members(job_class, parts, trace)
        if isinstance(outcome, NoFit) and len(parts) > 1:
            return evolve(outcome, final=True)
        return outcome


@FAULTS.add(
    "cache-outlives-release",
    "a job's end does not clear the cache, so what failed before is not tried again",
    "policy",
)
class OutlivesRelease(Core):
    def account(self) -> None:
        kept = {} if self.cluster.changed else dict(self.unsatisfiable)
        super().account()
        self.unsatisfiable.update(kept)


@FAULTS.add(
    "matches-outlive-reconfiguration",
    "a class keeps the limits that it matched before they were reconfigured",
    "policy",
)
class MatchesOutliveReconfiguration(Limits):
    dormant = False  # so that a class also keeps having matched no limit

    def configure(self, cluster: Cluster) -> bool:
        version = self.version
        changed = super().configure(cluster)
        self.version = version
        return changed


@FAULTS.add(
    "selection-outlives-update",
    "the hosts that a `select` chose are kept when a host is updated or added",
    "policy",
)
class SelectionOutlivesUpdate(Cluster):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self._chosen: dict[Expr, HostSet] = {}

    def select(self, expr: Expr | None) -> HostSet:
        hosts = super().select(expr)
        return hosts if expr is None else self._chosen.setdefault(expr, hosts)


@FAULTS.add(
    "added-host-escapes-limit",
    "a limit on each host does not cover a host that was added later",
    "policy",
    deep=True,
)
class AddedHostEscapesLimit(Limits):
    def configure(self, cluster: Cluster) -> bool:
        unchanged = cluster.limits == tuple(rule.limit for rule in self.rules)
        return not unchanged and super().configure(cluster)
