"""What an event changes of a job, a host or the configuration."""

from collections.abc import Callable, Sequence
from operator import not_
from typing import Any

from strategies.draw.cluster import Context, amounts, draw_attributes, lookalike
from strategies.draw.limits import draw_limits, tightened
from strategies.draw.requests import draw_request, draw_tasks
from strategies.features import Feature
from xce.model.events import Modify, Reconfigure, UpdateHost
from xce.model.jobs import JobId, JobSpec
from xce.model.resources import SLOTS, Amounts, Attributes, Limit, Value

_OF_A_CLASS = "queue", "project", "tasks", "request"


def draw_modify(context: Context, job: JobId, spec: JobSpec, other: JobSpec) -> Modify:
    """One field or several, which it often takes from the other job."""
    source = context.source
    fields: dict[str, Any] = {}
    for _ in range(source.pick((1, 1, 2, 3))):
        match source.below(9):
            case 0 | 1 | 2 if Feature.PRIORITIES in context.features:
                fields["priority"] = context.priority()
            case 3 | 4:
                fields["queue"] = source.pick(context.queue_names)
            case 5:
                fields["project"] = source.pick(context.projects)
            case 6:
                fields |= {"tasks": draw_tasks(context), "request": None}
            case 7:
                request = source.pick((other.request, draw_request(context, spec.tasks)))
                fields |= {"tasks": None, "request": request}
            case _:  # it joins the other job's class, if they have one user
                fields |= {key: getattr(other, key) for key in _OF_A_CLASS}
    return Modify(job, **fields)


def held(context: Context, totals: Sequence[tuple[str, int]]) -> Amounts:
    """What a forced start takes, which may be far more than there is."""
    source = context.source
    return amounts(
        (name, max(1, context.portion(total * source.pick((1, 1, 3)))))
        for name, total in totals
        if source.chance(0.4)
    )


def draw_update(context: Context, name: str) -> UpdateHost:
    source = context.source
    attributes = lookalike(context, draw_attributes(context))
    if source.chance(0.3):
        attributes[SLOTS] = source.below(2)
    if "gpu" in attributes and context.uses(Feature.SELECT, 0.1):
        attributes["gpu"] = True  # what was consumable becomes a fact
    changed = tuple(sorted(source.some(list(attributes.items()), source.between(1, 4))))
    if source.chance(0.4):
        changed = _reversed_facts(context, name) or changed
    return UpdateHost(name, changed)


def _reversed_facts(context: Context, name: str) -> Attributes:
    """Another value for each fact that the host began with, so that a `select` may turn."""
    began = next((host.attributes for host in context.hosts if host.name == name), ())
    others: dict[type, Callable[[Any], Value]] = {
        bool: not_,
        float: lambda old: 1 - old,
        str: "{}2".format,
    }
    return tuple((key, others[type(old)](old)) for key, old in began if type(old) in others)


def draw_reconfigure(context: Context, limits: Sequence[Limit]) -> Reconfigure:
    shared = _other_shared(context) if context.uses(Feature.SHARED, 0.4) else None
    changes_limits = shared is None or context.source.chance(0.3)
    return Reconfigure(_other_limits(context, limits) if changes_limits else None, shared)


def _other_limits(context: Context, limits: Sequence[Limit]) -> tuple[Limit, ...]:
    source = context.source
    if not limits or source.chance(0.5):
        return draw_limits(context)  # the same names, for other jobs and resources
    return tuple(tightened(context, limit) for limit in limits if not source.chance(0.2))


def _other_shared(context: Context) -> Amounts:
    # A name that stops being shared is a host resource, so jobs that ask for it need that.
    table = {
        name: context.source.pick((total // 2, total + 1, total * 2, 1, 0))
        for name, total in context.shared
        if not context.uses(Feature.RUSAGE, 0.15)
    }
    if not context.shared and context.licences[0] not in context.reported:
        table[context.licences[0]] = 1
    return amounts(table.items())
