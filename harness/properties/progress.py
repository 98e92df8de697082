"""Every job that can start does, and all that was taken comes back.

The `drain` shows that of any scheduler. `Backlog` holds one that is work-conserving to more.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from harness.ledger.fitting import Habits, surely_fits
from harness.ledger.ledger import Ledger
from harness.properties.legality import asking_text
from harness.properties.verdicts import Finding, Verdict
from harness.reference.jobs import PEND, Job
from harness.reference.model import class_of
from xce.model.events import Event, Modify
from xce.model.jobs import JobId, job_label

if TYPE_CHECKING:
    from harness.properties.trial import Trial


def check(trial: "Trial") -> Verdict:
    return trial.audited("progress")


class Backlog:
    """The pending jobs by class, so that a round costs one look at each class."""

    def __init__(self, ledger: Ledger, habits: Habits) -> None:
        self._ledger, self._habits = ledger, habits
        self._classes: dict[Hashable, dict[JobId, Job]] = {}  # and some that have left them
        for job in ledger.jobs.live.values():
            self._add(job)

    def verdict(self, events: Sequence[Event]) -> Finding | None:
        """On the round that the ledger has just followed."""
        ledger, jobs = self._ledger, self._ledger.jobs
        for name in (*jobs.changed, *(e.job for e in events if type(e) is Modify)):
            for job in jobs.named(name):
                self._add(job)
        if ledger.stopped_by_scheduler or ledger.unaccounted:
            return None  # jobs that it had tried before may fit now, or nobody knows what is free
        for key in list(self._classes):
            one = self._member(key)
            if one and not ledger.holds_back(one) and surely_fits(one.spec, ledger, self._habits):
                summary = f"job {job_label(one.id)} fits, but still pends (work-conserving)"
                return Finding("work-conserving", summary, detail=f"asked: {asking_text(one.spec)}")
        return None

    def _add(self, job: Job) -> None:
        if job.state is PEND:
            self._classes.setdefault(class_of(job.spec), {})[job.id] = job

    def _member(self, key: Hashable) -> Job | None:
        members = self._classes[key]
        while members:
            name, job = members.popitem()
            if job.state is PEND and name not in self._ledger.dropped and class_of(job.spec) == key:
                members[name] = job
                return job
        del self._classes[key]
        return None
