"""A failure, ready to report."""

from enum import StrEnum

from attrs import frozen

from harness.check.identity import Signature, signature_of
from harness.properties.verdicts import Finding
from xce.workload.values import Workload


class Standing(StrEnum):
    """How far the workload was reduced, or why it was not."""

    MINIMAL = "minimal"
    INTERRUPTED = "interrupted"  # by Ctrl-C, while it was shrinking
    OUT_OF_TIME = "out-of-time"  # the search's time was up while it was shrinking
    INTERMITTENT = "intermittent"  # it was shrunk, but does not fail every time
    NON_DETERMINISTIC = "non-deterministic"  # it failed only once
    FATAL = "fatal"  # it took the checking process down with it
    RECORDED = "recorded"  # a given recording shows it; there is no workload
    UNSHRUNK = "unshrunk"  # only the verdict was asked for


@frozen
class Failure:
    workload: Workload | None  # the simplest that failed
    finding: Finding
    recording: bytes  # of that workload's failing run
    origin: str  # where it came from, in words
    standing: Standing
    original: Workload | None = None
    examples: int = 0  # the workloads that a search had checked by then
    search_seconds: float = 0
    shrink_seconds: float = 0
    alone: bool = False  # it shows only if no other property is checked first
    source: str = ""  # the file that was given, for a `RECORDED` failure

    @property
    def signature(self) -> Signature:
        return signature_of(self.finding, self.workload)

    @property
    def repeats(self) -> bool:
        return self.standing is not Standing.NON_DETERMINISTIC

    @property
    def interrupted(self) -> bool:
        return self.standing is Standing.INTERRUPTED
