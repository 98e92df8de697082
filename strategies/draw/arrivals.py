"""What each job asks for, and when it comes. Most are of a few kinds, so that classes form."""

from attrs import evolve

from strategies.draw.cluster import Context
from strategies.draw.expressions import draw_select, only_host
from strategies.draw.requests import draw_request, draw_tasks
from strategies.draw.twins import draw_differences
from strategies.features import Feature
from xce.model.jobs import JobSpec
from xce.model.resreq import NO_REQUEST, Primary

_IDLE_STEPS = 20


class Arrivals:
    """The `first` jobs come at once and load the cluster. Others follow in a volley or one by one.

    In a volley a few classes of one priority take turns, so that what one job starts or preempts
    falls between two jobs of another class.
    """

    def __init__(self, context: Context, kinds: list[JobSpec], count: int, plain: float) -> None:
        source, mix, preempts = context.source, context.mix, context.preempts
        self.context, self.kinds, self.plain = context, kinds, plain
        self.twins, self.unique = source.pick(mix.twins), source.pick(mix.unique)
        self.differences = draw_differences(context)
        self.start = source.pick_far(range(context.scale.rounds + 1))  # anywhere in a long run
        self.start += 2 * source.chance(0.5 * bool(context.scale.jobs))  # after a crowd's gang
        self.last = source.between(*mix.arrivals)
        self.first = min(count, len(kinds) + 2) if source.chance(0.6) else 0
        if preempts:  # they are what may be preempted
            self.first = min(max(self.first, count // 2), max(1, count - 2), source.between(1, 5))
        self.first_queues = [name for names in preempts.values() for name in names]
        self.fillers = source.pick((0.4, 0.8, 1.0) if preempts else (0.0, 0.3, 0.5))
        self.free = context.most_tasks  # slots that the first jobs have left
        self.volley = self._draw_volley() if source.chance(mix.volleys) else []
        self.returning = count - source.between(1, 2) if source.chance(0.15) else count

    def draw(self, position: int) -> JobSpec:
        context, source, kinds = self.context, self.context.source, self.kinds
        priorities = 0.03
        if position < self.first:
            spec = kinds[position % len(kinds)]
            spec = self._filler(spec, position) if source.chance(self.fillers) else spec
            self.free -= spec.tasks
            spec, steps = evolve(spec, queue=source.pick(self.first_queues or [kinds[0].queue])), 0
        elif position - self.first < len(self.volley):
            spec, steps = self.volley[position - self.first], min(self.first, 1)
        else:
            spec = (
                draw_kind(context, self.plain) if source.chance(self.unique) else source.pick(kinds)
            )
            steps, priorities = max(0, source.between(-1, self.last)), 0.3
            if context.preempts:
                spec, steps = later(context, spec), steps or source.below(3)
            for share in self.twins, self.twins / 4:
                if source.chance(share):
                    spec = source.pick(self.differences)(context, spec)
        if position >= self.returning:  # mostly to a cluster that has fallen idle
            steps = _IDLE_STEPS
        priority = context.priority() if context.uses(Feature.PRIORITIES, priorities) else 0
        return evolve(spec, submit=context.time(self.start + steps), priority=priority)

    def _filler(self, like: JobSpec, position: int) -> JobSpec:
        """It asks only for slots. Where others may preempt, the last one mostly takes the rest."""
        context, tasks = self.context, 1
        if Feature.PARALLEL in context.features:
            most = min(max(context.slots), self.free)
            tasks = context.source.pick((1, 1, most // 2, most - 1, most))
            if context.preempts and position == self.first - 1 and context.source.chance(0.8):
                tasks = min(self.free, context.widest)
        return evolve(like, tasks=max(1, tasks), min_tasks=None, request=NO_REQUEST)

    def _draw_volley(self) -> list[JobSpec]:
        context, source = self.context, self.context.source
        priorities = {queue.name: queue.priority for queue in context.queues}
        groups = [
            [lead, *(q for q in priorities if q != lead and priorities[q] == priorities.get(lead))]
            for lead in context.preempts or context.queue_names
        ]
        queues = max(source.pick(groups), source.pick(groups), key=len)
        classes = []
        for at in range(source.pick((2, 2, 3))):
            kind = self.kinds[at % len(self.kinds)]
            if at >= len(self.kinds) or source.chance(self.fillers):
                kind = evolve(kind, tasks=1, min_tasks=None, request=NO_REQUEST)
            classes.append(evolve(kind, queue=queues[at % len(queues)]))
        return (source.some(classes, len(classes)) * 3)[: source.between(4, 6)]


def draw_kind(context: Context, plain: float) -> JobSpec:
    source = context.source
    user = source.pick(context.users)  # first, so that deleting a host leaves it as it is
    tasks = draw_tasks(context)
    ranged = tasks > 1 and context.uses(Feature.TASK_RANGE, 0.1)
    return JobSpec(
        0,
        tasks=tasks,
        request=NO_REQUEST if source.chance(plain) else draw_request(context, tasks),
        user=user,
        queue=source.pick(context.queue_names),
        project=source.pick(context.projects),
        min_tasks=source.between(1, tasks - 1) if ranged else None,
        exclusive=context.sometimes(context.exclusive_share),
    )


def later(context: Context, spec: JobSpec) -> JobSpec:
    """A job that comes when others may be preempted. Mostly it may preempt them.

    It may ask for so much that there are several victims. Or it is kept to some hosts, so that
    what it lacks may be held elsewhere.
    """
    source = context.source
    queues = list(context.preempts) if source.chance(0.45) else context.queue_names
    spec = evolve(spec, queue=source.pick(queues))
    if isinstance(old := spec.request, Primary) and context.uses(Feature.SELECT, 0.2):
        host = source.pick((*context.hosts[-1:], context.some_host()))
        select = only_host(host) if source.chance(0.7) else draw_select(context, host)
        return evolve(spec, request=Primary(select, old.rusage, old.span))
    if Feature.PARALLEL in context.features and spec.request == NO_REQUEST:
        most = context.widest
        tasks = source.pick((1, 1, 1, spec.tasks, spec.tasks, most, most - 1, max(context.slots)))
        return evolve(spec, tasks=max(tasks, 1), min_tasks=None)
    return spec
