"""What the module `sched-fluxion-resource` does for each request, as commands of `resource-query`.

Both are thin layers over one traverser. Each method makes the calls that the module's handler
makes, and this class keeps only what flux-core keeps for it: the nodes, and each job's R.
"""

import re
from pathlib import Path

from attrs import Factory, frozen

from harness.adapters.fluxion import formats
from harness.adapters.fluxion.formats import Document, Node
from harness.adapters.fluxion.query import Complaint, Query

# The CPU time after which a command has hung. An unoptimised build needs about a hundredth of it.
_LEAST_SECONDS = 0.2
_SECONDS_PER_VERTEX = 0.002  # for each traversal

_GROWN = "after a node was added"


@frozen
class Settings:
    """The defaults are the module's. Those of `resource-query` differ."""

    program: str = "resource-query"
    match_policy: str = "first"
    match_format: str = "rv1_nosched"
    load_format: str = "rv1exec"
    prune_filters: str = "ALL:core,ALL:node"
    rack_size: int | None = None
    reservation_depth: int = 0
    grow: bool = False  # flux-core adds no node; only Fluxion's own add-subgraph request does
    keep: Path | None = None


@frozen
class Grant:
    """Resources that are allocated to a job, or reserved for it."""

    jobid: int
    resources: Document
    released: list[int] = Factory(list)  # the ranks that it has given back

    @property
    def start(self) -> int:
        return int(self.resources["execution"]["starttime"])

    @property
    def ranks(self) -> list[int]:
        return list(formats.by_rank(self.resources))


class Unsatisfiable(Exception):
    """The request could not be met even if every node were up and idle. It says when that was."""


class Module:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings = settings
        options = ["-f", settings.load_format, "-F", settings.match_format]
        options += "-P", settings.match_policy, "-p", settings.prune_filters
        self.query = Query(settings.program, options, folder)
        self.nodes: list[Node] = []  # the lost ones too
        self.vertices = 0
        self.down: set[Node] = set()
        # Since it was loaded. They go into messages that would be the same for several bugs.
        self._has_grown = False
        self._lost: set[int] = set()
        self._held: dict[int, Grant] = {}

    def load(self) -> None:
        """Begin afresh, and take the running jobs from the job manager's `hello` answers.

        flux-core hands over the whole inventory again, with lost nodes in it as down.
        """
        query, is_graph = self.query, self._settings.load_format == "jgf"
        inventory = formats.graph(self.nodes) if is_graph else formats.resource_set(self.nodes)
        self._has_grown, self._lost = False, set()
        query.start(query.file("cluster", inventory))
        for node in self.nodes:
            if node in self.down:
                self._run(f"set-status {node.path} down")
        # In rising order, since the next job gets the id after the last of these.
        for jobid, grant in sorted(self._held.items()):
            reader, document = "rv1exec", grant.resources
            if "scheduling" in document:
                document = document["scheduling"]
                reader = document.get("writer", "jgf").removeprefix("fluxion:")
                if grant.released:
                    document = document | {"free_ranks": formats.idset(grant.released)}
            elif grant.released:
                kept = [rank for rank in grant.ranks if rank not in grant.released]
                document = formats.part_on(kept, document)
            duration = int(grant.resources["execution"]["expiration"])
            self._run(f"update allocate {reader} {query.file('R', document)} {jobid} 0 {duration}")

    def mark(self, node: Node, is_down: bool) -> None:
        if is_down != (node in self.down):
            self.down ^= {node}
            self._run(f"set-status {node.path} {'down' if is_down else 'up'}")

    def shrink(self, node: Node) -> None:
        self.down.add(node)
        self._lost.add(node.rank)
        self._run(f"remove {node.rank} false")

    def list_node(self, node: Node) -> None:
        """In the inventory, for the next load."""
        self.nodes.append(node)
        self.vertices += 1 + node.cores + node.gpus

    def grow(self, node: Node) -> None:
        self.list_node(node)
        if len(self.nodes) == 1:  # no instance begins with an empty inventory
            self.load()
        else:
            self._has_grown = True
            self._run(f"attach {self.query.file('node', formats.graph(self.nodes, node))}")

    def match(self, jobspec: str, may_reserve: bool) -> Grant | None:
        how = "allocate_orelse_reserve" if may_reserve else "allocate_with_satisfiability"
        resources, info = self._run(f"match {how} {jobspec}")
        if "Unsatisfiable" in info:
            nodes = "while a node was down" if self.down else "while every node was up"
            raise Unsatisfiable(_GROWN if self._has_grown else nodes)
        if not resources:
            return None
        grant = Grant(int(re.findall(r"JOBID=(\d+)", info)[0]), resources)
        if not grant.start:
            self._held[grant.jobid] = grant
        return grant

    def release(self, grant: Grant, rank: int) -> None:
        """One of its ranks, which is not the last."""
        grant.released.append(rank)
        part = self.query.file("R", formats.part_on([rank], grant.resources))
        self._run(f"partial-cancel {grant.jobid} rv1exec {part}")

    def cancel(self, grant: Grant) -> None:
        self._held.pop(grant.jobid, None)
        try:
            self._run(f"cancel {grant.jobid}")
        except Complaint as complaint:
            if self._lost.intersection(grant.ranks):
                raise Complaint(f"{complaint}, which has lost a node") from None
            raise Complaint(f"{complaint}, {_GROWN}") if self._has_grown else complaint from None

    def allocated(self) -> dict[int, dict[str, str]]:
        resources = self._run("find sched-now=allocated")[0] if self.nodes else None
        return formats.by_rank(resources) if resources else {}

    def _run(self, command: str) -> tuple[Document | None, str]:
        """To reserve, it may traverse the graph once for the end of each job."""
        ends = len(self._held) + self._settings.reservation_depth if "reserve" in command else 0
        seconds = _LEAST_SECONDS + _SECONDS_PER_VERTEX * self.vertices * (1 + ends)
        return self.query.run(command, seconds)
