"""A target with the bugs that $BUGS names, several of which show in the same way."""

import json
import os

from examples.fifo import Fifo

BUGS = os.environ.get("BUGS", "").split()


class Buggy(Fifo):
    features = ("kill", "priorities", "zero-runtime", "no-runtime")
    observations = ("pends", "res_in_use")
    replays = False

    def replay(self, recording):
        self.replays = True
        with recording.open() as log:
            for line in log:
                yield from self.handle(json.loads(line))

    def handle(self, message):
        kind, job = message["type"], message.get("job")
        if kind == "kill" and job in self.waiting:
            if "kill-lost" in BUGS and self.replays:
                return
            assert "kill-asserts" not in BUGS, f"job {job} is still queued at {id(self):#x}"
        if kind == "kill" and job in self.running:
            host = self.running[job]
            assert "kill-asserts-too" not in BUGS, f"job {job} has no shepherd on {host}"
            self.used[host] += "kill-leaks" in BUGS and not self.replays
        if kind == "submit" and self.replays and "jumps" in BUGS and message["priority"] > 0:
            self.waiting.insert(0, job)
            return
        for answer in super().handle(message):
            if answer["type"] == "observation" and self.replays and "always" in BUGS:
                answer["res_in_use"] = {"ghost": {"slots": 1}}
            yield answer
