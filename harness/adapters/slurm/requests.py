"""A workload's jobs and amounts in Slurm's terms, and back."""

from collections.abc import Mapping
from typing import Any

from harness.adapters.slurm.status import Share

# A job that asks for no memory would get all of a node's, so it asks for 1 MB. To keep that
# below notice, each of the workload's megabytes is one of Slurm's gigabytes.
_MEGABYTE = 1024
MOST_CPUS = _MEGABYTE - 1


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


def options(
    job: Mapping[str, Any], nodes: Mapping[str, str], licences: Mapping[str, str]
) -> list[str]:
    """For sbatch. A `KeyError` names a resource that the cluster does not have."""
    [[request]], tasks = job["request"], job["tasks"]
    words = [f"--ntasks={tasks}", f"--priority={priority(job['priority'])}"]
    match request["span"]:
        case {"kind": "hosts"}:
            words.append("--nodes=1")
        case {"kind": "ptile", "size": size}:
            words += f"--nodes={-(-tasks // size)}", f"--ntasks-per-node={min(size, tasks)}"
    if request["hosts"] is not None:
        accepted = [nodes[host] for host in request["hosts"] if host in nodes]
        words.append(f"--constraint={'|'.join(accepted) or 'none'}")
    memory, wanted = "--mem=1", []
    for usage in request["rusage"]:
        name, amount, per = usage["name"], usage["amount"], usage["per"]
        if not amount:
            continue
        if usage["shared"]:
            wanted.append(f"{licences[name]}:{amount * tasks if per == 'task' else amount}")
            continue
        each, is_per_task = -(-amount // tasks) if per == "job" else amount, per in ("task", "job")
        if name == "mem":
            memory = f"--mem-per-cpu={each}G" if is_per_task else f"--mem={each}G"
        elif name == "gpu":
            words.append(f"--gpus-per-task={each}" if is_per_task else f"--gres=gpu:{each}")
        else:
            raise KeyError(name)
    words.append(memory)
    if wanted:
        words.append(f"--licenses={','.join(wanted)}")
    if job.get("exclusive"):
        words.append("--exclusive")
    if limit := job.get("run_limit"):  # in hours, so that it is the workload that ends the job
        words.append(f"--time={min(limit, 8000)}:00:00")
    return words
