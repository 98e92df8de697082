"""A snapshot, gathered from its `snapshot` line and the lines that follow it."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from harness.jsonl import fields
from harness.jsonl.fields import Fields, checked_by, list_of, one_of
from harness.jsonl.outcomes import read_allocation
from harness.jsonl.reading import UNSTATED, Translator
from xce.core.core import Core
from xce.model.errors import InputError, placed, quoted
from xce.model.fields import amended, fields_of
from xce.model.jobs import MAX_NUMBER, JobId, JobState, job_label, number_of
from xce.model.recordings import JobSnapshot, Snapshot
from xce.model.resources import DEFAULT_QUEUE, Host, Limit, Queue, check_preempts

Named = TypeVar("Named", Host, Queue, Limit)

PARTS = ("host", "queue", "limit", "job")

_state = one_of({state.value: state for state in JobState if state is not JobState.GONE})


class SnapshotDraft:
    """What a later snapshot leaves unstated is as in `known`, the state that the events led to."""

    def __init__(self, line: Fields, translator: Translator, known: Core | None = None) -> None:
        self.round = line.get("round", fields.count, None)
        self._time = line.get("time", translator.time, known.time if known else 0)
        self._known = known.table.jobs if known else {}
        self._shared = line.get("shared", translator.totals, ())
        self._submitted = line.get("submitted", list_of(_range), ())
        self._translator = translator
        self._is_first = known is None
        self._hosts: dict[str, Host] = {}
        self._queues: dict[str, Queue] = {}
        self._limits: dict[str, Limit] = {}
        self._jobs: dict[JobId, JobSnapshot] = {}
        self.parts: dict[str, Callable[[Fields], None]] = dict(
            zip(PARTS, (self._host, self._queue, self._limit, self._job), strict=True)
        )

    def snapshot(self) -> Snapshot:
        default = () if DEFAULT_QUEUE in self._queues else (Queue(DEFAULT_QUEUE),)
        numbers = [(number_of(job), number_of(job) + 1) for job in self._jobs]
        queues = {queue.name: queue for queue in (*default, *self._queues.values())}
        for queue in queues.values():
            with placed(f"queue {quoted(queue.name)}"):
                check_preempts(queue, queues)
        order = self._translator.hosts
        hosts = {order.present[name]: host for name, host in self._hosts.items()}
        return Snapshot(
            tuple(hosts.get(at) or Host(name, (), True) for at, name in enumerate(order.names)),
            tuple(queues.values()),
            tuple(self._limits.values()),
            self._shared,
            tuple(self._jobs[job] for job in sorted(self._jobs)),
            _merged([*self._submitted, *numbers]),
            self.round or 0,
            self._time,
            tuple(at for at in range(len(order.names)) if at not in hosts),
        )

    def _host(self, line: Fields) -> None:
        host = self._translator.host(line)
        order = self._translator.hosts
        if not line.get("removed", fields.flag, False):
            _add(self._hosts, host)
            if self._is_first:
                self._translator.learn_host(host.name)
            elif host.name not in order.present:
                raise InputError("a host that the first snapshot lacks needs an add_host line")
        elif self._is_first:  # a later one knows the empty places from the events
            if host.name in order.present:
                raise InputError("a removed host must come before a present one of its name")
            self._translator.learn_host(host.name)
            order.remove(host.name)

    def _queue(self, line: Fields) -> None:
        given = {f.name: line.get(f.key, checked_by(f.check), f.default) for f in fields_of(Queue)}
        _add(self._queues, Queue(line.need("name", fields.name), **given))

    def _limit(self, line: Fields) -> None:
        _add(self._limits, self._translator.limit(line))

    def _job(self, line: Fields) -> None:
        job, state = line.need("job", fields.job), line.need("state", _state)
        if job in self._jobs:
            raise InputError(f"job {job_label(job)} is in this snapshot twice")
        spec = self._translator.spec(line, number_of(job))
        check_queue(job, spec.queue, self._queues)
        known = self._known.get(job)
        if spec.submit == UNSTATED:
            spec = amended(spec, submit=known.spec.submit if known else self._time)
        if known and (known.state, state) == (JobState.STARTING, JobState.RUN):
            state = JobState.STARTING  # a capture need not have acknowledgements
        allocation = None
        if line.unread.get("hosts"):
            if state is JobState.PEND:
                raise InputError("a pending job cannot have hosts")
            allocation = self._translator.allocation(read_allocation(line))
        line.unread.pop("hosts", None)
        attempt = line.get(
            "attempt", fields.count, known.attempt if known else int(state is not JobState.PEND)
        )
        self._jobs[job] = JobSnapshot(job, spec, state, attempt, allocation)


def check_queue(job: JobId, name: str, queues: Collection[str]) -> None:
    if name != DEFAULT_QUEUE and name not in queues:
        cause = f"unknown queue {quoted(name)}; it needs a queue line first"
        raise InputError(cause, "queue").within(f"job {job_label(job)}")


def _merged(ranges: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """The same numbers, as ascending [from, to) ranges that do not touch."""
    joined: list[tuple[int, int]] = []
    for first, end in sorted(ranges):
        if joined and first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((first, end))
    return tuple(joined)


def _add(table: dict[str, Named], entry: Named) -> None:
    if table.setdefault(entry.name, entry) is not entry:
        raise InputError(f"{quoted(entry.name)} is in this snapshot twice", "name")


def _range(value: object) -> tuple[int, int]:
    match list_of(fields.count)(value):
        case first, last if first <= last <= MAX_NUMBER:
            return first, last + 1
    raise InputError("expected ranges of job numbers, such as [[1, 40], [45, 45]]")
