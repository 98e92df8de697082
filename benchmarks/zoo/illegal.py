"""Faults that start a job which must not start, or not there, or not with so little."""

from collections.abc import Iterator

from benchmarks.zoo.scheduler import Scheduler
from benchmarks.zoo.state import Amounts, Charge, Grant, Job, Message

# Jobs that are not pending


class KillMissesPending(Scheduler):
    """A kill is a signal to the job's hosts, so a job that has none stays queued."""

    def apply_to(self, job: Job, message: Message) -> None:
        if (self.event, job.state) != ("kill", "PEND"):
            super().apply_to(job, message)


class KillLostWhileStarting(Scheduler):
    def apply_to(self, job: Job, message: Message) -> None:
        if (self.event, job.state) != ("kill", "STARTING"):
            super().apply_to(job, message)


class KillTakesOneElement(Scheduler):
    def named(self, label: int | str) -> list[Job]:
        return super().named(label)[: 1 if self.event == "kill" else None]


class KillLostMidRound(Scheduler):
    def apply(self, message: Message) -> None:
        if not (message["type"] == "kill" and message.get("mid_round")):
            super().apply(message)


class RepeatedSubmitRunsAgain(Scheduler):
    def is_repeat(self, number: int) -> bool:
        return bool(self.named(number))


class StaleAttemptApplies(Scheduler):
    def is_current(self, job: Job, message: Message) -> bool:
        return True


# Hosts and queues


class RemovedHostStays(Scheduler):
    def remove_host(self, name: str) -> None:
        host = self.hosts[name]
        super().remove_host(name)
        self.hosts[name] = host


class RemovalSeesOnlyHeadHost(Scheduler):
    """A parallel job that loses any host but its first runs on."""

    def remove_host(self, name: str) -> None:
        for job in self.running():
            if name != next(iter(job.grant.hosts), name):
                job.grant.hosts.pop(name, None)
        super().remove_host(name)


class BusyHostNeverCloses(Scheduler):
    def administer(self, name: str, message: Message) -> None:
        if self.event != "close_host" or not self.used["tenants", name, "jobs"]:
            super().administer(name, message)


class UpdateReopensHost(Scheduler):
    def update_host(self, host: Message, message: Message) -> None:
        super().update_host(host, message)
        host["closed"] = False


class AddedHostIsAlwaysOpen(Scheduler):
    def administer(self, name: str, message: Message) -> None:
        super().administer(
            name, message | {"closed": False} if self.event == "add_host" else message
        )


class RequeuedSkipsClosedQueue(Scheduler):
    def queue_is_open(self, job: Job) -> bool:
        return job.attempt > 0 or super().queue_is_open(job)


class QueueCheckedOnlyAtSubmit(Scheduler):
    def submit(self, message: Message) -> None:
        super().submit(message | {"admitted": not self.queues[message["queue"]]["closed"]})

    def queue_is_open(self, job: Job) -> bool:
        return job.spec["admitted"] or super().queue_is_open(job)


# Requests


class StartsOneTaskShort(Scheduler):
    def enough(self, tasks: int, left: int) -> bool:
        return left <= (tasks > 2)


class ModifyKeepsTasks(Scheduler):
    def modify(self, job: Job, message: Message) -> None:
        super().modify(job, message | {"tasks": None})


class ModifyKeepsRequest(Scheduler):
    def modify(self, job: Job, message: Message) -> None:
        super().modify(job, message | {"request": None})


class SelectCacheOutlivesUpdate(Scheduler):
    def selects(self, member: Message, host: str) -> bool:
        return bool(member.setdefault("cache", {}).setdefault(host, super().selects(member, host)))


class MembersShareFirstSelect(Scheduler):
    def place_choice(self, job: Job, choice: list[Message], hosts: list[str]) -> Grant | None:
        members = [member | {"select": choice[0]["select"]} for member in choice]
        return super().place_choice(job, members, hosts)


class SelectOnlyOnHeadHost(Scheduler):
    def place_choice(self, job: Job, choice: list[Message], hosts: list[str]) -> Grant | None:
        if len(choice) == 1 and hosts and self.selects(choice[0], hosts[0]):
            choice = [choice[0] | {"select": None}]
        return super().place_choice(job, choice, hosts)


class OneHostSpills(Scheduler):
    def sizes(self, span: Message | None, left: int) -> range:
        return super().sizes(None if span and span["kind"] == "hosts" else span, left)


class PtileIsAMinimum(Scheduler):
    def sizes(self, span: Message | None, left: int) -> range:
        sizes = super().sizes(span, left)
        return range(sizes.start, left + 1) if span and span["kind"] == "ptile" else sizes


class BlocksAreSplit(Scheduler):
    def sizes(self, span: Message | None, left: int) -> range:
        sizes = super().sizes(span, left)
        return range(min(sizes.start, left), sizes.stop)


