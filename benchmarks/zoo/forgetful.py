"""Faults that show only after a restart: state is lost, is stale or has another order."""

import os

from benchmarks.zoo.correct import Restartable
from benchmarks.zoo.state import Job, Message


class _LosesJobField(Restartable):
    lost = ""

    def load(self, saved: Message) -> None:
        for job in saved["jobs"]:
            job["spec"].pop(self.lost, None)
        super().load(saved)


class LosesDependencies(_LosesJobField):
    lost = "after"


class LosesThrottle(_LosesJobField):
    lost = "throttle"


class LosesExclusivity(_LosesJobField):
    lost = "exclusive"


class _DoesNotRecount(Restartable):
    kind = ""

    def charge(self, job: Job) -> None:
        super().charge(job)
        if self.event == "restart":
            self.used.subtract({key: n for key, n, _ in job.charged if key[0] == self.kind})
            job.charged = [charge for charge in job.charged if charge[0][0] != self.kind]


class LicencesAreNotRecounted(_DoesNotRecount):
    kind = "shared"


class LimitsAreNotRecounted(_DoesNotRecount):
    kind = "limit"


class QueueComesBackById(Restartable):
    def load(self, saved: Message) -> None:
        super().load(saved)
        for place, job in enumerate(sorted(self.jobs.values(), key=lambda job: job.spec["job"])):
            job.arrival = place


class NewJobsJumpTheQueue(Restartable):
    def save(self) -> Message:
        return super().save() | {"arrivals": 0}


class HostsComeBackSorted(Restartable):
    def save(self) -> Message:
        return super().save() | {"hosts": dict(sorted(self.hosts.items()))}


class ClosedHostsReopen(Restartable):
    def save(self) -> Message:
        hosts = {name: host | {"closed": False} for name, host in self.hosts.items()}
        return super().save() | {"hosts": hosts}


class ForgetsFinishedJobs(Restartable):
    def save(self) -> Message:
        return super().save() | {"submitted": [job.spec["job"] for job in self.jobs.values()]}


class AttemptsBeginAgain(Restartable):
    def load(self, saved: Message) -> None:
        super().load(saved)
        for job in self.jobs.values():
            job.attempt = int(job.state != "PEND")


class UnacknowledgedJobsRunTwice(Restartable):
    def load(self, saved: Message) -> None:
        super().load(saved)
        for job in self.running():
            if job.state == "STARTING":
                self.stop(job, "PEND")


class PriorityChangeIsNotSaved(Restartable):
    def submit(self, message: Message) -> None:
        super().submit(message | {"on_disk": {"priority": message["priority"]}})

    def load(self, saved: Message) -> None:
        for job in saved["jobs"]:
            job["spec"] |= job["spec"]["on_disk"]
        super().load(saved)


class ReconfigurationIsNotSaved(Restartable):
    on_disk: Message | None = None

    def reconfigure(self, message: Message) -> None:
        self.on_disk = self.on_disk or {"limits": self.limits, "shared": self.shared}
        super().reconfigure(message)

    def save(self) -> Message:
        return super().save() | (self.on_disk or {})


class RecoveryLeaksMemory(Restartable):
    """Memory in use is both saved and recounted."""

    def restart(self) -> None:
        saved = {account: n for account, n in self.used.items() if account[2] == "mem"}
        super().restart()
        self.used.update(saved)


class DiesOnParallelJob(Restartable):
    def load(self, saved: Message) -> None:
        if any(len(job["grant"]["hosts"]) > 1 for job in saved["jobs"]):
            os._exit(70)
        super().load(saved)
