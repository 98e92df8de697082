"""A workload as a flat list of its editable fields.

One walk both lists the fields and rebuilds the workload. It visits the fields of a part even when
that is dropped, so a field's position means the same whatever else is edited.
"""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias, TypeVar, assert_never

from attrs import evolve

from xce.model import events, resreq
from xce.model.decisions import quickly
from xce.model.fields import FieldSpec, Kind, amended, fields_of, given, unchecked
from xce.model.jobs import JOB_FIELDS, JobId, index_of, job_id, number_of
from xce.model.resources import DEFAULT_QUEUE, SLOTS, Amounts, Host, Limit, Queue, Value
from xce.model.resreq import Compound, Expr, Member, Per, Primary, Request, Rusage, Span
from xce.model.tuning import Tuning
from xce.workload.values import PROMPT, Action, Force, Job, Placement, Probes, Timed, Workload

_T = TypeVar("_T")

USER, PROJECT, QUEUE, HOST, LIMIT, RESOURCE = "user", "project", "queue", "host", "limit", "name"
TIME, PRIORITY, JOB, INDEX = "time", "priority", "job", "index"

GONE = ""
"""Give a host this name to remove it, and whatever cannot do without it."""

DEFAULT_NAMES = {field.name: field.default for field in JOB_FIELDS if field.kind is Kind.NAME}
_ALWAYS_EDITABLE = Kind.NAME, Kind.INSTANT  # a default one is renamed and shifted with the rest


class Role(Enum):
    PART = auto()  # something optional: true while it is there
    NAME = auto()  # its topic says of what
    CAPACITY = auto()  # of a resource, which is the topic
    DEMAND = auto()
    INSTANT = auto()
    DURATION = auto()
    NUMBER = auto()  # a priority, a probe, or a constant in a `select`
    ID = auto()  # a job number or an array index


NUMBERS = Role.CAPACITY, Role.DEMAND, Role.INSTANT, Role.DURATION, Role.NUMBER


class Editable(NamedTuple):
    role: Role
    topic: str  # fields with one topic are worth changing together
    value: Any
    plainest: Any


Edits: TypeAlias = Mapping[int, Any]
"""New values, by position among the fields."""


def editable_fields(workload: Workload) -> list[Editable]:
    walk = _Walk({}, rebuilds=False)
    walk.workload(workload)
    return [quickly(Editable, field) for field in walk.fields]


def edited(workload: Workload, edits: Edits) -> Workload:
    return _Walk(edits).workload(workload)


def renamed(workload: Workload, topic: str, names: Mapping[str, str]) -> Workload:
    fields = enumerate(editable_fields(workload))
    named = ((at, s.value) for at, s in fields if s.role is Role.NAME and s.topic == topic)
    return edited(workload, {at: names[name] for at, name in named if name in names})


