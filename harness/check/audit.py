"""Auditing a recording on its own decisions, with no replay and no assumption of our policy."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from harness.ledger.ledger import Ledger
from harness.ledger.rules import ACCOUNTING_RULES, ALL_RULES, Rules, Violation
from harness.properties.accounting import accounting_finding
from harness.properties.auditor import ACCOUNTING, LEGALITY
from harness.properties.legality import legality_finding
from harness.properties.verdicts import Finding
from xce.model.recordings import RecordedRound
from xce.wire.errors import RecordingError
from xce.wire.reader import RecordingReader

AUDITED = ACCOUNTING, LEGALITY
"""The properties that need no run."""


def audit(path: Path, properties: Collection[str] = AUDITED) -> Finding | None:
    """The first finding. Reconstructed dispatches count too. The caller reports any damage."""
    if not {*AUDITED} & {*properties}:
        return None
    finding, ledger = None, None
    with path.open("rb") as stream, suppress(RecordingError):
        for frame in (reader := RecordingReader(stream, str(path))):
            if not isinstance(frame, RecordedRound):
                if ledger is None:
                    ledger = Ledger(frame.load(), our_policy=False)
                    chosen = ALL_RULES if LEGALITY in properties else ACCOUNTING_RULES
                    rules = Rules(ledger, chosen - {*reader.header.waives}, is_sketched=True)
                continue
            assert ledger
            for dispatch in ledger.follow(frame.events, frame.decisions):
                finding = finding or _finding(rules.of_dispatch(dispatch), ledger, properties)
            finding = finding or _finding(rules.of_round(frame.events), ledger, properties)
            if finding:
                return finding._replace(round=frame.round, time=frame.time)
    return None


def _finding(
    violation: Violation | None, ledger: Ledger, properties: Collection[str]
) -> Finding | None:
    if violation and violation.accounted and ACCOUNTING in properties:
        return accounting_finding(violation)._replace(property_name=ACCOUNTING)
    if violation and LEGALITY in properties:
        return legality_finding(violation, ledger)._replace(property_name=LEGALITY)
    return None
