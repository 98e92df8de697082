"""The target protocol, spoken in the place of Flux's job manager and Fluxion's queue manager."""

import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from attrs import define, frozen

from harness.adapters.fluxion import formats
from harness.adapters.fluxion.formats import Node
from harness.adapters.fluxion.module import Grant, Module, Settings, Unsatisfiable
from harness.adapters.fluxion.query import Complaint

Message = dict[str, Any]
_Answer = TypeVar("_Answer")

# Arrays, priorities and the like would test only this file's queue. Queues change nothing here, but
# nearly every log has them.
FEATURES = (
    *("parallel", "queues", "zero-runtime", "no-runtime", "run-limit", "exclusive", "select"),
    *("rusage", "rusage-per", "span-hosts", "span-ptile", "span-block"),
    *("kill", "close-host", "remove-host", "restart", "work-conserving"),
)

# The second waits for the next round's events, so that it meets jobs that are partly released.
_RELOAD, _RELOAD_IN_HOUSEKEEPING = "reload", "reload-in-housekeeping"

_MOST_VERTICES = 1_000_000  # each node, core and GPU is one


def hello(settings: Settings) -> Message:
    policy = settings.match_policy
    # These try nodes in an order that follows the history of allocations, which a reload forgets.
    stops_early = policy.startswith("first") or "stop_on_1_matches=true" in policy
    reserves = bool(settings.reservation_depth)
    features = [name for name in FEATURES if not (reserves and name == "work-conserving")]
    return {
        "drivers": ["live"],
        "requests": "parsed",
        "resources": ["gpu"],
        "features": features + ["add-host"] * settings.grow,
        "observations": ["res_in_use", *["reserves"] * (reserves and not stops_early)],
        "restarts": [_RELOAD, _RELOAD_IN_HOUSEKEEPING],
        "placement": "free" if stops_early else "fixed",
    }


class _TooLarge(Exception):
    pass


@frozen
class Fluxion:
    settings: Settings

    def live(self, messages: Iterator[Message], recording: Path) -> Iterator[Message]:
        run = Run(self.settings, recording.parent)
        try:
            while (message := next(messages))["type"] in ("snapshot", "host", "queue"):
                if message["type"] == "host":
                    run.begin_with(message)
            run.reload()
            for line in chain([message], messages):
                yield from run.handle(line)
        except _TooLarge:
            reason = f"a resource graph has at most {_MOST_VERTICES:,} nodes, cores and GPUs"
            yield {"type": "inconclusive", "reason": reason}
        finally:
            run.module.query.stop()
            if place := self.settings.keep:
                place.mkdir(parents=True, exist_ok=True)
                with open(tempfile.mkstemp(".sh", time.strftime("%H%M%S-"), place)[0], "w") as kept:
                    kept.write(run.module.query.script())


@define
class _Job:
    submit: Message
    hosts: set[str] | None  # that its select accepts
    jobspecs: list[str] | None = None  # their files, once written for the nodes that there are
    attempt: int = 0
    grant: Grant | None = None


