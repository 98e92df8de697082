"""Which planted faults an entry catches."""

from collections.abc import Iterable

from harness.checker import Checker
from harness.corpus.checking import EntryCheck
from harness.faults.planting import Fault
from harness.properties.verdicts import Finding
from harness.targets.subject import Subject


def is_catch(finding: Finding | None) -> bool:
    return finding is not None and not finding.crashed


def catchers(fault: Fault, checks: Iterable[EntryCheck], first_only: bool = False) -> list[str]:
    """The entries that catch it, against their recordings or by the property that must."""
    found = []
    with Checker(Subject(fault.name)) as checker:
        for check in sorted(checks, key=lambda check: check.entry.fault != fault.name):
            by_recording = check.entry.is_recording and is_catch(check.recording(checker).finding)
            if by_recording or is_catch(check.run(checker, [fault.caught_by]).finding):
                found.append(check.entry.name)
                if first_only:
                    break
    return found
