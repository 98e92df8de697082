"""The workload's jobs on the cluster: submitting and ending them, and letting Slurm start them.

A job's script waits at a latch, so it runs until the workload says that it has finished.
"""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from attrs import Factory, define

from harness.adapters.slurm import requests
from harness.adapters.slurm.cluster import Cluster, Latch, Refused, Unrepeatable
from harness.adapters.slurm.status import Element, Status

_SCRIPT = """\
#!/bin/sh
read word <{folder}/$SLURM_JOB_NAME-$SLURM_ARRAY_TASK_ID.pipe
[ "$word" != die ] || kill -KILL $PPID
"""
_PREEMPTION = re.compile(
    r"preempted JobId=(\d+(?:_\d+)?).* to reclaim resources for JobId=(\d+(?:_\d+)?)"
)
# What Slurm says of a job that could never run on the cluster.
_REJECTION = re.compile(
    "node configuration is not available|More processors requested|Node count specification"
    "|Invalid (license|feature|generic resource)|Memory specification can not be satisfied"
    "|CPU count (per node|specification)|Requested partition configuration|Requested time limit"
)


class Lost(Exception):
    """Slurm lost or ended a job that nobody had asked it to."""


@define
class Job:
    """A job, or an element of an array, that is not gone."""

    id: str
    asks: Mapping[str, Any]  # its submit line, as last modified
    settings: Mapping[str, str]  # the same in Slurm's terms
    latch: Latch
    attempt: int = 0
    restarts: int = 0  # as Slurm counts them
    is_running: bool = False


