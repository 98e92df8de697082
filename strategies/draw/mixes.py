"""The mixes of jobs and events that a workload may have.

Each works one part of a scheduler hard, against a plainer background in which any feature may
still appear. Spread evenly over all parts, three features would seldom meet in any.
"""

from collections.abc import Mapping

from attrs import Factory, frozen

from strategies.draw.source import ByteSource
from strategies.features import Feature


@frozen(kw_only=True, eq=False)
class Mix:
    """Times are in steps. Of a tuple of shares, each workload draws one."""

    name: str
    hosts: tuple[int, ...]  # to draw from
    kinds: tuple[int, ...]  # of job, which most jobs are copies of
    jobs: tuple[int, int]  # the least and the most, as for the next three
    events: tuple[int, int]
    arrivals: tuple[int, int]  # when the last job comes
    event_steps: tuple[int, int]  # when the last event does
    runtimes: tuple[int, ...]  # to draw from
    slots: tuple[int, ...] = (2, 4, 1, 2, 3, 3, 4, 4, 4, 6)  # of a host
    stress: Mapping[Feature, float] = Factory(dict)  # how many times as likely as usual
    dense: float = 0.4  # how often the rarer features come together
    cut_off: float = 0.7  # how often the jobs are killed soon after the last event
    endless: tuple[float, ...] = (0.04, 0.1, 0.35)  # the share of jobs with no runtime
    plain: tuple[float, ...] = (0.0,)  # of kinds that ask only for slots
    volleys: float = 0.15  # how often a few classes come at once, taking turns
    ladders: float = 0.1  # how often jobs differ mainly in one number
    sizes: float = 0.4  # how often that is their tasks, and not an amount
    twins: tuple[float, ...] = (0.3,)  # of jobs that differ from their kind in one thing
    unique: tuple[float, ...] = (0.2,)  # of jobs that are of no kind
    quirks: tuple[float, ...] = (0.0, 0.0, 0.15)  # of jobs that the controller is imperfect about
    calm: tuple[int, ...] = (1,)  # the events may be this many times fewer
    follow_ups: tuple[float, ...] = (0.3,)  # of events that are aimed where the last one was


def _limits(factor: float) -> dict[Feature, float]:
    return {Feature.LIMITS: factor, Feature.HOST_LIMITS: factor}


def _composite(factor: float) -> dict[Feature, float]:
    return {Feature.COMPOUND: factor, Feature.ALTERNATIVE: factor}


# Work comes and goes, so that usage rises and falls under every kind of request and limit.
BUSY = Mix(
    name="busy",
    hosts=(1, 2, 2, 2, 3, 3, 3, 4, 4, 5),
    kinds=(2, 3, 3, 4),
    jobs=(6, 12),
    events=(2, 10),
    arrivals=(1, 4),
    event_steps=(2, 6),
    runtimes=(1, 1, 2, 2, 3),
    stress={Feature.PREEMPTION: 0.5, Feature.RECONFIGURE: 1.5},
    dense=0.3,
    cut_off=0.3,
    endless=(0.04,),
    volleys=0.5,
    ladders=0.35,
    twins=(0.3, 0.7),
    quirks=(0.0, 0.1, 0.2, 0.4),
)

# Parallel jobs of every size and span come and go on more hosts, which they leave in fragments.
PARALLEL = Mix(
    name="parallel",
    hosts=(2, 3, 3, 4, 5, 6, 9, 13),
    kinds=(1, 2, 2, 3),
    jobs=(10, 15),
    events=(0, 5),
    arrivals=(0, 3),
    event_steps=(1, 4),
    runtimes=(1, 1, 2, 2, 3),
    slots=(2, 4, 1, 2, 3, 4, 5, 6, 8, 11),
    stress={Feature.PARALLEL: 1.4, Feature.SPAN_BLOCK: 1.6, Feature.CLOSE_HOST: 3}
    | {Feature.RUSAGE: 0.8, Feature.RUSAGE_PER: 1.4, Feature.SHARED: 0.65, Feature.PREEMPTION: 0.6}
    | _limits(0.55)
    | _composite(0.65),
    dense=0.3,
    cut_off=0.4,
    endless=(0.04, 0.04, 0.2),
    ladders=0.7,
    twins=(0.9, 0.6),
    sizes=0.85,
    unique=(0.0, 0.2),
)

