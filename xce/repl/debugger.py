"""Everything that the debugger remembers from one command to the next."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from xce.core.core import Core
from xce.core.jobs import Job
from xce.model.errors import InputError
from xce.repl.breakpoints import Breakpoint
from xce.repl.inside import Inside, run_into
from xce.repl.job_lists import Watchlist
from xce.repl.outputs import Outputs
from xce.repl.style import Style
from xce.repl.timeline import Cursor, Timeline
from xce.repl.trace_store import TraceStore
from xce.sim.driver import Replayed
from xce.wire.errors import RecordingError

Blocks: TypeAlias = Iterator[Iterable[str]]
"""A command's lines. It gives a block for each round that it runs, worded only when read."""


class Debugger:
    def __init__(self, timeline: Timeline, outputs: Outputs | None) -> None:
        self.timeline = timeline
        self.outputs = outputs  # none where it may write no file
        self.inside: Inside | None = None  # a stop within the timeline's upcoming round
        self.style = Style()
        self.style.learn_hosts(timeline.core.cluster.names())
        self.breakpoints: dict[int, Breakpoint] = {}
        self.breakpoints_made = 0
        self.tracing = False
        self.traced: Watchlist | None = None  # none for every job
        self.trace_in_full = False
        self.store = TraceStore()
        self.damage: RecordingError | None = None  # the last that a replay has run into
        self.interrupted = False  # a command that runs rounds stops after the one in hand
        self.has_quit = False

    def files(self) -> Outputs:
        if self.outputs is None:
            raise InputError("this script may write no file")
        return self.outputs

    @property
    def core(self) -> Core:
        return self.inside.core if self.inside else self.timeline.core

    def view(self) -> Core:
        """The core to read. After a mismatch it is a copy that has accounted for the recording."""
        core = self.core
        self.style.learn_hosts(core.cluster.names())
        if self.inside:
            return core
        return self.timeline.make_core(core.snapshot()) if core.table.pending_charges else core

    def run_aside(self, side: Cursor, next_round: int) -> Iterator[Replayed]:
        """Run a side replay until this round is upcoming, or none is."""
        while side.upcoming and side.core.round + 1 < next_round:
            if self.interrupted:
                raise InputError("interrupted")
            replayed = side.advance(None, None)
            self.style.learn_hosts(replayed.observation.hosts)
            yield replayed

    def aside_before(self, next_round: int) -> Cursor:
        """A side replay for which this round is upcoming, if the recording has it."""
        side = self.timeline.side_replay(next_round)
        deque(self.run_aside(side, next_round), maxlen=0)
        return side

    def enter(self, wanted: Callable[[Job], bool] | None) -> bool:
        """Go on into the upcoming round: to selection, or to the next decision for a wanted job."""
        side = self.aside_before(self.timeline.core.round + 1)
        passed = self.inside and self.inside.job

        def is_ahead(job: Job) -> bool:
            return bool(wanted and wanted(job)) and (not passed or job.rank > passed.rank)

        reached = run_into(side, wanted and is_ahead) if side.upcoming else None
        self.inside = reached or self.inside
        return reached is not None

    def place(self) -> str:
        if self.inside:
            return self.inside.text()
        upcoming = self.timeline.cursor.upcoming
        if upcoming:
            return f"before round {upcoming.round} (time {upcoming.time})"
        core = self.timeline.core
        return f"at the end of the recording, after round {core.round} (time {core.time})"