class _Walk:
    def __init__(self, edits: Edits, rebuilds: bool = True) -> None:
        self.fields: list[tuple[Role, str, Any, Any]] = []
        self._edits = edits
        self._rebuilds = rebuilds

    def workload(self, old: Workload) -> Workload:
        return unchecked(Workload)(
            hosts=_named_once(map(self.host, old.hosts)),
            queues=_with_valid_preempts(_named_once(filter(None, map(self.queue, old.queues)))),
            shared=self.amounts(Role.CAPACITY, old.shared),
            jobs=tuple(map(self.job, old.jobs)),
            limits=tuple(filter(None, map(self.limit, old.limits))),
            events=tuple(filter(None, map(self.timed, old.events))),
            probes=self.probes(old.probes),
            tuning=self.tuning(old.tuning),
        )

    # Single fields

    def visit(self, role: Role, topic: str, value: _T, plainest: _T) -> _T:
        fields = self.fields
        new: _T = self._edits.get(len(fields), value)
        fields.append((role, topic, value, plainest))
        return new

    def keeps(self, topic: str) -> bool:
        return self.visit(Role.PART, topic, True, False)

    def optional(self, topic: str, value: _T | None) -> _T | None:
        return value if value is not None and self.keeps(topic) else None

    def name(self, topic: str, name: str) -> str:
        return self.visit(Role.NAME, topic, name, DEFAULT_NAMES.get(topic, name))

    def tasks(self, count: int) -> int:
        return max(1, self.visit(Role.DEMAND, SLOTS, count, 1))

    def tabled(self, old: _T, **done: Any) -> _T:
        """Rebuild a value from the fields that are `done`, and the others in its table."""
        cls: Any = type(old)
        for field in fields_of(cls):
            if field.name not in done:
                value = getattr(old, field.name)
                if value != field.default or field.kind in _ALWAYS_EDITABLE:
                    done[field.name] = self.by_kind(field, value)
        return unchecked(cls)(**done) if self._rebuilds else old

    def by_kind(self, field: FieldSpec, value: Any) -> Any:
        match field.kind:
            case Kind.NAME:
                return self.name(field.name, value)
            case Kind.INSTANT:
                return self.visit(Role.INSTANT, TIME, value, 0)
            case Kind.DURATION | Kind.COUNT | Kind.FLAG:
                if field.kind is Kind.DURATION:
                    value = self.visit(Role.DURATION, TIME, value, 1)
                elif field.kind is Kind.COUNT:
                    value = self.visit(Role.NUMBER, field.name, value, 1)
                return value if self.keeps(field.name) else field.default
            case Kind.ID:
                return self.visit(Role.ID, JOB, value, 1)
            case Kind.PRIORITY:
                return self.priority(value)
            case Kind.INDEXES:
                return tuple(self.visit(Role.ID, INDEX, index, 1) for index in value)
            case Kind.TASKS:
                return self.tasks(value)
            case Kind.REQUEST:
                return self.request(value)
            case Kind.JOBS:
                numbers = [self.visit(Role.ID, JOB, number, 1) for number in value]
                return tuple(sorted({number for number in numbers if self.keeps(field.name)}))
            case Kind.QUEUES:
                names = [self.name(QUEUE, name) for name in value]
                return tuple(name for name in names if self.keeps(field.name))
            case _:
                assert_never(field.kind)

    def priority(self, priority: int) -> int:
        return priority and self.visit(Role.NUMBER, PRIORITY, priority, 0)

    def job_id(self, job: JobId) -> JobId:
        number, index = self.visit(Role.ID, JOB, number_of(job), 1), index_of(job)
        return job_id(number, None if index is None else self.visit(Role.ID, INDEX, index, 1))

    def amounts(self, role: Role, amounts: Amounts) -> Amounts:
        kept = {}
        for name, amount in amounts:
            new_name, new_amount = self.name(RESOURCE, name), self.visit(role, name, amount, 1)
            if self.keeps(name):
                kept[new_name] = new_amount
        return tuple(sorted(kept.items()))

    # The cluster

    def host(self, host: Host) -> Host:
        name, attributes = self.name(HOST, host.name), self.attributes(host.attributes)
        return unchecked(Host)(name, attributes, host.closed and self.keeps("closed"))

    def attributes(self, old: Iterable[tuple[str, Value]]) -> tuple[tuple[str, Value], ...]:
        kept = {}
        for name, value in old:
            if type(value) is int:
                value = self.visit(Role.CAPACITY, name, value, 1)
            new_name = self.name(RESOURCE, name)
            if name == SLOTS or self.keeps(name):
                kept[new_name] = value
        return tuple(sorted(kept.items()))

    def queue(self, old: Queue) -> Queue | None:
        new = self.tabled(old, name=self.name(QUEUE, old.name))
        return None if new == Queue(DEFAULT_QUEUE) else new

    def limit(self, old: Limit) -> Limit | None:
        new = unchecked(Limit)(
            self.name(LIMIT, old.name),
            self.amounts(Role.CAPACITY, old.max),
            self.listed(USER, old.users),
            self.listed(QUEUE, old.queues),
            self.listed(PROJECT, old.projects),
            self.listed(USER, old.per_user),
            self.listed(QUEUE, old.per_queue),
            self.listed(PROJECT, old.per_project),
            self.listed(HOST, old.per_host),
        )
        lost_its_hosts = bool(old.per_host) and new.per_host == (GONE,)
        return new if self.keeps(f"limit {old.name}") and new.max and not lost_its_hosts else None

    def listed(self, topic: str, old: tuple[str, ...]) -> tuple[str, ...]:
        """A list without the entries that single anyone out is `all`."""
        if not old:
            return old
        entries = []
        for entry in old:
            if entry != "all":
                sign, name = ("~", entry[1:]) if entry.startswith("~") else ("", entry)
                name = self.name(topic, name)
                if not self.keeps(f"listed {topic}"):
                    continue
                entry = name and sign + name
            entries.append(entry)
        if all(entry.startswith("~") for entry in entries):
            entries.insert(0, "all")
        if not self.keeps(f"list of {topic}"):
            return ()
        return tuple(dict.fromkeys(filter(None, entries))) or (GONE,)

    # Jobs

    def job(self, old: Job) -> Job:
        spec = old.spec
        request = self.request(spec.request)
        tasks = self.tasks(spec.tasks) if resreq.counted_tasks(spec.request) is None else None
        tasks = resreq.counted_tasks(request) or tasks or spec.tasks
        least = self.optional("task range", spec.min_tasks and self.tasks(spec.min_tasks))
        least = least if least and least < tasks else None
        spec = self.tabled(spec, request=request, tasks=tasks, min_tasks=least)
        return self.tabled(
            old, spec=spec, quirks=old.quirks if old.quirks is PROMPT else self.tabled(old.quirks)
        )

    def request(self, old: Request) -> Request:
        if not isinstance(old, resreq.Alternative):
            return self.choice(old)
        choices = self.some("choice", [self.choice(choice) for choice in old.choices])
        return resreq.Alternative(choices) if len(choices) > 1 else choices[0]

    def choice(self, old: Primary | Compound) -> Primary | Compound:
        if isinstance(old, Primary):
            return self.primary(old)
        members = [Member(self.tasks(m.tasks), self.primary(m.request)) for m in old.members]
        kept = self.some("member", members)
        return Compound(kept) if self.keeps("compound") else kept[0].request

    def some(self, topic: str, items: list[_T]) -> tuple[_T, ...]:
        """At least one of the items."""
        if len(items) == 1:
            return (items[0],)
        kept = [item for at, item in enumerate(items) if self.keeps(f"{topic} {at}")]
        return tuple(kept or items[:1])

    def primary(self, old: Primary) -> Primary:
        if old.select is None and old.span is None and not old.rusage:
            return old
        select = None if old.select is None else self.optional("select", self.expr(old.select))
        rusage = {}
        for name, amount, per in old.rusage:
            new_name, amount = self.name(RESOURCE, name), self.visit(Role.DEMAND, name, amount, 1)
            per = per if per and self.keeps(f"/{per}") else Per.DEFAULT
            if self.keeps(name):
                rusage[new_name] = Rusage(new_name, amount, per)
        span = old.span
        if span and span.kind is not resreq.SpanKind.HOSTS:
            span = Span(span.kind, self.tasks(span.size))
        return Primary(select, tuple(sorted(rusage.values())), self.optional("span", span))

    def expr(self, old: Expr) -> Expr:
        match old:
            case resreq.Op(operator, operands):
                new = [self.expr(operand) for operand in operands]
                if operator == "?:" or len(new) == 1:
                    return resreq.Op(operator, tuple(new)) if self.keeps("operator") else new[-1]
                kept = self.some("operand", new)
                first = kept[0]
                if (
                    isinstance(first, resreq.Op)
                    and first.operator == operator
                    and first != operands[0]
                ):
                    kept = first.operands + kept[1:]  # a chain is written flat
                return resreq.Op(operator, kept) if len(kept) > 1 else kept[0]
            case resreq.Number(int(value)):
                return resreq.Number(self.visit(Role.NUMBER, "constant", value, 0))
            case resreq.Name(name) | resreq.Defined(name):
                new_name = self.name(RESOURCE, name)
                return evolve(old, name=new_name) if self.keeps("term") else resreq.Number(0)
            case resreq.Text(text) if text:
                return resreq.Text(self.name(HOST, text) or text)
        return old

    # Events

    def timed(self, old: Timed) -> Timed | None:
        new = self.tabled(old, action=(action := self.action(old.action)))
        return None if action is None else new

    def action(self, old: Action) -> Action | None:
        """`None` if nothing is left of it."""
        match old:
            case events.Modify():
                return self.modify(old)
            case Force():
                return self.force(old)
            case events.Tick(job, used):
                return unchecked(events.Tick)(self.job_id(job), self.amounts(Role.DEMAND, used))
            case events.Kill() | events.Finish() | events.Requeue():
                return type(old)(self.job_id(old.job))
            case events.AddHost(host):
                host = self.host(host)
                return events.AddHost(host) if host.name else None
            case events.RemoveHost(name):
                name = self.name(HOST, name)
                return events.RemoveHost(name) if name else None
            case events.UpdateHost(name, attributes):
                name, attributes = self.name(HOST, name), self.attributes(attributes)
                return events.UpdateHost(name, attributes) if name and attributes else None
            case events.SetHostClosed(name, closed):
                name = self.name(HOST, name)
                return events.SetHostClosed(name, closed) if name else None
            case events.SetQueueClosed(name, closed):
                return events.SetQueueClosed(self.name(QUEUE, name), closed)
            case events.Reconfigure(limits, shared):
                limits = limits and tuple(filter(None, map(self.limit, limits)))
                shared = shared and self.amounts(Role.CAPACITY, shared)
                new = events.Reconfigure(
                    self.optional("new limits", limits), self.optional("new shared", shared)
                )
                return None if new == events.Reconfigure() else new

    def modify(self, old: events.Modify) -> events.Modify | None:
        new = events.Modify(
            self.job_id(old.job),
            self.optional("new priority", old.priority and self.priority(old.priority)),
            self.optional("new queue", old.queue and self.name(QUEUE, old.queue)),
            self.optional("new project", old.project and self.name(PROJECT, old.project)),
            self.optional("new tasks", old.tasks and self.tasks(old.tasks)),
            self.optional("new request", old.request and self.request(old.request)),
        )
        return None if new == events.Modify(new.job) else new

    def force(self, old: Force) -> Force | None:
        job = self.job_id(old.job)
        placements = [
            unchecked(Placement)(
                self.name(HOST, p.host), self.tasks(p.tasks), self.amounts(Role.DEMAND, p.resources)
            )
            for p in old.placements
        ]
        kept = _named_once(self.some("placement", placements))
        shared = self.amounts(Role.DEMAND, old.shared)
        return Force(job, kept, shared) if kept else None

    def tuning(self, old: Tuning) -> Tuning:
        kept = {}
        for name, value in given(old).items():
            value = self.visit(Role.NUMBER, name, value, 1)
            if self.keeps(name):
                kept[name] = max(value, name == "host_block")
        return Tuning(**kept)

    def probes(self, old: Probes) -> Probes:
        rounds = [self.visit(Role.NUMBER, "round", after, 1) for after in old.snapshots]
        new: dict[str, Any] = {"snapshots": sorted({at for at in rounds if self.keeps("snapshot")})}
        rounds = [self.visit(Role.NUMBER, "round", after, 1) for after in old.restarts]
        new["restarts"] = sorted({at for at in rounds if self.keeps("restart")})
        for name, value in given(old).items():
            if type(value) is int:
                new[name] = self.visit(Role.NUMBER, name, value, 0)
            elif isinstance(value, str) and self.keeps(name):
                new[name] = value
        return Probes(script=tuple(line for line in old.script if self.keeps("script")), **new)


_Named = TypeVar("_Named", Host, Queue, Placement)


def _with_valid_preempts(queues: tuple[Queue, ...]) -> tuple[Queue, ...]:
    """A queue stops preempting one that has gone, or that no longer ranks below it."""
    if not any(queue.preempts for queue in queues):
        return queues
    priorities = {DEFAULT_QUEUE: 0} | {queue.name: queue.priority for queue in queues}
    mended = []
    for queue in queues:
        below = {name for name, priority in priorities.items() if priority < queue.priority}
        preempts = dict.fromkeys(name for name in queue.preempts if name in below)
        mended.append(amended(queue, preempts=tuple(preempts)))
    return tuple(queue for queue in mended if queue != Queue(DEFAULT_QUEUE))


def _named_once(items: Iterable[_Named]) -> tuple[_Named, ...]:
    """The first item with each name, and none that is `GONE`."""
    first: dict[str, _Named] = {}
    for item in items:
        first.setdefault(item.host if isinstance(item, Placement) else item.name, item)
    first.pop(GONE, None)
    return tuple(first.values())
