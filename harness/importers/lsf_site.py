"""An LSF site, from `bhosts -w`, `lshosts -w`, `lsb.queues` and `lsb.resources`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.importers.history import is_resource_name
from harness.importers.omissions import Omissions
from xce.model.checks import check_host_name, check_name
from xce.model.errors import InputError, placed, quoted
from xce.model.resources import JOBS, MEM, SLOTS, Limit, Value
from xce.model.resreq import Per
from xce.workload.notation import megabytes
from xce.workload.textfiles import lines_of, open_text

SIZES = (MEM, "swp", "tmp")  # the resources that are in the site's unit

_Settings = dict[str, str]

# A host with any other status takes no job, however empty it is.
_OPEN = ("ok", "closed", "closed_full", "closed_busy", "closed_excl", "closed_cu_excl")
_METHODS = {"PER_JOB": Per.JOB, "PER_HOST": Per.HOST, "PER_SLOT": Per.TASK, "PER_TASK": Per.TASK}
_LISTS = ("USERS", "QUEUES", "PROJECTS", "PER_USER", "PER_QUEUE", "PER_PROJECT", "PER_HOST")
_CAPS = ("SLOTS", "JOBS", "MEM", "SWP", "TMP", "RESOURCE", "LICENSE", "SLOTS_PER_PROCESSOR")
_QUEUE_LIMITS = {"QJOB_LIMIT": "", "UJOB_LIMIT": "per_user", "HJOB_LIMIT": "per_host"}
_QUEUE_KEYS = {"QUEUE_NAME", "PRIORITY", "PREEMPTION", "DESCRIPTION", "NICE", *_QUEUE_LIMITS}


def in_megabytes(size: str, unit: str) -> int:
    """A size that may have a unit of its own, and otherwise has the site's."""
    return megabytes(size + unit * (not size[-1:].isalpha()))


