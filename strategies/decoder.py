"""A workload from a block of bytes. Every block gives a valid one.

Nothing here imports Hypothesis, which takes longer to load than most faults take to find.
"""

from collections.abc import Sequence
from hashlib import shake_128

from attrs import evolve

from strategies.draw.cluster import Site
from strategies.draw.events import Happenings
from strategies.draw.jobs import draw_jobs
from strategies.draw.limits import draw_limits
from strategies.draw.scripts import draw_script
from strategies.draw.source import Dice
from strategies.features import ALL_FEATURES, Feature, Features
from xce.model.resources import Host, Limit
from xce.workload.values import Alteration, Job, Probes, Timed, Workload

BLOCK_SIZE = 1024  # all but the very largest workloads use fewer bytes

_ALTERATIONS = (*[Alteration.DETAILS] * 3, *list(Alteration)[1:])  # details come in four ways


def seeded_block(seed: int, index: int) -> bytes:
    return shake_128(f"{seed}/{index}".encode()).digest(BLOCK_SIZE)


def seeded_workload(seed: int, index: int, features: Features = ALL_FEATURES) -> Workload:
    """A sample workload for tests and benchmarks. A search with this seed draws others."""
    return decode_workload(seeded_block(seed, index), features)


def decode_workload(
    block: bytes,
    features: Features = ALL_FEATURES,
    *,
    hosts: Sequence[Host] | None = None,
    limits: Sequence[Limit] | None = None,
    jobs: Sequence[Job] | None = None,
    events: Sequence[Timed] | None = None,
) -> Workload:
    """Parts that are given are kept, and the later parts are drawn to suit them."""
    site = Site(Dice(block), features, hosts)
    probes = draw_probes(site)
    limits = draw_limits(site) if limits is None else tuple(limits)
    site.keep_within(limits)
    jobs = draw_jobs(site) if jobs is None else tuple(jobs)
    events = Happenings(site, jobs, limits).draw() if events is None else tuple(events)
    probes = probes._replace(script=draw_script(Dice(block[::-1]), jobs))
    return Workload(site.hosts, jobs, site.queues, limits, site.shared, events, probes)


def draw_probes(site: Site) -> Probes:
    dice = site.dice
    count = dice.pick((1, 1, 2)) if Feature.SNAPSHOTS in site.features else 0
    snapshots = tuple(sorted(dice.some(range(1, 10), count)))
    decision, choice = dice.byte(), dice.byte()
    how = _ALTERATIONS[choice // 8 % len(_ALTERATIONS)]
    return evolve(
        Probes.unpacking(choice, snapshots=snapshots, alter_decision=decision), alter_how=how
    )
