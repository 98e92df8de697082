"""Reading a workload's TOML. This builds the values, and `validate` judges them together."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeAlias, TypeVar

# The source of `tomllib`, compiled: three times as fast, and with bounds on nesting.
import tomli
from attrs import evolve

from xce.model.checks import (
    MAX_EXPANSION,
    MAX_HOSTS,
    MAX_JOBS,
    MAX_TOML,
    check_list,
    check_positive,
    check_text,
    wrong,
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
from xce.model.fields import unchecked
from xce.model.jobs import (
    JOB_FIELDS,
    JobId,
    JobSpec,
    check_after,
    check_indexes,
    check_number,
    job_id,
)
from xce.model.resources import MEM, SLOTS, Host, Limit, Queue, check_amounts, check_attributes
from xce.model.resreq import Request, counted_tasks
from xce.model.tuning import Tuning
from xce.workload.formats import FORMAT
from xce.workload.notation import expand_hosts, expand_indexes, megabytes, parse_job, split_throttle
from xce.workload.request_text import parse_request
from xce.workload.textfiles import collector_paused
from xce.workload.toml_errors import line_of, syntax_error
from xce.workload.validation import EntryError, entry_error, validate
from xce.workload.values import (
    PROMPT,
    Action,
    Force,
    Job,
    Placement,
    Probes,
    Quirks,
    Timed,
    Workload,
)

_Table: TypeAlias = dict[str, Any]
_Entry = TypeVar("_Entry")

_SPEC_FIELDS = {
    field.key: field.name for field in JOB_FIELDS if field.name not in ("min_tasks", "throttle")
}
_QUIRKS = Quirks.__match_args__
_JOB_KEYS = dict.fromkeys((*_SPEC_FIELDS, "runtime", *_QUIRKS))
_EVENT_KEYS = ("at", "repeat", "mid_round")
_ACTIONS = {
    "kill": (),
    "finish": (),
    "requeue": (),
    "tick": ("used",),
    "modify": ("priority", "queue", "project", "tasks", "resreq"),
    "force": ("hosts", "shared"),
    "add_host": (),
    "remove_host": (),
    "update_host": (),
    "close_host": (),
    "open_host": (),
    "close_queue": (),
    "open_queue": (),
    "reconfigure": (),
}
"""The key that names each kind of event, and the keys that go with it."""


def parse_workload(text: str, name: str, hosts: tuple[Host, ...] | None = None) -> Workload:
    """A valid workload. `name` is for messages, and `hosts` replace those in the text."""
    with placed(name), collector_paused():
        document = _document(text)
        reader = _Reader()
        try:
            workload = reader.workload(document)
            if hosts is not None:
                workload = evolve(workload, hosts=hosts)
                reader.origins["hosts"] = []
            try:
                validate(workload)
            except EntryError as error:
                raise reader.traced(error) from None
        except InputError as error:
            line = line_of(error, text)
            raise (error.within(f"line {line}") if line else error) from None
        return workload


def _document(text: str) -> _Table:
    if len(text) > MAX_TOML:
        raise InputError(f"a workload file can have at most {MAX_TOML:,} characters")
    try:
        document = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise syntax_error(error) from None
    except RecursionError:
        raise InputError("tables or lists are nested too deeply") from None
    except ValueError:
        raise InputError("a number has too many digits") from None
    if not document:
        raise InputError("the file is empty")
    return document


def _check_keys(table: _Table, known: Collection[str], *required: str) -> None:
    for key in table:
        if key not in known:
            hint = suggestion(key, known) or f"; the keys here are {', '.join(known)}"
            raise InputError(f"unknown key {quoted(key)}{hint}")
    for key in required:
        if key not in table:
            raise InputError(f"the key {key!r} is missing")


def _table(key: str, value: object) -> _Table:
    if not isinstance(value, dict):
        raise wrong(key, "a table such as { a = 1 }", value)
    return value


def _parsed(key: str, value: Any, parse: Callable[[str], _Entry]) -> _Entry:
    check_text(key, value)
    try:
        return parse(value)
    except InputError as error:
        raise error.within(key) from None


def _pairs(table: _Table) -> tuple[tuple[str, Any], ...]:
    size = table.get(MEM)
    if isinstance(size, str):
        table = table | {MEM: _parsed(MEM, size, megabytes)}
    elif isinstance(size, float) and 0 <= size < 1e18:
        table = table | {MEM: -int(-size // 1)}
    return tuple(sorted(table.items()))


def _amounts(table: _Table, key: str) -> tuple[tuple[str, Any], ...]:
    amounts = _table(key, table.get(key, {}))
    with placed(key):
        pairs = _pairs(amounts)
    return check_amounts(key, pairs)


def _request(table: _Table) -> Request:
    return _parsed("resreq", table["resreq"], parse_request)


def _job_id(key: str, value: Any) -> JobId:
    if isinstance(value, str):
        return _parsed(key, value, parse_job)
    return job_id(check_number(key, value))


class _Reader:
    def __init__(self) -> None:
        self.origins: dict[str, list[int]] = {}  # for each value, which table it came from
        self._host_names = self._host_characters = 0
        self._elements = 0

    def traced(self, error: EntryError) -> InputError:
        """The error with the index of its table, since a host range gives many values."""
        origins = self.origins[error.table]
        if not origins:
            return InputError(error.cause, error.place)
        index = origins[error.index]
        found = EntryError(
            error.cause, error.place.replace(f"#{error.index + 1}", f"#{index + 1}", 1)
        )
        found.table, found.index = error.table, index
        return found

    def workload(self, document: _Table) -> Workload:
        version = check_positive("format", document.get("format", FORMAT))
        if version > FORMAT:
            raise InputError(
                f"format {version} needs a newer release; this reads {FORMAT}", "format"
            )
        _check_keys(document, ("format", *Workload.__match_args__))
        table = _table("probes", document.get("probes", {}))
        with placed("probes"):
            _check_keys(table, Probes.__match_args__)
            packed = type(table.get("alter_how")) is int
            probes = Probes.unpacking(**table) if packed else Probes(**table)
        table = _table("tuning", document.get("tuning", {}))
        with placed("tuning"):
            _check_keys(table, Tuning.__match_args__)
            tuning = Tuning(**table)
        return Workload(
            hosts=self._entries(document, "hosts", self._hosts),
            queues=self._entries(document, "queues", self._queue),
            limits=self._entries(document, "limits", self._limit),
            jobs=self._entries(document, "jobs", self._job),
            events=self._entries(document, "events", self._events),
            shared=_amounts(document, "shared"),
            probes=probes,
            tuning=tuning,
        )

    def _entries(
        self, parent: _Table, key: str, read: Callable[[_Table], Iterator[_Entry]]
    ) -> tuple[_Entry, ...]:
        tables = parent.get(key, [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise InputError(f"expected a list of tables, each headed [[{key}]]", key)
        entries: list[_Entry] = []
        origins: list[int] = []
        for index, table in enumerate(tables):
            try:
                entries += read(table)
            except InputError as error:
                name = table.get("id" if key == "jobs" else "name")
                raise entry_error(error, key, index, name) from None
            origins += [index] * (len(entries) - len(origins))
        self.origins.setdefault(key, origins)
        return tuple(entries)

    def _names(self, key: str, pattern: object) -> list[str]:
        names = _parsed(key, pattern, expand_hosts)
        self._host_names += len(names)
        self._host_characters += sum(map(len, names))
        if self._host_names > 3 * MAX_HOSTS or self._host_characters > MAX_EXPANSION:
            most = f"{3 * MAX_HOSTS:,} names of {MAX_EXPANSION:,} characters in all"
            raise InputError(f"a file's host ranges can stand for at most {most}", key)
        return names

    def _hosts(self, table: _Table) -> Iterator[Host]:
        if "name" not in table:
            raise InputError("the key 'name' is missing")
        attributes = _pairs({k: v for k, v in table.items() if k not in ("name", "closed")})
        for name in self._names("name", table["name"]):
            yield unchecked(Host)(name, attributes, table.get("closed", False))

    def _queue(self, table: _Table) -> Iterator[Queue]:
        _check_keys(table, Queue.__match_args__, "name")
        yield Queue(**table)

    def _limit(self, table: _Table) -> Iterator[Limit]:
        _check_keys(table, Limit.__match_args__, "name", "max")
        lists = {key: check_list(key, table[key]) for key in table if key not in ("name", "max")}
        for key, entries in lists.items():
            if not entries:
                raise InputError("the list names nobody", key)
        if "per_host" in lists:
            hosts: list[str] = []
            for entry in lists["per_host"]:
                check_text("per_host", entry)
                names = self._names("per_host", entry.removeprefix("~"))
                hosts += ("~" * entry.startswith("~") + name for name in names)
            lists["per_host"] = tuple(hosts)
        yield Limit(table["name"], _amounts(table, "max"), **lists)

    def _job(self, table: _Table) -> Iterator[Job]:
        _check_keys(table, _JOB_KEYS, "id")
        spec: _Table = {
            _SPEC_FIELDS[key]: tuple(value) if type(value) is list else value
            for key, value in table.items()
            if key in _SPEC_FIELDS
        }
        if "request" in spec:
            spec["request"] = _request(table)
            spec.setdefault("tasks", counted_tasks(spec["request"]) or 1)
        if isinstance(tasks := spec.get("tasks"), tuple):
            if len(tasks) != 2:
                raise InputError("expected a number, or [min, max]", "tasks")
            spec["min_tasks"], spec["tasks"] = tasks
        if "array" in spec:
            if isinstance(array := table["array"], str):
                array, spec["throttle"] = _parsed("array", array, split_throttle)
            spec["array"] = self._array(array)
        if "after" in spec:
            spec["after"] = check_after("after", spec["after"])
        quirks = {key: table[key] for key in _QUIRKS if key in table}
        # `validate` checks the spec's fields, and names them by their keys.
        yield Job(
            unchecked(JobSpec)(**spec), table.get("runtime"), Quirks(**quirks) if quirks else PROMPT
        )

    def _array(self, value: object) -> tuple[int, ...]:
        if isinstance(value, str):
            indexes = _parsed("array", value, expand_indexes)
        elif isinstance(value, list) and value:
            indexes = tuple(sorted(check_indexes("array", value)))
        else:
            raise wrong("array", 'indexes such as "1-10" or [1, 2]', value)
        self._elements += len(indexes)
        if self._elements > MAX_JOBS:
            raise InputError(f"a workload can have at most {MAX_JOBS:,} jobs and array elements")
        return indexes

    def _events(self, table: _Table) -> Iterator[Timed]:
        kinds = [key for key in table if key in _ACTIONS]
        if len(kinds) != 1:
            _check_keys(table, dict.fromkeys(sum(_ACTIONS.values(), (*_EVENT_KEYS, *_ACTIONS))))
            raise InputError(f"an event needs exactly one of {', '.join(kinds or _ACTIONS)}")
        [kind] = kinds
        _check_keys(table, (*_EVENT_KEYS, kind, *_ACTIONS[kind]), "at")
        for action in self._actions(kind, table[kind], table):
            yield Timed(table["at"], action, table.get("repeat"), table.get("mid_round", False))

    def _actions(self, kind: str, value: Any, table: _Table) -> Iterator[Action]:
        match kind:
            case "kill":
                yield Kill(_job_id(kind, value))
            case "finish":
                yield Finish(_job_id(kind, value))
            case "requeue":
                yield Requeue(_job_id(kind, value))
            case "tick":
                yield Tick(_job_id(kind, value), _amounts(table, "used"))
            case "modify":
                changes = {key: table[key] for key in _ACTIONS[kind] if key in table}
                if changes.pop("resreq", None) is not None:
                    changes["request"] = _request(table)
                yield Modify(_job_id(kind, value), **changes)
            case "force":
                placements = tuple(self._placements(_table("hosts", table.get("hosts", {}))))
                yield Force(_job_id(kind, value), placements, _amounts(table, "shared"))
            case "add_host" | "update_host":
                _table(kind, value)
                with placed(kind):
                    hosts = list(self._hosts(value))
                    if kind == "update_host" and "closed" in value:
                        raise InputError("use close_host or open_host", "closed")
                    check_attributes(hosts[0].attributes)
                for host in hosts:
                    yield (
                        AddHost(host)
                        if kind == "add_host"
                        else UpdateHost(host.name, host.attributes)
                    )
            case "remove_host":
                yield from map(RemoveHost, self._names(kind, value))
            case "close_host" | "open_host":
                for name in self._names(kind, value):
                    yield SetHostClosed(name, kind == "close_host")
            case "close_queue" | "open_queue":
                yield SetQueueClosed(check_text(kind, value), kind == "close_queue")
            case "reconfigure":
                _table(kind, value)
                with placed(kind):
                    _check_keys(value, ("limits", "shared"))
                    limits = self._entries(value, "limits", self._limit)
                    shared = _amounts(value, "shared")
                yield Reconfigure(
                    limits if "limits" in value else None, shared if "shared" in value else None
                )

    def _placements(self, hosts: _Table) -> Iterator[Placement]:
        for pattern, share in hosts.items():
            with placed("hosts"):
                held = dict(_amounts(hosts, pattern)) if isinstance(share, dict) else {SLOTS: share}
                if SLOTS not in held:
                    raise InputError(f"the key {SLOTS!r} is missing", pattern)
                tasks = check_positive(f"{pattern}: {SLOTS}", held.pop(SLOTS))
            for name in self._names("hosts", pattern):
                yield Placement(name, tasks, tuple(held.items()))
