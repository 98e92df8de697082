"""Schedulers with no replay mode, for `restart`, `--against` and the optional parts of hello."""

import json
import os
from pathlib import Path

from examples.fifo import Fifo


class Live(Fifo):
    """It writes no recording. It restarts from a file of its own, beside where that would be."""

    replay = None

    def live(self, messages, recording):
        folder = recording.parent
        assert not list(folder.iterdir())
        for message in messages:
            if message["type"] == "restart":
                (folder / "state").write_text(json.dumps(self.saved()))
                self.forget()
                self.restore(*json.loads((folder / "state").read_text()))
                self.restarted(message)
            else:
                yield from self.handle(message)

    def saved(self):
        return self.slots, self.waiting, list(self.running.items())

    def restore(self, slots, waiting, running):
        self.slots, self.waiting, self.running = slots, waiting, dict(running)
        self.used.update(self.running.values())

    def restarted(self, message):
        pass


class Old(Live):
    features = ("kill", "zero-runtime", "no-runtime")

    def handle(self, message):
        assert not {"request", "how"} & message.keys()
        return super().handle(message)

    def restarted(self, message):
        raise AssertionError("it did not declare this")


class Reversing(Live):
    def restarted(self, message):
        self.waiting.reverse()


class Dying(Live):
    def restarted(self, message):
        if self.running:
            os._exit(7)


class DyingWhenKilled(Dying):
    restarts = ("stop", "kill")

    def restarted(self, message):
        if message["how"] == "kill":
            super().restarted(message)


class Moving(Live):
    """After a restart it prefers other hosts."""

    def restarted(self, message):
        self.slots = dict(sorted(self.slots.items(), reverse=True))


class MovingFreely(Moving):
    placement = "free"


class MovingAndOverfilling(MovingFreely):
    def restarted(self, message):
        super().restarted(message)
        self.slots = dict.fromkeys(self.slots, 9)


class FirstHost(Live):
    def handle(self, message):
        self.slots = dict(sorted(self.slots.items(), reverse=True))
        return super().handle(message)


class FirstHostOverfilling(FirstHost):
    placement = "free"

    def schedule(self):
        self.slots = dict.fromkeys(self.slots, 9)
        return super().schedule()


class Lifo(Live):
    waives = ("capacity",)

    def schedule(self):
        self.waiting.sort(reverse=True)
        return super().schedule()


class Crashing(Live):
    def schedule(self):
        raise LookupError("no such thing")


class Unrepeatable(Live):
    """It does nothing in every second run."""

    runs = 0

    def schedule(self):
        return super().schedule() if Unrepeatable.runs % 2 else ()

    def live(self, messages, recording):
        Unrepeatable.runs += 1
        return super().live(messages, recording)


class Telling(Live):
    observations = (*Live.observations, "state", "reserves")
    share, start = 1, 60

    def handle(self, message):
        for answer in super().handle(message):
            if answer["type"] == "pend":
                yield {"type": "reserve", "job": answer["job"], "start": self.start}
            if answer["type"] == "observation":
                answer["state"] = {"users": [{"fair share": self.share}], "load": float("nan")}
            yield answer

    def restarted(self, message):
        self.share = 1.0


class LosingShares(Telling):
    def restarted(self, message):
        self.share = True


class LosingReservations(Telling):
    def restarted(self, message):
        self.start = 61


class ReservingForNobody(Telling):
    def schedule(self):
        yield {"type": "reserve", "job": 99}
        yield from super().schedule()


class ReservingUndeclared(Telling):
    observations = Live.observations


class Unsure(Live):
    """The file `doubts` says how many of its runs prove nothing."""

    def schedule(self):
        doubts = Path("doubts")
        if left := int(doubts.read_text()):
            doubts.write_text(str(left - 1))
            yield {"type": "inconclusive", "reason": "the daemon could not be stepped"}
        yield from super().schedule()


class Listening(Live):
    """It keeps what it is sent in the file `heard`, and starts nothing."""

    features = (
        *("parallel", "select", "rusage", "rusage-per", "shared", "span-ptile", "no-runtime"),
        *("compound", "alternative", "modify", "add-host", "update-host"),
    )
    requests = "parsed"
    resources = ("fpga", "mem")

    def handle(self, message):
        with Path("heard").open("a") as heard:
            print(json.dumps(message), file=heard)
        return super().handle(message)

    def schedule(self):
        return ()
