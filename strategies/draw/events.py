"""Events, aimed at the jobs and hosts that there are, and timed for when those are busy."""

from collections.abc import Callable, Sequence

from strategies.draw.cluster import LICENCES, Site, amounts, draw_attributes, draw_host
from strategies.draw.limits import draw_limits, tightened
from strategies.draw.requests import draw_request, draw_tasks
from strategies.features import Feature
from xce.model.events import (
    AddHost,
    Finish,
    Kill,
    Modify,
    Reconfigure,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.jobs import JobId, JobSpec, job_id
from xce.model.resources import MEM, SLOTS, Amounts, Limit
from xce.workload.values import Action, Force, Job, Placement, Timed


class Happenings:
    """Draws the events of one workload."""

    def __init__(self, site: Site, jobs: Sequence[Job], limits: Sequence[Limit]) -> None:
        self.site = site
        self.dice = site.dice
        self.specs = [job.spec for job in jobs] or [JobSpec(1, site.epoch)]
        self.arrays = [spec for spec in self.specs if spec.array]
        self.endless = [job.spec for job in jobs if job.runtime is None]
        self.limits = limits
        self.hosts = [host.name for host in site.hosts]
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
            (Feature.UPDATE_HOST, 3, self.update_host),
            (Feature.CLOSE_HOST, 2, self.close_host),
            (Feature.CLOSE_QUEUE, 2, self.close_queue),
        ]
        kinds = [
            kind
            for feature, weight, kind in weighted
            if feature in self.site.features
            for _ in range(weight)
        ]
        for _ in range(self.dice.between(1, 9) if kinds else 0):
            self.dice.pick(kinds)()
        self.unblock()
        return tuple(sorted(self.events, key=lambda event: event.at))

    def unblock(self) -> None:
        """Usually open what starts closed and end what has no runtime, so that work goes on."""
        site = self.site
        for host in site.hosts:
            if host.closed and site.uses(Feature.CLOSE_HOST, 0.8):
                self.send(self.busy_time(), SetHostClosed(host.name, False))
        for queue in site.queues:
            if queue.closed and site.uses(Feature.CLOSE_QUEUE, 0.9):
                self.send(self.busy_time(), SetQueueClosed(queue.name, False))
        for spec in self.endless:
            if site.uses(Feature.FINISH, 0.5):
                self.send(self.after(spec.submit, 2, 4), Finish(job_id(spec.number)))
            elif site.uses(Feature.KILL, 0.6):
                self.send(self.after(spec.submit, 2, 4), Kill(job_id(spec.number)))

    def send(self, at: int, action: Action) -> None:
        site = self.site
        repeat = site.repeat_delay(0.12)
        self.events.append(Timed(at, action, repeat, site.uses(Feature.MID_ROUND, 0.12)))

    def after(self, start: int, least: int, most: int) -> int:
        return start + self.site.step * self.dice.between(least, most)

    def busy_time(self) -> int:
        return self.after(self.dice.pick(self.specs).submit, 0, 3)

    def target(self) -> tuple[JobSpec, JobId]:
        """A job, a whole array, an element, or now and then an element that does not exist."""
        dice = self.dice
        spec = dice.pick(self.arrays if self.arrays and dice.chance(0.25) else self.specs)
        if spec.array and dice.chance(0.4):
            return spec, job_id(spec.number, dice.pick(spec.array))
        return spec, job_id(spec.number, 4 if self.site.uses(Feature.ARRAYS, 0.02) else None)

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
        used = ((MEM, self.dice.between(1, 9)),)
        self.send(self.after(spec.submit, 1, 2), Tick(job, used))

    def modify(self) -> None:
        site, dice = self.site, self.dice
        spec, job = self.target()
        other = dice.pick(self.specs)
        match dice.below(8):
            case 0 | 1 if Feature.PRIORITIES in site.features:
                change = Modify(job, priority=site.priority())
            case 2:
                change = Modify(job, queue=dice.pick(site.queue_names))
            case 3:
                change = Modify(job, project=dice.pick(site.projects))
            case 4:
                change = Modify(job, tasks=draw_tasks(site), project=other.project)
            case 5:
                change = Modify(job, request=other.request)
            case 6:  # it joins the other job's class, if they have one user
                change = Modify(job, None, other.queue, other.project, other.tasks, other.request)
            case _:
                change = Modify(job, request=draw_request(site, spec.tasks))
        self.send(self.after(spec.submit, 0, 2), change)

    def force(self) -> None:
        site, dice = self.site, self.dice
        if not self.hosts:
            return
        spec, job = self.target()
        parallel = Feature.PARALLEL in site.features
        placements = tuple(
            Placement(
                host,
                dice.pick((1, 1, 2, max(site.slots) + 1)) if parallel else 1,
                self.held([(name, max(site.totals[name])) for name in site.resources]),
            )
            for host in dice.some(self.hosts, dice.pick((1, 1, 2)) if parallel else 1)
        )
        at = self.after(spec.submit, 0, 1)
        self.send(at, Force(job, placements, self.held(site.shared)))
        if dice.chance(0.3):  # ended in the round that adopts it, or soon after
            endings: dict[Feature, Action] = {
                Feature.REQUEUE: Requeue(job),
                Feature.KILL: Kill(job),
            }
            feature = dice.pick(list(endings))
            if feature in site.features:
                self.send(at + site.step * dice.pick((0, 0, 1)), endings[feature])

    def held(self, totals: Sequence[tuple[str, int]]) -> Amounts:
        return amounts(
            (name, max(1, self.site.portion(total * self.dice.pick((1, 1, 3)))))
            for name, total in totals
            if self.dice.chance(0.4)
        )

    # The cluster

    def add_host(self) -> None:
        name = f"new{len(self.hosts) + 1}"
        if name not in self.hosts:
            self.hosts.append(name)
            host = draw_host(self.site, name, draw_attributes(self.site))
            self.send(self.busy_time(), AddHost(host))

    def update_host(self) -> None:
        dice = self.dice
        if self.hosts:
            attributes = draw_attributes(self.site)
            if dice.chance(0.4):
                attributes[SLOTS] = dice.below(2)
            if "gpu" in attributes and self.site.uses(Feature.SELECT, 0.1):
                attributes["gpu"] = True  # what was consumable becomes a fact
            changed = tuple(sorted(dice.some(list(attributes.items()), dice.between(1, 4))))
            self.send(self.busy_time(), UpdateHost(dice.pick(self.hosts), changed))

    def close_host(self) -> None:
        if self.hosts:
            self.close_and_open(SetHostClosed, self.dice.pick(self.hosts))

    def close_queue(self) -> None:
        self.close_and_open(SetQueueClosed, self.dice.pick(self.site.queue_names))

    def close_and_open(self, event: Callable[[str, bool], Action], name: str) -> None:
        at = self.busy_time()
        self.send(at, event(name, True))
        if self.dice.chance(0.9):
            self.send(self.after(at, 0, 3), event(name, False))

    def reconfigure(self) -> None:
        site, dice = self.site, self.dice
        shared = self.other_shared() if site.uses(Feature.SHARED, 0.4) else None
        limits = self.other_limits() if shared is None or dice.chance(0.3) else None
        self.send(self.busy_time(), Reconfigure(limits, shared))

    def other_limits(self) -> tuple[Limit, ...]:
        site, dice = self.site, self.dice
        if not self.limits or dice.chance(0.5):
            return draw_limits(site)  # the same names, for other jobs and resources
        return tuple(tightened(site, limit) for limit in self.limits if not dice.chance(0.2))

    def other_shared(self) -> Amounts:
        site, dice = self.site, self.dice
        # A name that stops being shared is a host resource, so jobs that ask for it need that.
        table = {
            name: dice.pick((total // 2, total + 1, total * 2, 1, 0))
            for name, total in site.shared
            if not site.uses(Feature.RUSAGE, 0.15)
        }
        if not site.shared and LICENCES[0] not in site.totals:
            table[LICENCES[0]] = 1
        return amounts(table.items())
