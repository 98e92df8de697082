"""`xce corpus minimize`: the fewest entries that reach the same marks and catch the same faults."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile

from tqdm import tqdm

from harness.check.checker import Checker
from harness.check.marks import Mark
from harness.check.recordings import verify
from harness.check.tracking import marks_of
from harness.corpus.checking import EntryCheck
from harness.corpus.editing import DROPPED, drop, locked
from harness.faults.catalogue import all_faults
from harness.faults.planting import Fault
from harness.properties.verdicts import Finding
from harness.targets.subject import Subject
from xce.command import Exit
from xce.model.formatting import count_text, printable

_HASH_SEEDS = 8
_MAX_BRANCHES = 200_000


def minimize(folder: Path, dry_run: bool) -> None:
    with locked(folder) as corpus:
        checks = [EntryCheck(corpus, entry) for entry in corpus.entries]
        kept, sound, marks = _survey(checks)
        needed, caught, proven = _fewest(sound, kept, marks)
        unwanted = [entry for entry in corpus.entries if entry.name not in needed]
        if unwanted and not dry_run:
            drop(corpus, unwanted)
    for entry in unwanted:
        moved = "would move" if dry_run else "moved"
        print(printable(f"{moved} {entry.name} to {folder / DROPPED}"))
    reached = count_text(len(frozenset().union(*marks.values())), "mark")
    print(
        f"keeping {len(checks) - len(unwanted):,} of {len(checks):,}:"
        f" {reached} reached, {count_text(caught, 'planted fault')} caught"
    )
    if not proven:
        print("the search for a smaller set was cut off, so there may be one")


def _fewest(
    sound: list[EntryCheck], kept: set[str], marks: dict[str, frozenset[Mark]]
) -> tuple[set[str], int, bool]:
    """The names to keep, how many faults they catch, and whether none fewer would do.

    Only a fault that the choice so far misses is tried on every entry, and then shapes the next.
    """
    optional = [check for check in sound if check.entry.name not in kept]
    optional.sort(key=lambda check: check.path.stat().st_size)
    assured = {mark for name in kept for mark in marks[name]}
    gains = {c.entry.name: {*map(str, marks[c.entry.name] - assured)} for c in optional}
    faults = all_faults()
    caught = len(faults)
    witnesses: dict[str, list[str]] = {}
    while True:
        cover, proven = smallest_cover(gains)
        names = kept.union(cover)
        chosen = [check for check in sound if check.entry.name in names]
        for fault in tqdm(faults, unit=" faults", leave=False, disable=None):
            if names.isdisjoint(witnesses.get(fault.name, ())):
                witnesses[fault.name] = catchers(fault, chosen, first_only=True)
        missed = [fault for fault in faults if not witnesses[fault.name]]
        if not missed:
            return names, caught, proven
        for fault in tqdm(missed, unit=" faults", leave=False, disable=None):
            faults.remove(fault)
            others = catchers(fault, (c for c in optional if c.entry.name not in names))
            caught -= not others
            for name in others:
                gains[name].add(f"fault {fault.name}")


def _survey(
    checks: list[EntryCheck],
) -> tuple[set[str], list[EntryCheck], dict[str, frozenset[Mark]]]:
    """The names that must stay, the entries that are as expected today, and everyone's marks."""
    kept, sound, marks = set(), [], {}
    with Checker() as checker:
        for check in tqdm(checks, unit=" entries", leave=False, disable=None):
            name, result = check.entry.name, check.check(checker)
            if result.error:
                raise result.error
            fails = result.status is not Exit.AGREE
            marks[name] = frozenset() if fails else result.marks or _marks(checker, check)
            if fails or check.entry.regression:
                kept.add(name)
            if not fails:
                sound.append(check)
    return kept, sound, marks


def _marks(checker: Checker, check: EntryCheck) -> frozenset[Mark]:
    """Of a workload so large that the checker looked for none."""
    with TemporaryFile() as recording:
        return marks_of(check.workload, checker.targets.live.play(check.workload, recording))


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
                checker.check(check.workload, fault.properties).finding
            ):
                found.append(check.entry.name)
                if first_only:
                    break
    return found


def smallest_cover(sets: Mapping[str, Collection[str]]) -> tuple[list[str], bool]:
    """The fewest sets that hold everything, and whether the search for them ran to its end.

    Of equal sets the first is taken.
    """
    bits: dict[str, int] = {}
    masks: dict[int, str] = {}
    for name, members in sets.items():
        mask = sum(1 << bits.setdefault(member, len(bits)) for member in sorted(set(members)))
        masks.setdefault(mask, name)
    useful = [m for m in masks if not any(m != other and m & other == m for other in masks)]
    holders = sorted(
        ((1 << bit, [m for m in useful if m >> bit & 1]) for bit in bits.values()),
        key=lambda pair: len(pair[1]),
    )
    best, branches = useful, 0

    def extend(chosen: list[int], missing: int) -> None:
        nonlocal best, branches
        branches += 1
        if not missing:
            best = chosen if len(chosen) < len(best) else best
            return
        rarest = next(options for bit, options in holders if bit & missing)
        for mask in sorted(rarest, key=lambda mask: -(mask & missing).bit_count()):
            if len(chosen) + 1 >= len(best) or branches > _MAX_BRANCHES:
                return
            extend([*chosen, mask], missing & ~mask)

    extend([], (1 << len(bits)) - 1)
    return [masks[mask] for mask in best], branches <= _MAX_BRANCHES
