"""The target protocol, spoken for a private cluster."""

import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from attrs import frozen

from harness.adapters.slurm import requests
from harness.adapters.slurm.cluster import Cluster, Crashed, Refused, Unrepeatable
from harness.adapters.slurm.configuration import Configuration, Node, Partition
from harness.adapters.slurm.isolation import Isolation
from harness.adapters.slurm.jobs import Jobs, Lost, label
from harness.adapters.slurm.status import Element, Record

Message = dict[str, Any]

HELLO: Message = {
    "drivers": ["live"],
    "reusable": False,  # the end of the process is what clears the cluster away
    "slow": True,
    "requests": "parsed",
    "resources": ["mem", "gpu"],
    "restarts": ["stop", "kill", "reconfigure"],
    "observations": ["res_in_use", "shared_in_use", "states", "state"],
    "features": [
        *("parallel", "arrays", "priorities", "queues", "zero-runtime", "no-runtime"),
        *("select", "rusage", "rusage-per", "shared", "span-hosts", "span-ptile"),
        *("kill", "finish", "requeue", "close-host", "close-queue", "restart"),
        *("modify", "reconfigure", "remove-host", "run-limit", "exclusive", "throttle"),
        *("dependencies", "preemption"),
    ],
}

# slurmctld checks its own counts, and logs one that has gone wrong.
_MISCOUNT = re.compile(r"error: (.*(?:underflow|under-?allocated|over-?allocated).*)")

# What a job asked for, and where it stands. A restart must change none of it.
_JOB_FIELDS = (
    *("JobState", "Priority", "Partition", "Dependency", "ArrayTaskThrottle", "TimeLimit"),
    *("NumTasks", "MinMemoryNode", "MinMemoryCPU", "Features", "Licenses", "OverSubscribe"),
    *("TresPerNode", "TresPerTask"),
)


@frozen
class Slurm:
    programs: dict[str, str]
    isolation: Isolation
    added: Sequence[str]  # lines of slurm.conf
    keep: Path | None  # where each run leaves its settings, commands and log

    def live(self, messages: Iterator[Message], recording: Path) -> Iterator[Message]:
        opening = [next(messages)]
        while (message := next(messages))["type"] in ("host", "queue"):
            opening.append(message)
        messages = chain([message], messages)
        folder = recording.parent / "slurm"
        folder.mkdir(0o700)
        self.isolation.hide(folder)
        run = Run(opening, self.programs, folder, self.added)
        try:
            try:
                run.start()
                for message in messages:
                    if message["type"] == "end":
                        return
                    yield from list(run.handle(message))
            finally:
                run.cluster.stop()
                if self.keep:
                    _keep(run.cluster, self.keep)
        except (Unrepeatable, Refused, OSError) as trouble:
            yield {"type": "inconclusive", "reason": str(trouble)}
        except (Crashed, Lost) as fault:
            unavailable = dict.fromkeys(HELLO["observations"]) | {"errors": [str(fault)]}
            for line in chain([message], messages):
                if line["type"] == "round":
                    yield line | {"type": "observation"} | unavailable


