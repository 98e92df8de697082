"""Another scheduler may preempt by rules of its own."""

import io

import pytest

from examples.fifo import Fifo
from harness.check.checker import Checker
from harness.importers.capture import import_capture
from harness.targets.subject import Subject
from tests.running import frames_of, workload
from xce.model.events import Finish
from xce.model.jobs import job_id

MOVE = """
hosts = [{ name = "n[1-2]", slots = 1 }]
jobs = [{ id = 1, runtime = 10 }, { id = 2, submit = 1, runtime = 2 }]
"""


class Migrating(Fifo):
    """A new job takes the host of a running one, if that can start elsewhere in the same round."""

    features = ()
    moves = True

    def schedule(self):
        if self.waiting and self.running and sum(self.slots.values()) - len(self.running) == 1:
            victim = next(iter(self.running))
            self.used[self.running.pop(victim)] -= 1
            self.waiting.insert(1, victim)
            if self.moves:
                yield {"type": "preempt", "job": victim, "for": self.waiting[0]}
        yield from super().schedule()


class Silent(Migrating):
    moves = False  # it says nothing of the stop


@pytest.mark.parametrize(("name", "accused"), [("Migrating", False), ("Silent", True)])
def test_a_victim_may_start_again_in_the_same_round(name, accused):
    target = f"{__name__}:{name}"
    with Checker(Subject(None, target, target)) as checker:
        checked = checker.check(workload(MOVE))
    assert bool(checked.finding) == accused
    if not accused:
        assert checked.rounds == 4  # at 0, 1, 3 and 11: its runtime began again


def test_a_capture_counts_the_new_start_as_the_next_attempt(tmp_path):
    (path := tmp_path / "move.jsonl").write_text("""
        {"type": "capture", "format": 2}
        {"type": "snapshot"}
        {"type": "host", "name": "n1", "resources": {"slots": 1}}
        {"type": "submit", "job": 1}
        {"type": "round", "time": 0}
        {"type": "dispatch", "job": 1, "hosts": {"n1": {"slots": 1}}}
        {"type": "round", "time": 1}
        {"type": "preempt", "job": 1}
        {"type": "dispatch", "job": 1, "hosts": {"n1": {"slots": 1}}}
        {"type": "finish", "job": 1}
        {"type": "round", "time": 2}
        {"type": "end"}
    """)
    assert import_capture(path, out := io.BytesIO()) == ()
    assert frames_of(out.getvalue())[-1].events == [Finish(job_id(1), 2)]
