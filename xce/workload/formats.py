"""Which format number a workload or capture is written with.

It is the lowest that holds the content, so an older release reads all that it can, and says of the
rest that it is too old. A reader takes every key under either number.
"""

from collections.abc import Container, Iterable
from operator import attrgetter

from xce.model.decisions import CauseKind, Decision, Preemption, Reason
from xce.model.events import Modify, Reconfigure, RemoveHost
from xce.model.fields import given
from xce.model.jobs import JOB_FIELDS, JobSpec
from xce.model.recordings import Snapshot
from xce.model.resources import Queue
from xce.model.resreq import Defined, Expr, Name, Op, Request, Text, choices_of, members_of
from xce.workload.values import Workload

FORMAT = 2

# What format 1 has. Whatever is added to these values is new without being listed.
_OLD_JOB_FIELDS = 10
_OLD_QUEUE_FIELDS = {"name", "priority", "closed"}
_OLD_PROBES = {"snapshots", "alter_decision", "script"}

_new_job_values = attrgetter(*(field.name for field in JOB_FIELDS[_OLD_JOB_FIELDS:]))
_NEW_JOB_DEFAULTS = tuple(field.default for field in JOB_FIELDS[_OLD_JOB_FIELDS:])
_NEW_TERMS = {
    Name("swap"),
    Defined("swap"),
    Op("==", (Name("type"), Text("local"))),
    Op("==", (Name("model"), Text("any"))),
}


class FormatNeeds:
    """Show it all that a file holds, then ask for the `format`."""

    def __init__(self) -> None:
        self.is_new = False
        self.shared: set[str] = set()
        self._requests: set[Request] = set()

    def take(self, values: Iterable[object]) -> None:
        """Jobs, queues and events."""
        for value in values:
            match value:
                case JobSpec():
                    self.is_new |= _new_job_values(value) != _NEW_JOB_DEFAULTS
                    self._requests.add(value.request)
                case Queue():
                    self.is_new |= not given(value).keys() <= _OLD_QUEUE_FIELDS
                case RemoveHost():
                    self.is_new = True
                case Modify() if value.request is not None:
                    self._requests.add(value.request)
                case Reconfigure():
                    self.shared.update(dict(value.shared or ()))

    def take_snapshot(self, snapshot: Snapshot) -> None:
        self.is_new |= bool(snapshot.removed)
        self.shared.update(dict(snapshot.shared))
        self.take(snapshot.queues)
        self.take(job.spec for job in snapshot.jobs)

    def take_decisions(self, decisions: Iterable[Decision]) -> None:
        for _, outcome in decisions:
            if isinstance(outcome, Preemption):
                self.is_new = True
            elif isinstance(outcome, Reason):
                self.is_new |= any(cause.kind > CauseKind.FOREIGN for cause in outcome.causes)

    def format(self) -> int:
        selects = (
            member.request.select
            for request in self._requests
            for choice in choices_of(request)
            for member in members_of(choice, 1)
        )
        is_new = self.is_new or any(each and _means_more(each, self.shared) for each in selects)
        return FORMAT if is_new else 1


def format_of(workload: Workload) -> int:
    needs = FormatNeeds()
    needs.is_new = not given(workload.probes).keys() <= _OLD_PROBES or bool(given(workload.tuning))
    needs.shared.update(dict(workload.shared))
    needs.take(workload.queues)
    needs.take(job.spec for job in workload.jobs)
    needs.take(event.action for event in workload.events)
    return needs.format()


def _means_more(term: Expr, shared: Container[str]) -> bool:
    """Whether a release of format 1 would read this `select`, and choose other hosts by it."""
    if term in _NEW_TERMS:
        return True
    if isinstance(term, Op):
        return any(_means_more(operand, shared) for operand in term.operands)
    return isinstance(term, Name | Defined) and term.name in shared
