"""Flux's documents: resource sets (R, in RFC 20), resource graphs (JGF) and jobspecs (RFC 25)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

Document = dict[str, Any]

_CLUSTER = "/cluster0"
_OUR_NAMES = {"core": "slots", "gpu": "gpu"}


@frozen
class Node:
    rank: int
    cores: int
    gpus: int
    rack: int | None = None

    @property
    def name(self) -> str:
        return f"node{self.rank}"

    @property
    def path(self) -> str:
        rack = "" if self.rack is None else f"/rack{self.rack}"
        return f"{_CLUSTER}{rack}/{self.name}"

    @property
    def children(self) -> dict[str, int]:
        return {kind: count for kind, count in (("core", self.cores), ("gpu", self.gpus)) if count}


def resource_set(nodes: Sequence[Node]) -> Document:
    """All of these nodes, which are in the order of their ranks."""
    entries = [
        {
            "rank": str(node.rank),
            "children": {k: f"0-{n - 1}" if n > 1 else "0" for k, n in node.children.items()},
        }
        for node in nodes
    ]
    return {"version": 1, "execution": {"R_lite": entries, "nodelist": [n.name for n in nodes]}}


def graph(nodes: Iterable[Node], only: Node | None = None) -> Document:
    """With `only`, that node's part of the graph, whose vertices keep their ids in the whole."""
    ids: dict[str, int] = {}
    vertices: dict[str, Document] = {}
    for node in nodes:
        for path, kind, number, rank in _vertices(node):
            unique = ids.setdefault(path, len(ids))
            if only in (None, node):
                facts = {"type": kind, "id": number, "rank": rank, "paths": {"containment": path}}
                vertices[path] = {"id": str(unique), "metadata": facts}
    edges = [
        {"source": str(ids[parent]), "target": str(ids[path])}
        for path in vertices
        if (parent := path.rpartition("/")[0])
    ]
    return {"graph": {"nodes": list(vertices.values()), "edges": edges}}


def _vertices(node: Node) -> Iterator[tuple[str, str, int, int]]:
    """The path, type, id and rank of each, from the root down."""
    yield _CLUSTER, "cluster", 0, -1
    if node.rack is not None:
        yield node.path.rpartition("/")[0], "rack", node.rack, -1
    yield node.path, "node", node.rank, node.rank
    for kind, count in node.children.items():
        for number in range(count):
            yield f"{node.path}/{kind}{number}", kind, number, node.rank


def by_rank(resources: Document) -> dict[int, dict[str, str]]:
    """The ids of each kind of child that a resource set has on each rank."""
    entries = resources["execution"]["R_lite"]
    return dict(sorted((r, entry["children"]) for entry in entries for r in _ids(entry["rank"])))


def part_on(ranks: Sequence[int], resources: Document) -> Document:
    """What a resource set has on these ranks."""
    children = by_rank(resources)
    entries = [{"rank": str(rank), "children": children[rank]} for rank in ranks]
    return {"version": 1, "execution": {"R_lite": entries, "nodelist": [f"node{r}" for r in ranks]}}


def amounts(children: Mapping[str, str]) -> dict[str, int]:
    return {_OUR_NAMES[kind]: len(_ids(ids)) for kind, ids in children.items()}


def idset(ids: Iterable[int]) -> str:
    return ",".join(map(str, ids))


def _ids(text: str) -> list[int]:
    ranges = (part.split("-") for part in text.split(",") if part)
    return [each for ends in ranges for each in range(int(ends[0]), int(ends[-1]) + 1)]


def jobspecs(job: Mapping[str, Any], ranks: Sequence[int] | None) -> Iterator[Document]:
    """The ways in which `flux submit` could ask for this job, on those ranks or on any."""
    system: Document = {"duration": job.get("run_limit") or 0}
    if ranks is not None:
        system["constraints"] = {"ranks": [idset(ranks)]}
    for resources in _shapes(job):
        yield {
            "version": 1,
            "resources": [resources],
            "tasks": [{"command": ["true"], "slot": "task", "count": {"per_slot": 1}}],
            "attributes": {"system": system},
        }


def _shapes(job: Mapping[str, Any]) -> Iterator[Document]:
    """Every node of a job gets the same slots, so an uneven split is rounded up.

    Only a count of nodes can be exclusive or have GPUs by the node. A job that wants either, and
    leaves the count open, has a shape for each count, the fewest first.
    """
    [[request]], tasks = job["request"], job["tasks"]
    task_gpus = node_gpus = 0
    for usage in request["rusage"]:
        if usage["name"] != "gpu":
            if usage["amount"]:
                return  # no node has any
        elif usage["per"] == "host":
            node_gpus = usage["amount"]
        else:
            task_gpus = _ceil(usage["amount"], tasks if usage["per"] == "job" else 1)
    span = request["span"] or {"kind": "block", "size": 1}
    size = tasks if span["kind"] == "hosts" else min(span["size"], tasks)
    blocks = _ceil(tasks, size)
    if span["kind"] != "block":
        splits = {size: blocks}
    elif node_gpus or job.get("exclusive"):
        splits = {_ceil(blocks, nodes) * size: nodes for nodes in range(blocks, 0, -1)}
    else:
        yield _slots(blocks, size, size * task_gpus)
        return
    for cores, nodes in sorted(splits.items(), reverse=True):
        slots = _slots(1, cores, node_gpus) if node_gpus else _slots(cores, 1, task_gpus)
        exclusive = {"exclusive": True} if job.get("exclusive") else {}
        yield {"type": "node", "count": nodes, **exclusive, "with": [slots]}


def _slots(count: int, cores: int, gpus: int) -> Document:
    children = [{"type": k, "count": n} for k, n in (("core", cores), ("gpu", gpus)) if n]
    return {"type": "slot", "count": count, "label": "task", "with": children}


def _ceil(amount: int, parts: int) -> int:
    return -(-amount // parts)