# So few jobs and hosts that events keep meeting them in every state.
EVENTFUL = Mix(
    name="eventful",
    hosts=(1, 2, 2, 2, 3, 3),
    kinds=(2, 3),
    jobs=(4, 8),
    events=(10, 28),
    arrivals=(1, 6),
    event_steps=(4, 9),
    runtimes=(3, 2, 4, 6, 9),
    stress={Feature.RECONFIGURE: 0.4, Feature.UPDATE_HOST: 0.5, Feature.PREEMPTION: 0.5}
    | _limits(0.35),
    dense=0.9,
    plain=(0.5, 0.8, 1.0),
    quirks=(0.1, 0.5, 0.8),
    follow_ups=(0.4, 0.65),
)

# A full cluster, and a trickle of jobs into queues that preempt each other in any pattern.
PREEMPTING = Mix(
    name="preempting",
    hosts=(1, 1, 2, 2, 2, 3),
    kinds=(2, 3, 4),
    jobs=(8, 13),
    events=(4, 16),
    arrivals=(3, 7),
    event_steps=(3, 7),
    runtimes=(2, 1, 1, 3, 5),
    slots=(2, 1, 2, 2, 3, 4),
    stress={Feature.PREEMPTION: 9, Feature.QUEUES: 2} | _limits(0.5),
    plain=(0.0, 0.5, 0.8, 1.0),
    volleys=0.5,
    calm=(1, 1, 4, 20),
    dense=0.3,
    follow_ups=(0.4,),
)

# Many classes that are nearly alike stay pending while one thing at a time changes around them.
BACKLOGGED = Mix(
    name="backlogged",
    hosts=(1, 2, 2, 3, 3, 4),
    kinds=(1, 1, 1, 2, 3),
    jobs=(10, 20),
    events=(1, 7),
    arrivals=(1, 5),
    event_steps=(2, 6),
    runtimes=(2, 1, 2, 3, 5),
    stress={Feature.PREEMPTION: 0.4, Feature.TUNING: 1.4} | _limits(0.7) | _composite(0.6),
    dense=0.3,
    cut_off=0.55,
    endless=(0.04, 0.04, 0.2),
    ladders=0.7,
    sizes=0.25,
    twins=(0.95, 0.95, 0.6),
    unique=(0.0, 0.1),
    follow_ups=(0.15,),
)

# Each job asks for something else, mostly of hosts that differ in their facts and keep changing.
VARIED = Mix(
    name="varied",
    hosts=(3, 4, 4, 5, 6),
    kinds=(1,),
    jobs=(10, 16),
    events=(1, 5),
    arrivals=(0, 2),
    event_steps=(1, 3),
    runtimes=(2, 1, 3),
    stress={Feature.SELECT: 3, Feature.UPDATE_HOST: 3, Feature.ADD_HOST: 3}
    | {Feature.PREEMPTION: 0.3}
    | _limits(0.3)
    | {Feature.COMPOUND: 0.4},
    dense=0.2,
    cut_off=0.9,
    endless=(0.1, 0.4),
    unique=(0.9,),
)

# One event, after all else has settled, may be all that wakes a job.
QUIET = Mix(
    name="quiet",
    hosts=(1, 2, 2),
    kinds=(2, 3),
    jobs=(1, 3),
    events=(1, 3),
    arrivals=(1, 4),
    event_steps=(1, 3),
    runtimes=(1, 1, 2, 2, 3),
    cut_off=0.0,
    endless=(0.3,),
    quirks=(0.0, 0.2, 0.4),
)

_SHARES = (
    *[BUSY] * 2,
    *[PARALLEL] * 3,
    *[EVENTFUL] * 5,
    *[PREEMPTING] * 4,
    *[BACKLOGGED] * 4,
    *[VARIED] * 2,
    QUIET,
)


def draw_mix(source: ByteSource, is_large: bool) -> Mix:
    return source.pick(_SHARES[:-1] if is_large else _SHARES)
