"""Finding every name in a workload or recording, and putting its pseudonym there."""

import re
from typing import Any, TypeVar, assert_never

from harness.corpus.pseudonyms import Named, Pseudonyms
from xce.core.selection import HNAME
from xce.model import events, resreq
from xce.model.decisions import Allocation, Cause, CauseKind, Decision, Outcome, Preemption, Reason
from xce.model.fields import FieldSpec, Kind, amended
from xce.model.jobs import JOB_FIELDS, JobSpec
from xce.model.recordings import RecordedRound, Snapshot
from xce.model.resources import Amounts, Host, Limit, Queue, Value
from xce.workload.values import Force, Placement, Workload

_T = TypeVar("_T")

# No name may hold one of these tags, so a limit instance splits at them whatever its names are.
_INSTANCE_TAGS = {
    "limit=": Named.LIMIT,
    "/u=": Named.USER,
    "/q=": Named.QUEUE,
    "/p=": Named.PROJECT,
    "/h=": Named.HOST,
}
_INSTANCE_PART = re.compile(r"(?s)(^limit=|/[uqph]=)(.*?)(?=/[uqph]=|\Z)")
_SCRIPTED_NAME = re.compile(r"(/[uph]=)([^\s/*]+)")
_PRIVATE = [field for field in JOB_FIELDS if field.private]
_LIMIT_LISTS = {
    "users": Named.USER,
    "per_user": Named.USER,
    "queues": Named.QUEUE,
    "per_queue": Named.QUEUE,
    "projects": Named.PROJECT,
    "per_project": Named.PROJECT,
    "per_host": Named.HOST,
}


