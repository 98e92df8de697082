"""Ways to hold a job back by one thing, and then to lift just that.

A scheduler that forgets to look at its pending jobs after some event is hard to catch, because
almost any later event makes up for it. So the drain ends with one of these, and sends nothing more.
"""

from collections.abc import Callable, Iterator
from itertools import count

from attrs import frozen

from harness.ledger.ledger import Ledger
from strategies.features import LARGE, Feature, Features
from xce.model.events import (
    AddHost,
    Event,
    Finish,
    Kill,
    Modify,
    Reconfigure,
    Refuse,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.fields import amended
from xce.model.hostsets import groups_of, names_of
from xce.model.jobs import JobId, JobSpec, job_id
from xce.model.resources import JOBS, SLOTS, Host, Limit
from xce.model.resreq import Primary, Rusage

_MOST_HOSTS = 64  # that are closed one by one


@frozen
class Wakeup:
    hold: list[Event]  # one round submits a job, and keeps it from starting
    lift: Event  # the next has only this
    needs_full: bool = False  # the jobs of the fill run on, or else they finish in the first round


def wakeups(ledger: Ledger, features: Features, new_job: Callable[[], JobSpec]) -> Iterator[Wakeup]:
    """Those that the features allow. Only one is used, so they share their job numbers."""
    cluster, one, two = ledger.cluster, new_job(), new_job()
    first = job_id(one.number)
    kinds = groups_of(cluster.totals(SLOTS)[0])
    hosts = names_of(cluster.open & sum(on for _, on in kinds), cluster.names)
    if not hosts:
        return

    def has(*wanted: Feature) -> bool:
        return features.issuperset(wanted)

    def ends(job: JobId, attempt: int) -> Iterator[Event]:
        yield Finish(job, attempt)
        yield from [Kill(job)] * has(Feature.KILL)

    if holder := next(reversed(ledger.running), None):
        attempt = ledger.jobs.live[holder].attempt
        for end in (*ends(holder, attempt), *[Requeue(holder, attempt)] * has(Feature.REQUEUE)):
            yield Wakeup([one], end, needs_full=True)
    if has(Feature.ADD_HOST):
        taken = set(cluster.names)
        name = next(f"n{number}" for number in count(1) if f"n{number}" not in taken)
        yield Wakeup([one], AddHost(Host(name, ((SLOTS, 1),))), needs_full=True)
    if has(Feature.UPDATE_HOST) and kinds[-1][0] + 1 < LARGE:
        yield Wakeup([one], UpdateHost(hosts[0], ((SLOTS, kinds[-1][0] + 1),)), needs_full=True)
    if has(Feature.CLOSE_HOST) and len(hosts) <= _MOST_HOSTS:
        closing: list[Event] = [SetHostClosed(host, True) for host in hosts]
        yield Wakeup([*closing, one], SetHostClosed(hosts[0], False))
    if has(Feature.CLOSE_QUEUE):
        yield Wakeup([SetQueueClosed(one.queue, True), one], SetQueueClosed(one.queue, False))
    if has(Feature.RECONFIGURE, Feature.LIMITS):
        limit = Limit("one", ((JOBS, 1),))
        yield Wakeup([Reconfigure(limits=(limit,)), one, two], Reconfigure(limits=()))
    if has(Feature.RECONFIGURE, Feature.SHARED) and cluster.shared:
        name = min(cluster.shared)
        few, more = (tuple(sorted((cluster.shared | {name: n}).items())) for n in (1, 2))
        jobs = [amended(job, request=Primary(None, (Rusage(name, 1),))) for job in (one, two)]
        yield Wakeup([Reconfigure(shared=few), *jobs], Reconfigure(shared=more))
    too_many = 1 + sum(slots * on.bit_count() for slots, on in kinds)
    if has(Feature.PARALLEL, Feature.MODIFY) and too_many < LARGE:
        yield Wakeup([amended(one, tasks=too_many)], Modify(first, tasks=1))
    if has(Feature.PARALLEL, Feature.KILL) and too_many < LARGE:
        yield Wakeup([amended(one, tasks=too_many), two], Kill(first))
    if has(Feature.REFUSALS):
        yield Wakeup([one], Refuse(first, 1))
    for end in ends(first, 1) if has(Feature.DEPENDENCIES) else ():
        yield Wakeup([one, amended(two, after=(one.number,))], end)
    for end in ends(job_id(one.number, 1), 1) if has(Feature.ARRAYS, Feature.THROTTLE) else ():
        yield Wakeup([amended(one, array=(1, 2), throttle=1)], end)
