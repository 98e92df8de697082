"""Amounts, hosts, jobs and outcomes as the debugger words them."""

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import assert_never

from xce.model.decisions import Allocation, Cause, CauseKind, Outcome, Preemption, Reason, Share
from xce.model.events import ClusterEvent, Event
from xce.model.fields import Kind
from xce.model.formatting import (
    cause_text,
    count_text,
    event_text,
    event_verb,
    first_of,
    hosts_text,
    jobs_text,
    outcome_text,
)
from xce.model.hostsets import HostSet, Planes, groups_of, names_of
from xce.model.jobs import JOB_FIELDS, JobId, JobSpec, job_id
from xce.model.observations import Observation
from xce.model.plain import Held, PlainAllocation, PlainCause, PlainReason
from xce.model.recordings import RecordedRound
from xce.model.resources import MEM, SLOTS, Amounts
from xce.model.resreq import Request
from xce.workload.request_text import request_text

KILOBYTES = {"k": 1, "m": 1 << 10, "g": 1 << 20, "t": 1 << 30}
UNITS = ("auto", "kb", "mb", "gb", "tb")
UNAVAILABLE = "unavailable"
RULED_OUT = CauseKind.HOST_CLOSED, CauseKind.NOT_SELECTED
UNTRIED = CauseKind.WAITING, CauseKind.THROTTLED, CauseKind.QUEUE_CLOSED

_OF_HOSTS = *RULED_OUT, CauseKind.EXCLUSIVE
_TOLD_APART = "number", "array", "submit", "tasks", "min_tasks", "request", "priority"
_LESSER_CAUSES = *RULED_OUT, CauseKind.TOO_FEW_HOSTS
_RUNS_SHOWN = 6
_CAUSES_SHOWN = 12
_REQUEST_CHARACTERS = 200


class Style:
    def __init__(self) -> None:
        self.units = "auto"
        self.lines = 200  # the budget of a trace or a listing
        self._names: Sequence[str] = ()
        self.host_runs = lru_cache(256)(self._host_runs)

    def learn_hosts(self, names: Sequence[str]) -> None:
        """Hosts are only ever added, so the longest list names the masks of every round."""
        if len(names) > len(self._names):
            self._names = names
            self.host_runs.cache_clear()

    @property
    def every_host(self) -> HostSet:
        return (1 << len(self._names)) - 1

    def amount(self, resource: str, amount: int) -> str:
        if resource != MEM or not amount:
            return str(amount)
        kilobytes, unit = abs(amount) << 10, self.units[0]
        if self.units == "auto":  # the largest unit in which two decimals are exact
            unit = next(u for u in "tgm" if u == "m" or _is_round(kilobytes, KILOBYTES[u]))
        whole, rest = divmod(kilobytes, KILOBYTES[unit])
        # Enough decimals that amounts one megabyte apart never read the same.
        digits = 7 if unit == "t" else 4
        decimals = f".{rest * 10**digits // KILOBYTES[unit]:0{digits}}".rstrip("0").rstrip(".")
        return f"{'-' * (amount < 0)}{whole}{decimals}{unit.upper()}"

    def amounts(self, amounts: Iterable[tuple[str, int]]) -> str:
        return ",".join(f"{name}={self.amount(name, amount)}" for name, amount in amounts)

    def hosts(self, hosts: HostSet, most_runs: int = _RUNS_SHOWN) -> str:
        """Folded names, cut short if they are many."""
        runs = self.host_runs(hosts)
        if len(runs) <= most_runs:
            return " ".join(runs)
        return f"{' '.join(runs[:most_runs])} ... ({hosts.bit_count():,} hosts)"

    def is_among(self, name: str, hosts: HostSet) -> bool:
        return name in names_of(hosts, self._names)

    def share(self, share: Share) -> str:
        return self.amounts(amounts_of(share))

    def placement(self, allocation: Allocation) -> str:
        return self.outcome(allocation).removeprefix("DISPATCH ")

    def causes(self, causes: Sequence[Cause]) -> str:
        return self.outcome(Reason(tuple(causes))).removeprefix("PEND ")

    def outcome(self, outcome: Outcome | str) -> str:
        """Hosts go to the shared renderer already folded, since they can be very many."""
        match outcome:
            case str():
                return f"NO DECISION: {outcome}"
            case Allocation(shares, shared):
                hosts = {self.hosts(s.hosts): dict(amounts_of(s)) for s in in_host_order(shares)}
                return outcome_text(PlainAllocation(hosts, dict(shared)), self._held, _RUNS_SHOWN)
            case Reason(causes):
                plain = tuple(_plain_cause(cause, self.hosts(cause.hosts)) for cause in causes)
                return outcome_text(PlainReason(plain), most=_CAUSES_SHOWN)
            case Preemption():
                return outcome_text(outcome)
            case _:
                assert_never(outcome)

    def _held(self, held: Held) -> str:
        return self.amounts((name, int(amount)) for name, amount in held.items())

    def _host_runs(self, hosts: HostSet) -> list[str]:
        return hosts_text(names_of(hosts, self._names)).split()


