"""Lines read into a core's values, in which amounts are whole and sets of hosts are masks."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from math import ceil, floor
from typing import Any

from harness.jsonl import fields
from harness.jsonl.fields import Fields, list_of, table_of
from harness.jsonl.outcomes import read_allocation
from harness.jsonl.writing import ATTEMPT_TYPES
from xce.model import events
from xce.model.checks import MAX_HOSTS, check_host_name, whole, wrong
from xce.model.decisions import Allocation, Cause, Reason, Share
from xce.model.errors import InputError, placed, quoted
from xce.model.fields import Kind, amended, unchecked
from xce.model.formatting import count_text
from xce.model.hostsets import HostOrder, HostSet, host_set
from xce.model.jobs import (
    JOB_FIELDS,
    JobSpec,
    check_array,
    index_of,
    number_of,
)
from xce.model.plain import Held, PlainAllocation, PlainReason
from xce.model.resources import (
    LIMIT_LISTS,
    SLOTS,
    Amounts,
    Host,
    Limit,
    Value,
    check_attributes,
)
from xce.model.resreq import NO_REQUEST, Request, check_tasks, counted_tasks
from xce.workload.foreign_requests import parse_foreign_request
from xce.workload.notation import expand_indexes, split_throttle

_MOST_PARTS_NAMED = 30
UNSTATED = -1
"""An attempt or submit time that a capture leaves for us to work out."""

_names = list_of(fields.name)
_numbers = table_of(fields.number)


class Translator:
    """Reads one capture, or one run. It knows the hosts so far, and counts what it rounds."""

    def __init__(self) -> None:
        self.hosts = HostOrder()
        self._places: dict[str, int] = {}  # the latest of each name, removed or not
        self.rounded: Counter[str] = Counter()
        self._unmodelled: Counter[str] = Counter()  # parts of requests
        self._mask = lru_cache(maxsize=64)(self._mask_of)  # a round's reasons share their hosts
        special = {Kind.INSTANT: self.time, Kind.REQUEST: self._request}
        self._job_keys: dict[str, tuple[str, fields.Convert[Any]]] = {
            field.key: (field.name, special.get(field.kind) or fields.checked_by(field.check))
            for field in JOB_FIELDS
            if field.kind not in (Kind.ID, Kind.INDEXES)
        }
        self.events: dict[str, Callable[[Fields], events.Event]] = {
            **{word: partial(self._attempt_event, kind) for kind, word in ATTEMPT_TYPES.items()},
            "submit": self._submit,
            "modify": lambda line: _modify(line, self._request),
            "force": self._force,
            "kill": lambda line: events.Kill(line.need("job", fields.job)),
            "tick": self._tick,
            "add_host": self._add_host,
            "remove_host": self._remove_host,
            "update_host": lambda line: events.UpdateHost(_name(line), self._attributes(line)),
            "close_host": lambda line: events.SetHostClosed(_name(line), True),
            "open_host": lambda line: events.SetHostClosed(_name(line), False),
            "close_queue": lambda line: events.SetQueueClosed(_name(line), True),
            "open_queue": lambda line: events.SetQueueClosed(_name(line), False),
            "reconfigure": self._reconfigure,
        }

    def time(self, value: object) -> int:
        return self._whole(fields.number(value), floor, "rounded {} down to whole seconds")

    def unmodelled_notes(self) -> list[str]:
        parts = self._unmodelled.most_common(_MOST_PARTS_NAMED)
        return [f"left out {part[:40]} from {count_text(n, 'request')}" for part, n in parts]

    def totals(self, value: object) -> Amounts:
        return self._amounts(_numbers(value), floor, "rounded {} down to whole totals and caps")

    def host(self, line: Fields) -> Host:
        name = check_host_name("name", _name(line))
        return Host(name, self._attributes(line), line.get("closed", fields.flag, False))

    def learn_host(self, name: str) -> None:
        if self.hosts.add(name):
            self._places[name] = self.hosts.present[name]
            self._mask.cache_clear()
        if len(self.hosts.names) > MAX_HOSTS:
            raise InputError(f"a cluster can have at most {MAX_HOSTS:,} hosts")

    def limit(self, line: Fields) -> Limit:
        lists = (line.get(key, _names, ()) for key in LIMIT_LISTS)
        limit = Limit(_name(line), line.need("max", self.totals), *lists)
        for noun in ("user", "queue", "project"):
            if getattr(limit, f"{noun}s") and getattr(limit, f"per_{noun}"):
                raise InputError(f"give {noun}s or per_{noun}, not both")
        return limit

    def spec(self, line: Fields, number: int, array: tuple[int, ...] = ()) -> JobSpec:
        given: dict[str, Any] = {"submit": UNSTATED, "array": array}
        for key, (name, convert) in self._job_keys.items():
            if (value := line.get(key, convert, None)) is not None:
                given[name] = value
        given.setdefault("tasks", counted_tasks(given.get("request", NO_REQUEST)) or 1)
        spec = unchecked(JobSpec)(number, **given)
        check_tasks(spec.request, spec.tasks)
        if spec.min_tasks:
            whole(1, spec.tasks)("min_tasks", spec.min_tasks)
        return spec

    def allocation(self, given: PlainAllocation) -> Allocation:
        alike = defaultdict(list)
        for host, held in given.hosts.items():
            alike[self._taken(held)].append(host)
        shares = []
        for amounts, hosts in alike.items():
            resources = dict(amounts)
            tasks = resources.pop(SLOTS)
            shares.append(Share(tasks, tuple(resources.items()), self._mask(tuple(hosts))))
        return Allocation.of(shares, dict(self._taken(given.shared)))

    def reason(self, given: PlainReason) -> Reason:
        causes = (
            Cause(kind, name, self._mask(hosts), choice, member)
            for kind, name, hosts, choice, member in given.causes
        )
        return Reason(tuple(causes))

    def _mask_of(self, hosts: tuple[str, ...]) -> HostSet:
        try:
            return host_set(map(self._places.__getitem__, hosts))
        except KeyError as error:
            cause = f"unknown host {quoted(error.args[0])}; it needs a host or add_host line first"
            raise InputError(cause, "hosts") from None

    def _whole(self, amount: float, rounding: Callable[[float], int], note: str) -> int:
        if amount < 0:
            raise wrong("", "at least 0", amount)
        if type(amount) is int:
            return amount
        self.rounded[note] += 1
        return rounding(amount)

    def _amounts(self, held: Held, rounding: Callable[[float], int], note: str) -> Amounts:
        amounts = []
        for name, amount in sorted(held.items()):
            try:
                amounts.append((name, self._whole(amount, rounding, note)))
            except InputError as error:
                raise error.within(name) from None
        return tuple(amounts)

    def _request(self, value: object) -> Request:
        request, left_out = parse_foreign_request(fields.text(value))
        self._unmodelled.update(left_out)
        return request

    def _taken(self, held: Held) -> Amounts:
        return self._amounts(held, ceil, "rounded {} up to whole amounts")

    def _attributes(self, line: Fields) -> tuple[tuple[str, Value], ...]:
        resources = dict(line.get("resources", self.totals, ()))
        facts = line.get("facts", table_of(_fact), dict[str, Value]())
        for name in resources.keys() & facts.keys():
            raise InputError(f"{quoted(name)} is both a resource and a fact")
        attributes = tuple(sorted((facts | resources).items()))
        check_attributes(attributes)
        return attributes

    def _submit(self, line: Fields) -> JobSpec:
        job = line.need("job", fields.job)
        if index_of(job) is not None:
            raise InputError('submit an array whole, as in "job": 12, "array": [1, 2, 3]', "job")
        array, throttle = line.get("array", _array, ((), None))
        spec = self.spec(line, number_of(job), array)
        if throttle and spec.throttle not in (None, throttle):
            raise InputError("the array gives another throttle", "throttle")
        if spec.throttle and not array:
            raise InputError("only an array can have a throttle", "throttle")
        return amended(spec, throttle=throttle) if throttle else spec

    def _attempt_event(self, kind: type[events.AttemptEvent], line: Fields) -> events.AttemptEvent:
        return kind(line.need("job", fields.job), line.get("attempt", fields.count, UNSTATED))

    def _force(self, line: Fields) -> events.Event:
        bare = self._attempt_event(events.Forced, line)
        if line.unread.get("hosts") is None:
            return bare
        return events.ForceStart(bare.job, bare.attempt, self.allocation(read_allocation(line)))

    def _tick(self, line: Fields) -> events.Tick:
        used = line.get("used", lambda value: self._taken(_numbers(value)), ())
        return events.Tick(line.need("job", fields.job), used)

    def _add_host(self, line: Fields) -> events.AddHost:
        host = self.host(line)
        self.learn_host(host.name)
        return events.AddHost(host)

    def _remove_host(self, line: Fields) -> events.RemoveHost:
        event = events.RemoveHost(_name(line))
        self.hosts.remove(event.name)
        return event

    def _reconfigure(self, line: Fields) -> events.Reconfigure:
        limits = line.get("limits", list_of(self._listed_limit), None)
        if limits and len({limit.name for limit in limits}) < len(limits):
            raise InputError("two limits have the same name", "limits")
        return events.Reconfigure(limits, line.get("shared", self.totals, None))

    def _listed_limit(self, value: object) -> Limit:
        entry = Fields(value)
        limit = self.limit(entry)
        with placed(limit.name):
            entry.refuse_unread()
        return limit


def _name(line: Fields) -> str:
    return line.need("name", fields.name)


def _fact(value: object) -> Value:
    if isinstance(value, bool | str | float):
        return value
    return float(fields.number(value))


def _array(value: object) -> tuple[tuple[int, ...], int | None]:
    """The indexes, and the throttle that text such as `1-9%2` gives."""
    if not isinstance(value, str):
        return check_array("", sorted(list_of(fields.count)(value))), None
    indexes, throttle = split_throttle(value)
    return check_array("", expand_indexes(indexes)), throttle


def _modify(line: Fields, request: fields.Convert[Request]) -> events.Modify:
    return events.Modify(
        line.need("job", fields.job),
        line.get("priority", fields.integer, None),
        line.get("queue", fields.name, None),
        line.get("project", fields.name, None),
        line.get("tasks", fields.positive, None),
        line.get("resreq", request, None),
    )
