"""A rough guess at which jobs run where, so that most events find what they need.

It counts only slots. It judges nothing, so a wrong guess merely wastes an event, and no scheduler
has a say in what is generated.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf

from attrs import Factory, define

from strategies.draw.cluster import Context
from xce.model.jobs import JobId, job_id
from xce.model.resources import SLOTS, Host
from xce.workload.values import Job

_MOST_ELEMENTS = 2000


@define(eq=False)
class Guess:
    """A job or an element."""

    id: JobId
    job: Job
    hosts: dict[str, int] = Factory(dict)  # the slots that it holds, while it runs
    starts: int = 0
    stops: float = inf  # when it is refused or ends


class Forecast:
    def __init__(self, context: Context, jobs: Sequence[Job]) -> None:
        self.live: list[Guess] = []
        self.gone: list[Guess] = []
        self.hosts: dict[str, int] = {}  # those that are present, with their slots
        self.closed = {host.name for host in context.hosts if host.closed}
        self.closed.update(queue.name for queue in context.queues if queue.closed)
        self._used: Counter[str] = Counter()
        self._coming = sorted(jobs, key=lambda job: -job.spec.submit)
        self._priorities = {queue.name: queue.priority for queue in context.queues}
        self._preempts = context.preempts
        for host in context.hosts:
            self.add_host(host)

    def begin(self, now: int) -> list[Guess]:
        """Come to an instant, before its round. These are the jobs that it is about to move."""
        moving = [guess for guess in self.live if guess.stops <= now]
        self.end([guess for guess in moving if guess.starts > guess.job.quirks.refusals])
        self.stop(moving)
        while self._coming and (job := self._coming[-1]).spec.submit <= now:
            indexes = self._coming.pop().spec.array[:_MOST_ELEMENTS] or (None,)
            self.live += (Guess(job_id(job.spec.number, index), job) for index in indexes)
            moving.append(self.live[-1])
        self.live.sort(key=self._rank)
        queues = dict.fromkeys(guess.job.spec.queue for guess in self.live if not guess.hosts)
        return moving + [victim for queue in queues for victim in self._candidates(queue)[-2:] * 3]

    def decide(self, now: int) -> None:
        awaited = {each.job.spec.number for each in self.live}
        awaited.update(job.spec.number for job in self._coming)
        running = Counter(guess.job.spec.number for guess in self.live if guess.hosts)
        too_large: dict[str, int] = {}
        for guess in [guess for guess in self.live if not guess.hosts]:
            spec = guess.job.spec
            if spec.queue in self.closed or spec.tasks >= too_large.get(spec.queue, inf):
                continue
            if awaited.intersection(spec.after) or running[spec.number] >= (spec.throttle or inf):
                continue
            if not (hosts := self._room(guess)):
                candidates = self._candidates(spec.queue)
                while candidates and not hosts:
                    self.stop([candidates.pop()])
                    hosts = self._room(guess)
            if hosts:
                running[spec.number] += 1
                self.start(guess, hosts, now)
            elif not spec.exclusive:
                too_large[spec.queue] = spec.tasks

    def start(self, guess: Guess, hosts: dict[str, int], now: int) -> None:
        job = guess.job
        guess.hosts, guess.starts = hosts, guess.starts + 1
        self._used.update(hosts)
        lasts = min(inf if job.runtime is None else job.runtime, job.spec.run_limit or inf)
        guess.stops = now + (job.quirks.ack_delay if guess.starts <= job.quirks.refusals else lasts)

    def stop(self, guesses: Iterable[Guess]) -> None:
        for guess in guesses:
            self._used.subtract(guess.hosts)
            guess.hosts, guess.stops = {}, inf

    def end(self, guesses: list[Guess]) -> None:
        self.stop(guesses)
        ended = set(guesses)
        self.gone += guesses
        self.live = [guess for guess in self.live if guess not in ended]

    def named(self, name: JobId) -> list[Guess]:
        return [each for each in self.live if name in (each.id, job_id(each.job.spec.number))]

    def add_host(self, host: Host) -> None:
        slots = dict(host.attributes).get(SLOTS)
        self.hosts[host.name] = slots if type(slots) is int else 0

    def remove_host(self, name: str) -> None:
        self.hosts.pop(name, None)
        self.stop(guess for guess in self.live if name in guess.hosts)

    def _rank(self, guess: Guess) -> tuple[int, ...]:
        spec = guess.job.spec
        return -self._priorities.get(spec.queue, 0), -spec.priority, spec.submit, guess.id

    def _candidates(self, queue: str) -> list[Guess]:
        below = self._preempts.get(queue)
        return [g for g in self.live if g.hosts and g.job.spec.queue in below] if below else []

    def _room(self, guess: Guess) -> dict[str, int]:
        """An exclusive job is taken to fill its hosts."""
        spec, taken = guess.job.spec, {}
        wanted = spec.tasks
        for name, slots in self.hosts.items():
            used = self._used[name]
            if used < slots and name not in self.closed and not (spec.exclusive and used):
                taken[name] = slots if spec.exclusive else min(wanted, slots - used)
                if (wanted := wanted - taken[name]) <= 0:
                    return taken
        return {}
