"""The table of commands, which also gives their help, and those that change a setting."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from xce.model.errors import InputError
from xce.model.formatting import count_text, table_lines
from xce.repl import info, running, trace_commands
from xce.repl.breakpoints import parse_breakpoint
from xce.repl.debugger import Blocks, Debugger
from xce.repl.outputs import path_of
from xce.repl.style import UNITS, within
from xce.repl.why import why
from xce.repl.words import at_most, keyword, number, split

Teller: TypeAlias = Callable[[Debugger, Sequence[str]], Iterable[str]]

SETTINGS = ("units", "lines", "output")
REPEATED = ("step", "continue")  # by an empty line
_ALIASES = {
    "s": "step",
    "next": "step",
    "n": "step",
    "run": "continue",
    "exit": "quit",
    "?": "help",
}
_FEWEST_LINES = 10


class Command(NamedTuple):
    run: Callable[[Debugger, Sequence[str]], Blocks]
    forms: dict[str, str]  # each way to write it, and what that does


def execute(debugger: Debugger, line: str) -> Blocks:
    """Raises `InputError` for a wrong command, which has then changed nothing."""
    if words := split(line):
        name = command_named(words[0])
        try:
            yield from COMMANDS[name].run(debugger, words[1:])
        except InputError as error:
            raise error.within(name) from None


def command_named(word: str) -> str:
    return _ALIASES.get(word.lower()) or keyword(word, COMMANDS, "command")


def topic_named(word: str) -> str:
    return "workers" if word.lower() in ("host", "hosts") else keyword(word, TOPICS, "topic")


def _at_once(teller: Teller) -> Callable[[Debugger, Sequence[str]], Blocks]:
    return lambda debugger, words: iter([list(teller(debugger, words))])


def _listing(teller: Teller) -> Teller:
    return lambda debugger, words: within(debugger.style.lines, teller(debugger, words))


def _break(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    point = parse_breakpoint(words)
    debugger.breakpoints_made += 1
    debugger.breakpoints[debugger.breakpoints_made] = point
    yield f"breakpoint {debugger.breakpoints_made} at {point.text()}"
    if point.is_past(debugger.core, debugger.timeline.cursor.upcoming):
        yield f"the replay is already {debugger.place()}; `goto` goes back"


def _delete(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    points = debugger.breakpoints
    labels = {number(word, "a breakpoint's number") for word in words} or set(points)
    if unknown := labels - points.keys():
        raise InputError(f"there is no breakpoint {min(unknown)}")
    for label in labels:
        del points[label]
    yield f"deleted {count_text(len(labels), 'breakpoint')}"


def _info_breakpoints(debugger: Debugger, words: Sequence[str]) -> Iterable[str]:
    at_most(0, words)
    rows = [(str(label), str(p.hits), p.text()) for label, p in debugger.breakpoints.items()]
    return (
        table_lines([("NUMBER", "HITS", "STOPS AT"), *rows])
        if rows
        else ["there are no breakpoints"]
    )


def _info(debugger: Debugger, words: Sequence[str]) -> Iterable[str]:
    if not words:
        raise InputError(f"expected one of {', '.join(TOPICS)}")
    return TOPICS[topic_named(words[0])](debugger, words[1:])


def _set(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    at_most(2, words)
    shown = [keyword(words[0], SETTINGS, "setting")] if words else SETTINGS
    style = debugger.style
    if len(words) == 2:
        if shown == ["units"]:
            style.units = keyword(words[1], UNITS, "unit")
        elif shown == ["lines"]:
            style.lines = number(words[1], f"a number from {_FEWEST_LINES} on", _FEWEST_LINES)
        elif output := debugger.files().open_sim_output(
            None if words[1] == "off" else path_of(words[1])
        ):
            debugger.timeline.restart(output.stream)
    output = debugger.outputs.sim if debugger.outputs else None
    values = {
        "units": style.units,
        "lines": style.lines,
        "output": f"{output.path}, to be written when the replay ends" if output else "off",
    }
    return (f"{name}: {values[name]}" for name in shown)


def _help(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    names = [command_named(words[0])] if words else COMMANDS
    yield from table_lines([form for name in names for form in COMMANDS[name].forms.items()])
    if not words:
        yield ""
        yield "JOBS is a list of 12, 12[3], 12[1-9:2] or 20-29. A word's unique prefix will do."
        yield "On a terminal, Enter repeats `step` or `continue`, and Ctrl-C stops them."


def _quit(debugger: Debugger, words: Sequence[str]) -> Iterable[str]:
    at_most(0, words)
    debugger.has_quit = True
    return ()


TOPICS: dict[str, Teller] = {
    "round": _listing(info.info_round),
    "jobs": info.info_jobs,
    "workers": _listing(info.info_workers),
    "limits": _listing(info.info_limits),
    "queues": _listing(info.info_queues),
    "shared": _listing(info.info_shared),
    "breakpoints": _info_breakpoints,
    "trace": trace_commands.info_trace,
}

COMMANDS = {
    "step": Command(
        running.step,
        {
            "step [N]": "run N rounds and echo each decision",
            "step begin": "run until the next round's events are applied",
            "step decision": "run until the next job is about to be decided",
        },
    ),
    "continue": Command(running.resume, {"continue": "run to a breakpoint or the end"}),
    "goto": Command(
        running.goto,
        {
            "goto ROUND [STOP]": "go to a round, backwards too; STOP is begin or decision JOBS",
            "goto time TIME [STOP]": "go to the first round from this time on",
        },
    ),
    "break": Command(
        _at_once(_break),
        {
            "break round [N]": "stop before round N, or before every round",
            "break time TIME": "stop before the first round from this time on",
            "break begin [N]": "stop in round N, or in each, after its events",
            "break event [EVENT] [JOBS|NAME]": "stop after such an event, before selection",
            "break decision [JOBS]": "stop in a round just before one of these jobs is decided",
            "break job JOBS [KIND]": "stop after a decision for one of these jobs",
            "break KIND": "stop after any dispatch, pend, preempt or reconstructed",
            "break mismatch": "stop after a round that is unlike the recording",
            "break error": "stop after a plugin error or an unusable event",
        },
    ),
    "delete": Command(_at_once(_delete), {"delete [N ...]": "delete these breakpoints, or all"}),
    "why": Command(
        _at_once(_listing(why)),
        {
            "why": "everything that is pending, by cause",
            "why JOBS": "what blocks a job, and whether it could ever fit",
        },
    ),
    "info": Command(
        _at_once(_info),
        {
            "info round": "where the replay is",
            "info job [JOBS] [pending|running]": "one job with its history, or a table",
            "info worker [HOSTS]": "what hosts have, and what is used of it",
            "info limit [NAME ...]": "configured limits and their instances",
            "info queue [NAME ...]": "queues and their jobs",
            "info shared [NAME ...]": "shared resources",
            "info breakpoints": "breakpoints and their hits",
            "info trace [JOBS] [round N] [LEVEL]": "how a decision was made, in any round",
        },
    ),
    "trace": Command(
        _at_once(trace_commands.trace),
        {
            "trace on [JOBS] [LEVEL] [file PATH]": "explain decisions; LEVEL is summary or full",
            "trace off": "stop tracing, and keep the traces",
            "trace status": "the settings and the store",
        },
    ),
    "set": Command(
        _at_once(_set),
        {
            f"set units {'|'.join(UNITS)}": "how memory is shown",
            "set lines N": "the most lines of a trace or a listing",
            "set output PATH|off": "write the sim's own recording",
        },
    ),
    "help": Command(_at_once(_help), {"help [COMMAND]": "this list, or a part of it"}),
    "quit": Command(_at_once(_quit), {"quit": "leave, as Ctrl-D does"}),
}
