"""Playing a workload on supplied time, one round after another."""

from collections.abc import Iterator
from typing import Protocol

from xce.controller.controller import Controller
from xce.model.decisions import Published
from xce.model.events import Event


class Scheduler(Protocol):
    def round(self, now: int, before: list[Event], during: list[Event]) -> Published:
        """Run a round. `during` arrives while it runs, and is for the next one."""


def play(controller: Controller, scheduler: Scheduler) -> Iterator[list[Event]]:
    """Run one round for each item, which is the events that the round should have applied."""
    late: list[Event] = []
    while (now := controller.next_time()) is not None:
        before, during = controller.messages(now)
        controller.published(now, scheduler.round(now, before, during))
        yield late + before if late else before
        late = during
