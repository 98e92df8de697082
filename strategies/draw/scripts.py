"""Debugger commands for the jobs of a workload. Every script traces, and stops inside a round."""

from collections.abc import Sequence

from strategies.draw.source import ByteSource
from xce.workload.values import Job

_MOVES = (
    *("step", "step", "step 2", "s 3", "goto {round}", "goto {round}", "goto time {round}"),
    "continue",
)
_INTO_ROUNDS = (
    *("goto {round} begin", "goto {round} begin", "goto {round} decision {jobs}"),
    *("step begin", "step decision"),
)
_STOPS = (
    "break round {round}",
    "break time {round}",
    "break begin {round}",
    "break decision {jobs}",
    "break event finish",
    "break event {jobs}",
    "break job {jobs}",
    "break job {jobs} dispatch",
    "break job {jobs} pend",
    "break dispatch",
    "break pend",
    "break preempt",
    "break job {jobs} preempt",
    "break event remove",
    "break reconstructed",
    "break mismatch",
    "break error",
    "delete",
)
_LOOKS = (
    "why {jobs}",
    "why",
    "info job {jobs}",
    "info job",
    "info worker",
    "info limit",
    "info queue",
    "info shared",
    "info round",
    "info breakpoints",
    "info trace {jobs} full",
    "info trace {jobs} round {round}",
    "info trace",
    "trace status",
    "set units gb",
    "set lines 10",
    "step back",  # a wrong command
)
_TRACES = ("trace on", "trace on", "trace on full", "trace on {jobs}", "trace on full job {jobs}")


def draw_script(source: ByteSource, jobs: Sequence[Job]) -> tuple[str, ...]:
    """A spent block gives none, which leaves the choice to the properties."""
    if not jobs or not source.byte():
        return ()

    def asides() -> list[str]:
        return [source.pick(source.pick((_MOVES, _STOPS, _LOOKS))) for _ in range(source.below(4))]

    forms = [
        *asides(),
        source.pick(("goto {round}", "goto {round}", "goto 1")),
        source.pick(_TRACES),
        source.pick(("step", "step 2", "step 2", "step 3")),
        "trace off",
        source.pick(_INTO_ROUNDS),
        *asides(),
    ]
    return tuple(_filled_in(form, source, jobs) for form in forms)


def _filled_in(form: str, source: ByteSource, jobs: Sequence[Job]) -> str:
    named = source.some(jobs, source.between(1, 3)) if "{jobs}" in form else ()
    terms = " ".join(_selection(source, job) for job in named)
    return form.format(jobs=terms, round=source.between(1, 8) if "{round}" in form else 0)


def _selection(source: ByteSource, job: Job) -> str:
    number, array = job.spec.number, job.spec.array
    if array:
        indexes = source.pick(("", f"[{source.pick(array)}]", f"[{array[0]}-{array[-1]}:2]"))
        return f"{number}{indexes}"
    return source.pick((f"{number}", f"{number}", f"{max(number - 2, 0)}-{number}"))
