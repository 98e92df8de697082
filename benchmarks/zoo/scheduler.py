"""The outside scheduler's protocol, events and rounds.

It tries jobs by their own priority and then in order of arrival. A job that does not fit sleeps
until an event could have made room. Usage is reported as a sum over the running jobs, and not from
the counters that it decides by, so a leak does not show there.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.zoo.placing import Placing
from benchmarks.zoo.state import Grant, Job, Message

FEATURES = (
    *("parallel", "task-range", "arrays", "priorities", "queues", "zero-runtime", "no-runtime"),
    *("large-numbers", "select", "rusage", "rusage-per", "shared", "compound", "alternative"),
    *("span-hosts", "span-ptile", "span-block", "limits", "host-limits", "modify", "kill"),
    *("requeue", "reconfigure", "add-host", "update-host", "close-host", "close-queue", "finish"),
    *("force", "ticks", "refusals", "late-acks", "repeats", "mid-round", "run-limit", "exclusive"),
    *("throttle", "dependencies", "remove-host", "preemption", "select-shared", "select-synonyms"),
)


class Scheduler(Placing):
    # Without `restart`, which rebuilds the counters and would give any leak away.
    features: tuple[str, ...] = FEATURES
    observations: tuple[str, ...] = ("res_in_use", "shared_in_use")
    requests = "parsed"
    max_size = 64  # it tries every job on every host

    def __init__(self) -> None:
        super().__init__()
        self.event = ""  # the type of the line being handled
        self.deferred: list[Message] = []
        self.forced: list[Job] = []
        self.changed: dict[int | str, Job] = {}

    def live(self, messages: Iterable[Message], recording: Path) -> Iterator[Message]:
        with recording.open("w") as log:
            for message in messages:
                print(json.dumps(message), file=log)
                yield from self.handle(message)

    def replay(self, recording: Path) -> Iterator[Message]:
        with recording.open() as log:
            for line in log:
                yield from self.handle(json.loads(line))

    def handle(self, message: Message) -> Iterator[Message]:
        if message["type"] == "round":
            self.event = "round"
            yield from self.decisions()
            yield self.observation(message)
            deferred, self.deferred, self.forced, self.changed = self.deferred, [], [], {}
            for event in deferred:
                self.apply(event)
        elif message.get("mid_round"):
            self.deferred.append(message)
        else:
            self.apply(message)

    def apply(self, message: Message) -> None:
        self.event = message["type"]
        name = message.get("name", "")
        match self.event:
            case "restart":
                self.restart()
            case "snapshot":
                self.shared = message["shared"]
            case "queue":
                self.queues[name] = message
            case "limit":
                self.limits.append(message)
            case "submit":
                self.submit(message)
            case _ if "job" in message:
                for job in self.named(message["job"]):
                    self.apply_to(job, message)
            case _:
                self.administer(name, message)
                self.wake()

    def administer(self, name: str, message: Message) -> None:
        match self.event:
            case "host" | "add_host":
                self.hosts.setdefault(name, message)
            case "update_host" if name in self.hosts:
                self.update_host(self.hosts[name], message)
            case "remove_host" if name in self.hosts:
                self.remove_host(name)
            case "close_host" | "open_host" if name in self.hosts:
                self.hosts[name]["closed"] = self.event == "close_host"
            case "close_queue" | "open_queue" if name in self.queues:
                self.queues[name]["closed"] = self.event == "close_queue"
            case "reconfigure":
                self.reconfigure(message)

    def update_host(self, host: Message, message: Message) -> None:
        for part, other in ("resources", "facts"), ("facts", "resources"):
            for name, value in (message.get(part) or {}).items():
                host[part][name] = value
                host[other].pop(name, None)

    def remove_host(self, name: str) -> None:
        for job in self.running():
            if name in job.grant.hosts:
                self.stop(job, "PEND")
        del self.hosts[name]

    def reconfigure(self, message: Message) -> None:
        vars(self).update(
            {k: message[k] for k in ("limits", "shared") if message.get(k) is not None}
        )
        for job in self.running():
            self.refund(job)
            self.charge(job)

    def submit(self, message: Message) -> None:
        number = message["job"]
        if self.is_repeat(number):
            return
        self.submitted.append(number)
        for label in [f"{number}[{index}]" for index in message.get("array") or ()] or [number]:
            self.arrivals += 1
            self.jobs[label] = self.changed[label] = Job(label, message, self.arrivals)

    def is_repeat(self, number: int) -> bool:
        return number in self.submitted

    def named(self, label: int | str) -> list[Job]:
        if label in self.jobs:
            return [self.jobs[label]]
        return [job for job in self.jobs.values() if job.spec["job"] == label]

    def apply_to(self, job: Job, message: Message) -> None:
        match self.event, job.state:
            case "kill", _:
                self.stop(job, "GONE")
            case "modify", "PEND":
                self.modify(job, message)
            case "force", "PEND" if message["attempt"] == job.attempt + 1:
                self.start(job, Grant(message["hosts"], message.get("shared") or {}))
                job.state = "RUN"
                self.forced = [*(other for other in self.forced if other is not job), job]
            case _ if not self.is_current(job, message):
                pass
            case "acknowledge", "STARTING":
                job.state = "RUN"
                self.changed[job.id] = job
            case ("refuse", "STARTING") | ("requeue", "STARTING" | "RUN"):
                self.stop(job, "PEND")
            case "finish", "STARTING" | "RUN":
                self.stop(job, "GONE")

    def is_current(self, job: Job, message: Message) -> bool:
        return message.get("attempt") in (None, job.attempt)

    def modify(self, job: Job, message: Message) -> None:
        keys = ("priority", "queue", "project", "tasks", "request")
        given = {key: message[key] for key in keys if message.get(key) is not None}
        spec = job.spec | given
        totals = {
            sum(m["tasks"] for m in choice) for choice in spec["request"] if choice[0]["tasks"]
        }
        if totals and "tasks" not in given:
            spec["tasks"] = max(totals)
        in_blocks = all(
            (member["tasks"] or spec["tasks"]) % member["span"]["size"] == 0
            for choice in spec["request"]
            for member in choice
            if member["span"] and member["span"]["kind"] == "block"
        )
        if in_blocks and totals <= {spec["tasks"]} and spec["queue"] in self.queues:
            job.spec, job.asleep = spec, False

    def start(self, job: Job, grant: Grant) -> None:
        job.state, job.grant, job.planned = "STARTING", grant, False
        job.attempt += 1
        self.changed[job.id] = job
        self.charge(job)

    def stop(self, job: Job, state: str) -> None:
        self.refund(job)
        job.state, job.grant, job.asleep = state, Grant(), False
        self.changed[job.id] = job
        if state == "GONE":
            del self.jobs[job.id]
        self.wake()

    def wake(self) -> None:
        for job in self.jobs.values():
            job.asleep = False

    def decisions(self) -> Iterator[Message]:
        for job in self.forced:
            if job.state == "RUN":
                yield _dispatch(job) | {"reconstructed": True}
        yield from self.schedule()
        if "pends" in self.observations:
            yield from ({"type": "pend", "job": j.id, "reason": "waits"} for j in self.pending())

    def schedule(self) -> Iterator[Message]:
        for job in self.pending():
            if not job.asleep:
                yield from self.attempt(job)

    def pending(self) -> list[Job]:
        return sorted((job for job in self.jobs.values() if job.state == "PEND"), key=self.order)

    def order(self, job: Job) -> tuple[int, ...]:
        return -job.spec["priority"], job.arrival

    def attempt(self, job: Job) -> Iterator[Message]:
        """Start the job, preempting for it if need be, or put it to sleep."""
        job.asleep = True
        if not self.eligible(job):
            return
        grant = self.place(job)
        if grant is None and (victims := self.victims(job)):
            for victim in victims:
                self.stop(victim, "PEND")
                yield {"type": "preempt", "job": victim.id, "for": job.id}
            grant = self.place(job)
        if grant:
            self.start(job, grant)
            yield _dispatch(job)

    def eligible(self, job: Job) -> bool:
        return self.queue_is_open(job) and not self.throttled(job) and not self.waits(job)

    def queue_is_open(self, job: Job) -> bool:
        return not self.queues[job.spec["queue"]]["closed"]

    def throttled(self, job: Job) -> bool:
        throttle = job.spec.get("throttle")
        return bool(throttle and self.used["array", str(job.spec["job"]), "jobs"] >= throttle)

    def waits(self, job: Job) -> bool:
        return not all(map(self.is_gone, job.spec.get("after") or ()))

    def is_gone(self, number: int) -> bool:
        return number in self.submitted and not self.named(number)

    def candidates(self, job: Job) -> list[Job]:
        """The jobs that this one may preempt, youngest first. None was started in this round."""
        queues = self.queues[job.spec["queue"]].get("preempts") or ()
        return [
            other
            for other in reversed(self.jobs.values())
            if other.spec["queue"] in queues and other.state == "RUN"
        ]

    def victims(self, job: Job) -> list[Job]:
        """The fewest leading candidates that make room, or none."""
        candidates, used = self.candidates(job), self.used
        self.used = used.copy() if candidates else used
        try:
            for count, victim in enumerate(candidates, 1):
                for account, amount, _ in victim.charged:
                    self.used[account] -= amount
                if self.place(job):
                    return candidates[:count]
            return []
        finally:
            self.used = used

    def observation(self, message: Message) -> Message:
        hosts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        shared: Counter[str] = Counter()
        for job in self.running():
            shared.update(job.grant.shared)
            for host, amounts in job.grant.hosts.items():
                hosts[host].update(amounts)
        seen: dict[str, Any] = {"res_in_use": hosts, "shared_in_use": shared}
        if "states" in self.observations:
            seen["states"] = {str(label): job.state for label, job in self.changed.items()}
        if "state" in self.observations:
            seen["state"] = {"queue": [job.id for job in self.pending()]}
        return {"type": "observation", "round": message["round"], "time": message["time"], **seen}


def _dispatch(job: Job) -> Message:
    return {"type": "dispatch", "job": job.id, **vars(job.grant)}
