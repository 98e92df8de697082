"""A workload in any way that docs/workloads.md allows, by no logic of our reader or writer."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeAlias, TypeVar, assert_never

from attrs import asdict

from harness.properties.chance import Chance
from harness.properties.request_speller import RequestSpeller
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
from xce.model.jobs import JobId
from xce.model.resources import Attributes, Host, Limit
from xce.model.resreq import Alternative, Compound, Primary, Request
from xce.workload.values import Action, Dialect, Force, Job, Probes, Timed, Workload

_T = TypeVar("_T")
_Table: TypeAlias = dict[str, Any]

_JOB_DEFAULTS = {"submit": 0, "user": "user", "queue": "normal", "project": "default"} | {
    **dict.fromkeys(("priority", "ack_delay", "refusals", "tick"), 0),
    **dict.fromkeys(("exclusive", "mid_round"), False),
    "after": [],
}
_DIGITS = re.compile("[0-9]{1,17}")  # a range takes 18, and its end may overshoot
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def packed_probes(number: int) -> Probes:
    """What release 0.1.0 meant by this `alter_how`."""
    dialects = [*[Dialect.OURS] * 3, *Dialect]
    return Probes(alter_recording=dialects[number % 8], alter_way=number // 8, alter_other=number)


class TomlSpeller:
    def __init__(self, chance: Chance) -> None:
        self.chance = chance
        self._requests: dict[Request, str] = {}  # each is spelled once, as parsing is slow

    def workload(self, workload: Workload) -> str:
        chance = self.chance
        document = {
            "format": chance.pick((None, 1, 2)),
            "shared": self._amounts(workload.shared),
            "hosts": [self._host(*each) for each in self._alike(workload.hosts, _host_likeness)],
            "queues": [
                self._given(asdict(queue), {"priority": 0, "closed": False, "preempts": ()})
                for queue in workload.queues
            ],
            "limits": [*map(self._limit, workload.limits)],
            "jobs": [*map(self._job, workload.jobs)],
            "events": [self._event(*each) for each in self._alike(workload.events, _likeness)],
            "probes": asdict(workload.probes),
            "tuning": asdict(workload.tuning) if chance.one_in(4) else _changed(workload.tuning),
        }
        if workload.probes == packed_probes(number := workload.probes.alter_other):
            document["probes"] = {"alter_how": number}
        inline, headed = [], []
        for key in chance.shuffled(list(document)):
            value: Any = document[key]
            if not value and (value is None or chance.one_in(2)):
                continue
            if key == "format" or not value or chance.one_in(2):
                inline.append(f"{key} = {_value(value)}  # {key}\n")
            else:
                head, tables = (
                    (f"[[{key}]]", value) if type(value) is list else (f"[{key}]", [value])
                )
                for table in tables:
                    headed.append("\n".join([head, *chance.shuffled(_pairs(table)), ""]))
        return "".join(inline + headed)

    def host_names(self, names: list[str]) -> str:
        """With ranges at one place in the names or at several, and steps and padding in them."""
        return self.chance.pick((",", " ", ", ")).join(self._folded(self._folded(names)))

    def _folded(self, patterns: list[str]) -> list[str]:
        """Only a number before the first bracket is folded, since that varies most slowly."""
        folded, start = [], 0
        while start < len(patterns):
            first, ways = patterns[start], []
            for match in _DIGITS.finditer(first.partition("[")[0]):
                before, after, numbers = first[: match.start()], first[match.end() :], []
                for at in range(start, len(patterns)):
                    number = patterns[at][len(before) : len(patterns[at]) - len(after)]
                    if before + number + after != patterns[at] or not _DIGITS.fullmatch(number):
                        break
                    numbers.append(number)
                ways.append((len(numbers), before, after, numbers))
            count, before, after, numbers = max(ways, default=(0, "", "", []))
            if count > 1 or (count and self.chance.one_in(4)):
                first = f"{before}[{','.join(self._ranges(numbers))}]{after}"
            folded.append(first)
            start += count or 1
        return folded

    def _ranges(self, numbers: list[str]) -> list[str]:
        chance, ranges, start = self.chance, [], 0
        while start < len(numbers):
            first, end = numbers[start], start + 1
            last = int(first)
            step = max(1, int(numbers[end]) - last) if end < len(numbers) else 1
            while end < len(numbers) and numbers[end] == f"{last + step:0{len(first)}}":
                end, last = end + 1, last + step
                if chance.one_in(8):
                    break
            text = first
            if end - start > 1 or chance.one_in(6):
                last += chance.pick((0, 0, step // 2, step - 1))  # which is short of another step
                text += chance.pick(("-", "-", "-", " - ")) + f"{last:0{len(first)}}"
                text += f":{step}" * (step > 1 or chance.one_in(6))
            ranges.append(chance.pick(("", "", "", " ")) + text)
            start = end
        return ranges

    def _alike(
        self, items: Iterable[_T], likeness: Callable[[_T], tuple[object, str]]
    ) -> Iterator[tuple[_T, str]]:
        """The first of each run that differs only in a host's name, and the run's names."""
        for _, run in groupby(((*likeness(each), each) for each in items), lambda row: row[0]):
            _, names, members = zip(*run, strict=True)
            if not names[0]:
                yield from ((each, "") for each in members)
                continue
            cut = self.chance.randrange(len(names)) if self.chance.one_in(4) else 0
            for part in filter(None, (names[:cut], names[cut:])):
                yield members[0], self.host_names(list(part))

    def _given(self, table: _Table, defaults: _Table) -> _Table:
        """Most defaults are left out, and some are written."""
        for key, default in defaults.items():
            if table[key] == default and not self.chance.one_in(4):
                del table[key]
        return table

    def _amounts(self, pairs: Attributes) -> _Table:
        chance, table = self.chance, dict[str, Any](self.chance.shuffled(pairs))
        if (size := table.get("mem")) is not None:
            if size < 2**40 and chance.one_in(4):
                table["mem"] = max(0.0, size - chance.pick((0.0, 0.25, 0.5, 0.875)))
            elif not chance.one_in(4):
                table["mem"] = chance.pick(("", "", " ")) + chance.size(size, chance.gap())
        return table

    def _host(self, host: Host, names: str) -> _Table:
        table = {"name": names, "closed": host.closed} | self._amounts(host.attributes)
        return self._given(table, {"closed": False})

    def _limit(self, limit: Limit) -> _Table:
        table = _changed(limit) | {"max": self._amounts(limit.max)}
        if limit.per_host:
            table["per_host"] = [
                "~" * (first[0] == "~") + names
                for first, names in self._alike(limit.per_host, _entry_likeness)
            ]
        return table

    def _request(self, request: Request) -> str:
        if request not in self._requests:
            self._requests[request] = RequestSpeller(self.chance).request(request)
        return self._requests[request]

    def _job(self, job: Job) -> _Table:
        chance, spec = self.chance, job.spec
        table = asdict(spec, recurse=False) | asdict(job.quirks, recurse=False)
        for name in "number", "request", "min_tasks", "throttle":
            del table[name]
        table |= {"id": spec.number, "runtime": job.runtime, "array": None}
        table["after"] = chance.shuffled(spec.after + spec.after[: chance.one_in(3)])
        if spec.request != Primary() or chance.one_in(4):
            table["resreq"] = self._request(spec.request)
        if spec.min_tasks is not None:
            table["tasks"] = spec.min_tasks, spec.tasks
        if spec.array and not spec.throttle and chance.one_in(4):
            table["array"] = chance.shuffled(spec.array)
        elif spec.array:
            turns = chance.pick((1, 1, 1, 2, 3))  # ranges that take turns, as in `1-9:2,2-8:2`
            parts = [[*map(str, spec.array[turn::turns])] for turn in range(turns)]
            text = ",".join(chance.shuffled([one for part in parts for one in self._ranges(part)]))
            throttle = f"{chance.gap()}%{chance.gap()}{chance.digits(spec.throttle or 0)}"
            table["array"] = text + throttle * bool(spec.throttle)
        choices = spec.request.choices if isinstance(spec.request, Alternative) else [spec.request]
        is_counted = Compound in map(type, choices)
        return self._given(table, _JOB_DEFAULTS | {"tasks": spec.tasks if is_counted else 1})

    def _job_name(self, job: JobId) -> int | str:
        chance, (number, element) = self.chance, divmod(job, 2**24)
        if element:
            parts = chance.digits(number), "[", chance.digits(element - 1), "]"
            return chance.pick(("", "", "", " ")).join(parts)
        return chance.digits(number) if chance.one_in(3) else number

    def _event(self, event: Timed, names: str) -> _Table:
        table = {"at": event.at, "repeat": event.repeat, "mid_round": event.mid_round}
        return self._given(table, {"mid_round": False}) | self._action(event.action, names)

    def _action(self, action: Action, names: str) -> _Table:
        match action:
            case Kill(job):
                return {"kill": self._job_name(job)}
            case Finish(job):
                return {"finish": self._job_name(job)}
            case Requeue(job):
                return {"requeue": self._job_name(job)}
            case Tick(job, used):
                table = {"tick": self._job_name(job), "used": self._amounts(used)}
                return self._given(table, {"used": {}})
            case Modify(job, request=request):
                text = None if request is None else self._request(request)
                changes = _changed(action) | {"job": None, "request": None, "resreq": text}
                return changes | {"modify": self._job_name(job)}
            case Force(job, placements, shared):
                hosts: _Table = {}
                for first, pattern in self._alike(
                    placements, lambda p: (repr(p.tasks) + repr(p.resources), p.host)
                ):
                    held = self._amounts((("slots", first.tasks), *first.resources))
                    hosts[pattern] = (
                        held if first.resources or self.chance.one_in(3) else first.tasks
                    )
                table = {"force": self._job_name(job), "hosts": hosts}
                return self._given(table | {"shared": self._amounts(shared)}, {"shared": {}})
            case AddHost(host):
                return {"add_host": self._host(host, names)}
            case UpdateHost(_, attributes):
                return {"update_host": self._amounts(attributes) | {"name": names}}
            case RemoveHost():
                return {"remove_host": names}
            case SetHostClosed(_, closed):
                return {"close_host" if closed else "open_host": names}
            case SetQueueClosed(name, closed):
                return {"close_queue" if closed else "open_queue": name}
            case Reconfigure(limits, totals):
                return {
                    "reconfigure": {
                        "limits": None if limits is None else [*map(self._limit, limits)],
                        "shared": None if totals is None else self._amounts(totals),
                    }
                }
            case _:
                assert_never(action)


# What must be equal for values to share a table, and the host's name. A `repr` tells 1 from true.


def _host_likeness(host: Host) -> tuple[object, str]:
    return (repr(host.attributes), host.closed), host.name


def _entry_likeness(entry: str) -> tuple[object, str]:
    return entry[0] == "~", entry[entry[0] == "~" :]


def _likeness(event: Timed) -> tuple[object, str]:
    match event.action:
        case AddHost(host):
            rest, name = _host_likeness(host)
        case UpdateHost(name, held) | SetHostClosed(name, held):
            rest = repr(held)
        case RemoveHost(name):
            rest = None
        case _:
            return None, ""
    return (type(event.action), event.at, event.repeat, event.mid_round, rest), name


def _changed(value: Any) -> _Table:
    held = ((field, getattr(value, field.name)) for field in value.__attrs_attrs__)
    return {field.name: each for field, each in held if each != field.default}


def _pairs(table: _Table) -> Sequence[str]:
    return [
        f"{key if key.isascii() and key.isalpha() else _value(key)} = {_value(value)}"
        for key, value in table.items()
        if value is not None
    ]


def _value(value: object) -> str:
    if isinstance(value, str):
        return _quoted(value).replace("\x7f", "\\u007f")
    if isinstance(value, dict):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    return repr(value).lower()