class Run:
    """One workload. Every pending job is tried, in the order of submission."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self.settings, self.module = settings, Module(settings, folder)
        self._nodes: dict[str, Node] = {}  # by host, of those that are present
        self._hosts: dict[int, str] = {}  # their names, by rank
        self._reports_reserves = "reserves" in hello(settings)["observations"]
        self._jobs: dict[int, _Job] = {}
        self._submitted: set[int] = set()
        self._ending: list[Grant] = []  # each still holds its last rank
        self._blocked: set[str] = set()  # jobspecs that have failed since anything was freed
        self._rejected: dict[str, str] = {}  # as unsatisfiable in this inventory, and when
        self._errors: list[str] = []
        self._is_spoilt = self._is_reload_due = False

    def begin_with(self, host: Message) -> None:
        if node := self._new_node(host):
            self.module.list_node(node)
            if host["closed"]:
                self.module.down.add(node)

    def reload(self) -> None:
        self._blocked.clear()
        self._is_spoilt = self._is_reload_due = False
        if self.module.nodes:
            self._tell(self.module.load)

    def handle(self, message: Message) -> Iterator[Message]:
        module, jobs = self.module, self._jobs
        match message:
            case {"type": "submit", "job": number} if number not in self._submitted:
                self._submitted.add(number)
                hosts = message["request"][0][0]["hosts"]
                jobs[number] = _Job(message, None if hosts is None else set(hosts))
            case {"type": "finish", "job": number, "attempt": attempt} if number in jobs:
                if (grant := jobs[number].grant) and jobs[number].attempt == attempt:
                    del jobs[number]
                    self._release(grant)
            case {"type": "kill", "job": number} if number in jobs:
                self._cancel(jobs.pop(number).grant)
            case {"type": "close_host" | "open_host" as kind, "name": name} if name in self._nodes:
                self._blocked.clear()
                self._tell(module.mark, self._nodes[name], kind == "close_host")
            case {"type": "add_host", "name": name} if name not in self._nodes:
                self._add(message)
            case {"type": "remove_host", "name": name} if name in self._nodes:
                self._lose(self._nodes.pop(name))
            case {"type": "restart", "how": how} if how == _RELOAD_IN_HOUSEKEEPING:
                self._is_reload_due = True
            case {"type": "restart"}:
                self.reload()
            case {"type": "round"}:
                yield from self._round(message)

    def _tell(self, request: Callable[..., _Answer], *arguments: object) -> _Answer | None:
        """A complaint is a finding. What follows from it is not, so the round then reloads."""
        try:
            return request(*arguments)
        except Complaint as complaint:
            if not self._is_spoilt:
                self._errors.append(str(complaint))
            self._is_spoilt = True
            return None

    def _new_node(self, host: Message) -> Node | None:
        """Rank 0 runs Flux itself and cannot be lost, so it is left out, as sites leave it."""
        nodes, has, size = self.module.nodes, host["resources"], self.settings.rack_size
        if not has.get("slots"):
            return None
        node = Node(len(nodes) + 1, has["slots"], has.get("gpu", 0), size and len(nodes) // size)
        if self.module.vertices + node.cores + node.gpus >= _MOST_VERTICES:
            raise _TooLarge
        self._nodes[host["name"]], self._hosts[node.rank] = node, host["name"]
        return node

    def _add(self, host: Message) -> None:
        if not (node := self._new_node(host)):
            return
        for job in self._jobs.values():
            job.jobspecs = None
            if job.hosts is not None:
                job.hosts.discard(host["name"])
                if job.submit["request"][0][0]["select"] in host["accepted_by"]:
                    job.hosts.add(host["name"])
        self._blocked.clear()
        self._rejected.clear()
        self._tell(self.module.grow, node)
        self._tell(self.module.mark, node, host["closed"])

    def _lose(self, node: Node) -> None:
        """The graph shrinks at once. Its jobs fail later, and are submitted again."""
        self._end_housekeeping()
        del self._hosts[node.rank]
        self._tell(self.module.shrink, node)
        for job in self._jobs.values():
            if job.grant and node.rank in job.grant.ranks:
                self._cancel(job.grant)
                job.grant = None

    def _release(self, grant: Grant) -> None:
        """Rank by rank, as after housekeeping. Jobs are matched before the last one is free."""
        *early, _ = grant.ranks
        for rank in early:
            self._blocked.clear()
            self._tell(self.module.release, grant, rank)
        if early:
            self._ending.append(grant)
        else:
            self._cancel(grant)

    def _end_housekeeping(self) -> None:
        while self._ending:
            self._cancel(self._ending.pop(0))

    def _cancel(self, grant: Grant | None) -> None:
        if grant:
            self._blocked.clear()
            self._tell(self.module.cancel, grant)

    def _round(self, line: Message) -> Iterator[Message]:
        if self._is_reload_due:
            self.reload()
        if self._ending:
            yield from (decision for decision in self._pass() if decision["type"] == "dispatch")
            self._end_housekeeping()
        if self._is_spoilt:
            self.reload()
        yield from self._pass()
        if self._is_spoilt:
            self.reload()
            yield from self._pass()
        in_use = self._tell(self.module.allocated) or {}
        errors, self._errors = self._errors, []
        yield {
            "type": "observation",
            "round": line["round"],
            "time": line["time"],
            "res_in_use": self._by_host(in_use),
            "errors": errors[:1],  # so that a case shrinks to one bug
        }

    def _pass(self) -> Iterator[Message]:
        """Reservations last for one pass, as the queue manager's do."""
        reserved: dict[int, Grant] = {}
        for number, job in self._jobs.items():
            may_reserve = len(reserved) < self.settings.reservation_depth
            if job.grant or not (grant := self._match(job, may_reserve)):
                continue
            if grant.start:
                reserved[number] = grant
                continue
            job.grant, job.attempt = grant, job.attempt + 1
            hosts = self._by_host(formats.by_rank(grant.resources))
            yield {"type": "dispatch", "job": number, "hosts": hosts}
        for number, grant in reserved.items():
            self._cancel(grant)
            if self._reports_reserves and not self._is_spoilt:
                hosts = self._by_host(formats.by_rank(grant.resources))
                yield {"type": "reserve", "job": number, "start": grant.start, "hosts": hosts}

    def _match(self, job: _Job, may_reserve: bool) -> Grant | None:
        if job.jobspecs is None:
            job.jobspecs = self._jobspecs(job)
        for jobspec in job.jobspecs:
            if jobspec in self._blocked or self._is_spoilt:
                continue
            try:
                if grant := self._tell(self.module.match, jobspec, may_reserve):
                    # Flux would have failed the job. It is kept, to see if that was right.
                    if when := self._rejected.pop(jobspec, None):
                        self._errors.append(f"match: it meets what it called unsatisfiable {when}")
                    return grant
            except Unsatisfiable as rejection:
                self._rejected.setdefault(jobspec, str(rejection))
            self._blocked.add(jobspec)
        return None

    def _jobspecs(self, job: _Job) -> list[str]:
        """None for a job that Flux would refuse to take: it names no rank, or an unknown type."""
        nodes, ranks = self.module.nodes, None
        if job.hosts is not None:
            ranks = sorted(self._nodes[host].rank for host in job.hosts & self._nodes.keys())
        wants_gpus = any(usage["amount"] for usage in job.submit["request"][0][0]["rusage"])
        if not nodes or ranks == [] or (wants_gpus and not any(node.gpus for node in nodes)):
            return []
        return [self.module.query.file("job", each) for each in formats.jobspecs(job.submit, ranks)]

    def _by_host(self, by_rank: dict[int, dict[str, str]]) -> dict[str, dict[str, int]]:
        return {
            self._hosts.get(rank, f"lost rank {rank}"): formats.amounts(children)
            for rank, children in by_rank.items()
        }
