"""Jobs that differ from another in one thing, so that whatever takes them for one is wrong."""

from collections.abc import Callable
from math import lcm
from typing import TypeAlias

from attrs import evolve

from strategies.draw.cluster import Context
from strategies.draw.expressions import draw_select
from strategies.draw.requests import consumables, draw_request, draw_span
from strategies.features import Feature
from xce.model.checks import MAX_INTEGER
from xce.model.jobs import JobSpec
from xce.model.resreq import (
    Alternative,
    Compound,
    Member,
    Per,
    Primary,
    Rusage,
    SpanKind,
    choices_of,
    counted_tasks,
    members_of,
)

Difference: TypeAlias = Callable[[Context, JobSpec], JobSpec]
_OfMember: TypeAlias = Callable[[Context, int, Primary], Primary]


def draw_differences(context: Context) -> list[Difference]:
    """The ways in which one workload's twins differ. With few, they form long series."""
    ways: list[Difference] = [
        *(_other_user, _other_user, _other_queue, _other_project, resized, resized),
        *(_other_request, _reordered),
        *map(_in_one_member, (*[_other_amount] * 4, _other_per, _other_select, _other_span)),
        *[_other_exclusive] * 4 * (context.exclusive_share > 0),
    ]
    source = context.source
    if source.chance(context.mix.ladders):  # as in real logs, one request comes in many sizes
        size = resized if source.chance(context.mix.sizes) else _in_one_member(_other_amount)
        return [size] * 4 + source.some([*ways, *[_other_user] * 8], source.between(0, 3))
    return source.some(ways, source.pick((len(ways), len(ways), 1, 2, 2, 3)))


def resized(context: Context, spec: JobSpec) -> JobSpec:
    """The same request for another task count, where it allows one."""
    if Feature.PARALLEL not in context.features or counted_tasks(spec.request):
        return spec
    spans = [each.span for each in choices_of(spec.request) if isinstance(each, Primary)]
    block = lcm(*(span.size for span in spans if span and span.kind is SpanKind.BLOCK))
    most = context.widest // block + 1
    blocks = context.source.between(1, context.source.pick((most, min(most, 4), min(most, 3))))
    return evolve(spec, tasks=blocks * block, min_tasks=None)


def _other_user(context: Context, spec: JobSpec) -> JobSpec:
    return evolve(spec, user=context.source.pick(context.users))


def _other_queue(context: Context, spec: JobSpec) -> JobSpec:
    return evolve(spec, queue=context.source.pick_far(context.queue_names))


def _other_project(context: Context, spec: JobSpec) -> JobSpec:
    return evolve(spec, project=context.source.pick(context.projects))


def _other_exclusive(context: Context, spec: JobSpec) -> JobSpec:
    return evolve(spec, exclusive=not spec.exclusive)


def _other_request(context: Context, spec: JobSpec) -> JobSpec:
    return evolve(spec, request=draw_request(context, spec.tasks))


def _reordered(context: Context, spec: JobSpec) -> JobSpec:
    """Its choices or members the other way round, or the same parts joined in another way."""
    match spec.request:
        case Alternative(choices):
            return evolve(spec, request=context.source.pick((Alternative(choices[::-1]), *choices)))
        case Compound(members):
            return evolve(spec, request=Compound(members[::-1]))
        case Primary() if Feature.COMPOUND in context.features and not spec.min_tasks:
            return evolve(spec, request=Compound((Member(spec.tasks, spec.request),)))
    return spec


def _in_one_member(change: _OfMember) -> Difference:
    def changed(context: Context, spec: JobSpec) -> JobSpec:
        choices = list(choices_of(spec.request))
        choice = choices[at := context.source.below(len(choices))]
        members = list(members_of(choice, spec.tasks))
        tasks, primary = members[member := context.source.below(len(members))]
        members[member] = Member(tasks, primary := change(context, tasks, primary))
        choices[at] = Compound(tuple(members)) if isinstance(choice, Compound) else primary
        return evolve(spec, request=Alternative(tuple(choices)) if choices[1:] else choices[0])

    return changed


def _other_amount(context: Context, tasks: int, primary: Primary) -> Primary:
    """Anything from none to more than there is, of what it asks for or else of something new."""
    source = context.source
    totals = dict((*consumables(context, context.some_host()), *context.shared[-3:]))
    asked = {use.name: use for use in primary.rusage}
    names = [name for name in asked if name in totals]
    if not (names := names if names and not source.chance(0.1) else list(totals)):
        return primary
    name = max(names, key=totals.__getitem__) if source.chance(0.7) else source.pick(names)
    # Small ones fit side by side, and differ from the others in their number of digits.
    most = max(2, totals[name] * source.pick((1, 4, 8, 16, 16, 24)) // 16)
    amount = source.between(0, 8) * (most // 8) + source.below(min(most, 8) + 1) * (most < 64)
    asked[name] = asked.get(name, Rusage(name, 0))._replace(amount=min(amount, MAX_INTEGER))
    return evolve(primary, rusage=tuple(sorted(asked.values())))


def _other_per(context: Context, tasks: int, primary: Primary) -> Primary:
    if not primary.rusage or Feature.RUSAGE_PER not in context.features:
        return primary
    uses = list(primary.rusage)
    use = uses[at := context.source.below(len(uses))]
    ways = [per for per in Per if per is not Per.HOST or use.name in context.resources]
    uses[at] = use._replace(per=context.source.pick(ways))
    return evolve(primary, rusage=tuple(uses))


def _other_select(context: Context, tasks: int, primary: Primary) -> Primary:
    has_one = context.uses(Feature.SELECT, 0.9)
    return evolve(primary, select=draw_select(context, context.some_host()) if has_one else None)


def _other_span(context: Context, tasks: int, primary: Primary) -> Primary:
    return evolve(primary, span=draw_span(context, tasks))
