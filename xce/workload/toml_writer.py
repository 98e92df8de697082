"""A workload as the shortest TOML that a person would write for it.

tomli-w is not used: it spreads lists and small tables over many lines, and leaves characters that
drive a terminal unescaped, while this text is printed in every failure report.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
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
from xce.model.fields import amended, given
from xce.model.jobs import JOB_FIELDS
from xce.model.resources import SLOTS, Host, Limit, Value
from xce.model.resreq import NO_REQUEST, counted_tasks
from xce.workload.formats import format_of
from xce.workload.notation import indexes_text, job_value, short_amount
from xce.workload.request_text import request_text
from xce.workload.values import Action, Force, Job, Quirks, Timed, Workload

_Table: TypeAlias = dict[str, Any]
_COMMON = [
    field for field in JOB_FIELDS if field.name not in ("number", "array", "throttle", "submit")
]
_common_values = attrgetter(*(field.name for field in _COMMON))
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}


def workload_text(workload: Workload) -> str:
    """The text that `parse_workload` reads as this workload, if it is valid."""
    blocks = [_lines({"format": format_of(workload), "shared": _amounts(workload.shared) or None})]
    tables = {
        "hosts": map(_lines, _folded_hosts(workload.hosts)),
        "queues": map(_lines, map(given, workload.queues)),
        "limits": map(_lines, map(_limit, workload.limits)),
        "jobs": map(_job_lines, workload.jobs),
        "events": map(_lines, map(_event, workload.events)),
    }
    for name, entries in tables.items():
        blocks += (f"[[{name}]]\n{lines}" for lines in entries)
    for name in "tuning", "probes":
        if settings := given(getattr(workload, name)):
            blocks.append(f"[{name}]\n{_lines(settings)}")
    return "\n".join(blocks)


def _amounts(pairs: tuple[tuple[str, Value], ...]) -> _Table:
    slots_first = sorted(pairs, key=lambda pair: pair[0] != SLOTS)
    return {name: short_amount(name, value) for name, value in slots_first}


def _host(host: Host) -> _Table:
    return {"name": host.name, **_amounts(host.attributes), "closed": host.closed or None}


def _folded_hosts(hosts: tuple[Host, ...]) -> Iterator[_Table]:
    def likeness(host: Host) -> object:
        # By their text, since 1, 1.0 and true are equal but mean different things.
        return host.name.rstrip("0123456789"), repr(host.attributes), host.closed

    for _, group in groupby(hosts, likeness):
        alike = list(group)
        stem = alike[0].name.rstrip("0123456789")
        digits = [host.name[len(stem) :] for host in alike]
        if len(alike) > 1 and all(0 < len(number) <= 18 for number in digits):
            yield _host(amended(alike[0], name=f"{stem}[{_runs(digits)}]"))
        else:
            yield from map(_host, alike)


def _runs(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for number in numbers:
        if runs and str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])) == number:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in runs)


def _limit(limit: Limit) -> _Table:
    table = given(limit)
    del table["max"]
    return table | {"max": _amounts(limit.max)}


def _job_lines(job: Job) -> str:
    """A log has few kinds of job, so only what tells two of a kind apart is formatted for each."""
    spec, runtime = job.spec, job.runtime
    throttle = f"%{spec.throttle}" if spec.throttle else ""
    return "".join(
        (
            f"id = {spec.number}\n",
            f'array = "{indexes_text(spec.array)}{throttle}"\n' if spec.array else "",
            f"submit = {spec.submit}\n" if spec.submit else "",
            "" if runtime is None else f"runtime = {runtime}\n",
            _common_lines(_common_values(spec), job.quirks),
        )
    )


@lru_cache(maxsize=1 << 14)
def _common_lines(values: tuple[Any, ...], quirks: Quirks) -> str:
    table = {f.key: value for f, value in zip(_COMMON, values, strict=True) if value != f.default}
    request, tasks = table.pop("resreq", NO_REQUEST), table.pop("tasks", 1)
    if "min_tasks" in table:
        table["tasks"] = table.pop("min_tasks"), tasks
    elif tasks != (counted_tasks(request) or 1):
        table["tasks"] = tasks
    return _lines(table | {"resreq": request_text(request) or None} | given(quirks))


def _event(event: Timed) -> _Table:
    quirks = {"repeat": event.repeat, "mid_round": event.mid_round or None}
    return {"at": event.at} | _action(event.action) | quirks


def _action(action: Action) -> _Table:
    match action:
        case Kill() | Finish() | Requeue():
            return {type(action).__name__.lower(): job_value(action.job)}
        case Tick(job, used):
            return {"tick": job_value(job), "used": _amounts(used) or None}
        case Modify(job, priority, queue, project, tasks, request):
            return {
                "modify": job_value(job),
                "queue": queue,
                "project": project,
                "priority": priority,
                "tasks": tasks,
                "resreq": None if request is None else request_text(request),
            }
        case Force(job, placements, shared):
            hosts = {
                p.host: _amounts(((SLOTS, p.tasks), *p.resources)) if p.resources else p.tasks
                for p in placements
            }
            return {"force": job_value(job), "hosts": hosts, "shared": _amounts(shared) or None}
        case AddHost(host):
            return {"add_host": _host(host)}
        case RemoveHost(name):
            return {"remove_host": name}
        case UpdateHost(name, attributes):
            return {"update_host": _host(Host(name, attributes))}
        case SetHostClosed(name, closed):
            return {"close_host" if closed else "open_host": name}
        case SetQueueClosed(name, closed):
            return {"close_queue" if closed else "open_queue": name}
        case Reconfigure(limits, shared):
            changes: _Table = {} if shared is None else {"shared": _amounts(shared)}
            if limits is not None:
                changes["limits"] = [*map(_limit, limits)]
            return {"reconfigure": changes}


def _lines(table: _Table) -> str:
    return "".join(
        f"{_key(key)} = {_value(value)}\n" for key, value in table.items() if value is not None
    )


@lru_cache(maxsize=1024)
def _key(key: str) -> str:
    return key if re.fullmatch("[A-Za-z0-9_-]+", key) else _string(key)


def _value(value: object) -> str:
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, int | float):
        return str(value).lower()
    if isinstance(value, Mapping):
        pairs = (f"{_key(key)} = {_value(each)}" for key, each in value.items() if each is not None)
        return f"{{ {', '.join(pairs)} }}" if value else "{}"
    assert isinstance(value, list | tuple)
    items = [*map(_value, value)]
    if sum(map(len, items)) > 72 and len(items) > 1:
        return "[\n" + "".join(f"  {item},\n" for item in items) + "]"
    return f"[{', '.join(items)}]"


def _string(text: str) -> str:
    if not text.isprintable() or '"' in text or "\\" in text:
        text = "".join(_ESCAPES.get(c) or (c if c.isprintable() else _escape(c)) for c in text)
    return f'"{text}"'


def _escape(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