class Run:
    """One workload. Slurm's names are narrower than ours, so it gets n1, q1, l1 and so on."""

    def __init__(
        self,
        cluster_lines: Sequence[Message],
        programs: dict[str, str],
        folder: Path,
        added: Sequence[str],
    ) -> None:
        snapshot, *parts = cluster_lines
        hosts = [part for part in parts if part["type"] == "host"]
        hosts = [host for host in hosts if host["resources"].get("slots")]
        queues = [part for part in parts if part["type"] == "queue"]
        self.nodes = {host["name"]: f"n{n}" for n, host in enumerate(hosts, 1)}
        self.partitions = {queue["name"]: f"q{n}" for n, queue in enumerate(queues, 1)}
        self.licences: dict[str, str] = {}
        self.configuration = Configuration(added)
        for host in hosts:
            has: Counter[str] = Counter(host["resources"])
            node = Node(has["slots"], requests.node_megabytes(has["mem"]), has["gpu"])
            self.configuration.nodes[self.nodes[host["name"]]] = node
        priorities = sorted({queue["priority"] for queue in queues})
        preemptible = {name for queue in queues for name in queue.get("preempts", ())}
        for queue in queues:
            self.configuration.partitions[self.partitions[queue["name"]]] = Partition(
                priorities.index(queue["priority"]) + 1,
                not queue["closed"],
                queue["name"] in preemptible,
            )
        self._license(snapshot["shared"])
        self.cluster = Cluster(programs, folder, self.configuration)
        self.jobs = Jobs(self.cluster)
        self._closed_at_first = [host["name"] for host in hosts if host["closed"]]
        self._drained: set[str] = set()
        self._states: dict[Element, str] = {}  # as last reported
        self._logged = 0  # lines

    def start(self) -> None:
        cpus = [node.cpus for node in self.configuration.nodes.values()]
        if len(cpus) > requests.MOST_NODES or max(cpus, default=0) > requests.MOST_CPUS:
            most = f"{requests.MOST_NODES} hosts of {requests.MOST_CPUS:,} slots"
            raise Unrepeatable(f"a private cluster has at most {most}")
        self.cluster.start()
        for name in self._closed_at_first:
            self._drain(name, True)

    def handle(self, message: Message) -> Iterator[Message]:
        jobs = self.jobs
        match message:
            case {"type": "submit"}:
                self._states |= dict.fromkeys(jobs.submit(message, self._settings(message)), "")
            case {"type": "finish"}:
                jobs.finish(self._running(message))
            case {"type": "requeue"}:
                jobs.requeue(self._running(message))
            case {"type": "kill", "job": job}:
                jobs.kill(jobs.named(job))
            case {"type": "close_host" | "open_host" as kind, "name": name}:
                self._drain(name, kind == "close_host")
            case {"type": "remove_host", "name": name} if name in self.nodes:
                jobs.lose(self.nodes.pop(name))
            case {"type": "close_queue" | "open_queue" as kind, "name": name}:
                self._open(name, kind == "open_queue")
            case {"type": "modify"}:
                self._modify(message)
            case {"type": "reconfigure", "shared": totals}:
                self._license(totals)
                self.cluster.write_configuration()
                jobs.restart("reconfigure")
            case {"type": "restart"}:
                jobs.restart(message.get("how", "stop"))
            case {"type": "round"}:
                yield from self._decisions()
                yield self._observation(message)

    def _settings(self, job: Message) -> dict[str, str] | None:
        try:
            settings = requests.settings(job, self.nodes, self.licences)
            return {"partition": self.partitions[job["queue"]], **settings}
        except KeyError:
            return None

    def _modify(self, change: Message) -> None:
        for element in self.jobs.named(change["job"]):
            if not (job := self.jobs.live[element]).is_running:
                asks = {**job.asks, **change}
                self.jobs.modify(element, asks, self._settings(asks))

    def _license(self, totals: dict[str, int]) -> None:
        """One that is no longer listed stays, with none to give."""
        for name in totals:
            self.licences.setdefault(name, f"l{len(self.licences) + 1}")
        self.configuration.licences = {self.licences[n]: totals.get(n, 0) for n in self.licences}

    def _running(self, event: Message) -> list[Element]:
        live = self.jobs.live
        return [
            element
            for element in self.jobs.named(event["job"])
            if live[element].is_running and live[element].attempt == event["attempt"]
        ]

    def _drain(self, host: str, drains: bool) -> None:
        if host in self.nodes and drains != (host in self._drained):
            self._drained ^= {host}
            change = ("State=DRAIN", "Reason=closed") if drains else ("State=UNDRAIN",)
            self.jobs.run("scontrol", "update", f"NodeName={self.nodes[host]}", *change)

    def _open(self, queue: str, is_up: bool) -> None:
        """A restart takes a partition's state from slurm.conf, so that changes too."""
        if not (partition := self.partitions.get(queue)):
            return
        self.configuration.partitions[partition].is_up = is_up
        self.cluster.write_configuration()
        state = "UP" if is_up else "DOWN"
        self.jobs.run("scontrol", "update", f"PartitionName={partition}", f"State={state}")

    def _decisions(self) -> Iterator[Message]:
        stopped, started = self.jobs.schedule()
        for victim, successor in stopped.items():
            if successor:  # or else only its state says that it has stopped
                yield {"type": "preempt", "job": _id(victim), "for": _id(successor)}
        hosts = {node: host for host, node in self.nodes.items()}
        names = {licence: name for name, licence in self.licences.items()}
        for element in started:
            job = self.jobs.status().jobs[element]
            taken = (pair.partition(":") for pair in job.fields["Licenses"].split(","))
            yield {
                "type": "dispatch",
                "job": _id(element),
                "hosts": {hosts.get(n, n): requests.amounts(s) for n, s in job.shares.items()},
                "shared": {names[name]: int(count) for name, _, count in taken if name in names},
            }

    def _observation(self, round_line: Message) -> Message:
        status, live = self.jobs.status(), self.jobs.live
        before = self._states
        self._states = {e: "RUN" if job.is_running else "PEND" for e, job in live.items()}
        names = {job.id.partition("_")[0]: name for (name, _), job in live.items()}
        logged = self.cluster.log()[self._logged :]
        self._logged += len(logged)
        now = dict.fromkeys(before, "GONE") | self._states
        return {
            "type": "observation",
            "round": round_line["round"],
            "time": round_line["time"],
            "res_in_use": {
                host: requests.amounts(status.in_use(n)) for host, n in self.nodes.items()
            },
            "shared_in_use": {
                name: status.licences_in_use.get(licence, 0)
                for name, licence in self.licences.items()
            },
            "states": {label(e): state for e, state in now.items() if before.get(e) != state},
            "state": {label(e): _standing(status.jobs[e].fields, names) for e in live},
            "errors": _MISCOUNT.findall("\n".join(logged))[:1],
        }


def _standing(fields: Record, names: dict[str, str]) -> Record:
    """Without what may differ from run to run: the order of lists, the two ways to write none,
    Slurm's job ids, and how soon it drops a dependency on a job that is gone.
    """
    awaited = filter(None, map(names.get, re.findall(r":(\d+)", fields["Dependency"])))
    fields = fields | {"Dependency": ",".join(awaited)}
    given = (name for name in _JOB_FIELDS if fields.get(name, "") not in ("", "(null)"))
    return {name: ",".join(sorted(fields[name].split(","))) for name in given}


def _keep(cluster: Cluster, place: Path) -> None:
    place.mkdir(parents=True, exist_ok=True)
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("%H%M%S-"), dir=place))
    (kept / "commands").write_text("".join(f"{line}\n" for line in cluster.commands))
    for name in "slurm.conf", "gres.conf", "slurmctld.log":
        with suppress(FileNotFoundError):
            shutil.copy(cluster.folder / name, kept)


def _id(element: Element) -> int | str:
    return int(element[0]) if element[1] is None else label(element)
