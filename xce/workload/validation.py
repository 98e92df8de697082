"""What makes a workload valid. Exactly the valid ones can be saved and read back.

Each value checks its own fields when it is built. These are the rules between fields and values.
Hosts, queues, limits and jobs are checked again, since a recording gives them unchecked.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from xce.model.checks import (
    MAX_HOSTS,
    MAX_JOBS,
    check_count,
    check_flag,
    check_host_name,
    check_name,
    check_time,
    whole,
)
from xce.model.errors import InputError, placed, quoted, suggestion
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
from xce.model.jobs import JOB_FIELDS
from xce.model.resources import (
    DEFAULT_QUEUE,
    JOBS,
    SLOTS,
    Amounts,
    Attributes,
    Host,
    Limit,
    Queue,
    check_attributes,
    check_preempts,
    check_spelling,
)
from xce.model.resreq import Per, Request, check_tasks, choices_of, members_of
from xce.workload.request_text import check_request
from xce.workload.values import Force, Job, Timed, Workload

_Entry = TypeVar("_Entry")

_JOB_CHECKS = [
    (
        field.name,
        field.default,
        field.check,
        "tasks: min" if field.name == "min_tasks" else field.key,
    )
    for field in JOB_FIELDS
]


class EntryError(InputError):
    """Bad input in one host, queue, limit, job or event, which a reader can find the line of."""

    table = ""
    index = 0


def entry_error(error: InputError, table: str, index: int, name: object) -> EntryError:
    """The error with `job 7` in front, or `job #2` for the second if it has no usable name."""
    if isinstance(name, str):
        label = quoted(name)
    else:
        label = str(name) if type(name) is int and name.bit_length() < 128 else f"#{index + 1}"
    placed_error = error.within(f"{table[:-1]} {label}")
    found = EntryError(placed_error.cause, placed_error.place)
    found.table, found.index = table, index
    return found


def validate(workload: Workload) -> None:
    """Raise `InputError`, with the place, unless the workload is valid."""
    _Validator(workload).check()


def _each(
    table: str,
    entries: Sequence[_Entry],
    check: Callable[[_Entry], None],
    name_of: Callable[[_Entry], Any] | None,
) -> None:
    seen = set()
    for index, entry in enumerate(entries):
        name = name_of and name_of(entry)
        try:
            check(entry)
            if name_of:
                if name in seen:
                    key = "id" if table == "jobs" else "name"
                    raise InputError(f"duplicate: an earlier {table[:-1]} has the same {key}", key)
                seen.add(name)
        except InputError as error:
            raise entry_error(error, table, index, name) from None


def _name_of(entry: Host | Queue | Limit) -> str:
    return entry.name


class _Validator:
    """Names count wherever they are defined, so that the order of events cannot matter."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.shared = {name for name, _ in workload.shared}
        self.hosts: dict[str, Host] = {}
        self.removed: set[str] = set()
        self.queues = {queue.name: queue for queue in (Queue(DEFAULT_QUEUE), *workload.queues)}
        self.elements = 0
        self.good_requests: set[tuple[Request, int | None]] = set()
        self.good_attributes: object = None

    def check(self) -> None:
        workload = self.workload
        added = []
        for action in (event.action for event in workload.events):
            if isinstance(action, Reconfigure):
                self.shared.update(name for name, _ in action.shared or ())
            elif isinstance(action, AddHost):
                added.append(action.host)
            elif isinstance(action, RemoveHost):
                self.removed.add(action.name)
        if len(workload.hosts) + len(added) > MAX_HOSTS:
            raise InputError(f"a cluster can have at most {MAX_HOSTS:,} hosts")
        _check_amounts("shared", workload.shared, (SLOTS, JOBS))
        _each("hosts", workload.hosts, self._host, _name_of)
        self.hosts = {host.name: host for host in reversed((*workload.hosts, *added))}
        _each("queues", workload.queues, self._queue, _name_of)
        _each("limits", workload.limits, self._limit, _name_of)
        _each("jobs", workload.jobs, self._job, lambda job: job.spec.number)
        _check_dependencies(workload.jobs)
        _each("events", workload.events, self._event, None)

    def _host(self, host: Host) -> None:
        check_host_name("name", host.name)
        check_flag("closed", host.closed)
        if host.attributes is not self.good_attributes:
            self._attributes(host.attributes)
            _check_slots_spelling(host.attributes)
            self.good_attributes = host.attributes

    def _attributes(self, attributes: Attributes) -> None:
        check_attributes(attributes)
        self._not_shared(attributes, "a host cannot have it too")

    def _not_shared(self, pairs: Attributes, consequence: str) -> None:
        for name, _ in pairs:
            if name in self.shared:
                raise InputError(f"this is a shared resource, so {consequence}", name)

    def _queue(self, queue: Queue) -> None:
        check_name("name", queue.name)
        check_preempts(queue, self.queues)

    def _known(self, key: str, noun: str, name: str) -> None:
        check_name(key, name)
        known: Collection[str] = self.hosts if noun == "host" else self.queues
        if name not in known:
            hint = suggestion(name, known) if len(known) <= 10_000 else ""
            raise InputError(f"unknown {noun} {quoted(name)}{hint}", key)

    def _limit(self, limit: Limit) -> None:
        check_name("name", limit.name)
        if not limit.max:
            raise InputError("a limit must cap something, as in max = { slots = 4 }", "max")
        _check_amounts("max", limit.max)
        for noun in ("user", "queue", "project", "host"):
            pooled, each = getattr(limit, f"{noun}s", ()), getattr(limit, f"per_{noun}")
            if pooled and each:
                raise InputError(f"give {noun}s or per_{noun}, not both", f"per_{noun}")
            if pooled or each:
                self._list(f"{noun}s" if pooled else f"per_{noun}", noun, pooled or each)
        if limit.per_host:
            with placed("max"):
                self._not_shared(limit.max, "a limit with per_host cannot cap it")

    def _list(self, key: str, noun: str, entries: tuple[str, ...]) -> None:
        for entry in entries:
            if entry == "~all":
                raise InputError("~all leaves nobody", key)
            if entry != "all" and noun in ("queue", "host"):
                self._known(key, noun, entry.removeprefix("~"))
            else:
                check_name(key, entry.removeprefix("~"))
        listed = set(entries)
        if all(entry.startswith("~") or f"~{entry}" in listed for entry in listed):
            raise InputError('the list names nobody; for all but x, write ["all", "~x"]', key)

    def _job(self, job: Job) -> None:
        spec = job.spec
        check_time("submit", spec.submit)
        for name, default, check, key in _JOB_CHECKS:
            if (value := getattr(spec, name)) is not default:
                check(key, value)
        if spec.min_tasks is not None:
            whole(1, spec.tasks)("tasks: min", spec.min_tasks)
        if spec.throttle and not spec.array:
            raise InputError("only an array can have a throttle", "array")
        self._known("queue", "queue", spec.queue)
        self._request(spec.request, spec.tasks)
        self.elements += len(spec.array) or 1
        if self.elements > MAX_JOBS:
            raise InputError(f"a workload can have at most {MAX_JOBS:,} jobs and array elements")

    def _request(self, request: Request, tasks: int | None) -> None:
        if (request, tasks) in self.good_requests:
            return
        with placed("resreq"):
            check_request(request)
            for choice in choices_of(request):
                for _, primary in members_of(choice, 1):
                    for name, _, per in primary.rusage:
                        if per is Per.HOST and name in self.shared:
                            raise InputError(f"{name} is shared, so it cannot be taken /host")
            if tasks is not None:
                check_tasks(request, tasks)
        self.good_requests.add((request, tasks))

    def _event(self, event: Timed) -> None:
        match action := event.action:
            case Kill() | Finish(attempt=0) | Requeue(attempt=0):
                check_count("job", action.job)
            case Tick():
                _check_amounts("used", action.used)
            case Modify():
                self._modify(action)
            case Force():
                self._force(action)
            case AddHost(host):
                with placed("add_host"):
                    self._host(host)
                    if self.hosts[host.name] != host and host.name not in self.removed:
                        raise InputError(f"there is another host named {quoted(host.name)}")
            case RemoveHost(name):
                self._known("remove_host", "host", name)
            case UpdateHost(name, attributes):
                self._known("update_host", "host", name)
                with placed("update_host"):
                    self._attributes(attributes)
            case SetHostClosed(name, closed) | SetQueueClosed(name, closed):
                noun = "host" if isinstance(action, SetHostClosed) else "queue"
                self._known(f"{'close' if closed else 'open'}_{noun}", noun, name)
            case Reconfigure(limits, shared):
                with placed("reconfigure"):
                    _check_amounts("shared", shared or (), (SLOTS, JOBS))
                    _each("limits", limits or (), self._limit, _name_of)
            case _:
                raise InputError(f"only the controller can send {action}")

    def _modify(self, change: Modify) -> None:
        if change.queue is not None:
            self._known("queue", "queue", change.queue)
        if change.project is not None:
            check_name("project", change.project)
        if change.request is not None:
            self._request(change.request, change.tasks)

    def _force(self, force: Force) -> None:
        if not 0 < len(force.placements) == len({each.host for each in force.placements}):
            raise InputError("a forced start needs at least one host, and each once", "hosts")
        for each in force.placements:
            self._known("hosts", "host", each.host)
            _check_amounts(f"hosts: {each.host}", each.resources, (SLOTS, JOBS))
            with placed(f"hosts: {each.host}"):
                self._not_shared(each.resources, "it belongs in the event's `shared`")
        _check_amounts("shared", force.shared, (SLOTS, JOBS))


