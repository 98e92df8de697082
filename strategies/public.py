"""The public strategies. Each has Hypothesis draw bytes, and decodes them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from hypothesis import strategies as st
from hypothesis.lowlevel import many

from strategies.decoder import BLOCK_SIZE, OwnPart, draw_workload
from strategies.draw.cluster import Context
from strategies.draw.events import EventDrawer
from strategies.draw.jobs import draw_jobs
from strategies.draw.limits import draw_limits
from strategies.draw.requests import draw_request, draw_tasks
from strategies.draw.source import ByteSource
from strategies.features import ALL_FEATURES, Features
from xce.model.resources import Host, Limit
from xce.model.resreq import Request
from xce.workload.values import Job, Timed, Workload

T = TypeVar("T")

Part: TypeAlias = Callable[[Workload], st.SearchStrategy[Sequence[T]]]
"""A strategy for one part of a workload, given the parts before it."""

# Hypothesis tries zeros first on every run, and they decode to the dullest workload there is.
BLOCKS = st.binary(min_size=BLOCK_SIZE, max_size=BLOCK_SIZE).filter(any)


# Hypothesis would put constants from the loaded modules, of up to 20 bytes, in a smaller block.
_SMALL_BLOCKS = st.binary(min_size=24, max_size=24)
_SELDOM = 0.001


class _ShrinkableSource(ByteSource):
    """Each host, limit, job and event has a block of its own, so that Hypothesis can delete it."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self._begin_block()

    def each(self, count: int, least: int = 0) -> Iterator[int]:
        least = min(least, count)
        # Left to itself, Hypothesis makes lists too short for jobs to contend.
        average = max(least, count - _SELDOM)
        with many(min_size=least, max_size=count, average_size=average) as elements:
            for position, _ in enumerate(elements):
                self._begin_block()
                yield position
        self._begin_block()

    def _begin_block(self) -> None:
        self.byte = self._stretched().__next__

    def _stretched(self) -> Iterator[int]:
        """One block, scrambled again as often as it takes. Zeros stay zeros.

        If a part drew more blocks as it needed them, shrinking it would shift all later parts.
        """
        block = self._draw(_SMALL_BLOCKS)
        while True:
            yield from block
            block = bytes(byte * 157 & 255 for byte in block)


@st.composite
def workloads(
    draw: st.DrawFn,
    features: Features = ALL_FEATURES,
    *,
    hosts: st.SearchStrategy[Sequence[Host]] | None = None,
    limits: Part[Limit] | None = None,
    jobs: Part[Job] | None = None,
    events: Part[Timed] | None = None,
    scripts: Part[str] | None = None,
    size: int = 0,
) -> Workload:
    """Valid, contended workloads. Give a part of your own, and later parts are drawn to suit it.

    With a `size`, they have more than that many hosts, jobs, rounds, rules or terms.
    """

    def own(part: Part[T] | None) -> OwnPart[T]:
        return None if part is None else lambda workload: draw(part(workload))

    source = _ShrinkableSource(draw)
    context = Context(source, features, None if hosts is None else draw(hosts), size=size)
    return draw_workload(context, own(limits), own(jobs), own(events), own(scripts))


def _contexts(around: Workload | None, features: Features) -> st.SearchStrategy[Context]:
    if around is None:
        return BLOCKS.map(lambda block: Context(ByteSource(block), features))
    return BLOCKS.map(lambda block: Context.around(around, ByteSource(block), features))


def hosts(features: Features = ALL_FEATURES) -> st.SearchStrategy[tuple[Host, ...]]:
    """A few small hosts, alike or uneven."""
    return _contexts(None, features).map(lambda context: context.hosts)


def clusters(features: Features = ALL_FEATURES) -> st.SearchStrategy[Workload]:
    """Workloads with hosts, queues, shared resources and limits, and nothing to run."""
    return _contexts(None, features).map(
        lambda context: Workload(
            context.hosts, (), context.queues, draw_limits(context), context.shared
        )
    )


def requests(
    cluster: Workload | None = None, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[int, Request]]:
    """A task count, and a request that a job with that many tasks can make."""

    def draw(context: Context) -> tuple[int, Request]:
        tasks = draw_tasks(context)
        return tasks, draw_request(context, tasks)

    return _contexts(cluster, features).map(draw)


def limits(
    cluster: Workload | None = None, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[Limit, ...]]:
    """Limits of both scopes that are tight for this cluster."""
    return _contexts(cluster, features).map(draw_limits)


def jobs(
    cluster: Workload | None = None, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[Job, ...]]:
    """More jobs than this cluster can run at once."""
    return _contexts(cluster, features).map(draw_jobs)


def events(
    workload: Workload, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[Timed, ...]]:
    """Events for this workload's jobs, hosts, queues and limits."""
    return _contexts(workload, features).map(
        lambda context: EventDrawer(context, workload.jobs, workload.limits).draw()
    )
