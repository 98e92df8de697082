"""What a search covered."""

from collections import Counter
from typing import Any, Self

from attrs import Factory, asdict, define, evolve, frozen

from harness.check.marks import SHARES, Mark
from harness.check.plan import Drawn
from harness.check.playing import job_count
from harness.check.result import Result, sample_lines
from xce.model.formatting import count_text


@frozen
class Checked:
    """One workload's part in a search, small enough to send from a worker."""

    rounds: int
    jobs: int
    started: bool
    is_variation: bool
    marks: list[str]
    inconclusive: list[str]
    unseen: dict[str, int]  # a property that was sampled, and the rounds that it left out
    parted: list[str]  # the comparisons that ended where other hosts were chosen
    failed: tuple[Drawn, Result] | None
    known: list[str]  # the known failures that it met
    scenery: list[str]
    hidden_jobs: int  # that those kept from a whole check

    @classmethod
    def of(cls, drawn: Drawn, result: Result) -> Self:
        return cls(
            result.rounds,
            job_count(drawn.workload),
            result.started,
            drawn.is_variation,
            [] if result.finding else list(map(str, result.marks)),
            [f"{name}: {why}" for name, why in result.inconclusive.items()] + result.gaps,
            {name: result.rounds - seen for name, seen in result.sampled.items()},
            list(result.parted),
            (drawn, evolve(result, find_marks=frozenset)) if result.finding else None,
            list(result.known),
            sorted(result.scenery),
            job_count(drawn.workload) - result.jobs_past_known if result.known else 0,
        )


@define
class Coverage:
    workloads: int = 0
    variations: int = 0
    started: int = 0  # workloads in which a job did
    rounds: int = 0
    jobs: int = 0
    marks: Counter[str] = Factory(Counter)  # in how many workloads each was hit
    inconclusive: Counter[str] = Factory(Counter)
    unseen: Counter[str] = Factory(Counter)
    parted: Counter[str] = Factory(Counter)
    repeats: Counter[str] = Factory(Counter)  # of each known failure
    scenery: Counter[str] = Factory(Counter)  # what some repeats needed besides
    repeating: int = 0  # workloads that met any
    hidden_jobs: int = 0

    def add(self, checked: Checked) -> None:
        self.workloads += 1
        self.variations += checked.is_variation
        self.started += checked.started
        self.rounds += checked.rounds
        self.jobs += checked.jobs
        self.marks.update(checked.marks)
        self.inconclusive.update(checked.inconclusive)
        self.unseen.update(checked.unseen)
        self.parted.update(checked.parted)
        self.repeats.update(checked.known)
        self.scenery.update(checked.scenery)
        self.repeating += bool(checked.known)
        self.hidden_jobs += checked.hidden_jobs

    def as_json(self) -> dict[str, Any]:
        marks = {str(mark): self.marks[mark] for mark in Mark}
        counted = "inconclusive", "unseen", "parted", "repeats", "scenery"
        counters = {name: {**getattr(self, name)} for name in counted}
        return asdict(self, recurse=False) | {"marks": marks} | counters

    def absorb(self, other: dict[str, Any]) -> None:
        """Add what `as_json` gave of another."""
        for name, value in other.items():
            addition = Counter(value) if isinstance(value, dict) else value
            setattr(self, name, getattr(self, name) + addition)

    def totals(self) -> str:
        varied = f" ({self.variations:,} varied from the corpus)" if self.variations else ""
        counts = count_text(self.rounds, "round"), count_text(self.jobs, "job")
        parted = "".join(
            f", {name} ended at a choice of other hosts in {count_text(count, 'workload')}"
            for name, count in self.parted.items()
        )
        known = f"; {self.repeating:,} met a known failure" * bool(self.repeating)
        if self.hidden_jobs:
            known += f", which left {self.hidden_jobs / self.jobs:.0%} of the jobs partly checked"
        workloads = count_text(self.workloads, "workload")
        return f"{workloads}{varied}, {', '.join(counts)}{parted}{known}"

    def sample_lines(self) -> list[str]:
        seen = {name: self.rounds - unseen for name, unseen in self.unseen.items() if unseen}
        return sample_lines(seen, self.rounds)

    def shares(self, only_hit: bool) -> list[str]:
        """Of an outside scheduler, a mark that was never hit may be one that cannot be seen."""
        marks = [mark for mark in SHARES if self.marks[mark] or not only_hit]
        lines = [self._share(mark, mark.description) for mark in marks]
        return lines and ["Workloads in which", *lines]

    def marks_table(self, only_hit: bool) -> list[str]:
        marks = [mark for mark in Mark if self.marks[mark] or not only_hit]
        cells = [self._share(mark, mark) for mark in marks if mark not in SHARES]
        half, width = -(-len(cells) // 2), max(map(len, cells), default=0)
        pairs = zip(cells[:half], [*cells[half:], ""], strict=False)
        lines = [f"{left:{width}}{right}".rstrip() for left, right in pairs]
        return lines and ["Workloads that hit each mark", *lines]

    def _share(self, mark: Mark, label: str) -> str:
        share = self.marks[mark] / self.workloads
        text = "never" if not share else f"{share:.0%}" if share >= 0.01 else "<1%"
        return f"{text:>7}  {label}"
