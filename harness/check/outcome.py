"""What came of a search."""

from attrs import Factory, define

from harness.check.coverage import Coverage
from harness.check.result import Result
from xce.model.formatting import count_text


@define
class SearchResult(Result):
    """It counts workloads where a plain result counts rounds."""

    coverage: Coverage = Factory(Coverage)
    lost: str = ""  # what became of a worker, if that ended the search
    stopped: str = ""  # why else it ended before its budget was spent
    saved: int = 0  # failures of earlier runs that were tried first
    seconds: float = 0

    def lines(self) -> list[str]:
        """What there is to say of how the search went."""
        lines = [f"Tried {count_text(self.saved, 'saved failure')} first."] if self.saved else []
        lines += self.notes
        if self.stopped:
            lines.append(f"Stopped early: {self.stopped}.")
        return lines

    @property
    def why_inconclusive(self) -> list[str]:
        coverage = self.coverage
        reasons = self.gaps + [
            f"{why} ({count_text(count, 'workload')})"
            for why, count in coverage.inconclusive.items()
        ]
        if self.lost:
            reasons.append(self.lost)
        elif self.interrupted:
            reasons.append("the search was interrupted")
        elif not coverage.workloads and not self.failures:
            reasons.append("no workload was checked")
        elif not coverage.started and not self.failures:
            reasons.append("no job ever started, so there was nothing to compare")
        return reasons