class Page:
    """At most so many lines, of which the last counts any that are left out."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._lines: list[str] = []
        self._count = 0

    def add(self, depth: int, line: str) -> None:
        self.add_many(depth, (line,), 1)

    def add_many(self, depth: int, lines: Iterable[str], count: int) -> None:
        """Those of the `count` lines that there is no room for are never worded."""
        room = self._budget - len(self._lines)
        self._lines += ("  " * depth + line for line in islice(lines, room))
        self._count += count

    def finished(self) -> list[str]:
        if self._count <= self._budget:
            return self._lines
        return [*self._lines[:-1], left_out(self._count - self._budget + 1)]


def within(budget: int, lines: Iterable[str]) -> list[str]:
    page, every = Page(budget), list(lines)
    page.add_many(0, every, len(every))
    return page.finished()


def left_out(lines: int) -> str:
    return f"  ... {count_text(lines, 'line')} left out (see `set lines`)"


def alike_hosts(hosts: HostSet, amounts: Iterable[Planes]) -> list[HostSet]:
    """The hosts, split into those that agree in all of these amounts, in the configured order."""
    groups = groups_of([plane & hosts for plane in (*chain(*amounts), hosts)])
    return sorted((alike for _, alike in groups), key=first_host)


def first_host(hosts: HostSet) -> int:
    return (hosts & -hosts).bit_length() - 1


def cause_on(cause: Cause, hosts: str) -> str:
    return cause_text(_plain_cause(cause, hosts))


def blockers_text(reason: Reason) -> str:
    """What a job lacks, without the hosts, which change from round to round."""
    causes = [cause for cause in reason.causes if cause.kind not in _LESSER_CAUSES] or reason.causes
    texts = dict.fromkeys(
        "hosts " * (cause.kind in _OF_HOSTS) + cause_text(PlainCause(cause.kind, cause.name))
        for cause in sorted(causes, key=lambda cause: (cause.kind, cause.name))
    )
    return "; ".join(first_of(texts, len(texts), _CAUSES_SHOWN))


def rounds_text(first: Observation | RecordedRound, last: Observation | RecordedRound) -> str:
    times = f"{first.time}" if first.time == last.time else f"{first.time}-{last.time}"
    rounds = f"round {first.round}" if first is last else f"rounds {first.round}-{last.round}"
    return f"{rounds} (time {times})"


def unavailable_text(unaccounted: Sequence[JobId]) -> str:
    return f"usage is {UNAVAILABLE}: the recording has no allocation for {jobs_brief(unaccounted)}"


def _plain_cause(cause: Cause, hosts: str) -> PlainCause:
    return PlainCause(cause.kind, cause.name, (hosts,) if hosts else (), *cause[3:])


def subject(kind: CauseKind, name: str, resource: str) -> str:
    """What a check is of: `mem`, `shared lic` or `slots under limit=fair/u=ann`."""
    if kind in (CauseKind.LIMIT, CauseKind.HOST_LIMIT):
        return f"{resource} under {name}"
    return f"shared {name}" if kind is CauseKind.SHARED else name


def path_text(choice: int, member: int) -> str:
    return " ".join([f"choice {choice}"] * bool(choice) + [f"member {member}"] * bool(member))


def jobs_brief(jobs: Sequence[JobId]) -> str:
    """Folded ids, with their count if they are many."""
    text = jobs_text(sorted(jobs))
    if len(text) > 60:
        text = text[: max(text.rfind(" ", 0, 50), text.rfind(",", 0, 50)) + 1] + "..."
    return f"{text} ({len(jobs):,} jobs)" if len(jobs) > _RUNS_SHOWN else text


def events_text(arrived: Iterable[Event]) -> str:
    """A round's events on one line. Those about jobs are gathered by kind, out of their order."""
    jobs: dict[str, set[JobId]] = {}
    others = []
    for event in arrived:
        if isinstance(event, ClusterEvent):
            others.append(event_text(event))
        else:
            named = event.ids() if isinstance(event, JobSpec) else [event.job]
            jobs.setdefault(event_verb(event), set()).update(named)
    told = [f"{verb} {jobs_brief(list(named))}" for verb, named in jobs.items()]
    return "; ".join([*told, *first_of(others, len(others), _RUNS_SHOWN)])


def demand_text(tasks: int, request: Request) -> str:
    text = request_text(request)
    if len(text) > _REQUEST_CHARACTERS:
        text = f"{text[:_REQUEST_CHARACTERS]}... ({len(text):,} characters)"
    return ", ".join(filter(None, (count_text(tasks, "task"), text)))


def owner_text(spec: JobSpec) -> str:
    """The job's names, and each of its settings that has no line of its own."""
    names = (f"{f.key} {getattr(spec, f.name)}" for f in JOB_FIELDS if f.kind is Kind.NAME)
    return ", ".join([*names, *settings_of(spec)])


def settings_of(spec: JobSpec, told_apart: Container[str] = _TOLD_APART) -> list[str]:
    """Its other fields, where they are not the default: `run_limit 60`, `after jobs 3-4`."""
    texts = []
    for field in JOB_FIELDS:
        value = getattr(spec, field.name)
        if value != field.default and field.kind is not Kind.NAME and field.name not in told_apart:
            if field.kind is Kind.JOBS:
                value = jobs_brief([job_id(number) for number in value])
            texts.append(field.key if value is True else f"{field.key} {value}")
    return texts


def amounts_of(share: Share) -> Amounts:
    """What each of its hosts gives."""
    return (SLOTS, share.tasks), *share.resources


def in_host_order(shares: Iterable[Share]) -> list[Share]:
    return sorted(shares, key=lambda share: first_host(share.hosts))


def _is_round(kilobytes: int, unit: int) -> bool:
    return kilobytes >= unit and kilobytes * 4 % unit == 0
