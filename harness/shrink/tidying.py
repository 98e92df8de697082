"""Passes that change only how a workload reads. A failure can depend even on that."""

from collections.abc import Callable

from harness.shrink.editable import INDEX, JOB, Role, editable_fields, edited
from harness.shrink.order import misnamed
from harness.shrink.reduction import Reduction
from xce.model.fields import amended
from xce.model.jobs import JobSpec
from xce.workload.values import Workload


def tidy(reduction: Reduction) -> None:
    """Afterwards names are canonical, ids count from 1, and jobs and events are in time order."""
    for step in _in_submit_order, _in_number_order, _canonical:
        if reduction.offer(_canonical(step(reduction.best))):
            return
    reduction.offer(_renumbered(reduction.best))
    base, fields = reduction.best, reduction.fields
    names = misnamed(base, fields)
    topics = [topic for topic, _ in names]

    def apply(some: list[tuple[str, str]]) -> Workload:
        return _renamed(base, {key: names[key] for key in some})

    reduction.bisect(list(names), apply, topics, rationed=True)


def _in_number_order(workload: Workload) -> Workload:
    return amended(
        workload,
        jobs=tuple(sorted(workload.jobs, key=lambda job: job.spec.number)),
        events=tuple(sorted(workload.events, key=lambda event: event.at)),
    )


def _in_submit_order(workload: Workload) -> Workload:
    return numbered_by(workload, lambda spec: (spec.submit,))


def numbered_by(workload: Workload, key: Callable[[JobSpec], tuple[int, ...]]) -> Workload:
    ordered = sorted((key(job.spec), job.spec.number) for job in workload.jobs)
    numbers = {number: new for new, (_, number) in enumerate(ordered, 1)}
    edits = {
        at: numbers.get(field.value, len(numbers) + 1)
        for at, field in enumerate(editable_fields(workload))
        if field.role is Role.ID and field.topic == JOB
    }
    return _in_number_order(edited(workload, edits))


def _canonical(workload: Workload) -> Workload:
    return _renumbered(_renamed(workload, misnamed(workload, editable_fields(workload))))


def _renamed(workload: Workload, names: dict[tuple[str, str], str]) -> Workload:
    fields = enumerate(editable_fields(workload))
    named = ((at, (field.topic, field.value)) for at, field in fields if field.role is Role.NAME)
    return edited(workload, {at: names[key] for at, key in named if key in names})


def _renumbered(workload: Workload) -> Workload:
    """Job numbers and array indexes from 1, in the same order."""
    fields = editable_fields(workload)
    edits: dict[int, int] = {}
    for topic in JOB, INDEX:
        ids = {at: s.value for at, s in enumerate(fields) if s.role is Role.ID and s.topic == topic}
        ranks = {value: rank for rank, value in enumerate(sorted(set(ids.values())), 1)}
        edits |= {at: ranks[value] for at, value in ids.items()}
    return edited(workload, edits)
