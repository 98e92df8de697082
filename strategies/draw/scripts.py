"""Debugger commands for a workload's jobs. Every script traces a round or more."""

from collections.abc import Sequence

from strategies.draw.source import Dice
from xce.workload.values import Job

_MOVES = ("step", "step", "step 2", "s 3", "goto {round}", "goto {round}", "continue")
_STOPS = (
    "break round {round}",
    "break job {jobs}",
    "break job {jobs} dispatch",
    "break job {jobs} pend",
    "break dispatch",
    "break pend",
    "break reconstructed",
    "break mismatch",
    "break error",
    "delete",
)
_LOOKS = (
    "why {jobs}",
    "why {jobs}",
    "info job {jobs}",
    "info job",
    "info worker",
    "info limit",
    "info queue",
    "info shared",
    "info round",
    "info breakpoints",
    "info trace {jobs} full",
    "trace status",
    "set units gb",
    "set lines 10",
    "step back",  # a wrong command
)
_TRACES = ("trace on", "trace on", "trace on full", "trace on {jobs}", "trace on full job {jobs}")


def draw_script(dice: Dice, jobs: Sequence[Job]) -> tuple[str, ...]:
    """A spent block gives none, which leaves the choice to the properties."""
    if not jobs or not dice.byte():
        return ()

    def asides() -> list[str]:
        return [dice.pick(dice.pick((_MOVES, _STOPS, _LOOKS))) for _ in range(dice.below(4))]

    forms = [
        *asides(),
        dice.pick(("goto {round}", "goto {round}", "goto 1")),
        dice.pick(_TRACES),
        dice.pick(("step", "step 2", "step 2", "step 3")),
        "trace off",
        *asides(),
    ]
    return tuple(_filled_in(form, dice, jobs) for form in forms)


def _filled_in(form: str, dice: Dice, jobs: Sequence[Job]) -> str:
    if "{jobs}" in form:
        terms = [_selection(dice, job) for job in dice.some(jobs, dice.between(1, 3))]
        return form.format(jobs=" ".join(terms))
    return form.format(round=dice.between(1, 8))


def _selection(dice: Dice, job: Job) -> str:
    number, array = job.spec.number, job.spec.array
    if array:
        indexes = dice.pick(("", f"[{dice.pick(array)}]", f"[{array[0]}-{array[-1]}:2]"))
        return f"{number}{indexes}"
    return dice.pick((f"{number}", f"{number}", f"{max(number - 2, 0)}-{number}"))
