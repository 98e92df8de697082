"""A Slurm cluster, from what `scontrol show` prints or from `slurm.conf`."""

import re
from collections.abc import Iterable
from math import prod
from pathlib import Path

from attrs import evolve, frozen

from harness.importers.sacct_rows import GRES, LICENCE, tres_amounts, whole_count
from xce.model.errors import InputError, placed, quoted
from xce.model.resources import MEM, SLOTS
from xce.workload.notation import expand_hosts
from xce.workload.textfiles import lines_of, open_text

_KINDS = ("NodeName", "PartitionName", "LicenseName", "ReservationName")
_CONF_KINDS = ("NodeName", "PartitionName", "NodeSet", "DownNodes", "FrontendName")
_BOARD, _SOCKET = ("Boards", "SocketsPerBoard"), ("CoresPerSocket", "ThreadsPerCore")
_Record = dict[str, str]
_NO_LIMIT = ("UNLIMITED", "INFINITE")
# The keys that change a schedule and that we do not model, with the values at which they do not.
_NEUTRAL = {
    **dict.fromkeys(("AllowAccounts", "AllowGroups", "AllowQos", "AllocNodes"), ("ALL",)),
    **dict.fromkeys(("DenyAccounts", "DenyQos", "QoS", "Alternate"), ("N/A",)),
    **dict.fromkeys(("MaxNodes", "MaxTime", "MaxCPUsPerNode", "MaxCPUsPerSocket"), _NO_LIMIT),
    **dict.fromkeys(("MaxMemPerNode", "MaxMemPerCPU"), _NO_LIMIT),
    **dict.fromkeys(("ExclusiveUser", "ExclusiveTopo", "Exclusive", "LLN"), ("NO", "NONE")),
    **dict.fromkeys(("ReqResv", "RootOnly", "DisableRootJobs", "EnforcePartLimits"), ("NO",)),
    **dict.fromkeys(("OverSubscribe", "Shared"), ("NO", "EXCLUSIVE")),
    **dict.fromkeys(("MinNodes", "PriorityJobFactor"), ("0", "1")),
    "PreemptMode": ("OFF", "REQUEUE"),
    **dict.fromkeys(("Reserved", "GraceTime", "OverTimeLimit"), ("0", "NONE")),
    "SelectTypeParameters": ("NONE",),
    "SchedulerType": (),
    "PriorityType": ("priority/basic",),
    "PreemptType": ("preempt/none", "preempt/partition_prio"),
    "SelectType": ("select/cons_tres", "select/cons_res"),
    "TopologyPlugin": ("topology/none", "topology/default", "topology/flat"),
    "AccountingStorageEnforce": ("none",),
    "MaxJobCount": ("10000",),
    "MaxTasksPerNode": ("512",),
    **dict.fromkeys(("Owner", "MCS_label", "Topology"), ("N/A",)),
    **dict.fromkeys(("SuspendTime", "PreemptExemptTime"), ("NONE", "INFINITE", "-1", "00:00:00")),
    **dict.fromkeys(("CompleteWait", "ResvOverRun", "InactiveLimit", "LastConsumed"), ("0",)),
    **dict.fromkeys(("PriorityFavorSmall", "AllowSpecResourcesUsage"), ("NO", "0")),
    **{
        f"PriorityWeight{factor}": ("0",)
        for factor in ("Age", "Assoc", "FairShare", "JobSize", "Partition", "QOS", "TRES")
    },
    "MCSPlugin": ("mcs/none",),
    "BurstBufferType": ("burst_buffer/none",),
    "PowerPlugin": ("power/none",),
    "PrioritySiteFactorPlugin": ("site_factor/none",),
    **dict.fromkeys(("SchedulerParameters", "PreemptParameters", "DependencyParameters"), ()),
    **dict.fromkeys(("PriorityFlags", "TopologyParam", "FederationParameters", "CPUSpecList"), ()),
    **dict.fromkeys(("JobSubmitPlugins", "CliFilterPlugins", "NodeFeaturesPlugins"), ()),
    **dict.fromkeys(("Prolog", "Epilog", "PrologSlurmctld", "EpilogSlurmctld"), ()),
    **dict.fromkeys(("RequeueExit", "RequeueExitHold", "HealthCheckProgram"), ()),
}
# slurm.conf may spell a key in any letter case.
_SPELLINGS = {
    key.lower(): key
    for key in (
        *_CONF_KINDS,
        *_NEUTRAL,
        *("CPUs", "Procs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "Weight"),
        *("ThreadsPerCore", "CoreSpecCount", "RealMemory", "MemSpecLimit", "Gres", "State"),
        *("Feature", "Features", "Nodes", "Priority", "PriorityTier", "Licenses"),
    )
}
# What only slurm.conf has: the keys that it must set, or a node's size as it is configured.
_CONF_LINE = re.compile(
    r"(?i)\s*(?:ClusterName|SlurmctldHost|ControlMachine)="
    r"|\s*NodeName=(?!.*\bCPUTot=).*\s(?:CPUs|Procs|Sockets|SocketsPerBoard)="
)
_TAKES_NO_JOBS = re.compile("DOWN|DRAIN|FAIL|FUTURE|INVAL|MAINT|NOT_RESPONDING")


@frozen
class Node:
    amounts: dict[str, int]  # slots, mem and gres/NAME
    features: frozenset[str] = frozenset()
    partitions: frozenset[str] = frozenset()
    weight: int = 0
    closed: bool = False


@frozen
class Partition:
    tier: int
    nodes: frozenset[str] | None  # none for all
    closed: bool = False
    preempt_mode: str = ""  # the cluster's if empty
    exclusive: bool = False


class Site:
    """What was given of the nodes, partitions and licences."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.nodes: dict[str, Node] = {}
        self.partitions: dict[str, Partition] = {}
        self.licences: dict[str, int] = {}  # by license/NAME
        self.settings: dict[str, str] = {}  # of the whole cluster
        self.unmodelled: list[str] = []  # keys, once for each time that they are set
        self._sets: dict[str, frozenset[str]] = {}
        for path in paths:
            # Only free text, such as the reason for a drain, can be in another encoding.
            with open_text(path, errors="replace") as text:
                self.read(lines_of(text))

    def read(self, lines: Iterable[str]) -> None:
        every = list(lines)
        records, settings = (_configured if any(map(_CONF_LINE.match, every)) else _shown)(every)
        if not records and not settings:
            raise InputError(
                "expected the output of `scontrol show node`, `partition` or `lic`, or slurm.conf"
            )
        self.settings |= settings
        self._note_unmodelled(settings)
        for entry in filter(None, re.split("[,;]", settings.get("Licenses", ""))):
            name, _, total = entry.replace("*", ":").partition(":")
            with placed("Licenses"):
                self.licences.setdefault(LICENCE + name.lower(), whole_count(total or "1"))
        for number, record in records:
            self._note_unmodelled(record)
            with placed(f"line {number}"):
                self._add(record)

    def _note_unmodelled(self, record: _Record) -> None:
        for key, value in record.items():
            if value and key in _NEUTRAL and value.lower() not in map(str.lower, _NEUTRAL[key]):
                self.unmodelled.append(key)
        if "no_consume" in record.get("Gres", ""):
            self.unmodelled.append("no_consume")

    def _add(self, record: dict[str, str]) -> None:
        kind, name = next(iter(record.items()))
        if kind == "NodeName":
            self.nodes |= dict.fromkeys(expand_hosts(name), _node(record))
        elif kind == "PartitionName":
            members = self._nodes_in(record.get("Nodes", "ALL"))
            self.partitions[name] = Partition(
                _count(record, "PriorityTier" if "PriorityTier" in record else "Priority"),
                members,
                # One that drains still starts jobs.
                record.get("State", "").upper() in ("DOWN", "INACTIVE"),
                record.get("PreemptMode", ""),
                (record.get("OverSubscribe") or record.get("Shared", "")).upper() == "EXCLUSIVE",
            )
        elif kind == "LicenseName":
            self.licences[LICENCE + name.lower()] = _count(record, "Total")
        elif kind == "DownNodes":
            if _TAKES_NO_JOBS.match(record.get("State", "DOWN").upper()):
                for node in filter(self.nodes.__contains__, expand_hosts(name)):
                    self.nodes[node] = evolve(self.nodes[node], closed=True)
        elif kind == "NodeSet":
            having = (n for n, node in self.nodes.items() if record.get("Feature") in node.features)
            self._sets[name] = frozenset(having) | (
                self._nodes_in(record.get("Nodes", "")) or set()
            )
        else:
            self.unmodelled.append(kind)

    def _nodes_in(self, listed: str) -> frozenset[str] | None:
        if listed.upper() == "ALL":
            return None
        names = expand_hosts(listed) if listed.strip() else ()
        return frozenset(node for name in names for node in self._sets.get(name, (name,)))

    def preempts(self) -> dict[str, list[str]]:
        """The partitions that each one preempts, if Slurm preempts by partition priority."""
        if "partition_prio" not in self.settings.get("PreemptType", "partition_prio"):
            return {}
        mode = self.settings.get("PreemptMode", "")
        victims = {
            name: each.tier
            for name, each in self.partitions.items()
            if re.search("(?i)REQUEUE|CANCEL", each.preempt_mode or mode)
        }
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


def _shown(lines: Iterable[str]) -> tuple[list[tuple[int, _Record]], _Record]:
    """The records with their lines, and the settings of `scontrol show config`."""
    records: list[tuple[int, _Record]] = []
    settings = {}
    for number, line in enumerate(lines, 1):
        if setting := re.fullmatch(r"(\w+) += (\S*).*", line):
            settings[setting[1]] = setting[2].replace("(null)", "")
            continue
        if line.lstrip().startswith(tuple(f"{kind}=" for kind in _KINDS)):
            records.append((number, {}))
        for key, value in re.findall(r"(?<!\S)(\w+)=(\S*)", line) if records else ():
            records[-1][1].setdefault(key, "" if value == "(null)" else value)
    return records, settings


def _configured(lines: Iterable[str]) -> tuple[list[tuple[int, _Record]], _Record]:
    """The same of slurm.conf, with its defaults filled in and its keys as `scontrol` has them."""
    records: list[tuple[int, _Record]] = []
    settings = {"PreemptType": "preempt/none"}
    defaults: dict[str, _Record] = {"PartitionName": {"Nodes": "", "Priority": "1"}}
    statement = ""
    for number, line in enumerate((*lines, ""), 1):
        statement += line.partition("#")[0].rstrip()
        if statement.endswith("\\"):
            statement = statement[:-1]
            continue
        pairs = re.findall(r'(?<!\S)(\w+)\s*=\s*("[^"]*"|\S*)', statement)
        record = {_SPELLINGS.get(key.lower(), key): value.strip('"') for key, value in pairs}
        if statement.lower().split()[:1] == ["include"]:
            record = {"Include": ""}
        kind, statement = next(iter(record), ""), ""
        if kind not in (*_CONF_KINDS, "Include"):
            settings |= record
        elif record[kind].upper() == "DEFAULT":
            defaults[kind] = defaults.get(kind, {}) | record
        else:
            record = {kind: ""} | defaults.get(kind, {}) | record
            with placed(f"line {number}"):
                records.append((number, _as_shown(record) if kind == "NodeName" else record))
    return records, settings


def _as_shown(node: _Record) -> _Record:
    sockets = _count(node, "Sockets") or prod(_count(node, key) or 1 for key in _BOARD)
    threads = sockets * prod(_count(node, key) or 1 for key in _SOCKET)
    return node | {
        "CPUTot": node.get("CPUs") or node.get("Procs") or str(threads),
        "AvailableFeatures": node.get("Features") or node.get("Feature", ""),
        "State": node.get("State", "").upper(),
        "Weight": node.get("Weight", "1"),
    }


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
