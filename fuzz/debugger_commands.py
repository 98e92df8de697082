"""Debugger commands, a line each, on a short recording."""

from io import BytesIO

from fuzz._recordings import short_runs
from xce.model.errors import InputError
from xce.repl.breakpoints import BREAK_WORDS
from xce.repl.commands import COMMANDS, SETTINGS, TOPICS, execute
from xce.repl.debugger import Debugger
from xce.repl.timeline import Timeline
from xce.repl.trace_commands import ON_WORDS, TRACE_WORDS

_RECORDING = next(short_runs())[2]

SEEDS = [
    b"step\nwhy 1-9\ninfo job 1 2[1-3:2]",
    b"break job 1 pend\nb round 2\ninfo b\ndelete 1\nhelp break",
    b"trace on full 1-3\ns\ninfo trace 1-3 round 1 summary\ntrace status # comment",
    b"set units gb\nset lines '10'\ninfo worker\ninfo limit\ninfo queue normal\ninfo shared",
    b"break decision 1-3\nb event finish 1\nb begin 2\nb time 5\nc\nwhy\nstep decision\ninfo trace",
    b"goto time 2 begin\ninfo job 1\ngoto 2 decision 1-9\ninfo round",
    b"goto 3\ngoto 1\ninfo round\nquit",
]
WORDS = [
    f" {word} ".encode()
    for word in (*COMMANDS, *TOPICS, *SETTINGS, *BREAK_WORDS, *ON_WORDS, *TRACE_WORDS, "n[1-2]")
]


def check(data: bytes) -> None:
    """It is given no way to write a file. Commands go on after a refusal, as in the debugger."""
    debugger = Debugger(Timeline(lambda: BytesIO(_RECORDING), "input"), None)
    refusals = []
    for line in data.decode(errors="surrogateescape").split("\n")[:20]:
        try:
            for block in execute(debugger, line):
                assert all(isinstance(text, str) for text in block)
        except InputError as refusal:
            refusals.append(refusal)
    assert not debugger.timeline.through.tally.mismatches
    if refusals:
        raise refusals[0]
