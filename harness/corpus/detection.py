"""Which planted faults an entry catches."""

from collections.abc import Iterable

from harness.check.checker import Checker
from harness.check.recordings import verify
from harness.corpus.checking import EntryCheck
from harness.faults.planting import Fault
from harness.properties.verdicts import Finding
from harness.targets.subject import Subject

_HASH_SEEDS = 8


def checker_with(fault: Fault) -> Checker:
    """Each repeat meets another hash seed, and two seeds often give one order."""
    return Checker(
        Subject(fault.name, repeat=_HASH_SEEDS if fault.caught_by == "fixed-point" else 1)
    )


def is_catch(finding: Finding | None) -> bool:
    return finding is not None and not finding.crashed


def replay_catches(checker: Checker, check: EntryCheck) -> bool:
    return check.entry.is_recording and is_catch(
        verify(checker, check.path, check.expectation().change_in).finding
    )


def catchers(fault: Fault, checks: Iterable[EntryCheck], first_only: bool = False) -> list[str]:
    """The entries that catch it, against their recordings or by the property that must."""
    found = []
    with checker_with(fault) as checker:
        for check in sorted(checks, key=lambda check: check.entry.fault != fault.name):
            if replay_catches(checker, check) or is_catch(
                checker.check(check.workload, [fault.caught_by]).finding
            ):
                found.append(check.entry.name)
                if first_only:
                    break
    return found
