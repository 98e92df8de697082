"""Where the outside scheduler puts a job: on the emptiest hosts, as many tasks on each as fit."""

from bisect import bisect_left
from collections.abc import Iterator

from benchmarks.zoo.selecting import evaluate
from benchmarks.zoo.state import Amounts, Charge, Grant, Job, Message, State


class Placing(State):
    def place(self, job: Job) -> Grant | None:
        if not self.fits(job, Grant()):
            return None
        for choice in job.spec["request"]:
            for hosts in self.host_orders(job):
                if grant := self.place_choice(job, choice, hosts):
                    return grant
        return None

    def host_orders(self, job: Job) -> Iterator[list[str]]:
        """The policy's order. A job that needs several hosts may fit only in another."""
        hosts = [host for host in self.hosts if self.free(host) > 0 and self.usable(job, host)]
        yield (preferred := sorted(hosts, key=self.rank))
        if job.spec["tasks"] > 1:
            yield from (order for order in (preferred[::-1], hosts) if order != preferred)

    def rank(self, host: str) -> int:
        return -self.free(host)

    def free(self, host: str) -> int:
        return self.capacity(host, "slots") - self.used["host", host, "slots"]

    def usable(self, job: Job, host: str) -> bool:
        return self.is_open(host) and not self.excluded(job, host)

    def is_open(self, host: str) -> bool:
        return not self.hosts[host]["closed"]

    def excluded(self, job: Job, host: str) -> bool:
        return self.used["tenants" if job.spec.get("exclusive") else "exclusive", host, "jobs"] > 0

    def selects(self, member: Message, host: str) -> bool:
        if member["select"] is None:
            return True
        about = self.hosts[host]
        attributes = {**self.shared, **about["resources"], **about["facts"], "hname": host}
        return bool(evaluate(member["select"], attributes))

    def place_choice(self, job: Job, choice: list[Message], hosts: list[str]) -> Grant | None:
        grant: Grant | None = Grant()
        for member in choice:
            tasks = member["tasks"] or job.spec["tasks"]
            selected = [host for host in hosts if self.selects(member, host)]
            grant = grant and self.place_member(job, member, tasks, selected, grant)
        return grant

    def place_member(
        self, job: Job, member: Message, tasks: int, hosts: list[str], grant: Grant
    ) -> Grant | None:
        grant = Grant(grant.hosts, _sum(grant.shared, self.shared_needs(member, tasks)))
        if not self.fits(job, grant):
            return None
        left = tasks
        for host in hosts:
            grant, taken = self.take(job, member, tasks, left, host, grant)
            left -= taken
            if self.enough(tasks, left):
                return grant
        return None

    def enough(self, tasks: int, left: int) -> bool:
        return left == 0

    def take(
        self, job: Job, member: Message, tasks: int, left: int, host: str, grant: Grant
    ) -> tuple[Grant, int]:
        """The grant with as many of the tasks that are left as this host can have, and how many."""

        def with_tasks(count: int) -> Grant:
            amounts = _sum(grant.hosts.get(host, {}), self.host_needs(member, tasks, count))
            return Grant({**grant.hosts, host: amounts}, grant.shared)

        sizes = self.sizes(member["span"], left)
        fitting = bisect_left(sizes, True, key=lambda count: not self.fits(job, with_tasks(count)))
        return (with_tasks(sizes[fitting - 1]), sizes[fitting - 1]) if fitting else (grant, 0)

    def sizes(self, span: Message | None, left: int) -> range:
        """The numbers of tasks that the next host may take."""
        match span:
            case {"kind": "hosts"}:
                return range(left, left + 1)
            case {"kind": "ptile", "size": size}:
                return range(min(size, left), min(size, left) + 1)
            case {"kind": "block", "size": size}:
                return range(size, left + 1, size)
        return range(1, left + 1)

    def host_needs(self, member: Message, tasks: int, count: int) -> Amounts:
        uses = (use for use in member["rusage"] if use["name"] not in self.shared)
        return {"slots": count} | {use["name"]: self.share(use, tasks, count) for use in uses}

    def share(self, use: Message, tasks: int, count: int) -> int:
        amount: int = use["amount"]
        if use["per"] == "host":
            return amount
        return count * (amount if use["per"] == "task" else -(-amount // tasks))

    def shared_needs(self, member: Message, tasks: int) -> Amounts:
        return {
            use["name"]: use["amount"] * (tasks if use["per"] == "task" else 1)
            for use in member["rusage"]
            if use["name"] in self.shared
        }

    def fits(self, job: Job, grant: Grant) -> bool:
        return all(map(self.allows, self.charges(job, grant)))

    def allows(self, charge: Charge) -> bool:
        account, amount, cap = charge
        return amount == 0 or self.used[account] + amount <= cap


def _sum(a: Amounts, b: Amounts) -> Amounts:
    return a | {name: a.get(name, 0) + amount for name, amount in b.items() if amount}
