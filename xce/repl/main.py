"""`xce_scheduler -i -s FILE`: commands in, lines out, and the exit status."""

import io
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from xce.command import Exit, error_text
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.repl import running
from xce.repl.commands import execute
from xce.repl.debugger import Blocks, Debugger
from xce.repl.outputs import Outputs
from xce.repl.recording_file import opened_recording
from xce.repl.timeline import Timeline
from xce.repl.words import MAX_COMMAND
from xce.wire.errors import RecordingCutShort

# A bug can live in state that no snapshot holds, so a short way is replayed rather than jumped.
_USUAL = partial(Timeline, least_saving=500)


def debug(
    path: Path,
    verify: bool = False,
    output: Path | None = None,
    goto: int | None = None,
    force: bool = False,
    commands: Sequence[str] = (),
    make_timeline: Callable[..., Timeline] = _USUAL,
) -> Exit:
    """Obey `commands`, then those on stdin. `make_timeline` says which scheduler replays."""
    if sys.stdin is None:
        raise InputError("it is closed, and the debugger reads its commands there", "stdin")
    with opened_recording(path) as open_recording, closing(Outputs(path, force)) as outputs:
        sim = outputs.open_sim_output(output)
        try:
            timeline = make_timeline(open_recording, str(path), sim.stream if sim else None)
        except RecordingCutShort as error:
            print(printable(str(error)))
            return Exit.INCONCLUSIVE
        debugger = Debugger(timeline, outputs)
        if goto is None:
            _show(debugger, running.arrival(debugger))
        else:
            _show(debugger, execute(debugger, f"goto {goto}"))
        all_right = all([_obey(debugger, line, "-x: ") for line in commands])  # noqa: C419
        if not debugger.has_quit:
            all_right &= _converse(debugger) if sys.stdin.isatty() else _follow_script(debugger)
        through = debugger.timeline.through
        if outputs.sim or (verify and through.upcoming):
            _finish(debugger)
    damage = through.damage if verify else debugger.damage
    if damage and not isinstance(damage, RecordingCutShort):
        raise damage
    status = through.tally.status(verify, damage is not None)
    return status if all_right or status is Exit.FINDING else Exit.BAD_INPUT


def _converse(debugger: Debugger) -> bool:
    from xce.repl.terminal import typed_commands

    def interrupt(*_: object) -> None:
        if debugger.interrupted:  # a second time: the round in hand will not end
            raise KeyboardInterrupt
        debugger.interrupted = True

    print("`help` lists the commands.")
    usual = signal.signal(signal.SIGINT, interrupt)
    try:
        for line in typed_commands(debugger):
            debugger.interrupted = False
            _obey(debugger, line, "")
            if debugger.has_quit:
                break
    finally:
        signal.signal(signal.SIGINT, usual)
    return True


def _follow_script(debugger: Debugger) -> bool:
    all_right = True
    for number, line in enumerate(_piped_commands(), 1):
        all_right &= _obey(debugger, line, f"stdin: line {number}: ")
        if debugger.has_quit:
            break
    return all_right


def _piped_commands() -> Iterator[str]:
    assert isinstance(sys.stdin, io.TextIOWrapper)
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape", newline=None)
    while line := sys.stdin.readline(MAX_COMMAND + 1):
        yield line.rstrip("\n")
        while line and not line.endswith("\n"):  # the rest of one that was too long
            line = sys.stdin.readline(MAX_COMMAND)


def _obey(debugger: Debugger, line: str, place: str) -> bool:
    try:
        _show(debugger, execute(debugger, line))
    except BrokenPipeError:
        raise
    except (InputError, OSError) as error:
        sys.stdout.flush()  # raises again if the trouble is with stdout
        print(printable(place + error_text(error)), file=sys.stderr)
        return False
    return True


def _show(debugger: Debugger, blocks: Blocks) -> None:
    write = sys.stdout.write
    for block in blocks:
        was_interrupted = debugger.interrupted
        for line in block:
            write(f"{printable(line)}\n")
            if debugger.interrupted and not was_interrupted:
                break
    sys.stdout.flush()


def _finish(debugger: Debugger) -> None:
    """An output or a verdict is of the whole recording, however much of it was looked at."""
    if debugger.timeline.through.upcoming:
        print("replaying the rest of the recording; Ctrl-C gives up", file=sys.stderr)
    debugger.inside = None
    for _ in debugger.timeline.finish():
        pass
    _show(debugger, running.arrival(debugger))
