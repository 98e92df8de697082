"""Events, in order of time. Each is aimed at a job, or its host or queue, and suits its state."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from attrs import evolve

from strategies.draw.changes import draw_modify, draw_reconfigure, draw_update, held
from strategies.draw.cluster import Context, draw_attributes, draw_host
from strategies.draw.forecast import Forecast, Guess
from strategies.draw.scale import COSTLY
from strategies.features import Feature
from xce.model.checks import MAX_TIME
from xce.model.events import (
    AddHost,
    Finish,
    Kill,
    RemoveHost,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
)
from xce.model.jobs import JobId, JobSpec, job_id
from xce.model.resources import MEM, Host, Limit
from xce.workload.values import Action, Force, Job, Placement, Timed

_MOST_AT_ONCE = 300  # events of one kind
_CROWD_STEPS = 4  # after which what is left of a crowd is killed
_SETTLED_STEPS = 8
_REMEDY_STEPS = 4  # after the last other event

_Kind: TypeAlias = Callable[[], None]


class EventDrawer:
    def __init__(self, context: Context, jobs: Sequence[Job], limits: Sequence[Limit]) -> None:
        self.context, self.source = context, context.source
        self.jobs = jobs or [Job(JobSpec(1, context.epoch))]
        self.few = self.jobs[-context.few :]  # a crowd comes before them
        self.limits = limits
        self.forecast = Forecast(context, self.jobs)
        self.events: list[Timed] = []
        self.mid_round = self.source.pick((0.0, 0.1, 0.1, 0.25, 0.5))
        self.now = min(job.spec.submit for job in self.few)
        self.moving = self.forecast.begin(self.now)
        self.target = self.moving[0]
        self.names = [host.name for host in context.hosts]  # of every host so far
        # What would let work go on, such as opening a closed host. Each mostly comes soon.
        self.remedies: list[_Kind] = []
        for host in context.hosts:
            if host.closed:
                self.reopen_soon(SetHostClosed, host.name, Feature.CLOSE_HOST)
        for queue in context.queues:
            if queue.closed:
                self.reopen_soon(SetQueueClosed, queue.name, Feature.CLOSE_QUEUE)

    def draw(self) -> tuple[Timed, ...]:
        context, source, mix = self.context, self.source, self.context.mix
        for_running, for_pending = self.kinds()
        count = source.between(*mix.events) // (3 if context.scale.size > COSTLY else 1)
        count //= source.pick(mix.calm)
        follow_ups = source.pick(mix.follow_ups)
        began = self.now + context.step * source.chance(0.6)  # mostly once the first jobs run
        steps = source.between(*mix.event_steps)
        many = min(context.scale.hosts or context.scale.jobs, _MOST_AT_ONCE)
        wave = source.below(count) if source.chance(0.4 if many else 0.15) else None
        for position in source.each(count if for_running else 0):
            due = began + context.step * ((position * steps + source.below(steps + 1)) // count)
            follows = position and source.chance(follow_ups)
            while self.now < due and not (follows and source.chance(0.5)):
                self.step()
            if not follows:
                self.aim()
            is_running = bool(self.target.hosts) != source.chance(0.1)
            kind = source.pick(for_running if is_running else for_pending)
            kind()
            if position == wave and kind != self.reconfigure:  # the same for many others
                for _ in range(many or source.between(2, 4)):
                    self.aim()
                    kind()
        for _ in range(_REMEDY_STEPS):
            if self.remedies:
                self.step()
        self.cut_off()
        return tuple(sorted(self.events, key=lambda event: event.at))

    def kinds(self) -> tuple[list[_Kind], list[_Kind]]:
        """Those for a job that runs, and for one that does not, as often as each is to be drawn.

        In half of the workloads a few prevail. They meet more, and what others reset stays.
        """
        context, source = self.context, self.source
        weights = (0, 0, 1, 4) if source.chance(0.5) else (1,)
        table = [
            (Feature.KILL, self.kill, 1, 1),
            (Feature.MODIFY, self.modify, 1, 8),
            (Feature.FORCE, self.force, 3, 4),
            (Feature.REQUEUE, self.requeue, 3, 0),
            (Feature.FINISH, self.finish, 3, 0),
            (Feature.TICKS, self.tick, 1, 0),
            (Feature.RECONFIGURE, self.reconfigure, 3, 3),
            (Feature.ADD_HOST, self.add_host, 1, 1),
            (Feature.REMOVE_HOST, self.remove_host, 4, 1),
            (Feature.UPDATE_HOST, self.update_host, 2, 2),
            (Feature.CLOSE_HOST, self.close_host, 1, 1),
            (Feature.CLOSE_QUEUE, self.close_queue, 1, 1),
        ]
        for_running: list[_Kind] = []
        for_pending: list[_Kind] = []
        usable = [row for row in table if row[0] in context.features]
        for feature, kind, running, pending in usable:
            weight = source.pick(weights) * context.mix.stress.get(feature, 1)
            for_running += [kind] * round(running * weight)
            for_pending += [kind] * round(pending * weight)
        for_running = for_running or [row[1] for row in usable]
        return for_running, for_pending or for_running

    def step(self) -> None:
        """On to the next instant. A quiet workload often waits until all has settled."""
        context, source = self.context, self.source
        for _ in range(_SETTLED_STEPS if context.is_quiet and source.chance(0.5) else 1):
            self.forecast.decide(self.now)
            self.now += context.step
            self.moving = self.forecast.begin(self.now)
        due, self.remedies = self.remedies, []
        for remedy in due:
            if source.chance(0.55):
                remedy()
            elif not source.chance(0.1):
                self.remedies.append(remedy)

    def aim(self) -> None:
        """Often at a job that is about to move, or at the one of two that has more features."""
        source, forecast = self.source, self.forecast
        running = [guess for guess in forecast.live[:_MOST_AT_ONCE] if guess.hosts]
        pools = *[self.moving] * 7, *[forecast.live] * 8, *[running] * 4, forecast.gone
        pool = source.pick(pools) or forecast.live or [self.target]
        self.target = max(source.pick_far(pool), source.pick_far(pool), key=_features)

    def send(self, action: Action) -> None:
        context = self.context
        repeat = context.repeat_delay(2 / (6 + context.mix.events[1]))
        mid_round = context.uses(Feature.MID_ROUND, self.mid_round)
        self.events.append(Timed(min(self.now, MAX_TIME), action, repeat, mid_round))

    def cut_off(self) -> None:
        """Jobs that can only start one by one would cost their square, and show little new."""
        context = self.context
        if Feature.KILL not in context.features:
            return
        if context.scale.jobs:
            crowd = self.jobs[: len(self.jobs) - context.few - context.scale.rounds]
            self.kill_all(crowd, context.time(_CROWD_STEPS))
        if not context.scale.rounds and self.source.chance(context.mix.cut_off):
            last = max(self.now, self.source.pick(self.few).spec.submit)
            self.kill_all(self.few, last + context.step * self.source.between(3, 4))

    def kill_all(self, jobs: Sequence[Job], at: int) -> None:
        at = min(at, MAX_TIME)
        self.events += (Timed(at, Kill(job_id(j.spec.number))) for j in jobs if j.spec.submit < at)

    # Jobs

    def job(self) -> JobId:
        """The target, its whole array, or now and then an element that does not exist."""
        number = self.target.job.spec.number
        if self.context.uses(Feature.ARRAYS, 0.015):
            return job_id(number, 4)
        return job_id(number) if self.source.chance(0.3) else self.target.id

    def kill(self) -> None:
        self.send(Kill(job := self.job()))
        self.forecast.end(self.forecast.named(job))

    def finish(self) -> None:
        self.send(Finish(job := self.job()))
        self.forecast.end([guess for guess in self.forecast.named(job) if guess.hosts])

    def requeue(self) -> None:
        self.send(Requeue(job := self.job()))
        self.forecast.stop(self.forecast.named(job))

    def tick(self) -> None:
        self.send(Tick(self.job(), ((MEM, self.source.between(1, 9)),)))

    def modify(self) -> None:
        other = self.source.pick(self.jobs).spec
        self.send(draw_modify(self.context, self.job(), self.target.job.spec, other))

    def force(self) -> None:
        context, source, forecast = self.context, self.source, self.forecast
        if not self.names:
            return
        parallel = Feature.PARALLEL in context.features
        hosts = [self.host()]
        if self.target.hosts and context.uses(Feature.REQUEUE, 0.85):
            self.requeue()
        if parallel and source.chance(0.3):
            hosts += source.some(list(forecast.hosts), 1 + context.scale.hosts * source.chance(0.3))
        totals = [(name, max(context.totals[name])) for name in context.resources]
        placements = tuple(
            Placement(
                host,
                source.pick((1, 1, 2, max(context.slots) + 1)) if parallel else 1,
                held(context, totals),
            )
            for host in dict.fromkeys(hosts)
        )
        self.send(Force(job := self.job(), placements, held(context, context.shared[-3:])))
        for guess in forecast.named(job):
            if not guess.hosts:
                forecast.start(guess, {each.host: each.tasks for each in placements}, self.now)

    # The cluster

    def host(self) -> str:
        """Mostly one of the target's, and seldom one that is gone."""
        source = self.source
        present = list(self.forecast.hosts)
        pools = *[list(self.target.hosts)] * 12, *[present] * 7, self.names
        return source.pick_far(source.pick(pools) or present or self.names)

    def add_host(self) -> None:
        context = self.context
        name = f"new{len(self.names) + 1}"
        if self.names and context.names.odd:
            name = context.names.like_host(self.host())
        if name not in self.names:
            self.names.append(name)
            self.join(draw_host(context, name, draw_attributes(context)))

    def join(self, host: Host) -> None:
        """It often comes closed."""
        if self.context.uses(Feature.CLOSE_HOST, 0.25 if self.context.is_quiet else 0.12):
            host = evolve(host, closed=True)
        self.send(AddHost(host))
        self.forecast.add_host(host)
        self.forecast.closed.discard(host.name)
        if host.closed:
            self.reopen_soon(SetHostClosed, host.name, Feature.CLOSE_HOST)

    def remove_host(self) -> None:
        """Its name often comes back, with the same attributes or others."""
        context, source = self.context, self.source
        if not self.names:
            return
        self.send(RemoveHost(name := self.host()))
        self.forecast.remove_host(name)
        if context.uses(Feature.ADD_HOST, 0.6 if len(self.forecast.hosts) > 1 else 0.95):
            host = next((host for host in context.hosts if host.name == name), None)
            if host is None or source.chance(0.4):
                host = draw_host(context, name, draw_attributes(context))
            self.soon(lambda: self.join(host))

    def update_host(self) -> None:
        if self.names:
            self.send(draw_update(self.context, self.host()))

    def close_host(self) -> None:
        if self.names:
            self.send(SetHostClosed(name := self.host(), True))
            self.reopen_soon(SetHostClosed, name, Feature.CLOSE_HOST, may_be_now=True)

    def close_queue(self) -> None:
        other = self.source.pick_far(self.context.queue_names)
        name = self.source.pick((self.target.job.spec.queue, other))
        self.send(SetQueueClosed(name, True))
        self.reopen_soon(SetQueueClosed, name, Feature.CLOSE_QUEUE, may_be_now=True)

    def reopen_soon(
        self,
        event: Callable[[str, bool], Any],
        name: str,
        feature: Feature,
        may_be_now: bool = False,
    ) -> None:
        def reopen() -> None:
            self.send(event(name, False))
            self.forecast.closed.discard(name)

        self.forecast.closed.add(name)
        if feature in self.context.features:
            (self.soon if may_be_now else self.remedies.append)(reopen)

    def soon(self, remedy: _Kind) -> None:
        if self.source.chance(0.25):
            remedy()
        else:
            self.remedies.append(remedy)

    def reconfigure(self) -> None:
        self.send(draw_reconfigure(self.context, self.limits))


def _features(guess: Guess) -> int:
    spec, quirks = guess.job.spec, guess.job.quirks
    rules = spec.array, spec.throttle, spec.after, spec.exclusive, spec.run_limit
    return sum(map(bool, (*rules, quirks.ack_delay, quirks.refusals)))
