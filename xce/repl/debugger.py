"""Everything that the debugger remembers from one command to the next."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from xce.core.core import Core
from xce.model.errors import InputError
from xce.repl.breakpoints import Breakpoint
from xce.repl.outputs import Outputs
from xce.repl.selection import Watchlist
from xce.repl.style import Style
from xce.repl.timeline import Timeline
from xce.repl.trace_store import TraceStore
from xce.wire.errors import RecordingError

Blocks: TypeAlias = Iterator[Iterable[str]]
"""A command's lines. It gives a block for each round that it runs, worded only when read."""


class Debugger:
    def __init__(self, timeline: Timeline, outputs: Outputs | None) -> None:
        self.timeline = timeline
        self.outputs = outputs  # none where it may write no file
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

    def view(self) -> Core:
        """The core to read. After a mismatch it is a copy that has accounted for the recording."""
        core = self.timeline.core
        self.style.learn_hosts(core.cluster.names())
        return self.timeline.make_core(core.snapshot()) if core.table.pending_charges else core

    def place(self) -> str:
        upcoming = self.timeline.cursor.upcoming
        if upcoming:
            return f"before round {upcoming.round} (time {upcoming.time})"
        core = self.timeline.core
        return f"at the end of the recording, after round {core.round} (time {core.time})"
