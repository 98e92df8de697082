"""What came of a search."""

from attrs import Factory, define

from harness.check.coverage import Coverage
from harness.check.failure import Failure, status_of
from xce.command import Exit
from xce.model.formatting import count_text


@define
class Outcome:
    failures: list[Failure] = Factory(list)
    coverage: Coverage = Factory(Coverage)
    lost: str = ""  # what became of a worker, if that ended the search
    interrupted: bool = False
    seconds: float = 0

    @property
    def doubts(self) -> list[str]:
        """Why it is no pass, even without a failure."""
        coverage = self.coverage
        doubts = [
            f"{why} ({count_text(count, 'workload')})"
            for why, count in coverage.inconclusive.items()
        ]
        if self.lost:
            doubts.append(self.lost)
        elif self.interrupted:
            doubts.append("the search was interrupted")
        elif not coverage.workloads:
            doubts.append("no workload was checked")
        elif not coverage.started and not self.failures:
            doubts.append("no job ever started, so there was nothing to compare")
        return doubts

    @property
    def status(self) -> Exit:
        if self.interrupted and not self.failures:
            return Exit.INTERRUPTED
        return status_of(self.failures, self.doubts)