def _check_dependencies(jobs: Sequence[Job]) -> None:
    waits = {job.spec.number: job.spec.after for job in jobs if job.spec.after}
    if not waits:
        return
    places = {job.spec.number: index for index, job in enumerate(jobs)}

    def refusal(number: int, cause: str) -> EntryError:
        return entry_error(InputError(cause, "after"), "jobs", places[number], number)

    for number, others in waits.items():
        for other in others:
            if other not in places:
                raise refusal(number, f"there is no job {other}")
    if cycle := _cycle(waits):
        steps = [*map(str, cycle)]
        if len(steps) > 10:
            steps[5:-4] = ["..."]
        raise refusal(cycle[0], f"these jobs wait for each other: {' -> '.join(steps)}")


def _cycle(waits: Mapping[int, tuple[int, ...]]) -> list[int]:
    """Jobs of which each waits for the next, and the last is the first."""
    from graphlib import CycleError, TopologicalSorter  # few workloads need it

    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        return [*reversed(error.args[1])]
    return []


def _check_amounts(key: str, amounts: Amounts, forbidden: tuple[str, ...] = ()) -> None:
    if amounts:
        with placed(key):
            check_spelling(amounts)
            for name, _ in amounts:
                if name in forbidden:
                    raise InputError(f"{name} cannot be given here")


def _check_slots_spelling(attributes: Attributes) -> None:
    """A host takes any key, so only a missing `slots` gives away that it is misspelt."""
    if all(name != SLOTS for name, _ in attributes):
        for name, _ in attributes:
            if hint := suggestion(name, [SLOTS]):
                raise InputError(f"the host has no slots{hint}", name)
