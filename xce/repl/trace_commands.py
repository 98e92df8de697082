"""`trace on`, `trace off`, `trace status` and `info trace`."""

from collections.abc import Iterator, Sequence

from xce.model.errors import InputError
from xce.model.formatting import count_text, first_of, number_runs
from xce.model.jobs import job_label
from xce.repl.debugger import Debugger
from xce.repl.outputs import path_of
from xce.repl.selection import JobSelection, Watchlist
from xce.repl.style import jobs_brief
from xce.repl.trace_store import Stored
from xce.repl.trace_text import trace_lines
from xce.repl.words import at_most, keyword, leading_jobs, number

TRACE_WORDS = ("on", "off", "status")
LEVELS = ("summary", "full")
ON_WORDS = (*LEVELS, "job", "file")
RECALL_WORDS = (*LEVELS, "round")

_JOBS_RECALLED = 20


def trace(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    action = keyword(words[0], TRACE_WORDS, "trace command") if words else "status"
    if action == "on":
        _turn_on(debugger, words[1:])
    else:
        at_most(1, words)
    if action == "off":
        debugger.tracing = False
        if debugger.outputs:
            debugger.outputs.open_trace_file(None)
    yield _settings_text(debugger)
    if action == "status":
        store = debugger.store
        yield (
            f"{count_text(len(store), 'trace')} stored in {store.size / (1 << 20):.1f}"
            f" of {store.capacity >> 20} MiB; {store.dropped:,} dropped"
        )


def info_trace(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    named, rest = leading_jobs(words)
    selection = JobSelection(named)
    wanted = level = None
    options = iter(rest)
    for word in options:
        option = keyword(word, RECALL_WORDS, "option")
        if option == "round":
            wanted = number(next(options, ""), "a round's number")
        else:
            level = option
    found = debugger.store.of(selection)
    if not found:
        yield _untraced_text(debugger, selection)
    jobs = list(found)
    for job in jobs[:_JOBS_RECALLED]:
        by_round = {stored.trace.round: stored for stored in found[job]}
        if stored := by_round.get(wanted) if wanted else _latest(debugger, found[job]):
            full = level == "full" if level else stored.full
            yield from trace_lines(stored.trace, debugger.style, full)
        else:
            yield f"job {job_label(job)} has no trace of round {wanted}{_dropped_text(debugger)}"
        if len(by_round) > 1 or not stored:
            runs = number_runs(by_round)
            yield (
                f"it has traces of round{'s' * (len(by_round) > 1)}"
                f" {', '.join(first_of(runs, len(runs), 10))}:"
                f" `info trace {job_label(job)} round N`"
            )
    if others := jobs[_JOBS_RECALLED:]:
        yield f"there are traces of {jobs_brief(others)} too"


def _turn_on(debugger: Debugger, words: Sequence[str]) -> None:
    """Every setting is replaced, or after a refusal none."""
    named: list[str] = []
    path, level, needs_jobs = None, "summary", False
    remaining = iter(words)
    for word in remaining:
        if not word[:1].isalpha():
            named.append(word)
        elif (option := keyword(word, ON_WORDS, "option")) in LEVELS:
            level = option
        elif option == "job":
            needs_jobs = True
        elif name := next(remaining, None):
            path = path_of(name)
        else:
            raise InputError("expected a path after `file`")
    traced = Watchlist(JobSelection(named)) if named or needs_jobs else None
    if path or debugger.outputs:
        debugger.files().open_trace_file(path)
    debugger.tracing, debugger.traced, debugger.trace_in_full = True, traced, level == "full"


def _settings_text(debugger: Debugger) -> str:
    if not debugger.tracing:
        return "tracing is off"
    whom = debugger.traced.selection.text() if debugger.traced else "every job"
    path = debugger.outputs and debugger.outputs.trace_path
    copy = f", with a copy appended to {path}" if path else ""
    return f"tracing {whom} at the {LEVELS[debugger.trace_in_full]} level{copy}"


def _latest(debugger: Debugger, traces: Sequence[Stored]) -> Stored:
    """After a `goto` backwards, later rounds have not happened."""
    past = (each for each in reversed(traces) if each.trace.round <= debugger.timeline.core.round)
    return next(past, traces[0])


def _untraced_text(debugger: Debugger, selection: JobSelection) -> str:
    states = sorted({job.state for job in selection.live(debugger.timeline.core.table)})
    state = f"it is {' and '.join(states)}" if states else "it is not in the scheduler now"
    return f"there is no trace of {selection.text()}{_dropped_text(debugger)}; {state}"


def _dropped_text(debugger: Debugger) -> str:
    dropped = debugger.store.dropped
    return f" (the oldest {count_text(dropped, 'trace')} had to be dropped)" if dropped else ""