class LsfSite:
    """What was given of the hosts, queues and limits. Each file is told by what it holds."""

    def __init__(self, unit: str, omissions: Omissions, paths: Iterable[Path] = ()) -> None:
        self.batch_hosts: dict[str, int | None] = {}  # with their slots, if those are limited
        self.facts: dict[str, dict[str, Value]] = {}  # by host
        self.closed: set[str] = set()
        self.priorities: dict[str, int] = {}  # by queue
        self.limits: list[Limit] = []
        self.methods: dict[str, Per] = {}  # how each resource is reserved
        self._preemption: dict[str, str] = {}
        self._unit, self._omissions = unit, omissions
        self._limit_names: set[str] = set()
        for path in paths:
            with open_text(path, errors="replace") as text:
                self.read(lines_of(text))

    def read(self, lines: Iterable[str]) -> None:
        numbered = _statements(lines)
        columns: list[str] = []
        known = False
        for number, line in numbered:
            words = line.split()
            if words[0].lower() == "begin" and len(words) == 2:
                columns, known = [], True
                self._section(words[1], number, numbered)
            elif words[0].upper() == "HOST_NAME":
                columns, known = [word.upper() for word in words], True
            elif columns and not re.search(r"\b(bhosts|lshosts)\b(\s+-\w+)*$", line):
                with placed(f"line {number}"):
                    self._host(columns, words)
        if not known:
            raise InputError(
                "expected the output of `bhosts -w` or `lshosts -w`, lsb.queues or lsb.resources"
            )

    def preempts(self) -> dict[str, list[str]]:
        """The queues that each queue preempts, all of a lower priority."""
        pairs: set[tuple[str, str]] = set()
        for queue, setting in self._preemption.items():
            for role, listed in re.findall(r"(?i)PREEMPT(IVE|ABLE)\s*(?:\[([^]]*)\])?", setting):
                others = [name.partition("+")[0] for name in listed.split()] or self.priorities
                preemptive = role.upper() == "IVE"
                pairs |= {(queue, other) if preemptive else (other, queue) for other in others}
        found: dict[str, list[str]] = {}
        for high, low in sorted(pairs):
            if {high, low} <= self.priorities.keys() and self.priorities[high] > self.priorities[
                low
            ]:
                found.setdefault(high, []).append(low)
        return found

    def _host(self, columns: list[str], words: list[str]) -> None:
        if len(words) < len(columns) - ("RESOURCES" in columns):
            raise InputError(f"expected a cell for each of {len(columns)} columns; use -w")
        name, row = words[0], dict(zip(columns, words, strict=False))
        check_host_name("HOST_NAME", name)
        if "MAX" in row:
            self.batch_hosts[name] = _count(row, "MAX")
            if row.get("STATUS", "ok").lower() not in _OPEN:
                self.closed.add(name)
            if (slots := _count(row, "JL/U")) is not None:
                self._add_limit(f"JL/U {name}", {SLOTS: slots}, per_user=("all",), per_host=(name,))
        elif "NCPUS" not in row:
            raise InputError("expected the column MAX of `bhosts`, or ncpus of `lshosts`")
        elif row.get("SERVER", "").lower() != "no":
            flags = re.findall(r"[^\s()]+", " ".join(words[len(columns) - 1 :]))
            self.facts[name] = _facts(row, flags if "RESOURCES" in row else [])

    def _section(self, kind: str, first: int, lines: Iterator[tuple[int, str]]) -> None:
        body = []
        for number, line in lines:
            if line.lower().split() == ["end", kind.lower()]:
                break
            body.append((number, line))
            if line.lower().split()[0] == "begin":
                raise InputError(f"Begin {kind} has no End {kind}", f"line {first}")
        else:
            raise InputError(f"Begin {kind} has no End {kind}", f"line {first}")
        readers = {"queue": self._queue, "limit": self._limit, "reservationusage": self._method}
        if kind.lower() not in readers:
            self._omissions.name("did not read {} of the configuration", "section", kind)
            return
        for number, settings in _entries(body):
            with placed(f"line {number}"):
                readers[kind.lower()](settings)

    def _queue(self, settings: _Settings) -> None:
        name = settings.get("QUEUE_NAME", "")
        check_name("QUEUE_NAME", name)
        self.priorities[name] = _count(settings, "PRIORITY") or 1
        self._preemption[name] = settings.get("PREEMPTION", "")
        for key, each in _QUEUE_LIMITS.items():
            if (slots := _count(settings, key)) is not None:
                lists = {"queues": (name,), **({each: ("all",)} if each else {})}
                self._add_limit(f"{key} {name}", {SLOTS: slots}, **lists)
        for key in sorted(settings.keys() - _QUEUE_KEYS):
            self._omissions.name("left out {} of queues", "setting", key)

    def _limit(self, settings: _Settings) -> None:
        name = settings.pop("NAME", f"limit{len(self.limits) + 1}")
        pool = settings.get("HOSTS", "").split()
        if pool == ["all"]:
            del settings["HOSTS"]
        elif len(pool) == 1 and "PER_HOST" not in settings:
            settings["PER_HOST"] = settings.pop("HOSTS")
        if unknown := sorted(settings.keys() - {*_LISTS, *_CAPS}):
            self._omissions.name(f"left out {{}} with {unknown[0][:30]}", "limit", name)
            return
        caps: dict[str, int] = {}
        for key in filter(settings.__contains__, _CAPS):
            value = settings[key]
            if key == "SLOTS_PER_PROCESSOR" or value.endswith("%"):
                cap = key + " as a percentage" * value.endswith("%")
                self._omissions.name(f"left out the {cap} of {{}}", "limit", name)
            elif key in ("RESOURCE", "LICENSE"):
                pairs = re.findall(r"\[\s*([^\s,\[\]]+)[\s,]+([0-9]{1,18})\s*\]", value)
                if not pairs or len(pairs) != value.count("["):
                    raise InputError(f"expected pairs such as [lic,4], not {quoted(value)}", key)
                caps |= {resource: int(amount) for resource, amount in pairs}
            elif key.lower() in SIZES:
                with placed(key):
                    caps[key.lower()] = in_megabytes(value, self._unit)
            else:
                caps[SLOTS if key == "SLOTS" else JOBS] = _count(settings, key) or 0
        if caps:
            lists = {key.lower(): _members(settings[key]) for key in _LISTS if key in settings}
            self._add_limit(name, caps, **lists)

    def _add_limit(self, name: str, caps: dict[str, int], **lists: tuple[str, ...]) -> None:
        while name in self._limit_names:
            name = f"{name}.{len(self.limits)}"
        self._limit_names.add(name)
        self.limits.append(Limit(name, tuple(sorted(caps.items())), **lists))

    def _method(self, settings: _Settings) -> None:
        if method := settings.get("METHOD", "").upper():
            if method not in _METHODS:
                raise InputError(f"expected {', '.join(_METHODS)}, not {quoted(method)}", "METHOD")
            self.methods[settings.get("RESOURCE", "")] = _METHODS[method]


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines with their numbers, without comments, and joined where one ends in a backslash."""
    parts: list[str] = []
    for number, line in enumerate((*lines, ""), 1):
        text = line.partition("#")[0].strip()
        parts.append(text.removesuffix("\\"))
        if not text.endswith("\\"):
            if statement := " ".join(parts).strip():
                yield number - len(parts) + 1, statement
            parts = []


def _entries(body: list[tuple[int, str]]) -> Iterator[tuple[int, _Settings]]:
    """A section is one entry of `KEY = value` lines, or a row of keys and an entry in each row."""
    if body and "=" in body[0][1]:
        pairs = (line.partition("=") for _, line in body)
        yield body[0][0], _given((key, value) for key, equals, value in pairs if equals)
        return
    for number, line in body[1:]:
        keys, cells = body[0][1].split(), re.findall(r"\([^()]*\)|\[[^\[\]]*\]|\S+", line)
        if len(cells) != len(keys):
            cause = f"expected a cell for each of {len(keys)} keys, with - for an empty one"
            raise InputError(cause, f"line {number}")
        yield number, _given(zip(keys, cells, strict=True))


def _given(pairs: Iterable[tuple[str, str]]) -> _Settings:
    bare = ((key.strip().upper(), value.strip("() \t")) for key, value in pairs)
    return {key: value for key, value in bare if value not in ("", "-")}


def _members(value: str) -> tuple[str, ...]:
    names = value.split()
    return ("all", *names) if all(name[0] == "~" for name in names) else tuple(names)


def _count(settings: _Settings, key: str) -> int | None:
    value = settings.get(key, "-")
    if value != "-" and not re.fullmatch("[0-9]{1,18}", value):
        raise InputError(f"expected a whole number, not {quoted(value)}", key)
    return None if value == "-" else int(value)


def _facts(row: _Settings, flags: list[str]) -> dict[str, Value]:
    facts: dict[str, Value] = dict.fromkeys(filter(is_resource_name, flags), True)
    facts |= {key.lower(): row[key] for key in ("TYPE", "MODEL") if key in row}
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", row.get("CPUF", "")):
        facts["cpuf"] = float(row["CPUF"])
    if (cpus := _count(row, "NCPUS")) is not None:
        facts[SLOTS] = cpus
    for column, name in ("MAXMEM", MEM), ("MAXSWP", "swp"):
        if row.get(column, "-") != "-":
            with placed(column.lower()):
                facts[name] = megabytes(row[column])
    return facts
