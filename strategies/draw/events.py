"""Events, aimed at the jobs and hosts that there are, and timed for when those are busy."""

from collections.abc import Callable, Sequence
from operator import not_
from typing import Any

from attrs import evolve

from strategies.draw.cluster import Context, amounts, draw_attributes, draw_host, lookalike
from strategies.draw.limits import draw_limits, tightened
from strategies.draw.requests import draw_request, draw_tasks
from strategies.draw.scale import COSTLY
from strategies.features import Feature
from xce.model.events import (
    AddHost,
    Finish,
    Kill,
    Modify,
    Reconfigure,
    RemoveHost,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.jobs import JobId, JobSpec, job_id
from xce.model.resources import MEM, SLOTS, Amounts, Attributes, Host, Limit, Value
from xce.workload.values import Action, Force, Job, Placement, Timed

_MOST_AT_ONCE = 300  # events of one kind
_CROWD_STEPS = 4  # after which what is left of a crowd is killed


class EventDrawer:
    """Draws the events of one workload. Many follow up the one before: on its job or host, soon."""

    def __init__(self, context: Context, jobs: Sequence[Job], limits: Sequence[Limit]) -> None:
        self.context = context
        self.source = context.source
        self.specs = [job.spec for job in jobs] or [JobSpec(1, context.epoch)]
        self.late = [job for job in jobs[-12:] if job.quirks.ack_delay]
        self.ruled = [
            s for s in self.specs[-12:] if s.throttle or s.after or s.exclusive or s.run_limit
        ]
        self.arrays = [spec for spec in self.specs if spec.array]
        self.endless = [job.spec for job in jobs if job.runtime is None]
        self.limits = limits
        self.hosts = [host.name for host in context.hosts]
        self.events: list[Timed] = []
        # What the last event was aimed at, and whether the next one is too.
        self.last_spec, self.last_host, self.last_time = self.specs[0], "", context.epoch
        self.same_aim = self.same_time = False

    def draw(self) -> tuple[Timed, ...]:
        weighted: list[tuple[Feature, int, Callable[[], None]]] = [
            (Feature.KILL, 2, self.kill),
            (Feature.MODIFY, 4, self.modify),
            (Feature.FORCE, 4, self.force),
            (Feature.REQUEUE, 3, self.requeue),
            (Feature.FINISH, 1, self.finish),
            (Feature.TICKS, 1, self.tick),
            (Feature.RECONFIGURE, 5, self.reconfigure),
            (Feature.ADD_HOST, 2, self.add_host),
            (Feature.REMOVE_HOST, 2, self.remove_host),
            (Feature.UPDATE_HOST, 3, self.update_host),
            (Feature.CLOSE_HOST, 2, self.close_host),
            (Feature.CLOSE_QUEUE, 2, self.close_queue),
        ]
        kinds = [
            kind
            for feature, weight, kind in weighted
            if feature in self.context.features
            for _ in range(weight)
        ]
        context, source = self.context, self.source
        most = 3 if context.is_quiet or context.scale.size > COSTLY else 9
        usual = source.some(kinds, 3) if source.chance(0.3) else kinds  # so that a few kinds meet
        for position in source.each(source.between(1, most) if kinds else 0):
            self.same_aim = position > 0 and source.chance(0.35)
            self.same_time = position > 0 and source.chance(0.6 if self.same_aim else 0.25)
            source.pick(usual)()
        of_jobs = [
            kind for kind in kinds if kind in (self.kill, self.requeue, self.finish, self.force)
        ]
        for position in source.each(len(self.late) if kinds else 0):
            if source.chance(0.5):
                self.before_ack(
                    self.late[position], source.pick(source.pick((of_jobs, kinds)) or kinds)
                )
        for _ in source.each(source.pick((0, 1, 1, 2)) if kinds and context.preempts else 0):
            self.as_victim(source.pick(source.pick((of_jobs, kinds)) or kinds))
        many = min(context.scale.hosts or context.scale.jobs, _MOST_AT_ONCE)
        if kinds and source.chance(0.4 if many else 0.15):
            self.at_once(source.pick(kinds), many or source.between(2, 4))
        self.same_aim = self.same_time = False
        self.unblock()
        self.disperse()
        return tuple(sorted(self.events, key=lambda event: event.at))

    def before_ack(self, job: Job, kind: Callable[[], None]) -> None:
        """While the job is starting, if it did not have to wait."""
        self.last_spec = job.spec
        self.last_time = job.spec.submit + max(1, job.quirks.ack_delay // 2)
        self.same_aim = self.same_time = True
        kind()

    def as_victim(self, kind: Callable[[], None]) -> None:
        """At one of the first jobs, in the round in which one arrives that may preempt it."""
        urgent = [spec for spec in self.specs[-12:] if spec.queue in self.context.preempts]
        self.last_spec = self.source.pick(self.specs[:3])
        self.last_time = self.source.pick(urgent or self.specs).submit
        self.same_aim = self.same_time = True
        kind()

    def at_once(self, kind: Callable[[], None], count: int) -> None:
        """Many events of one kind, each with its own aim, at about one time."""
        time = self.busy_time()
        for _ in self.source.each(count if kind != self.reconfigure else 2):
            self.same_aim, self.same_time, self.last_time = False, True, time
            kind()

    def disperse(self) -> None:
        """A crowd that can only start one by one would cost its square, and show nothing new."""
        context = self.context
        if context.scale.jobs and Feature.KILL in context.features:
            first = self.specs[0]
            crowd = [first] if first.array else self.specs[: context.scale.jobs]
            at = first.submit + context.step * _CROWD_STEPS
            self.events += (Timed(at, Kill(job_id(spec.number))) for spec in crowd)

    def unblock(self) -> None:
        """Usually open what starts closed and end what has no runtime, so that work goes on."""
        context = self.context
        for host in context.hosts:
            if host.closed and context.uses(Feature.CLOSE_HOST, 0.8):
                self.send(self.busy_time(), SetHostClosed(host.name, False))
        for queue in context.queues:
            if queue.closed and context.uses(Feature.CLOSE_QUEUE, 0.9):
                self.send(self.busy_time(), SetQueueClosed(queue.name, False))
        for spec in self.endless:
            if context.uses(Feature.FINISH, 0.5):
                self.send(self.after(spec.submit, 2, 4), Finish(job_id(spec.number)))
            elif context.uses(Feature.KILL, 0.6):
                self.send(self.after(spec.submit, 2, 4), Kill(job_id(spec.number)))

    def send(self, at: int, action: Action) -> None:
        context, self.last_time = self.context, at
        repeat = context.repeat_delay(0.12)
        self.events.append(Timed(at, action, repeat, context.uses(Feature.MID_ROUND, 0.12)))

    def after(self, start: int, least: int, most: int) -> int:
        return start + self.context.step * self.source.between(least, most)

    def during(self, spec: JobSpec, least: int, most: int) -> int:
        if self.same_time:
            return max(spec.submit, self.last_time + self.context.step * self.source.chance(0.3))
        is_last = self.context.is_quiet and self.source.chance(0.6)  # once all else has settled
        return self.after(spec.submit, least, most) + 8 * self.context.step * is_last

    def busy_time(self) -> int:
        return self.during(self.specs[0] if self.same_time else self.job(), 0, 3)

    def job(self) -> JobSpec:
        """As often one of the few as one of a crowd, which comes before them."""
        return self.source.pick_far(self.specs[-12:] if self.source.chance(0.4) else self.specs)

    def host(self) -> str:
        if not (self.same_aim and self.last_host):
            self.last_host = self.source.pick_far(self.hosts)
        return self.last_host

    def target(self) -> tuple[JobSpec, JobId]:
        """A job, a whole array, an element, or now and then an element that does not exist."""
        source = self.source
        if not self.same_aim:
            special = source.pick(((), (), self.arrays, self.ruled))
            self.last_spec = source.pick(special) if special else self.job()
        spec = self.last_spec
        if spec.array and source.chance(0.55):
            indexes = source.pick((spec.array, spec.array[:1]))  # the first is the first to run
            return spec, job_id(spec.number, source.pick_far(indexes))
        return spec, job_id(spec.number, 4 if self.context.uses(Feature.ARRAYS, 0.02) else None)

    # Jobs

    def kill(self) -> None:
        spec, job = self.target()
        self.send(self.during(spec, 0, 3), Kill(job))

    def finish(self) -> None:
        spec, job = self.target()
        self.send(self.during(spec, 1, 3), Finish(job))

    def requeue(self) -> None:
        spec, job = self.target()
        self.send(self.during(spec, 1, 2), Requeue(job))

    def tick(self) -> None:
        spec, job = self.target()
        used = ((MEM, self.source.between(1, 9)),)
        self.send(self.during(spec, 1, 2), Tick(job, used))

    def modify(self) -> None:
        context, source = self.context, self.source
        spec, job = self.target()
        other = source.pick(self.specs)
        match source.below(8):
            case 0 | 1 if Feature.PRIORITIES in context.features:
                change = Modify(job, priority=context.priority())
            case 2:
                change = Modify(job, queue=source.pick(context.queue_names))
            case 3:
                change = Modify(job, project=source.pick(context.projects))
            case 4:
                change = Modify(job, tasks=draw_tasks(context), project=other.project)
            case 5:
                change = Modify(job, request=other.request)
            case 6:  # it joins the other job's class, if they have one user
                change = Modify(job, None, other.queue, other.project, other.tasks, other.request)
            case _:
                change = Modify(job, request=draw_request(context, spec.tasks))
        self.send(self.during(spec, 0, 2), change)

    def force(self) -> None:
        context, source = self.context, self.source
        if not self.hosts:
            return
        spec, job = self.target()
        parallel = Feature.PARALLEL in context.features
        hosts = [self.host()]
        if parallel and source.chance(0.33):
            is_wide = not self.same_time and source.chance(0.3)
            hosts += source.some(self.hosts, 1 + context.scale.hosts * is_wide)
        placements = tuple(
            Placement(
                host,
                source.pick((1, 1, 2, max(context.slots) + 1)) if parallel else 1,
                self.held([(name, max(context.totals[name])) for name in context.resources]),
            )
            for host in dict.fromkeys(hosts)
        )
        at = self.during(spec, 0, 1)
        if spec.submit < at and context.uses(Feature.REQUEUE, 0.4):  # or it may be running by now
            self.send(at, Requeue(job))
        self.send(at, Force(job, placements, self.held(context.shared[-3:])))
        if source.chance(0.3):  # ended in the round that adopts it, or soon after
            endings: dict[Feature, Action] = {
                Feature.REQUEUE: Requeue(job),
                Feature.KILL: Kill(job),
            }
            feature = source.pick(list(endings))
            if feature in context.features:
                self.send(at + context.step * source.pick((0, 0, 1)), endings[feature])

    def held(self, totals: Sequence[tuple[str, int]]) -> Amounts:
        return amounts(
            (name, max(1, self.context.portion(total * self.source.pick((1, 1, 3)))))
            for name, total in totals
            if self.source.chance(0.4)
        )

    # The cluster

    def add_host(self) -> None:
        context = self.context
        name = f"new{len(self.hosts) + 1}"
        if self.hosts and context.names.odd:
            name = context.names.like_host(self.host())
        if name not in self.hosts:
            self.hosts.append(name)
            self.last_host = name
            self.join(self.busy_time(), draw_host(context, name, draw_attributes(context)))

    def join(self, at: int, host: Host) -> None:
        """It often comes closed, and is then mostly opened."""
        if self.context.uses(Feature.CLOSE_HOST, 0.25):
            host = evolve(host, closed=True)
        self.send(at, AddHost(host))
        if host.closed and self.context.uses(Feature.CLOSE_HOST, 0.7):
            self.send(self.after(at, 1, 3), SetHostClosed(host.name, False))

    def remove_host(self) -> None:
        """Often the top host, which is the busiest. Its name often comes back."""
        context, source = self.context, self.source
        if not self.hosts:
            return
        name = self.hosts[0] if source.chance(0.25) else self.host()
        self.last_host, at = name, self.during(self.job(), 0, 2)
        self.send(at, RemoveHost(name))
        if context.uses(Feature.ADD_HOST, 0.9 if len(context.hosts) < 3 else 0.6):
            host = next((host for host in context.hosts if host.name == name), None)
            if host is None or source.chance(0.4):
                host = draw_host(context, name, draw_attributes(context))
            self.join(self.after(at, 0, 2), host)

    def update_host(self) -> None:
        source = self.source
        if self.hosts:
            attributes = lookalike(self.context, draw_attributes(self.context))
            if source.chance(0.4):
                attributes[SLOTS] = source.below(2)
            if "gpu" in attributes and self.context.uses(Feature.SELECT, 0.1):
                attributes["gpu"] = True  # what was consumable becomes a fact
            changed = tuple(sorted(source.some(list(attributes.items()), source.between(1, 4))))
            name = self.host()
            if source.chance(0.4):
                changed = self.reversed_facts(name) or changed
            self.send(self.busy_time(), UpdateHost(name, changed))

    def reversed_facts(self, name: str) -> Attributes:
        """Another value for each fact that the host began with, so that a `select` may turn."""
        began = next((host.attributes for host in self.context.hosts if host.name == name), ())
        others: dict[type, Callable[[Any], Value]] = {
            bool: not_,
            float: lambda old: 1 - old,
            str: "{}2".format,
        }
        return tuple((key, others[type(old)](old)) for key, old in began if type(old) in others)

    def close_host(self) -> None:
        if self.hosts:
            self.close_and_open(SetHostClosed, self.host())

    def close_queue(self) -> None:
        self.close_and_open(SetQueueClosed, self.source.pick_far(self.context.queue_names))

    def close_and_open(self, event: Callable[[str, bool], Action], name: str) -> None:
        at = self.busy_time()
        self.send(at, event(name, True))
        if self.source.chance(0.9):
            self.send(self.after(at, 0, 3), event(name, False))
        self.last_time = at  # what follows it up finds it closed

    def reconfigure(self) -> None:
        context, source = self.context, self.source
        shared = self.other_shared() if context.uses(Feature.SHARED, 0.4) else None
        limits = self.other_limits() if shared is None or source.chance(0.3) else None
        self.send(self.busy_time(), Reconfigure(limits, shared))

    def other_limits(self) -> tuple[Limit, ...]:
        context, source = self.context, self.source
        if not self.limits or source.chance(0.5):
            return draw_limits(context)  # the same names, for other jobs and resources
        return tuple(tightened(context, limit) for limit in self.limits if not source.chance(0.2))

    def other_shared(self) -> Amounts:
        context, source = self.context, self.source
        # A name that stops being shared is a host resource, so jobs that ask for it need that.
        table = {
            name: source.pick((total // 2, total + 1, total * 2, 1, 0))
            for name, total in context.shared
            if not context.uses(Feature.RUSAGE, 0.15)
        }
        if not context.shared and context.licences[0] not in context.totals:
            table[context.licences[0]] = 1
        return amounts(table.items())
