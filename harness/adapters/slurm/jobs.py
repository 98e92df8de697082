"""The workload's jobs on the cluster: submitting and ending them, and letting Slurm start them.

A job's script waits at a latch, so it runs until the workload says that it has finished.
"""

import re
import time
from collections.abc import Iterable, Mapping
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
class Submission:
    message: Mapping[str, Any]
    options: list[str] | None  # none: it asks for something that the cluster does not have
    id: str | None = None  # once Slurm has it


@define
class Job:
    """A job, or an element of an array, that is not gone."""

    submission: Submission
    latch: Latch
    id: str | None = None
    attempt: int = 0
    restarts: int = 0  # as Slurm counts them
    is_running: bool = False


@define
class Jobs:
    cluster: Cluster
    live: dict[Element, Job] = Factory(dict)
    _submissions: dict[str, Submission] = Factory(dict)
    _ending: set[Element] = Factory(set)
    _status: Status | None = None  # unless something has happened since
    _requeues: int = 0
    _preemptors: set[str] = Factory(set)

    def named(self, job: int | str) -> list[Element]:
        """`12` is every element of an array, and `"12[3]"` is one."""
        name, _, index = str(job).rstrip("]").partition("[")
        elements = [(name, int(index))] if index else [e for e in self.live if e[0] == name]
        return [element for element in elements if element in self.live]

    def submit(self, message: Mapping[str, Any], options: list[str] | None) -> list[Element]:
        if (name := str(message["job"])) in self._submissions:
            return []
        submission = self._submissions[name] = Submission(message, options)
        elements = [(name, index) for index in message.get("array") or [None]]
        for _, index in elements:
            pipe = self.cluster.folder / f"{name}-{'' if index is None else index}.pipe"
            self.live[name, index] = Job(submission, Latch(pipe))
        self._hand_over()
        return elements

    def finish(self, elements: Iterable[Element]) -> None:
        for element in elements:
            job = self.live.pop(element)
            self.cluster.commands.append(f"# job {job.id} exits")
            job.latch.release()
            self._ending.add(element)

    def kill(self, elements: list[Element]) -> None:
        if ids := [job.id for job in map(self.live.__getitem__, elements) if job.id]:
            whole = self.live[elements[0]].submission.id
            self.run("scancel", *([whole] if whole and len(ids) > 1 else ids))
        self._stopped(elements, [self.live.pop(element) for element in elements])
        self._hand_over()

    def requeue(self, elements: list[Element]) -> None:
        if jobs := [self.live[element] for element in elements]:
            self.run("scontrol", "requeue", ",".join(str(job.id) for job in jobs))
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
        if how != "reconfigure":
            self._preemptors.clear()

    def status(self) -> Status:
        def once_ended() -> Status | None:
            status = self.cluster.status()
            return None if self._ending & status.having("RUNNING").keys() else status

        if self._ending or not self._status:
            self._status = self.cluster.until("jobs to end", once_ended, pause=0.02)
            self._ending.clear()
            for element, job in self.live.items():
                known = self._status.jobs.get(element)
                if job.id and (not known or known.state not in ("PENDING", "RUNNING")):
                    fate = f"has ended as {known.state}" if known else "is unknown to Slurm"
                    raise Lost(f"job {label(element)}, which nobody ended, {fate}")
            if not self._status.is_gated:
                raise Unrepeatable("the job that holds Slurm's scheduler back is gone")
        return self._status

    def schedule(self) -> tuple[dict[Element, list[Element]], list[Element]]:
        """Run passes until one changes nothing. It gives the jobs that Slurm stopped, each with
        those that it may have been stopped for, and the jobs that it started.
        """
        self._make_eligible()
        pending = self.status().having("PENDING")
        if any({job.id, job.id.partition("_")[0]} & self._preemptors for job in pending.values()):
            # A job preempts at most once in 100 seconds, unless slurmctld is restarted.
            self.restart("stop")
        logged, last = len(self.cluster.log()), None
        while self.status().having("PENDING") and last != (now := _summary(self.status())):
            self.cluster.schedule()
            last, self._status = now, None
        causes = dict(_PREEMPTION.findall("\n".join(self.cluster.log()[logged:])))
        self._preemptors.update(causes.values())
        status = self.status()
        stopped, started = [], []
        for element, job in self.live.items():
            if known := status.jobs.get(element):
                is_running = known.state == "RUNNING"
                if job.is_running and (known.restarts > job.restarts or not is_running):
                    stopped.append(element)
                    job.is_running = False
                if not job.is_running:
                    job.latch.release()
                if is_running and not job.is_running:
                    started.append(element)
                    job.is_running, job.attempt, job.restarts = (
                        True,
                        job.attempt + 1,
                        known.restarts,
                    )
                    self.cluster.until("a job's script to start", job.latch.is_held)

        def cause(victim: Element) -> list[Element]:
            named = causes.get(str(self.live[victim].id))
            return [e for e in started if named in (self.live[e].id, self.live[e].submission.id)]

        return {victim: cause(victim) for victim in stopped}, started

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
            job
            for element, job in self.live.items()
            if element in pending and pending[element].restarts > job.restarts
        ]
        if held:
            time.sleep(1.02 - time.time() % 1)  # a new credential must be of a later second
        for element, job in self.live.items():
            if any(job is one for one in held):
                job.restarts = pending[element].restarts
                self._requeues += 1
                priority = requests.priority(job.submission.message["priority"], self._requeues)
                self.run(
                    "scontrol", "update", f"JobId={job.id}", "StartTime=now", f"Priority={priority}"
                )

    def _hand_over(self) -> None:
        """Slurm takes a job only after those that it depends on."""
        waiting = {element[0]: job.submission for element, job in self.live.items() if not job.id}
        for name, submission in waiting.items():
            after = list(map(str, submission.message.get("after", ())))
            if all(other in self._submissions and other not in waiting for other in after):
                self._sbatch(name, submission, [self._submissions[other].id for other in after])
                return self._hand_over()
        return None

    def _sbatch(self, name: str, submission: Submission, after: list[str | None]) -> None:
        elements = self.named(name)
        options = [f"--job-name={name}", *(submission.options or ())]
        if submission.message.get("array"):
            throttle = submission.message.get("throttle")
            indexes = ",".join(str(index) for _, index in elements)
            options.append(f"--array={indexes}" + f"%{throttle}" * bool(throttle))
        if any(after):
            options.append(f"--dependency=afterany:{':'.join(filter(None, after))}")
        try:
            if submission.options is not None:
                script = _SCRIPT.format(folder=self.cluster.folder)
                said = self.run(
                    "sbatch", "--parsable", "--output=/dev/null", *options, script=script
                )
                submission.id = said.strip()
        except Refused as refusal:
            if not _REJECTION.search(str(refusal)):
                raise
        for element in elements:
            if submission.id:
                index = "" if element[1] is None else f"_{element[1]}"
                self.live[element].id = submission.id + index
            else:
                del self.live[element]


def label(element: Element) -> str:
    name, index = element
    return name if index is None else f"{name}[{index}]"


def _summary(status: Status) -> dict[Element, tuple[str, int]]:
    return {element: (job.state, job.restarts) for element, job in status.jobs.items()}
