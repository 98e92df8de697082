"""What a workload can ask of a scheduler. Generation keeps to the features that it is given.

With none, a workload has hosts with slots, and one-task jobs that are submitted and finish.
"""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, TypeAlias

from xce.model.events import (
    AddHost,
    Finish,
    Kill,
    Modify,
    Reconfigure,
    RemoveHost,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.fields import fields_of
from xce.model.jobs import number_of
from xce.model.resources import DEFAULT_QUEUE, SLOTS, Amounts, Host, Limit, Value
from xce.model.resreq import (
    Alternative,
    Compound,
    Defined,
    Expr,
    Name,
    Op,
    Per,
    Request,
    Text,
    choices_of,
    members_of,
)
from xce.workload.values import Force, Job, Timed, Workload

LARGE = 1 << 31


class Feature(StrEnum):
    PARALLEL = "parallel"  # more than one task
    TASK_RANGE = "task-range"  # tasks = [min, max]
    ARRAYS = "arrays"
    PRIORITIES = "priorities"  # of jobs
    QUEUES = "queues"  # besides the default one
    ZERO_RUNTIME = "zero-runtime"
    NO_RUNTIME = "no-runtime"
    LARGE_NUMBERS = "large-numbers"  # amounts, times, priorities and job numbers past 31 bits
    RUN_LIMIT = "run-limit"
    EXCLUSIVE = "exclusive"
    THROTTLE = "throttle"  # of arrays
    DEPENDENCIES = "dependencies"  # after
    PREEMPTION = "preemption"

    SELECT = "select"  # and facts on hosts
    SELECT_SHARED = "select-shared"  # it reads a shared resource's total
    SELECT_SYNONYMS = "select-synonyms"  # type==local, model==any and swap
    RUSAGE = "rusage"  # of host resources
    RUSAGE_PER = "rusage-per"  # /task, /host and /job
    SHARED = "shared"
    SPAN_HOSTS = "span-hosts"
    SPAN_PTILE = "span-ptile"
    SPAN_BLOCK = "span-block"
    COMPOUND = "compound"
    ALTERNATIVE = "alternative"

    LIMITS = "limits"  # cluster-wide
    HOST_LIMITS = "host-limits"

    MODIFY = "modify"
    KILL = "kill"
    FINISH = "finish"  # before the runtime is up
    REQUEUE = "requeue"
    FORCE = "force"
    ADD_HOST = "add-host"
    REMOVE_HOST = "remove-host"
    UPDATE_HOST = "update-host"
    CLOSE_HOST = "close-host"
    CLOSE_QUEUE = "close-queue"
    RECONFIGURE = "reconfigure"

    TICKS = "ticks"
    LATE_ACKS = "late-acks"
    REFUSALS = "refusals"
    REPEATS = "repeats"
    MID_ROUND = "mid-round"
    SNAPSHOTS = "snapshots"
    RESTART = "restart"

    ODD_NAMES = "odd-names"  # and values, which are easily taken for one another
    TUNING = "tuning"  # of our own scheduler's thresholds


Features: TypeAlias = frozenset[Feature]

ALL_FEATURES: Features = frozenset(Feature)

ONLY_DRAWN: Features = frozenset({Feature.ODD_NAMES, Feature.TUNING})
"""They say what may be generated. No scheduler needs them to run a workload that it is given."""

_Uses: TypeAlias = Iterator[tuple[Feature, object]]
"""Features, each with a value that is true if it is used."""

_SYNONYMS = Op("==", (Name("type"), Text("local"))), Op("==", (Name("model"), Text("any")))

_ACTIONS = {
    Modify: Feature.MODIFY,
    Kill: Feature.KILL,
    Finish: Feature.FINISH,
    Requeue: Feature.REQUEUE,
    Tick: Feature.TICKS,
    Force: Feature.FORCE,
    AddHost: Feature.ADD_HOST,
    RemoveHost: Feature.REMOVE_HOST,
    UpdateHost: Feature.UPDATE_HOST,
    SetHostClosed: Feature.CLOSE_HOST,
    SetQueueClosed: Feature.CLOSE_QUEUE,
    Reconfigure: Feature.RECONFIGURE,
}


def features_of(workload: Workload) -> Features:
    """The features that a scheduler must have to run this workload."""
    return frozenset(feature for feature, used in _workload_uses(workload) if used)


def resources_of(workload: Workload) -> frozenset[str]:
    """What its hosts have to give out, or its jobs ask of them, besides slots."""
    actions = [event.action for event in workload.events]
    hosts = [*workload.hosts, *(action.host for action in actions if isinstance(action, AddHost))]
    reports = [host.attributes for host in hosts]
    reports += [action.attributes for action in actions if isinstance(action, UpdateHost)]
    had = {name for each in reports for name, amount in each if type(amount) is int}
    requests = {job.spec.request for job in workload.jobs}
    requests.update(a.request for a in actions if isinstance(a, Modify) and a.request is not None)
    members = (m for request in requests for c in choices_of(request) for m in members_of(c, 1))
    asked = {use.name for _, primary in members for use in primary.rusage}
    return frozenset(had | (asked - _shared_names(workload))) - {SLOTS}


def _shared_names(workload: Workload) -> set[str]:
    shared = {name for name, _ in workload.shared}
    for event in workload.events:
        if isinstance(event.action, Reconfigure):
            shared.update(name for name, _ in event.action.shared or ())
    return shared


def _workload_uses(workload: Workload) -> _Uses:
    shared = _shared_names(workload)
    yield Feature.SHARED, shared
    yield Feature.SNAPSHOTS, workload.probes.snapshots
    yield Feature.RESTART, workload.probes.restarts
    yield _amounts_use(workload.shared)
    yield from _limits_uses(workload.limits)
    for host in workload.hosts:
        yield from _host_uses(host)
    for queue in workload.queues:
        yield Feature.QUEUES, queue.name != DEFAULT_QUEUE
        yield from _declared_uses(queue)
        yield _numbers_use(queue.priority)
    for job in workload.jobs:
        yield from _job_uses(job)
    for request in {job.spec.request for job in workload.jobs}:
        yield from _request_uses(request, shared)
    for event in workload.events:
        yield from _event_uses(event, shared)


def _numbers_use(*values: Value | None) -> tuple[Feature, bool]:
    return Feature.LARGE_NUMBERS, any(isinstance(v, int) and abs(v) >= LARGE for v in values)


def _amounts_use(amounts: Iterable[tuple[str, Value]]) -> tuple[Feature, bool]:
    return _numbers_use(*(amount for _, amount in amounts))


def _host_uses(host: Host) -> _Uses:
    yield Feature.CLOSE_HOST, host.closed
    yield _amounts_use(host.attributes)


def _limits_uses(limits: Iterable[Limit]) -> _Uses:
    for limit in limits:
        yield Feature.HOST_LIMITS if limit.per_host else Feature.LIMITS, True
        yield _amounts_use(limit.max)


def _job_uses(job: Job) -> _Uses:
    yield from _declared_uses(job.spec)
    yield from _declared_uses(job.quirks)
    yield Feature.ZERO_RUNTIME, job.runtime == 0
    yield Feature.NO_RUNTIME, job.runtime is None
    yield _numbers_use(job.spec.number, job.spec.submit, job.spec.priority, job.runtime)
    yield _numbers_use(job.spec.run_limit, *job.spec.after)


def _declared_uses(value: Any) -> _Uses:
    for field in fields_of(value.__class__):
        if field.feature and getattr(value, field.name) != field.default:
            yield Feature(field.feature), True


def _request_uses(request: Request, shared: set[str]) -> _Uses:
    yield Feature.ALTERNATIVE, isinstance(request, Alternative)
    for choice in choices_of(request):
        yield Feature.COMPOUND, isinstance(choice, Compound)
        for tasks, primary in members_of(choice, 1):
            yield Feature.PARALLEL, tasks > 1
            yield Feature.SELECT, primary.select is not None
            if primary.select is not None:
                yield from _select_uses(primary.select, shared)
            if primary.span:
                yield Feature(f"span-{primary.span.kind}"), True
            for name, amount, per in primary.rusage:
                yield Feature.RUSAGE, name not in shared
                yield Feature.RUSAGE_PER, per is not Per.DEFAULT
                yield _numbers_use(amount)


def _select_uses(expression: Expr, shared: set[str]) -> _Uses:
    match expression:
        case Name(name) | Defined(name):
            yield Feature.SELECT_SHARED, name in shared
            yield Feature.SELECT_SYNONYMS, name == "swap"
        case Op(_, operands):
            yield Feature.SELECT_SYNONYMS, expression in _SYNONYMS
            for operand in operands:
                yield from _select_uses(operand, shared)


def _event_uses(event: Timed, shared: set[str]) -> _Uses:
    action = event.action
    yield _ACTIONS[type(action)], True
    yield from _declared_uses(event)
    yield _numbers_use(event.at)
    match action:
        case Modify():
            yield Feature.PRIORITIES, action.priority
            yield Feature.PARALLEL, (action.tasks or 1) > 1
            yield _numbers_use(action.priority, number_of(action.job))
            if action.request is not None:
                yield from _request_uses(action.request, shared)
        case Force(_, placements, held):
            taken: Amounts = tuple(pair for place in placements for pair in place.resources)
            yield Feature.PARALLEL, sum(place.tasks for place in placements) > 1
            yield Feature.RUSAGE, taken
            yield Feature.SHARED, held
            yield _amounts_use(taken + held)
        case AddHost(host):
            yield from _host_uses(host)
        case UpdateHost(_, attributes):
            yield _amounts_use(attributes)
        case Reconfigure(limits, amounts):
            yield from _limits_uses(limits or ())
            yield _amounts_use(amounts or ())
