"""The public strategies. Each draws one block of bytes and decodes it."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from hypothesis import strategies as st

from strategies.decoder import BLOCK_SIZE, decode_workload
from strategies.draw.cluster import Site
from strategies.draw.events import Happenings
from strategies.draw.jobs import draw_jobs
from strategies.draw.limits import draw_limits
from strategies.draw.requests import draw_request, draw_tasks
from strategies.draw.source import Dice
from strategies.features import ALL_FEATURES, Features
from xce.model.resources import Host, Limit
from xce.model.resreq import Request
from xce.workload.values import Job, Timed, Workload

T = TypeVar("T")

Part: TypeAlias = Callable[[Workload], st.SearchStrategy[Sequence[T]]]
"""A strategy for one part of a workload, given the parts before it."""

# Hypothesis tries zeros first on every run, and they decode to the dullest workload there is.
BLOCKS = st.binary(min_size=BLOCK_SIZE, max_size=BLOCK_SIZE).filter(any)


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
) -> Workload:
    """Valid, contended workloads. Give a part of your own, and later parts are drawn to suit it."""
    block = draw(BLOCKS)
    own_hosts = None if hosts is None else draw(hosts)
    own_limits = own_jobs = own_events = None

    def decoded() -> Workload:
        return decode_workload(
            block, features, hosts=own_hosts, limits=own_limits, jobs=own_jobs, events=own_events
        )

    if limits:
        own_limits = draw(limits(decoded()._replace(limits=(), jobs=(), events=())))
    if jobs:
        own_jobs = draw(jobs(decoded()._replace(jobs=(), events=())))
    if events:
        own_events = draw(events(decoded()._replace(events=())))
    workload = decoded()
    if scripts:
        script = tuple(draw(scripts(workload)))
        workload = workload._replace(probes=workload.probes._replace(script=script))
    return workload


def _sites(around: Workload | None, features: Features) -> st.SearchStrategy[Site]:
    if around is None:
        return BLOCKS.map(lambda block: Site(Dice(block), features))
    return BLOCKS.map(lambda block: Site.around(around, Dice(block), features))


def hosts(features: Features = ALL_FEATURES) -> st.SearchStrategy[tuple[Host, ...]]:
    """A few small hosts, alike or uneven."""
    return _sites(None, features).map(lambda site: site.hosts)


def clusters(features: Features = ALL_FEATURES) -> st.SearchStrategy[Workload]:
    """Workloads with hosts, queues, shared resources and limits, and nothing to run."""
    return _sites(None, features).map(
        lambda site: Workload(site.hosts, (), site.queues, draw_limits(site), site.shared)
    )


def requests(
    cluster: Workload | None = None, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[int, Request]]:
    """A task count, and a request that a job with that many tasks can make."""

    def draw(site: Site) -> tuple[int, Request]:
        tasks = draw_tasks(site)
        return tasks, draw_request(site, tasks)

    return _sites(cluster, features).map(draw)


def limits(
    cluster: Workload | None = None, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[Limit, ...]]:
    """Limits of both scopes that are tight for this cluster."""
    return _sites(cluster, features).map(draw_limits)


def jobs(
    cluster: Workload | None = None, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[Job, ...]]:
    """More jobs than this cluster can run at once."""
    return _sites(cluster, features).map(draw_jobs)


def events(
    workload: Workload, features: Features = ALL_FEATURES
) -> st.SearchStrategy[tuple[Timed, ...]]:
    """Events for this workload's jobs, hosts, queues and limits."""
    return _sites(workload, features).map(
        lambda site: Happenings(site, workload.jobs, workload.limits).draw()
    )
