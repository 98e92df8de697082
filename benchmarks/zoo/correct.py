"""Four policies that are legal, make progress and survive a restart: none may be accused."""

from collections.abc import Iterator

from benchmarks.zoo.scheduler import FEATURES, Scheduler
from benchmarks.zoo.state import Grant, Job, Message


class Restartable(Scheduler):
    features: tuple[str, ...] = (*FEATURES, "restart")


class Blocking(Restartable):
    """Strictly first come, first served: nothing passes an eligible job that does not fit."""

    observations: tuple[str, ...] = (*Scheduler.observations, "pends", "states", "state")

    def order(self, job: Job) -> tuple[int, ...]:
        return (job.arrival,)

    def schedule(self) -> Iterator[Message]:
        for job in self.pending():
            yield from self.attempt(job)
            if job.state == "PEND" and self.eligible(job):
                return


class BestFit(Restartable):
    """The widest job first, on the fullest hosts, until nothing more fits."""

    features = (*Restartable.features, "work-conserving")
    drivers = ("live",)

    def order(self, job: Job) -> tuple[int, ...]:
        return -job.spec["tasks"], job.arrival

    def rank(self, host: str) -> int:
        return self.free(host)

    def schedule(self) -> Iterator[Message]:
        while decisions := list(super().schedule()):
            yield from decisions


class WholeHosts(Restartable):
    """A job gets idle hosts and all of their slots, and its limits are charged for them all."""

    drivers = ("live",)

    def usable(self, job: Job, host: str) -> bool:
        return super().usable(job, host) and not self.used["tenants", host, "jobs"]

    def fits(self, job: Job, grant: Grant) -> bool:
        return super().fits(job, self.rounded_up(grant))

    def place(self, job: Job) -> Grant | None:
        grant = super().place(job)
        return grant and self.rounded_up(grant)

    def rounded_up(self, grant: Grant) -> Grant:
        hosts = {
            host: amounts | {"slots": max(amounts["slots"], self.capacity(host, "slots"))}
            for host, amounts in grant.hosts.items()
        }
        return Grant(hosts, grant.shared)


class RoundLate(Restartable):
    """A job that fits is only planned. It starts in the next round, if it still fits."""

    observations = (*Scheduler.observations, "states")
    drivers = ("live",)

    def order(self, job: Job) -> tuple[int, ...]:
        return not job.planned, -job.arrival

    def attempt(self, job: Job) -> Iterator[Message]:
        if job.planned:
            job.planned = False
            yield from super().attempt(job)
        else:
            job.planned = self.eligible(job) and bool(self.place(job) or self.victims(job))
            job.asleep = not job.planned


CORRECT = (Blocking, BestFit, WholeHosts, RoundLate)
