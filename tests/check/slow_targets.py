"""Targets that declare themselves slow."""

import os
import time
from pathlib import Path

from examples.fifo import Fifo


class Plain(Fifo):
    features = ("kill", "no-runtime")
    replay = None
    slow = True


class Miscounts(Plain):
    """It reports no usage while two jobs run."""

    def handle(self, message):
        for answer in super().handle(message):
            if answer["type"] == "observation" and len(self.running) > 1:
                answer["res_in_use"] = {}
            yield answer


class Meets(Plain):
    """No run ends until three have begun."""

    def live(self, messages, recording):
        place = Path(os.environ["MEETING_PLACE"])
        (place / str(os.getpid())).touch()
        while len(list(place.iterdir())) < 3:
            time.sleep(0.01)
        return super().live(messages, recording)


class Waits(Plain):
    def live(self, messages, recording):
        Path(os.environ["MEETING_PLACE"], str(os.getpid())).touch()
        time.sleep(3600)
