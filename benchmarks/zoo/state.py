"""What the outside scheduler knows (its cluster, jobs and counters), and how it saves that."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Any

Message = dict[str, Any]
Amounts = dict[str, int]
Account = tuple[str, str, str]  # its kind, whose it is, and the resource
Charge = tuple[Account, int, float]  # an amount, and the most that the account may hold


@dataclass
class Grant:
    hosts: dict[str, Amounts] = field(default_factory=dict)
    shared: Amounts = field(default_factory=dict)


@dataclass(eq=False)
class Job:
    id: int | str
    spec: Message  # its `submit` line, as last modified
    arrival: int
    state: str = "PEND"
    attempt: int = 0
    asleep: bool = False  # it did not fit, and nothing has changed since
    planned: bool = False  # for a policy that starts jobs late
    grant: Grant = field(default_factory=Grant)
    charged: list[Charge] = field(default_factory=list)


class State:
    def __init__(self) -> None:
        self.hosts: dict[str, Message] = {}
        self.queues: dict[str, Message] = {}
        self.limits: list[Message] = []
        self.shared: Amounts = {}
        self.jobs: dict[int | str, Job] = {}
        self.submitted: list[int] = []
        self.arrivals = 0
        self.used: Counter[Account] = Counter()

    def running(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.state != "PEND"]

    def charges(self, job: Job, grant: Grant) -> Iterator[Charge]:
        """Everything that a job on this grant counts towards."""
        for host, amounts in grant.hosts.items():
            for name, amount in amounts.items():
                yield ("host", host, name), amount, self.capacity(host, name)
            yield ("tenants", host, "jobs"), 1, inf
            if job.spec.get("exclusive"):
                yield ("exclusive", host, "jobs"), 1, inf
        for name, amount in grant.shared.items():
            yield ("shared", "", name), amount, self.shared.get(name, 0)
        if job.spec.get("throttle"):
            yield ("array", str(job.spec["job"]), "jobs"), 1, inf
        for limit in self.limits_on(job):
            yield from self.limit_charges(limit, job, grant)

    def capacity(self, host: str, name: str) -> int:
        return int(self.hosts[host]["resources"].get(name, 0))

    def limits_on(self, job: Job) -> list[Message]:
        return [
            limit
            for limit in self.limits
            if all(
                self.listed(job.spec[key], limit.get(f"{key}s") or limit.get(f"per_{key}"))
                for key in ("user", "queue", "project")
            )
        ]

    def listed(self, name: str, names: list[str] | None) -> bool:
        return not names or (f"~{name}" not in names and (name in names or "all" in names))

    def instance(self, limit: Message, job: Job) -> str:
        own = [job.spec[key] for key in ("user", "queue", "project") if limit.get(f"per_{key}")]
        return repr([limit["name"], *own])

    def limit_charges(self, limit: Message, job: Job, grant: Grant) -> Iterator[Charge]:
        instance = self.instance(limit, job)
        if limit.get("per_host"):
            kind = "host-limit"
            scopes = {
                instance + host: [amounts]
                for host, amounts in grant.hosts.items()
                if self.listed(host, limit["per_host"])
            }
        else:
            kind, scopes = "limit", {instance: [*grant.hosts.values(), grant.shared]}
        for whose, parts in scopes.items():
            for name, cap in limit["max"].items():
                amount = 1 if name == "jobs" else sum(part.get(name, 0) for part in parts)
                yield (kind, whose, name), amount, cap

    def charge(self, job: Job) -> None:
        job.charged = list(self.charges(job, job.grant))
        for account, amount, _ in job.charged:
            self.used[account] += amount

    def refund(self, job: Job) -> None:
        for account, amount, _ in job.charged:
            self.used[account] -= amount
        job.charged = []

    def restart(self) -> None:
        saved = json.dumps(self.save())
        State.__init__(self)
        self.load(json.loads(saved))

    def save(self) -> Message:
        """The counters are not saved. They are rebuilt from the running jobs."""
        kept = ("hosts", "queues", "limits", "shared", "submitted", "arrivals")
        jobs = [
            {**vars(job), "grant": vars(job.grant), "charged": []} for job in self.jobs.values()
        ]
        return {key: getattr(self, key) for key in kept} | {"jobs": jobs}

    def load(self, saved: Message) -> None:
        vars(self).update(saved)
        self.jobs = {
            job["id"]: Job(**job | {"grant": Grant(**job["grant"])}) for job in saved["jobs"]
        }
        for job in self.running():
            self.charge(job)
