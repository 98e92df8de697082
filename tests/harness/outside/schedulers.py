"""Python classes for the tests to put behind the protocol."""

import os
from itertools import count
from pathlib import Path

from examples.fifo import Fifo


class Idle(Fifo):
    def schedule(self):
        return ()


class Unknowing(Fifo):
    def handle(self, message):
        for answer in super().handle(message):
            yield answer | {"res_in_use": None} if "res_in_use" in answer else answer


class Leaking(Fifo):
    """Both modes agree on the bug."""

    def handle(self, message):
        if message["type"] == "kill" and message["job"] in self.running:
            del self.running[message["job"]]
        return super().handle(message)


class Coded(Fifo):
    """Its reasons are objects, with their keys in another order in each mode."""

    def worded(self, answers, reason):
        print("chatter")
        os.write(1, b"from a C library\n")
        return (one | {"reason": reason} if "reason" in one else one for one in answers)

    def live(self, messages, recording):
        return self.worded(super().live(messages, recording), {"code": 7, "hosts": []})

    def replay(self, recording):
        return self.worded(super().replay(recording), {"hosts": [], "code": 7})


class Miscoded(Coded):
    def replay(self, recording):
        return self.worded(Fifo.replay(self, recording), {"hosts": [], "code": 8})


class Raising(Fifo):
    def replay(self, recording):
        raise LookupError("no such thing")


class Intermittent(Fifo):
    """One replay in five goes wrong, counted across processes, if a job has to wait."""

    def replay(self, recording):
        tally = Path("tally")
        with tally.open("a") as file:
            file.write(".")
        for answer in super().replay(recording):
            if answer["type"] != "pend" or tally.stat().st_size % 5:
                yield answer


class Stateful(Fifo):
    reusable = False
    runs = count()

    def live(self, messages, recording):
        assert next(self.runs) == 0
        return super().live(messages, recording)


class Preempting(Fifo):
    """At time 5 it stops job 1, which then waits behind the others."""

    observations = (*Fifo.observations, "states")

    def handle(self, message):
        states = {}
        if message["type"] == "round" and message["time"] == 5:
            self.used[self.running.pop(1)] -= 1
            self.waiting.append(1)
            states = {"1": "PEND"}
        for answer in super().handle(message):
            yield answer | {"states": states} if answer["type"] == "observation" else answer


class PreemptingUntold(Preempting):
    observations = Fifo.observations
