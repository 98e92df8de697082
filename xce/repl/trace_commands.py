"""`trace on`, `trace off`, `trace status` and `info trace`."""

from collections.abc import Iterator, Sequence

from xce.core.jobs import Job
from xce.core.trace_builder import RoundTracer
from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.model.jobs import JobId, JobState, job_label
from xce.model.observations import Observation
from xce.model.traces import Trace
from xce.repl.debugger import Debugger
from xce.repl.history import histories
from xce.repl.job_decisions import JobDecisions
from xce.repl.job_lists import JobSelection, Watchlist
from xce.repl.outputs import path_of
from xce.repl.style import jobs_brief
from xce.repl.trace_text import trace_lines
from xce.repl.words import at_most, keyword, leading_jobs, number
from xce.sim.driver import Replayed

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
    """A trace that is not in the store is made now, by running its round again on the side."""
    named, rest = leading_jobs(words)
    selection = JobSelection(named) if named else None
    wanted = level = None
    options = iter(rest)
    for word in options:
        option = keyword(word, RECALL_WORDS, "option")
        if option == "round":
            wanted = number(next(options, ""), "a round's number")
        else:
            level = option
    if not (selection or wanted) and debugger.inside and debugger.inside.job:
        selection = JobSelection([job_label(debugger.inside.job.id)])
    wanted = wanted or _last_decided(debugger, selection)
    if wanted < debugger.timeline.first_round:
        yield f"there is no decision to trace before round {debugger.timeline.first_round}"
        return
    only = selection.only() if selection else None
    if stored := only is not None and debugger.store.get(wanted, only):
        traces, replayed, full = [stored.trace], None, stored.full
    else:
        (traces, replayed), full = _retrace(debugger, wanted, selection), debugger.trace_in_full
    if not traces:
        yield f"round {wanted} has no decision for {selection.text() if selection else 'any job'}"
    recorded = dict(replayed.recorded.decisions) if replayed and replayed.mismatch else {}
    for each in traces[:_JOBS_RECALLED]:
        yield from trace_lines(each, debugger.style, level == "full" if level else full)
        if recorded.get(each.job, each.outcome) != each.outcome:
            yield f"  recorded: {debugger.style.outcome(recorded[each.job])}"
    if others := traces[_JOBS_RECALLED:]:
        yield f"ask apart about {jobs_brief([each.job for each in others])}"


def _last_decided(debugger: Debugger, selection: JobSelection | None) -> int:
    """The round to trace if none is given: the last with a decision for the job."""
    core, only = debugger.core, selection.only() if selection else None
    if only is None or any(job.state is JobState.PEND for job in core.table.named(only)):
        return core.round
    return histories(debugger, [only])[0].last_decided or core.round


def _retrace(
    debugger: Debugger, wanted: int, selection: JobSelection | None
) -> tuple[list[Trace], Replayed]:
    """In the round's order. Without a selection, those of a mismatch if it has one, or else all."""
    side = debugger.aside_before(wanted)
    if not side.upcoming:
        raise InputError(f"the recording ends after round {side.core.round}")
    core, table = side.core, side.core.table
    traces: dict[JobId, Trace] = {}

    def chosen() -> list[Job]:
        return selection.live(table) if selection else list(table.jobs.values())

    def decided(seen: Observation) -> None:
        decisions = JobDecisions(core, seen, tracer.attempts)
        traces.update(decisions.traces(decisions.took_part(chosen())))

    tracer = RoundTracer(chosen)
    replayed = side.advance(tracer, decided)
    debugger.style.learn_hosts(replayed.observation.hosts)
    if not selection and (mismatch := replayed.mismatch):
        differing = {decision[0] for decision in (mismatch.own, mismatch.recorded) if decision}
        traces = {job: traces[job] for job in differing if job in traces} or traces
    return sorted(traces.values(), key=lambda each: each.position), replayed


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
