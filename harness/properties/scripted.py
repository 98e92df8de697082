"""A trial's recording under the debugger, once for the properties that look at it."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from weakref import WeakKeyDictionary

from attrs import frozen

from harness.properties.trial import Trial
from xce.core.tracing import Tracer
from xce.model.errors import InputError
from xce.model.jobs import JobId, JobState, job_label
from xce.model.observations import Observation
from xce.repl.commands import command_named, execute
from xce.repl.debugger import Debugger
from xce.repl.job_lists import Watchlist
from xce.repl.timeline import Decided, Timeline
from xce.repl.words import split
from xce.sim.driver import Replayed

TRACING = "trace on full", "step"  # shows what went wrong in a round that was traced

_JOBS_TRACED = 32  # where there is no script
_JOBS_TRACED_IF_LARGE = 4
_ROUNDS_ENTERED = 8  # it stops inside the first of these in which a job ends
_LINES_READ = 12  # of each command: wording all of them would cost more than the rest together


@frozen
class DebuggerStop:
    """What the debugger showed inside a round, after one command."""

    seen: Observation  # with the decisions so far
    job: JobId | None  # whose decision was next; none before selection


class _Noting(Timeline):
    ran: list[Replayed]

    def advance(self, tracer: Tracer | None = None, decided: Decided | None = None) -> Replayed:
        self.ran.append(super().advance(tracer, decided))
        return self.ran[-1]


class Scripted:
    """A workload can come from anywhere, so its script is given no way to write a file."""

    debugger: Debugger

    def __init__(self, trial: Trial) -> None:
        self.ran: list[Replayed] = []  # every round that any command ran
        self.stops: list[DebuggerStop] = []
        self.traced: dict[int, Watchlist | None] = {}  # by round; none for every job
        self.output = BytesIO()
        self.script = trial.probes.script or _default_script(trial)
        self.steps = trial.watchdog.run("debugger", self._steps(trial))

    def told(self) -> str:
        return f"the debugger was told: {'; '.join(self.script)}"

    def _steps(self, trial: Trial) -> Iterator[None]:
        build, recording = trial.targets.build, trial.recording
        timeline = _Noting(
            lambda: BytesIO(recording),
            "the recording",
            self.output,
            build.sim_core,
            build.sim_driver,
        )
        timeline.ran = self.ran
        self.debugger = Debugger(timeline, None)
        for command in self.script:
            yield from self._obey(command)
        if self.debugger.tracing:
            yield from self._obey("delete")
            yield from self._obey("continue")
        yield from (None for _ in timeline.finish())

    def _obey(self, command: str) -> Iterator[None]:
        debugger, unread, first = self.debugger, _LINES_READ, len(self.ran)
        with suppress(InputError):
            for block in execute(debugger, command):
                unread -= len(list(islice(block, unread)))
                yield None
        if inside := debugger.inside:
            self.stops.append(
                DebuggerStop(inside.core.observe(), inside.job.id if inside.job else None)
            )
        if debugger.tracing and self.ran[first:] and command_named(split(command)[0]) != "goto":
            for replayed in self.ran[first:]:
                self.traced[replayed.observation.round] = debugger.traced


_runs: WeakKeyDictionary[Trial, Scripted] = WeakKeyDictionary()


def scripted(trial: Trial) -> Scripted:
    if trial not in _runs:
        _runs[trial] = Scripted(trial)
    return _runs[trial]


def _default_script(trial: Trial) -> tuple[str, ...]:
    decided = sorted({job for seen in trial.baseline for job, _ in seen.decisions})
    changed = sorted({*decided, *(job for seen in trial.baseline for job in seen.states)})
    most = _JOBS_TRACED_IF_LARGE if trial.is_large else _JOBS_TRACED
    chosen = changed if len(changed) <= most else decided[:: len(decided) // most + 1]
    jobs = " ".join(map(job_label, chosen)) or "0"
    first = trial.initial.round + 1
    early = trial.baseline[:_ROUNDS_ENTERED]
    ending = next((seen.round for seen in early if JobState.GONE in seen.states.values()), first)
    return (
        *("break dispatch", "continue", f"goto {ending} begin", "step decision"),
        *(f"goto {first}", f"trace on {jobs}"),
    )
