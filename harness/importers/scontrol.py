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

_KINDS = ("NodeName", "PartitionName", "LicenseName")


class Node(NamedTuple):
    amounts: dict[str, int]  # slots, mem and gres/NAME
    features: frozenset[str] = frozenset()
    partitions: frozenset[str] = frozenset()
    weight: int = 0


class Partition(NamedTuple):
    tier: int
    nodes: frozenset[str] | None  # none for all


class Site:
    """What was given of the nodes, partitions and licences."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.nodes: dict[str, Node] = {}
        self.partitions: dict[str, Partition] = {}
        self.licences: dict[str, int] = {}  # by license/NAME
        for path in paths:
            # Only free text, such as the reason for a drain, can be in another encoding.
            with open_text(path, errors="replace") as text:
                self.read(lines_of(text))

    def read(self, lines: Iterable[str]) -> None:
        records: list[tuple[int, dict[str, str]]] = []
        for number, line in enumerate(lines, 1):
            if line.lstrip().startswith(tuple(f"{kind}=" for kind in _KINDS)):
                records.append((number, {}))
            for key, value in re.findall(r"(?<!\S)(\w+)=(\S*)", line) if records else ():
                records[-1][1].setdefault(key, "" if value == "(null)" else value)
        if not records:
            raise InputError("expected the output of `scontrol show node`, `partition` or `lic`")
        for number, record in records:
            with placed(f"line {number}"):
                self._add(record)

    def _add(self, record: dict[str, str]) -> None:
        kind, name = next(iter(record.items()))
        if kind == "NodeName":
            self.nodes |= dict.fromkeys(expand_hosts(name), _node(record))
        elif kind == "PartitionName":
            nodes = record.get("Nodes", "ALL")
            members = None if nodes == "ALL" else frozenset(expand_hosts(nodes) if nodes else ())
            self.partitions[name] = Partition(_count(record, "PriorityTier"), members)
        else:
            self.licences[LICENCE + name.lower()] = _count(record, "Total")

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
    amounts = {SLOTS: _count(record, "CPUEfctv") or _count(record, "CPUTot")}
    # Slurm reports 1 MB for a node whose memory it does not manage.
    if _count(record, "RealMemory") > 1:
        amounts[MEM] = _count(record, "RealMemory")
    with placed("Gres"):
        for entry in filter(None, re.sub(r"\([^()]*\)", "", record.get("Gres", "")).split(",")):
            name, *details = entry.lower().split(":")
            counted = details and re.fullmatch("[0-9]+[kmgt]?", details[-1])
            count = whole_count(details[-1].upper()) if counted else 1
            amounts[GRES + name] = amounts.get(GRES + name, 0) + count
    with placed("CfgTRES"):
        configured = tres_amounts(record["CfgTRES"]) if record.get("CfgTRES") else ()
    amounts |= {name: amount for name, amount in configured if name.startswith(GRES)}
    features, partitions = (
        frozenset(filter(None, record.get(key, "").split(",")))
        for key in ("AvailableFeatures", "Partitions")
    )
    return Node(amounts, features, partitions, _count(record, "Weight"))
