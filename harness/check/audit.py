"""Auditing a recording on its own decisions, with no replay and no assumption of our policy."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from harness.ledger.ledger import Ledger
from harness.properties.accounting import first_violation
from harness.properties.verdicts import Finding
from xce.model.recordings import RecordedRound
from xce.wire.errors import RecordingError
from xce.wire.reader import RecordingReader

AUDITED = ("accounting",)
"""The properties that need no run."""


@frozen
class Audit:
    finding: Finding | None = None  # the first
    rounds: int = 0  # up to the finding, a cut or damage
    dispatches: int = 0  # that were checked, which forced starts are not
    unknown_rounds: int = 0  # a job ran on an unknown allocation, so an overcommit could hide


def audit(path: Path, properties: Collection[str] = AUDITED) -> Audit:
    """Reconstructed dispatches count as the scheduler's own. The caller reports any damage."""
    if "accounting" not in properties:
        return Audit()
    finding, ledger = None, None
    rounds = dispatches = unknown_rounds = 0
    with path.open("rb") as stream, suppress(RecordingError):
        for frame in RecordingReader(stream, str(path)):
            if not isinstance(frame, RecordedRound):
                ledger = ledger or Ledger(frame.load(), our_policy=False)
                continue
            assert ledger
            rounds += 1
            for dispatch in ledger.follow(frame.events, frame.decisions):
                dispatches += not dispatch.forced
                finding = finding or first_violation([dispatch], ledger)
            unknown_rounds += bool(ledger.unaccounted)
            if finding:
                finding = finding._replace(
                    round=frame.round, time=frame.time, property_name="accounting"
                )
                break
    return Audit(finding, rounds, dispatches, unknown_rounds)
