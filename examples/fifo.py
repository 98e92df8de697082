"""A scheduler as a Python class: strictly first come, first served, one slot for each job.

xce check --target examples/fifo.py:Fifo
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Message = dict[str, Any]


class Fifo:
    features = ("kill", "zero-runtime", "no-runtime", "restart")
    observations = ("pends", "res_in_use")

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.slots: dict[str, int] = {}
        self.used: Counter[str] = Counter()
        self.waiting: list[int] = []
        self.running: dict[int, str] = {}

    def live(self, messages: Iterable[Message], recording: Path) -> Iterator[Message]:
        with recording.open("w") as log:
            for message in messages:
                if message["type"] == "restart":
                    log.flush()
                    self.forget()
                    self.recover(recording)
                else:
                    print(json.dumps(message), file=log)
                    yield from self.handle(message)

    def recover(self, recording: Path) -> None:
        """Go through the log again, and announce nothing twice."""
        for line in recording.read_text().splitlines():
            list(self.handle(json.loads(line)))

    def replay(self, recording: Path) -> Iterator[Message]:
        """Leave this out if your scheduler has no replay mode."""
        for line in recording.read_text().splitlines():
            yield from self.handle(json.loads(line))

    def handle(self, message: Message) -> Iterator[Message]:
        match message:
            case {"type": "host", "name": name, "resources": resources}:
                self.slots[name] = resources.get("slots", 0)
            case {"type": "submit", "job": job}:
                self.waiting.append(job)
            case {"type": "finish" | "kill", "job": job} if job in self.running:
                self.used[self.running.pop(job)] -= 1
            case {"type": "kill", "job": job} if job in self.waiting:
                self.waiting.remove(job)
            case {"type": "round", "round": number, "time": time}:
                yield from self.schedule()
                in_use = {host: {"slots": count} for host, count in self.used.items()}
                yield {"type": "observation", "round": number, "time": time, "res_in_use": in_use}

    def schedule(self) -> Iterator[Message]:
        while self.waiting:
            free = [host for host, slots in self.slots.items() if self.used[host] < slots]
            if not free:
                yield {"type": "pend", "job": self.waiting[0], "reason": "no free slot"}
                return
            job, host = self.waiting.pop(0), free[-1]
            self.running[job] = host
            self.used[host] += 1
            yield {"type": "dispatch", "job": job, "hosts": {host: {"slots": 1}}}
