"""What came of a check, and the one rule that turns it into a verdict."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from attrs import Factory, define

from harness.check.failure import Failure
from harness.check.marks import Mark
from harness.check.playing import job_count
from harness.properties.registry import PROPERTIES
from harness.properties.reruns import Comparison
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Inconclusive, Verdict, crash_finding
from harness.targets.seam import LiveRound, Seen, TargetFailure, TargetKilled
from harness.targets.watchdog import crash
from xce.command import Exit, is_out_of_memory
from xce.model.decisions import Allocation
from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.model.plain import PlainAllocation
from xce.sim.replay import Tally
from xce.workload.values import Workload

VERDICTS = {
    Exit.FINDING: "failed",
    Exit.BAD_INPUT: "bad input",
    Exit.INTERRUPTED: "interrupted",
    Exit.INCONCLUSIVE: "inconclusive",
    Exit.AGREE: "passed",
}
"""From the worst."""

OUT_OF_MEMORY = "the harness ran out of memory"


@define
class Result:
    """Of a workload, a recording, a file, a corpus entry or a whole search."""

    finding: Finding | None = None  # of the first property that failed; later ones did not run
    inconclusive: dict[str, str] = Factory(dict)  # a property that could not tell, and why
    rounds: int = 0
    recording: bytes = b""  # of a large workload, only with a finding
    started: bool = False  # the scheduler chose to start some job
    sampled: dict[str, int] = Factory(dict)  # property, and the rounds that it saw, if not all
    parted: dict[str, int] = Factory(
        dict
    )  # a comparison that other hosts ended, and in which round
    scenery: set[str] = Factory(set)  # what those repeats needed besides, if anything
    jobs_past_known: int = 0  # that were then checked in a copy that meets none
    find_marks: Callable[[], frozenset[Mark]] = frozenset
    live: Iterable[LiveRound] | None = None  # the rounds of a whole run, if it is to be recorded
    failures: list[Failure] = Factory(list)  # each finding, with the case that shows it
    gaps: list[str] = Factory(list)  # what went unchecked, so that it is no pass
    missing: list[str] = Factory(list)  # what the input itself lacks, which is no pass either
    notes: list[str] = Factory(list)  # what else the user should know
    error: InputError | None = None  # what is wrong with the input
    interrupted: bool = False
    workload: Workload | None = None  # of a file, as it was played
    tally: Tally | None = None  # of a given recording's replay
    known: dict[str, int] = Factory(dict)  # each known failure that it met, and in which round

    @property
    def status(self) -> Exit:
        """The verdict. Every command and pytest take it from here."""
        if self.finding or self.failures:
            return Exit.FINDING
        if self.error:
            return Exit.BAD_INPUT
        if self.interrupted:
            return Exit.INTERRUPTED
        return Exit.INCONCLUSIVE if self.why_inconclusive else Exit.AGREE

    @property
    def why_inconclusive(self) -> list[str]:
        """Why it is no pass, even without a finding."""
        unsure = [f"{name}: {why}" for name, why in self.inconclusive.items()]
        reasons = [*self.missing, *self.gaps, *unsure]
        if not (reasons or self.rounds or self.finding or self.failures or self.error):
            return ["nothing happens in it, so nothing was checked"]
        return reasons

    @property
    def marks(self) -> frozenset[Mark]:
        """None are looked for in a large workload."""
        return self.find_marks()

    @property
    def jobs(self) -> int:
        return job_count(self.workload) if self.workload else 0

    def lines(self) -> list[str]:
        """How much was checked, and what was not."""
        lines = [f"recording: {self.tally.text()}"] if self.tally else []
        if self.workload and self.rounds:
            lines.append(f"{count_text(self.jobs, 'job')}, {count_text(self.rounds, 'round')}")
        reasons = [f"inconclusive: {reason}" for reason in self.why_inconclusive]
        return [*lines, *self.sample_lines(), *self.known_lines(), *self.notes, *reasons]

    def known_lines(self) -> list[str]:
        return [f"meets the known failure {name} in round {at}" for name, at in self.known.items()]

    def sample_lines(self) -> list[str]:
        """The share of the rounds that each property saw, where that is not all."""
        return sample_lines(self.sampled, self.rounds) + [
            f"{name} was compared only up to round {number}, where other hosts were chosen"
            for name, number in self.parted.items()
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "error": self.error and str(self.error),
            "doubts": self.why_inconclusive,
            "notes": self.notes,
            "verified": self.tally.text() if self.tally else "",
            "jobs": self.jobs,
            "rounds": self.rounds,
            "sampled": self.sampled,
            "parted": self.parted,
            "known": list(self.known),
        }

    def add_failure(self, failure: Failure) -> None:
        self.failures.append(failure)
        self.finding = self.finding or failure.finding
        self.interrupted |= failure.interrupted

    def judge(self, trial: Trial, names: Iterable[str]) -> None:
        for name in names:
            if not self.finding:
                self.take(name, _check_of(name), trial)

    def take_rerun(self, name: str, runs: Comparison, second: "Result", first: "Result") -> None:
        """Two runs agreed, or went different ways as they may. Each was then judged on its own."""
        if runs.parted is not None:
            self.parted[name] = runs.parted
        self.inconclusive |= second.inconclusive
        if second.finding and not self.finding:
            own = runs.of_second_run(second.finding)._replace(property_name=name)
            self.finding = first.finding or own

    def take(self, name: str, check: Callable[..., Verdict], *arguments: object) -> None:
        try:
            verdict = check(*arguments)
        except TargetFailure as failure:
            verdict = crash_finding(failure)
        except TargetKilled as killed:
            verdict = Inconclusive(str(killed))
        except Exception as error:
            if is_out_of_memory(error):
                verdict = Inconclusive(OUT_OF_MEMORY)
            elif isinstance(error, OSError):
                raise
            else:  # A broken driver can give a property what it never expected. That shrinks too.
                verdict = crash_finding(crash("check", error))
        if isinstance(verdict, Finding):
            self.finding = verdict._replace(property_name=name)
        elif isinstance(verdict, Inconclusive):
            self.inconclusive[name] = verdict.reason


def sample_lines(seen: Mapping[str, int], rounds: int) -> list[str]:
    """For the properties that have `seen` only so many of the rounds."""
    alike: dict[int, list[str]] = {}
    for name, count in seen.items():
        alike.setdefault(count, []).append(name)
    lines = [
        f"sampled in {count:,} of {count_text(rounds, 'round')}"
        f" ({count / rounds:.2%}): {', '.join(names)}"
        for count, names in alike.items()
    ]
    return lines + ["--thorough checks every property in every round"] * bool(lines)


def worst(statuses: Collection[Exit]) -> Exit:
    """The verdict on several inputs. Where there was none, nothing was checked."""
    return next((status for status in VERDICTS if status in statuses), Exit.INCONCLUSIVE)


def may_have_started(seen: Seen) -> bool:
    """Whether the scheduler chose to start a job. A forced start is not its choice."""
    return seen.decisions is None or any(
        isinstance(outcome, Allocation | PlainAllocation)
        for _, outcome in seen.decisions[seen.reconstructed :]
    )


@cache
def _check_of(name: str) -> Callable[[Trial], Verdict]:
    module = import_module(f"harness.properties.{PROPERTIES[name].module}")
    check: Callable[[Trial], Verdict] = module.check
    return check
