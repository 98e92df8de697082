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
    seconds: float = 0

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
        elif not coverage.workloads:
            reasons.append("no workload was checked")
        elif not coverage.started and not self.failures:
            reasons.append("no job ever started, so there was nothing to compare")
        return reasons
