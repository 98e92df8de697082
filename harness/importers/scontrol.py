"""A Slurm cluster, from what `scontrol show` prints."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness.importers.sacct_rows import GRES, LICENCE, tres_amounts, whole_count
from xce.model.errors import InputError, placed, quoted
from xce.model.resources import MEM, SLOTS
from xce.workload.notation import expand_hosts
from xce.workload.textfiles import lines_of, open_text

_KINDS = ("NodeName", "PartitionName", "LicenseName", "ReservationName")
_NO_LIMIT = ("UNLIMITED", "INFINITE")
# The keys that change a schedule and that we do not model, with the values at which they do not.
_NEUTRAL = {
    **dict.fromkeys(("AllowAccounts", "AllowGroups", "AllowQos", "AllocNodes"), ("ALL",)),
    **dict.fromkeys(("DenyAccounts", "DenyQos", "QoS", "Alternate"), ("N/A",)),
    **dict.fromkeys(("MaxNodes", "MaxTime", "MaxCPUsPerNode", "MaxCPUsPerSocket"), _NO_LIMIT),
    **dict.fromkeys(("MaxMemPerNode", "MaxMemPerCPU"), _NO_LIMIT),
    **dict.fromkeys(("ExclusiveUser", "ExclusiveTopo", "Exclusive", "LLN"), ("NO", "NONE")),
    **dict.fromkeys(("OverSubscribe", "ReqResv", "RootOnly", "DisableRootJobs"), ("NO",)),
    **dict.fromkeys(("MinNodes", "PriorityJobFactor"), ("0", "1")),
    "PreemptMode": ("OFF",),
    **dict.fromkeys(("Reserved", "GraceTime", "OverTimeLimit"), ("0", "NONE")),
    "SelectTypeParameters": ("NONE",),
    "SchedulerType": (),
    "PriorityType": ("priority/basic",),
    "PreemptType": ("preempt/none",),
    "SelectType": ("select/cons_tres", "select/cons_res"),
    "TopologyPlugin": ("topology/none", "topology/default", "topology/flat"),
    "AccountingStorageEnforce": ("none",),
}
_TAKES_NO_JOBS = re.compile("DOWN|DRAIN|FAIL|FUTURE|INVAL|MAINT")


class Node(NamedTuple):
    amounts: dict[str, int]  # slots, mem and gres/NAME
    features: frozenset[str] = frozenset()
    partitions: frozenset[str] = frozenset()
    weight: int = 0
    closed: bool = False


class Partition(NamedTuple):
    tier: int
    nodes: frozenset[str] | None  # none for all
    closed: bool = False
    preemptable: bool = False


class Site:
    """What was given of the nodes, partitions and licences."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.nodes: dict[str, Node] = {}
        self.partitions: dict[str, Partition] = {}
        self.licences: dict[str, int] = {}  # by license/NAME
        self.unmodelled: list[str] = []  # keys, once for each time that they are set
        for path in paths:
            # Only free text, such as the reason for a drain, can be in another encoding.
            with open_text(path, errors="replace") as text:
                self.read(lines_of(text))

    def read(self, lines: Iterable[str]) -> None:
        records: list[tuple[int, dict[str, str]]] = []
        settings: dict[str, str] = {}  # of `scontrol show config`
        for number, line in enumerate(lines, 1):
            if setting := re.fullmatch(r"(\w+) += (\S*).*", line):
                settings[setting[1]] = setting[2].replace("(null)", "")
                continue
            if line.lstrip().startswith(tuple(f"{kind}=" for kind in _KINDS)):
                records.append((number, {}))
            for key, value in re.findall(r"(?<!\S)(\w+)=(\S*)", line) if records else ():
                records[-1][1].setdefault(key, "" if value == "(null)" else value)
        if not records and not settings:
            raise InputError("expected the output of `scontrol show node`, `partition` or `lic`")
        self._note_unmodelled(settings)
        for number, record in records:
            self._note_unmodelled(record)
            with placed(f"line {number}"):
                self._add(record)

    def _note_unmodelled(self, record: dict[str, str]) -> None:
        given = ((key, value) for key, value in record.items() if value and key in _NEUTRAL)
        self.unmodelled += (key for key, value in given if value not in _NEUTRAL[key])

    def _add(self, record: dict[str, str]) -> None:
        kind, name = next(iter(record.items()))
        if kind == "NodeName":
            self.nodes |= dict.fromkeys(expand_hosts(name), _node(record))
        elif kind == "PartitionName":
            nodes = record.get("Nodes", "ALL")
            members = None if nodes == "ALL" else frozenset(expand_hosts(nodes) if nodes else ())
            self.partitions[name] = Partition(
                _count(record, "PriorityTier"),
                members,
                record.get("State") in ("DOWN", "INACTIVE"),  # one that drains still starts jobs
                bool(re.search("REQUEUE|CANCEL", record.get("PreemptMode", ""))),
            )
        elif kind == "ReservationName":
            self.unmodelled.append(kind)
        else:
            self.licences[LICENCE + name.lower()] = _count(record, "Total")

    def preempts(self) -> dict[str, list[str]]:
        """The partitions that each one preempts, if Slurm preempts by partition priority."""
        victims = {name: each.tier for name, each in self.partitions.items() if each.preemptable}
        found = {
            name: [victim for victim, tier in victims.items() if tier < each.tier]
            for name, each in self.partitions.items()
        }
        return {name: lower for name, lower in found.items() if lower}

    def members(self, partition: str) -> frozenset[str] | None:
        """The partition's nodes, or none if nothing says that it lacks any."""
        if partition in self.partitions:
            return self.partitions[partition].nodes
        named = frozenset(name for name, node in self.nodes.items() if partition in node.partitions)
        return named or None


def _count(record: dict[str, str], key: str) -> int:
    with placed(key):
        return whole_count(record.get(key) or "0")


def _node(record: dict[str, str]) -> Node:
    if "CPUTot" not in record:
        raise InputError(f"node {quoted(record['NodeName'])} has no CPUTot")
    reserved = _count(record, "CoreSpecCount") * (_count(record, "ThreadsPerCore") or 1)
    amounts = {SLOTS: _count(record, "CPUEfctv") or max(_count(record, "CPUTot") - reserved, 0)}
    # Slurm reports 1 MB for a node whose memory it does not manage.
    if _count(record, "RealMemory") > 1:
        amounts[MEM] = max(_count(record, "RealMemory") - _count(record, "MemSpecLimit"), 0)
    with placed("Gres"):
        for entry in filter(None, re.sub(r"\([^()]*\)", "", record.get("Gres", "")).split(",")):
            name, *details = entry.lower().split(":")
            counted = details and re.fullmatch("[0-9]+[kmgt]?", details[-1])
            count = whole_count(details[-1].upper()) if counted else 1
            types = [each for each in details[: -1 if counted else None] if each != "no_consume"]
            for key in GRES + name, *(f"{GRES}{name}:{kind}" for kind in types[:1]):
                amounts[key] = amounts.get(key, 0) + count
    with placed("CfgTRES"):
        configured = tres_amounts(record["CfgTRES"]) if record.get("CfgTRES") else ()
    amounts |= {name: amount for name, amount in configured if name.startswith(GRES)}
    features, partitions = (
        frozenset(filter(None, record.get(key, "").split(",")))
        for key in ("AvailableFeatures", "Partitions")
    )
    flags = record.get("State", "").split("+")  # POWERED_DOWN is not DOWN: Slurm wakes the node
    closed = any(map(_TAKES_NO_JOBS.match, flags))
    return Node(amounts, features, partitions, _count(record, "Weight"), closed)
