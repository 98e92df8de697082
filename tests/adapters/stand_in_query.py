"""Enough of `resource-query` to test the adapter's own logic: cores only, and the lowest first.

`STAND_IN` in the environment names a way to go wrong.
"""

import json
import os
import signal
import sys
from pathlib import Path

FAULT = os.environ.get("STAND_IN")
cores, down, held, next_id = {}, set(), {}, 1


def read(name):
    return json.loads(Path(name).read_text())


def cores_in(resources):
    for entry in resources["execution"]["R_lite"]:
        for part in entry["children"]["core"].split(","):
            ends = [int(end) for end in part.split("-")]
            yield from ((int(entry["rank"]), core) for core in range(ends[0], ends[-1] + 1))


def show(taken):
    ids = {rank: ",".join(str(c) for r, c in sorted(taken) if r == rank) for rank, _ in taken}
    entries = [{"rank": str(rank), "children": {"core": each}} for rank, each in ids.items()]
    print(json.dumps({"execution": {"R_lite": entries, "starttime": 0, "expiration": 99}}))


def match(jobspec):
    global next_id
    [top] = jobspec["resources"]
    ranks = jobspec["attributes"]["system"].get("constraints", {"ranks": [""]})["ranks"][0]
    free = [
        (rank, core)
        for rank, core in cores
        if rank not in down and (not ranks or str(rank) in ranks.split(","))
        if not any((rank, core) in each for each in held.values())
    ]
    wanted = top["count"]
    if top["type"] == "node":
        each = top["with"][0]["count"]
        nodes = [[core for core in free if core[0] == rank][:each] for rank in dict(free)]
        free, wanted = [core for on in nodes if len(on) == each for core in on], wanted * each
    if len(free) >= wanted:
        held[next_id] = free[:wanted]
        show(held[next_id])
    elif FAULT == "rejects":
        print("INFO: Unsatisfiable request")
    print(f"INFO: JOBID={next_id}")
    next_id += 1


if sys.argv[sys.argv.index("-P") + 1] == "nonsense":
    sys.exit("ERROR: can't create matcher")
cores = dict.fromkeys(cores_in(read(sys.argv[sys.argv.index("-L") + 1])))
for line in sys.stdin:
    match line.split():
        case ["quit"]:
            break
        case ["help", word]:
            print(f"ERROR: unknown command: {word}", flush=True)
        case ["match", _, name]:
            match(read(name))
        case ["find", _] if any(held.values()):
            show([core for each in held.values() for core in each if core in cores])
        case ["update", _, _, name, jobid, _, _]:
            held[int(jobid)] = [] if FAULT == "forgets" else list(cores_in(read(name)))
            next_id = int(jobid) + 1
        case ["partial-cancel", jobid, _, name]:
            held[int(jobid)] = sorted({*held[int(jobid)]} - {*cores_in(read(name))})
        case ["cancel", jobid] if FAULT == "complains":
            print(f"ERROR: cannot remove job {jobid}", file=sys.stderr, flush=True)
        case ["cancel", jobid]:
            del held[int(jobid)]
        case ["set-status", path, status]:
            (down.add if status == "down" else down.discard)(int(path.rpartition("node")[2]))
        case ["attach", name]:
            facts = (vertex["metadata"] for vertex in read(name)["graph"]["nodes"])
            cores |= {(each["rank"], each["id"]): None for each in facts if each["type"] == "core"}
        case ["remove", rank, _]:
            while FAULT == "spins":
                pass
            if FAULT == "dies":
                os.kill(os.getpid(), signal.SIGKILL)
            cores = {core: None for core in cores if core[0] != int(rank)}
