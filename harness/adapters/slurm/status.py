"""What slurmctld says of its jobs, nodes and licences, read from `scontrol --details show`."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from attrs import frozen

from harness.adapters.slurm.configuration import GATE

QUESTIONS = "show jobs\nshow nodes\nshow licenses\n"

Record: TypeAlias = dict[str, str]
Element: TypeAlias = tuple[str, int | None]  # a job's name, and its index in an array

_RECORD = re.compile(r"^(?:JobId|NodeName|LicenseName)=.*", re.MULTILINE)
_FIELD = re.compile(r"(?<!\S)([A-Z][\w:/]*)=(\S*)")
_SHARE = re.compile(r" Nodes=(\S+) CPU_IDs=(\S*) Mem=(\d+) GRES=(\S*)")
_GPUS = re.compile(r"gpu(?::\(null\))?:(\d+)")


@frozen
class Share:
    """What a job holds on a node, or all jobs do."""

    cpus: int
    megabytes: int
    gpus: int


@frozen
class Job:
    id: str  # as scontrol and scancel take it
    state: str
    restarts: int
    shares: dict[str, Share]
    fields: Record


class Status:
    def __init__(self, text: str) -> None:
        self.jobs: dict[Element, Job] = {}
        self.nodes: dict[str, Record] = {}
        self.licences_in_use: dict[str, int] = {}
        self.is_gated = False
        for line in _RECORD.findall(text):
            if f" JobName={GATE} " in line:
                self.is_gated |= " JobState=COMPLETING " in line
                continue
            fields = dict(reversed(_FIELD.findall(line)))
            if "JobId" in fields:
                self.jobs.update(_jobs(fields, line))
            elif "NodeName" in fields:
                self.nodes[fields["NodeName"]] = fields
            else:
                self.licences_in_use[fields["LicenseName"]] = int(fields["Used"])

    def having(self, state: str) -> dict[Element, Job]:
        return {element: job for element, job in self.jobs.items() if job.state == state}

    def is_settled(self) -> bool:
        """No job is completing, and no node waits to be pinged, as one does that is undrained."""
        states = (fields["State"] for fields in self.nodes.values())
        return not self.having("COMPLETING") and all(
            "NOT_RESPONDING" not in state or "DOWN" in state for state in states
        )

    def in_use(self, node: str) -> Share:
        fields = self.nodes[node]
        gpus = _gpus(fields.get("GresUsed", ""))
        return Share(int(fields["CPUAlloc"]), int(fields["AllocMem"]), gpus)


def _jobs(fields: Record, line: str) -> Iterator[tuple[Element, Job]]:
    """The pending elements of an array share one record."""
    shares = {
        node: Share(len(_numbers(cpus)), int(megabytes), _gpus(gres))
        for nodes, cpus, megabytes, gres in _SHARE.findall(line)
        for node in _nodes(nodes)
    }
    name, state, restarts = fields["JobName"], fields["JobState"], int(fields["Restarts"])
    if "ArrayTaskId" not in fields:
        yield (name, None), Job(fields["JobId"], state, restarts, shares, fields)
    for index in _numbers(fields.get("ArrayTaskId", "").partition("%")[0]):
        yield (name, index), Job(f"{fields['ArrayJobId']}_{index}", state, restarts, shares, fields)


def _numbers(ranges: str) -> list[int]:
    """From `1,4-8:2`."""
    return [
        number
        for first, last, step in re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", ranges)
        for number in range(int(first), int(last or first) + 1, int(step or 1))
    ]


def _nodes(names: str) -> list[str]:
    """Ours are n1, n2 and so on, and the gate."""
    return [f"n{number}" for number in _numbers(names)]


def _gpus(gres: str) -> int:
    return sum(map(int, _GPUS.findall(gres)))
