"""What a controller knows of one job."""

from enum import StrEnum

from xce.model.decisions import Allocation
from xce.model.jobs import JobId
from xce.workload.values import Job


class Ending(StrEnum):
    FINISHED = "finished"
    KILLED = "killed"


class Run:
    __slots__ = (
        "allocation",
        "attempts",
        "dispatches",
        "ended",
        "ending",
        "id",
        "job",
        "running",
        "spec",
        "started",
    )

    def __init__(self, name: JobId, job: Job) -> None:
        self.id = name
        self.job = job
        self.spec = job.spec  # as modified since
        self.attempts = 0
        self.dispatches = 0  # the attempts that were not forced
        self.running = 0  # the attempt that is running, if any
        self.started: int | None = None
        self.allocation: Allocation | None = None
        self.ended: int | None = None
        self.ending: Ending | None = None

    def stop(self) -> None:
        """Go back to waiting."""
        self.running, self.started, self.allocation = 0, None, None
