"""A workload from a block of bytes. Every block gives a valid one.

Nothing here imports Hypothesis: `public` has it draw the bytes.
"""

from collections.abc import Callable, Iterable, Sequence
from hashlib import shake_128
from typing import TypeAlias, TypeVar

from attrs import evolve

from strategies.draw.cluster import Context
from strategies.draw.events import EventDrawer
from strategies.draw.jobs import draw_jobs
from strategies.draw.limits import draw_limits
from strategies.draw.scale import draw_tuning
from strategies.draw.scripts import draw_script
from strategies.draw.source import ByteSource
from strategies.features import ALL_FEATURES, Feature, Features
from xce.model.resources import Limit
from xce.model.tuning import Tuning
from xce.workload.values import Alteration, Job, Probes, Timed, Workload

BLOCK_SIZE = 1024  # few workloads of the usual size need it stretched

_ALTERATIONS = (*[Alteration.DETAILS] * 3, *list(Alteration)[1:])  # details come in four ways


T = TypeVar("T")

OwnPart: TypeAlias = Callable[[Workload], Sequence[T]] | None
"""What gives one part of a workload in place of ours, from the parts before it."""


def seeded_block(seed: int, index: int) -> bytes:
    return shake_128(f"{seed}/{index}".encode()).digest(BLOCK_SIZE)


def seeded_workload(
    seed: int, index: int, features: Features = ALL_FEATURES, size: int = 0
) -> Workload:
    """A sample workload for tests and benchmarks. A search with this seed draws others."""
    return decode_workload(seeded_block(seed, index), features, size=size)


def decode_workload(
    block: bytes,
    features: Features = ALL_FEATURES,
    resources: Iterable[str] | None = None,
    size: int = 0,
    turn: int | None = None,
) -> Workload:
    """With a `size`, it has more than that many hosts, jobs, rounds, rules or terms."""
    return draw_workload(
        Context(ByteSource(block), features, resources=resources, size=size, turn=turn)
    )


def draw_workload(
    context: Context,
    limits: OwnPart[Limit] = None,
    jobs: OwnPart[Job] = None,
    events: OwnPart[Timed] = None,
    script: OwnPart[str] = None,
) -> Workload:
    """Each part is drawn to suit those before it, whoever gave them."""
    probes = draw_probes(context)
    tuning = (
        draw_tuning(context.source, context.scale)
        if context.uses(Feature.TUNING, 0.6)
        else Tuning()
    )
    workload = Workload(context.hosts, (), context.queues, (), context.shared, (), probes, tuning)
    workload = evolve(workload, limits=tuple(limits(workload) if limits else draw_limits(context)))
    context.keep_within(workload.limits)
    workload = evolve(workload, jobs=tuple(jobs(workload) if jobs else draw_jobs(context)))
    timed = (
        events(workload) if events else EventDrawer(context, workload.jobs, workload.limits).draw()
    )
    workload = evolve(workload, events=tuple(timed))
    commands = script(workload) if script else draw_script(context.source, workload.jobs)
    if Feature.RESTART in context.features:
        probes = with_restarts(context, probes)
    return evolve(workload, probes=evolve(probes, script=tuple(commands)))


def with_restarts(context: Context, probes: Probes) -> Probes:
    """No points stand for nearly every round. A few show what one restart does and two undo."""
    rounds = draw_rounds(context, context.source.pick((0, 1, 1, 2, 3, 5)))
    return evolve(probes, restarts=rounds, restart_way=context.source.below(12))


def draw_rounds(context: Context, count: int) -> tuple[int, ...]:
    """Mostly early ones, when the cluster is busiest, but any may be drawn."""
    source, long = context.source, context.scale.rounds
    spans = (10, long, long, 2 * long) if long else (5, 9, 9, 9, 14, 30)
    return tuple(sorted({source.pick_far(range(1, source.pick(spans) + 1)) for _ in range(count)}))


def draw_probes(context: Context) -> Probes:
    source = context.source
    count = source.pick((1, 1, 2)) if Feature.SNAPSHOTS in context.features else 0
    snapshots = draw_rounds(context, count)
    decision, choice = source.below(256 + 16 * context.scale.size), source.byte()
    how = _ALTERATIONS[choice // 8 % len(_ALTERATIONS)]
    return evolve(
        Probes.unpacking(choice, snapshots=snapshots, alter_decision=decision), alter_how=how
    )
