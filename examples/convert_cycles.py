"""Convert a trace in the schema of cycles.capnp to a capture. Copy it for a schema of your own.

python examples/convert_cycles.py TRACE > capture.jsonl
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import capnp

SCHEMA = capnp.load(str(Path(__file__).with_name("cycles.capnp")))
EVENT_TYPES = {"started": "acknowledge", "exited": "finish", "cancelled": "kill"}

Line = dict[str, Any]


def megabytes(size: int) -> int:
    return -(-size // 2**20)


def capture_lines(records: Iterable[Any]) -> Iterator[Line]:
    hostnames: dict[int, str] = {}
    demands: dict[int, dict[str, int]] = {}
    # The trace does not say why a task waits, so only dispatches can be verified.
    yield {"type": "capture", "format": 1, "origin": "a cycles trace", "pends": False}
    for record in records:
        match record.which():
            case "machines":
                yield {"type": "snapshot"}
                for machine in record.machines:
                    hostnames[machine.id] = machine.hostname
                    resources = {"slots": machine.cores, "mem": megabytes(machine.memoryBytes)}
                    yield {"type": "host", "name": machine.hostname, "resources": resources}
            case "cycle":
                for notice in record.cycle.notices:
                    yield event_line(notice, demands)
                yield {"type": "round", "time": record.cycle.microseconds // 10**6}
                for launch in record.cycle.launches:
                    hosts = {hostnames[launch.machine]: demands[launch.task]}
                    yield {"type": "dispatch", "job": launch.task, "hosts": hosts}
            case "shutdown":
                # pycapnp stops silently where a file is cut, so only this record proves it whole.
                yield {"type": "end"}


def event_line(notice: Any, demands: dict[int, dict[str, int]]) -> Line:
    if (kind := str(notice.which())) != "queued":
        return {"type": EVENT_TYPES[kind], "job": notice.task}
    cores, mem = notice.queued.cores, megabytes(notice.queued.memoryBytes)
    demands[notice.task] = {"slots": cores, "mem": mem}
    return {
        "type": "submit",
        "job": notice.task,
        "user": notice.queued.owner,
        "tasks": cores,
        "resreq": f"rusage[mem={mem}] span[hosts=1]",
    }


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as trace:
        for line in capture_lines(SCHEMA.Record.read_multiple(trace)):
            print(json.dumps(line))
