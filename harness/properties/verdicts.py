"""What a property returns: `None` for a pass, a finding, or that it could not tell."""

from typing import NamedTuple, TypeAlias

from attrs import frozen

from harness.targets.seam import INCONCLUSIVE, TargetFailure
from xce.workload.values import Workload

Row: TypeAlias = tuple[str, str, str]
"""What differs, and its value on each side."""


class Finding(NamedTuple):
    what: str  # a word or two that stay the same as the workload shrinks: no ids, names or amounts
    summary: str
    round: int | None = None
    time: int | None = None
    sides: tuple[str, str] = ("", "")
    rows: tuple[Row, ...] = ()
    detail: str = ""  # such as a traceback or stderr
    recording: bytes | None = None  # what was replayed, where that was not the live recording
    crashed: bool = False  # a crash, a hang or a plugin error, as opposed to a wrong result
    property_name: str = ""  # the checker fills it in
    shown_by: tuple[str, ...] = ()  # debugger commands, where a `step` in its round is not enough
    restated: Workload | None = None  # a longer workload that may show it without the drain
    errors: tuple[str, ...] = ()  # the target's own, whatever is later added to `detail`

    @property
    def is_hang(self) -> bool:
        return self.crashed and self.what.endswith("hang")

    @property
    def is_disowned(self) -> bool:
        """The target said that this run proves nothing."""
        return self.crashed and self.what.endswith(INCONCLUSIVE)

    @property
    def kind(self) -> str:
        """What shrinking keeps, and what tells one failure from another."""
        return f"{self.property_name}: {self.what}"


@frozen
class Inconclusive:
    reason: str


Verdict: TypeAlias = Finding | Inconclusive | None


def crash_finding(failure: TargetFailure) -> Finding:
    return Finding(
        failure.what, failure.summary, failure.round, detail=failure.detail, crashed=True
    )