class Renaming:
    """Pass everything through once, call `settle`, and pass it through again for the result."""

    def __init__(self) -> None:
        self.pseudonyms = Pseudonyms()
        self._name = self.pseudonyms.of
        self._requests: dict[resreq.Request, resreq.Request] = {}
        self._reasons: dict[Reason, Reason] = {}

    def settle(self) -> None:
        self.pseudonyms.settle()
        self._requests.clear()
        self._reasons.clear()

    def workload(self, old: Workload) -> Workload:
        for tag, name in _SCRIPTED_NAME.findall("\n".join(old.probes.script)):
            self._name(_INSTANCE_TAGS[tag], name)  # the script alone may name it
        return amended(
            old,
            **self._cluster(old),
            jobs=tuple(amended(job, spec=self._spec(job.spec)) for job in old.jobs),
            events=tuple(amended(each, action=self._event(each.action)) for each in old.events),
            probes=amended(old.probes, script=tuple(map(self.pseudonyms.scrub, old.probes.script))),
        )

    def snapshot(self, old: Snapshot) -> Snapshot:
        jobs = (
            job._replace(
                spec=self._spec(job.spec),
                allocation=job.allocation and self._allocation(job.allocation),
            )
            for job in old.jobs
        )
        return amended(old, **self._cluster(old), jobs=tuple(jobs))

    def round(self, old: RecordedRound) -> RecordedRound:
        """Its digest is still the old one."""
        arrived = [self._event(event) for event in old.events]
        return old._replace(events=arrived, decisions=self.decisions(old.decisions))

    def decisions(self, old: list[Decision]) -> list[Decision]:
        return [(job, self._outcome(outcome)) for job, outcome in old]

    def _cluster(self, old: Workload | Snapshot) -> dict[str, Any]:
        return {
            "hosts": tuple(map(self._host, old.hosts)),
            "queues": tuple(map(self._queue, old.queues)),
            "limits": tuple(map(self._limit, old.limits)),
            "shared": self._amounts(old.shared),
        }

    def _host(self, old: Host) -> Host:
        return amended(
            old, name=self._name(Named.HOST, old.name), attributes=self._facts(old.attributes)
        )

    def _queue(self, old: Queue) -> Queue:
        preempts = tuple(self._name(Named.QUEUE, name) for name in old.preempts)
        return amended(old, name=self._name(Named.QUEUE, old.name), preempts=preempts)

    def _amounts(self, old: Amounts) -> Amounts:
        return tuple(sorted((self._name(Named.RESOURCE, name), amount) for name, amount in old))

    def _facts(self, old: tuple[tuple[str, Value], ...]) -> tuple[tuple[str, Value], ...]:
        facts = {
            self._name(Named.RESOURCE, name): (
                self._name(Named.TEXT, value) if isinstance(value, str) else value
            )
            for name, value in old
        }
        return tuple(sorted(facts.items()))

    def _limit(self, old: Limit) -> Limit:
        def listed(kind: Named, entry: str) -> str:
            name = entry.removeprefix("~")
            return entry if entry == "all" else "~" * (name != entry) + self._name(kind, name)

        lists: dict[str, Any] = {
            key: tuple(listed(kind, entry) for entry in getattr(old, key))
            for key, kind in _LIMIT_LISTS.items()
        }
        name = self._name(Named.LIMIT, old.name)
        return amended(old, name=name, max=self._amounts(old.max), **lists)

    def _spec(self, old: JobSpec) -> JobSpec:
        new = {field.name: self._private(field, getattr(old, field.name)) for field in _PRIVATE}
        return amended(old, **new)

    def _private(self, field: FieldSpec, value: Any) -> Any:
        if field.kind is Kind.REQUEST:
            return self._request(value)
        return self._name(Named[field.name.upper()], value)

    def _request(self, old: resreq.Request) -> Any:
        if old not in self._requests:
            match old:
                case resreq.Alternative(choices):
                    new: resreq.Request = resreq.Alternative(tuple(map(self._request, choices)))
                case resreq.Compound(members):
                    renamed = (
                        each._replace(request=self._request(each.request)) for each in members
                    )
                    new = resreq.Compound(tuple(renamed))
                case resreq.Primary(select, rusage):
                    used = (
                        each._replace(name=self._name(Named.RESOURCE, each.name)) for each in rusage
                    )
                    select = select and self._expr(select)
                    new = resreq.Primary(select, tuple(sorted(used)), old.span)
            self._requests[old] = new
        return self._requests[old]

    def _expr(self, old: resreq.Expr, is_host: bool = False) -> resreq.Expr:
        match old:
            case resreq.Text(text) if text:
                return resreq.Text(self._name(Named.HOST if is_host else Named.TEXT, text))
            case resreq.Op(operator, operands):
                is_host = resreq.Name(HNAME) in operands
                return resreq.Op(operator, tuple(self._expr(each, is_host) for each in operands))
            case resreq.Name(name) | resreq.Defined(name):
                return type(old)(self._name(Named.RESOURCE, name))
        return old

    def _event(self, old: _T) -> _T:
        new: Any = old
        match old:
            case JobSpec():
                new = self._spec(old)
            case events.Modify(queue=queue, project=project, request=request):
                new = amended(
                    new,
                    queue=queue and self._name(Named.QUEUE, queue),
                    project=project and self._name(Named.PROJECT, project),
                    request=request and self._request(request),
                )
            case events.Tick(job, used):
                new = events.Tick(job, self._amounts(used))
            case events.AddHost(host):
                new = events.AddHost(self._host(host))
            case events.RemoveHost(name):
                new = events.RemoveHost(self._name(Named.HOST, name))
            case events.UpdateHost(name, attributes):
                new = events.UpdateHost(self._name(Named.HOST, name), self._facts(attributes))
            case events.SetHostClosed(name, closed):
                new = events.SetHostClosed(self._name(Named.HOST, name), closed)
            case events.SetQueueClosed(name, closed):
                new = events.SetQueueClosed(self._name(Named.QUEUE, name), closed)
            case events.Reconfigure(limits, shared):
                limits = limits and tuple(map(self._limit, limits))
                new = events.Reconfigure(limits, shared and self._amounts(shared))
            case Force(job, placements, shared):
                new = Force(job, tuple(map(self._placement, placements)), self._amounts(shared))
        return new  # type: ignore[no-any-return]

    def _placement(self, old: Placement) -> Placement:
        host = self._name(Named.HOST, old.host)
        return amended(old, host=host, resources=self._amounts(old.resources))

    def _outcome(self, old: Outcome) -> Outcome:
        match old:
            case Allocation():
                return self._allocation(old)
            case Reason():
                return self._reason(old)
            case Preemption():
                return old
            case _:
                assert_never(old)

    def _allocation(self, old: Allocation) -> Allocation:
        shares = (share._replace(resources=self._amounts(share.resources)) for share in old.shares)
        return Allocation(tuple(sorted(shares)), self._amounts(old.shared))

    def _reason(self, old: Reason) -> Reason:
        if old not in self._reasons:
            causes = sorted(map(self._cause, old.causes), key=lambda c: (c.choice, c.kind, c.name))
            self._reasons[old] = Reason(tuple(causes))
        return self._reasons[old]

    def _cause(self, old: Cause) -> Cause:
        match old.kind:
            case CauseKind.FOREIGN:
                name = self._name(Named.REASON, old.name)
            case CauseKind.QUEUE_CLOSED:
                name = self._name(Named.QUEUE, old.name)
            case CauseKind.SHARED | CauseKind.RESOURCE:
                name = self._name(Named.RESOURCE, old.name)
            case CauseKind.LIMIT | CauseKind.HOST_LIMIT if old.name.startswith("limit="):
                name = _INSTANCE_PART.sub(self._instance_part, old.name)
            case CauseKind.WAITING:
                name = old.name  # a job's number
            case _:
                name = self._name(Named.TEXT, old.name)
        return old._replace(name=name)

    def _instance_part(self, part: re.Match[str]) -> str:
        return part[1] + self._name(_INSTANCE_TAGS[part[1]], part[2])
