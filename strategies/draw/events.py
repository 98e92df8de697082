"""Events, aimed at the jobs and hosts that there are, and timed for when those are busy."""

from collections.abc import Callable, Sequence

from strategies.draw.cluster import LICENCES, Context, amounts, draw_attributes, draw_host
from strategies.draw.limits import draw_limits, tightened
from strategies.draw.requests import draw_request, draw_tasks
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
from xce.model.resources import MEM, SLOTS, Amounts, Limit
from xce.workload.values import Action, Force, Job, Placement, Timed


class EventDrawer:
    """Draws the events of one workload."""

    def __init__(self, context: Context, jobs: Sequence[Job], limits: Sequence[Limit]) -> None:
        self.context = context
        self.source = context.source
        self.specs = [job.spec for job in jobs] or [JobSpec(1, context.epoch)]
        self.arrays = [spec for spec in self.specs if spec.array]
        self.endless = [job.spec for job in jobs if job.runtime is None]
        self.limits = limits
        self.hosts = [host.name for host in context.hosts]
        self.events: list[Timed] = []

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
        for _ in self.source.each(self.source.between(1, 9) if kinds else 0):
            self.source.pick(kinds)()
        self.unblock()
        return tuple(sorted(self.events, key=lambda event: event.at))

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
        context = self.context
        repeat = context.repeat_delay(0.12)
        self.events.append(Timed(at, action, repeat, context.uses(Feature.MID_ROUND, 0.12)))

    def after(self, start: int, least: int, most: int) -> int:
        return start + self.context.step * self.source.between(least, most)

    def busy_time(self) -> int:
        return self.after(self.source.pick(self.specs).submit, 0, 3)

    def target(self) -> tuple[JobSpec, JobId]:
        """A job, a whole array, an element, or now and then an element that does not exist."""
        source = self.source
        spec = source.pick(self.arrays if self.arrays and source.chance(0.25) else self.specs)
        if spec.array and source.chance(0.4):
            return spec, job_id(spec.number, source.pick(spec.array))
        return spec, job_id(spec.number, 4 if self.context.uses(Feature.ARRAYS, 0.02) else None)

    # Jobs

    def kill(self) -> None:
        spec, job = self.target()
        self.send(self.after(spec.submit, 0, 3), Kill(job))

    def finish(self) -> None:
        spec, job = self.target()
        self.send(self.after(spec.submit, 1, 3), Finish(job))

    def requeue(self) -> None:
        spec, job = self.target()
        self.send(self.after(spec.submit, 1, 2), Requeue(job))

    def tick(self) -> None:
        spec, job = self.target()
        used = ((MEM, self.source.between(1, 9)),)
        self.send(self.after(spec.submit, 1, 2), Tick(job, used))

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
        self.send(self.after(spec.submit, 0, 2), change)

    def force(self) -> None:
        context, source = self.context, self.source
        if not self.hosts:
            return
        spec, job = self.target()
        parallel = Feature.PARALLEL in context.features
        placements = tuple(
            Placement(
                host,
                source.pick((1, 1, 2, max(context.slots) + 1)) if parallel else 1,
                self.held([(name, max(context.totals[name])) for name in context.resources]),
            )
            for host in source.some(self.hosts, source.pick((1, 1, 2)) if parallel else 1)
        )
        at = self.after(spec.submit, 0, 1)
        self.send(at, Force(job, placements, self.held(context.shared)))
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
        name = f"new{len(self.hosts) + 1}"
        if name not in self.hosts:
            self.hosts.append(name)
            host = draw_host(self.context, name, draw_attributes(self.context))
            self.send(self.busy_time(), AddHost(host))

    def remove_host(self) -> None:
        """Often the top host, which is the busiest. Its name often comes back."""
        context, source = self.context, self.source
        if not self.hosts:
            return
        name = self.hosts[0] if source.chance(0.3) else source.pick(self.hosts)
        at = self.after(source.pick(self.specs).submit, 0, 2)
        self.send(at, RemoveHost(name))
        if context.uses(Feature.ADD_HOST, 0.9 if len(context.hosts) < 3 else 0.6):
            host = next((host for host in context.hosts if host.name == name), None)
            if host is None or source.chance(0.4):
                host = draw_host(context, name, draw_attributes(context))
            self.send(self.after(at, 0, 2), AddHost(host))

    def update_host(self) -> None:
        source = self.source
        if self.hosts:
            attributes = draw_attributes(self.context)
            if source.chance(0.4):
                attributes[SLOTS] = source.below(2)
            if "gpu" in attributes and self.context.uses(Feature.SELECT, 0.1):
                attributes["gpu"] = True  # what was consumable becomes a fact
            changed = tuple(sorted(source.some(list(attributes.items()), source.between(1, 4))))
            self.send(self.busy_time(), UpdateHost(source.pick(self.hosts), changed))

    def close_host(self) -> None:
        if self.hosts:
            self.close_and_open(SetHostClosed, self.source.pick(self.hosts))

    def close_queue(self) -> None:
        self.close_and_open(SetQueueClosed, self.source.pick(self.context.queue_names))

    def close_and_open(self, event: Callable[[str, bool], Action], name: str) -> None:
        at = self.busy_time()
        self.send(at, event(name, True))
        if self.source.chance(0.9):
            self.send(self.after(at, 0, 3), event(name, False))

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
        if not context.shared and LICENCES[0] not in context.totals:
            table[LICENCES[0]] = 1
        return amounts(table.items())
