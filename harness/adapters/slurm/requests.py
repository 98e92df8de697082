"""A workload's jobs and amounts in Slurm's terms, and back."""

from collections.abc import Mapping
from typing import Any

from harness.adapters.slurm.status import Share

# A job that asks for no memory would get all of a node's, so it asks for 1 MB. To keep that
# below notice, each of the workload's megabytes is one of Slurm's gigabytes.
_MEGABYTE = 1024
MOST_CPUS = _MEGABYTE - 1
MOST_NODES = 256  # each is a process

# For each of sbatch's options, how scontrol sets it and how it takes it away.
_UPDATES = {
    "partition": ("Partition={}", ""),
    "priority": ("Priority={}", ""),
    "ntasks": ("NumTasks={0} NumCPUs={0}", ""),
    "nodes": ("NumNodes={0}-{0}", f"NumNodes=1-{MOST_NODES}"),
    "ntasks-per-node": ("TasksPerNode={0} MinCPUsNode={0}", ""),
    "constraint": ("Features={}", "Features="),
    "mem": ("MinMemoryNode={}", ""),
    "mem-per-cpu": ("MinMemoryCPU={}", ""),
    "gres": ("Gres={}", "Gres=gpu:0"),
    "gpus-per-task": ("TresPerTask=gres:gpu:{}", "TresPerTask=gres:gpu:0"),
    "licenses": ("Licenses={}", "Licenses="),
}


def node_megabytes(mem: int) -> int:
    return mem * _MEGABYTE + MOST_CPUS


def amounts(share: Share) -> dict[str, int]:
    held = {"slots": share.cpus, "mem": share.megabytes // _MEGABYTE, "gpu": share.gpus}
    return {name: amount for name, amount in held.items() if amount}


def priority(given: int, requeues: int = 0) -> int:
    """Slurm breaks ties by the second of submission, which a requeue sets to the clock's. So each
    requeue of the run puts its job one step further back, where no clock decides.
    """
    return (1 << 31) + (max(-30_000, min(given, 30_000)) << 16) - requeues


def settings(
    job: Mapping[str, Any], nodes: Mapping[str, str], licences: Mapping[str, str]
) -> dict[str, str]:
    """By sbatch's names for them. A `KeyError` names a resource that the cluster does not have."""
    [[request]], tasks = job["request"], job["tasks"]
    asked = {"ntasks": tasks, "priority": priority(job["priority"]), "mem": 1}
    match request["span"]:
        case {"kind": "hosts"}:
            asked["nodes"] = 1
        case {"kind": "ptile", "size": size}:
            # Slurm would spread a remainder over the nodes, so the last one is filled too.
            count, each = -(-tasks // size), min(size, tasks)
            asked |= {"nodes": count, "ntasks-per-node": each, "ntasks": count * each}
    if request["hosts"] is not None:
        accepted = [nodes[host] for host in request["hosts"] if host in nodes]
        asked["constraint"] = "|".join(accepted) or "none"
    wanted = []
    for usage in request["rusage"]:
        name, amount, per = usage["name"], usage["amount"], usage["per"]
        each = -(-amount // tasks) if per == "job" else amount
        if not amount:
            continue
        if usage["shared"]:
            wanted.append(f"{licences[name]}:{amount * tasks if per == 'task' else amount}")
        elif name == "mem":
            del asked["mem"]
            asked["mem" if per == "host" else "mem-per-cpu"] = each * _MEGABYTE
        elif name == "gpu":
            asked |= {"gres": f"gpu:{each}"} if per == "host" else {"gpus-per-task": each}
        else:
            raise KeyError(name)
    if wanted:
        asked["licenses"] = ",".join(wanted)
    if limit := job.get("run_limit"):  # in hours, so that it is the workload that ends the job
        asked["time"] = f"{min(limit, 8000)}:00:00"
    return {name: str(value) for name, value in asked.items()}


def updates(old: Mapping[str, str], new: Mapping[str, str]) -> list[str] | None:
    """The words of `scontrol update` that turn one job's settings into the other's, if any do."""
    if "ntasks-per-node" in old.keys() - new.keys():
        return None
    changed = [name for name in _UPDATES if old.get(name) != new.get(name)]
    words = [
        _UPDATES[name][0].format(new[name]) if name in new else _UPDATES[name][1]
        for name in changed
    ]
    return " ".join(words).split()
