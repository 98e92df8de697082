"""A debugger on a small workload, told what to do line by line."""

from io import BytesIO

from tests.running import live
from xce.core.core import make_core
from xce.repl.commands import execute
from xce.repl.debugger import Debugger
from xce.repl.timeline import Timeline

# Rounds: 1 starts job 1; 2 and 3 add jobs 2 and 3; 4-6 only tick; 7 starts job 2; 8 job 3; 9 ends.
QUEUE = """
hosts = [{ name = "n1", slots = 1 }]
jobs = [
    { id = 1, runtime = 10 },
    { id = 2, submit = 1, runtime = 10 },
    { id = 3, submit = 2, runtime = 10 },
]
events = [{ at = 3, tick = 1 }, { at = 4, tick = 1 }, { at = 5, tick = 1 }]
probes = { snapshots = [3, 6] }
"""


def opened(source, factory=make_core):
    """`source` is a workload's text or a recording."""
    recording = live(source, factory)[1] if isinstance(source, str) else source
    return Debugger(Timeline(lambda: BytesIO(recording), "test", None, factory), None)


def tell(debugger, *commands):
    """What the last command says."""
    for command in commands:
        lines = [line for block in execute(debugger, command) for line in block]
    return lines


def stripped(lines):
    return [line.strip() for line in lines]