class PerTaskTakenOnce(Scheduler):
    def share(self, use: Message, tasks: int, count: int) -> int:
        return super().share(use, tasks, 1 if use["per"] == "task" else count)


class PerJobRoundsDown(Scheduler):
    def share(self, use: Message, tasks: int, count: int) -> int:
        if use["per"] == "job":
            return int(use["amount"] // tasks * count)
        return super().share(use, tasks, count)


class OneLicenceForAllTasks(Scheduler):
    def shared_needs(self, member: Message, tasks: int) -> Amounts:
        return super().shared_needs(member, 1)


class FallbackKeepsFirstRusage(Scheduler):
    def place_choice(self, job: Job, choice: list[Message], hosts: list[str]) -> Grant | None:
        if choice is not (first := job.spec["request"][0]):
            choice = [member | {"rusage": first[0]["rusage"]} for member in choice]
        return super().place_choice(job, choice, hosts)


# Capacity and limits


class _ChecksBeforeAdding(Scheduler):
    kind = ""

    def allows(self, charge: Charge) -> bool:
        account, amount, cap = charge
        return super().allows((account, min(amount, 1), cap) if account[0] == self.kind else charge)


class LastLicenceServesAnyNeed(_ChecksBeforeAdding):
    kind = "shared"


class LimitCheckedBeforeAdding(_ChecksBeforeAdding):
    kind = "limit"


class HostLimitCheckedBeforeAdding(_ChecksBeforeAdding):
    kind = "host-limit"


class HostsNeverShrink(Scheduler):
    def update_host(self, host: Message, message: Message) -> None:
        old, new = host["resources"], message.get("resources") or {}
        grown = {name: max(amount, old.get(name, 0)) for name, amount in new.items()}
        super().update_host(host, message | {"resources": grown})


class ForcedStartIsNotCharged(Scheduler):
    def charge(self, job: Job) -> None:
        if self.event != "force":
            super().charge(job)


class OnlyFirstLimitApplies(Scheduler):
    def limits_on(self, job: Job) -> list[Message]:
        return super().limits_on(job)[:1]


class PooledLimitIsPerUser(Scheduler):
    def instance(self, limit: Message, job: Job) -> str:
        return super().instance(limit | {"per_user": ["all"]}, job)


class NewLimitsMissRunningJobs(Scheduler):
    def reconfigure(self, message: Message) -> None:
        super().reconfigure(message)
        if message.get("limits") is not None:
            for job in self.running():
                self.refund(job)
                limits, self.limits = self.limits, []
                self.charge(job)
                self.limits = limits


class HostLimitOnlyOnHeadHost(Scheduler):
    def limit_charges(self, limit: Message, job: Job, grant: Grant) -> Iterator[Charge]:
        head = Grant(dict(list(grant.hosts.items())[:1]))
        return super().limit_charges(limit, job, head if limit.get("per_host") else grant)


# Exclusivity, throttles, dependencies and preemption


class OthersJoinExclusiveJob(Scheduler):
    def excluded(self, job: Job, host: str) -> bool:
        return bool(job.spec.get("exclusive")) and super().excluded(job, host)


class ExclusiveJobJoinsOthers(Scheduler):
    def excluded(self, job: Job, host: str) -> bool:
        return self.used["exclusive", host, "jobs"] > 0


class ThrottleMissesStarting(Scheduler):
    def throttled(self, job: Job) -> bool:
        running = sum(other.state == "RUN" for other in self.named(job.spec["job"]))
        return bool(job.spec.get("throttle") and running >= job.spec["throttle"])


class RequeuedSkipsThrottle(Scheduler):
    def throttled(self, job: Job) -> bool:
        return job.attempt == 0 and super().throttled(job)


class AnyDependencyWillDo(Scheduler):
    def waits(self, job: Job) -> bool:
        return super().waits(job) and not any(map(self.is_gone, job.spec["after"]))


class UnsubmittedCountsAsGone(Scheduler):
    def is_gone(self, number: int) -> bool:
        return not self.named(number)


class ArrayIsGoneWhenNoneRuns(Scheduler):
    def is_gone(self, number: int) -> bool:
        left = self.named(number)
        return super().is_gone(number) or (
            bool(left)
            and len(left) < len(left[0].spec.get("array") or ())
            and all(job.state == "PEND" for job in left)
        )


class PreemptsInVain(Scheduler):
    def victims(self, job: Job) -> list[Job]:
        return super().victims(job) or self.candidates(job)


class VictimsChosenBySlotsAlone(Scheduler):
    def victims(self, job: Job) -> list[Job]:
        short = job.spec["tasks"] - sum(map(self.free, self.hosts))
        for count, victim in enumerate(candidates := self.candidates(job), 1):
            short -= sum(amounts["slots"] for amounts in victim.grant.hosts.values())
            if short <= 0:
                return candidates[:count]
        return []