@define
class Jobs:
    cluster: Cluster
    live: dict[Element, Job] = Factory(dict)
    _ids: dict[str, str | None] = Factory(dict)  # Slurm's for each of ours, unless it refused it
    _unlinked: dict[str, list[str]] = Factory(dict)  # the jobs that wait for one not yet submitted
    _ending: set[Element] = Factory(set)
    _status: Status | None = None  # unless something has happened since
    _requeues: int = 0
    _preemptors: set[str] = Factory(set)

    def named(self, job: int | str) -> list[Element]:
        """`12` is every element of an array, and `"12[3]"` is one."""
        name, _, index = str(job).rstrip("]").partition("[")
        elements = [(name, int(index))] if index else [e for e in self.live if e[0] == name]
        return [element for element in elements if element in self.live]

    def submit(self, asks: Mapping[str, Any], settings: Mapping[str, str] | None) -> list[Element]:
        """Without `settings`, or if Slurm rejects it, the job is gone at once."""
        if (name := str(asks["job"])) in self._ids:
            return []
        indexes = asks.get("array") or [None]
        options = [f"--{option}={value}" for option, value in (settings or {}).items()]
        options += ["--exclusive"] * bool(asks.get("exclusive"))
        if asks.get("array"):
            throttle = f"%{asks['throttle']}" if asks.get("throttle") else ""
            options.append(f"--array={','.join(map(str, indexes))}{throttle}")
        if set(after := list(map(str, asks.get("after", ())))) - self._ids.keys():
            self._unlinked[name] = after
            options.append("--begin=now+300days")
        elif dependency := self._dependency(after):
            options.append(f"--dependency={dependency}")
        self._ids[name] = None
        with _unless_rejected():
            if settings:
                script = _SCRIPT.format(folder=self.cluster.folder)
                usual = "--parsable", "--output=/dev/null", f"--job-name={name}"
                self._ids[name] = whole = self.run(
                    "sbatch", *usual, *options, script=script
                ).strip()
                for index in indexes:
                    part = "" if index is None else index
                    latch = Latch(self.cluster.folder / f"{name}-{part}.pipe")
                    self.live[name, index] = Job(
                        f"{whole}_{part}".rstrip("_"), asks, settings, latch
                    )
        self._link()
        return [(name, index) for index in indexes]

    def modify(
        self, element: Element, asks: Mapping[str, Any], settings: Mapping[str, str] | None
    ) -> None:
        """If Slurm rejects the change, or has no command for it, the job is cancelled."""
        job = self.live[element]
        with _unless_rejected():
            if settings and (updates := requests.updates(job.settings, settings)) is not None:
                if updates:
                    self.run("scontrol", "update", f"JobId={job.id}", *updates)
                job.asks, job.settings = asks, settings
                return
        self.kill([element])

    def finish(self, elements: Iterable[Element]) -> None:
        for element in elements:
            job = self.live.pop(element)
            self.cluster.commands.append(f"# job {job.id} exits")
            job.latch.release()
            self._ending.add(element)

    def kill(self, elements: list[Element]) -> None:
        if jobs := [self.live.pop(element) for element in elements]:
            # Several are all that is left of an array.
            self.run("scancel", jobs[0].id if len(jobs) == 1 else jobs[0].id.partition("_")[0])
            self._stopped(elements, jobs)

    def requeue(self, elements: list[Element]) -> None:
        if jobs := [self.live[element] for element in elements]:
            self.run("scontrol", "requeue", ",".join(job.id for job in jobs))
            self._stopped(elements, jobs)

    def lose(self, node: str) -> None:
        """The node fails, and with it whatever runs there."""
        running = self.status().having("RUNNING")
        elements = [element for element, job in running.items() if node in job.shares]
        for element in elements:
            if running[element].fields["BatchHost"] == node:
                self.live[element].latch.tell("die")
                self.cluster.until("a job to die", self.live[element].latch.is_deserted)
        self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")
        self._stopped(elements, [self.live[element] for element in elements])

    def run(self, program: str, *arguments: str, script: str = "") -> str:
        """A command, once all that came before it has taken effect."""
        if self._ending:
            self.status()
        self._status = None
        return self.cluster.run(program, *arguments, script=script)

    def restart(self, how: str) -> None:
        self.status()
        self.cluster.restart(how)
        self._status = None
        self.status(is_recovered=True)
        if how != "reconfigure":
            self._preemptors.clear()

    def status(self, is_recovered: bool = False) -> Status:
        def once_ended() -> Status | None:
            status = self.cluster.status()
            return None if self._ending & status.having("RUNNING").keys() else status

        if self._ending or not self._status:
            self._status = self.cluster.until("jobs to end", once_ended, pause=0.02)
            self._ending.clear()
            for element in self.live:
                known = self._status.jobs.get(element)
                if not known or known.state not in ("PENDING", "RUNNING"):
                    fate = f"has ended as {known.state}" if known else "is unknown to Slurm"
                    raise Lost(f"job {label(element)}, which nobody ended, {fate}")
            if is_recovered and not self._status.is_gated:
                raise Lost("the adapter's own job was completing, and is no longer after a restart")
            if not self._status.is_gated:
                raise Unrepeatable("the job that holds Slurm's scheduler back is gone")
        return self._status

    def schedule(self) -> tuple[dict[Element, Element | None], list[Element]]:
        """Let Slurm decide. It gives the jobs that were stopped, each with the job that started in
        its place, and the jobs that started.
        """
        if self.status().having("RUNNING").keys() - {
            e for e, j in self.live.items() if j.is_running
        }:
            raise Unrepeatable("Slurm started a job while its scheduler was held back")
        self._make_eligible()
        causes = self._run_passes()
        jobs = self.status().jobs
        stopped = [
            element
            for element, job in self.live.items()
            if job.is_running
            and (jobs[element].state, jobs[element].restarts) != ("RUNNING", job.restarts)
        ]
        started = []
        for element, job in self.live.items():
            if job.is_running and element not in stopped:
                continue
            job.latch.release()
            job.is_running = jobs[element].state == "RUNNING"
            if job.is_running:
                started.append(element)
                job.attempt, job.restarts = job.attempt + 1, jobs[element].restarts
                self.cluster.until("a job's script to start", job.latch.is_held)

        def successor(victim: Element) -> Element | None:
            cause = causes.get(self.live[victim].id)
            return next((one for one in started if cause in _own_ids(self.live[one])), None)

        return {victim: successor(victim) for victim in stopped}, started

    def _run_passes(self) -> dict[str, str]:
        """Until one changes nothing. It gives the id that each victim was preempted for."""
        waiting = (job for job in self.live.values() if not job.is_running)
        if any(self._preemptors.intersection(_own_ids(job)) for job in waiting):
            self.restart("stop")  # or it could not preempt again for 100 seconds
        logged, last = len(self.cluster.log()), None
        while self.status().having("PENDING") and last != (now := _summary(self.status())):
            self.cluster.schedule()
            last, self._status = now, None
        causes = dict(_PREEMPTION.findall("\n".join(self.cluster.log()[logged:])))
        self._preemptors.update(causes.values())
        return causes

    def _stopped(self, elements: list[Element], jobs: list[Job]) -> None:
        self._ending.update(elements)
        self.status()
        for job in jobs:  # only now, or its script would end before Slurm had ended it
            self.cluster.until("a job to stop", job.latch.is_deserted)
            job.latch.release()
            job.is_running = False

    def _make_eligible(self) -> None:
        """Slurm holds a requeued job back until the credential of its last attempt has expired."""
        pending = self.status().having("PENDING")
        held = [
            e for e in self.live if e in pending and pending[e].restarts > self.live[e].restarts
        ]
        if held:
            time.sleep(1.02 - time.time() % 1)  # a new credential must be of a later second
        for element in held:
            job = self.live[element]
            job.restarts = pending[element].restarts
            self._requeues += 1
            priority = requests.priority(job.asks["priority"], self._requeues)
            self.run(
                "scontrol", "update", f"JobId={job.id}", "StartTime=now", f"Priority={priority}"
            )

    def _dependency(self, after: list[str]) -> str:
        ids = list(filter(None, map(self._ids.get, after)))
        return ":".join(["afterany", *ids]) if ids else ""

    def _link(self) -> None:
        """A dependency can name only jobs that Slurm has, so until then a late start stands in."""
        for name, after in list(self._unlinked.items()):
            if self._ids.keys() >= set(after):
                dependency = f"Dependency={self._dependency(self._unlinked.pop(name))}"
                for job in map(self.live.__getitem__, self.named(name)):
                    self.run("scontrol", "update", f"JobId={job.id}", dependency, "StartTime=now")


@contextmanager
def _unless_rejected() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if not _REJECTION.search(str(refusal)):
            raise


def _own_ids(job: Job) -> tuple[str, str]:
    """The log names an element by its array alone until it has first started."""
    return job.id, job.id.partition("_")[0]


def label(element: Element) -> str:
    name, index = element
    return name if index is None else f"{name}[{index}]"


def _summary(status: Status) -> dict[Element, tuple[str, int]]:
    return {element: (job.state, job.restarts) for element, job in status.jobs.items()}
