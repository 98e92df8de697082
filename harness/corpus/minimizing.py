"""`xce corpus minimize`: the fewest entries that reach the same marks and catch the same faults."""

from pathlib import Path
from tempfile import TemporaryFile

from tqdm import tqdm

from harness.checker import Checker
from harness.corpus.checking import EntryCheck
from harness.corpus.cover import smallest_cover
from harness.corpus.detection import catchers
from harness.corpus.editing import DROPPED, drop, locked
from harness.faults.catalogue import all_faults
from harness.marks import Mark, marks_of
from xce.model.wording import count_text, printable


def minimize(folder: Path, dry_run: bool) -> None:
    with locked(folder) as corpus:
        checks = [EntryCheck(corpus, entry) for entry in corpus.entries]
        kept, sound, marks = _survey(checks)
        optional = [check for check in sound if check.entry.name not in kept]
        assured = {mark for name in kept for mark in marks[name]}
        gains = {c.entry.name: {*map(str, marks[c.entry.name] - assured)} for c in optional}
        caught = 0
        for fault in tqdm(all_faults(), unit=" faults", leave=False, disable=None):
            sure = catchers(fault, (c for c in sound if c.entry.name in kept), first_only=True)
            others = [] if sure else catchers(fault, optional)
            caught += bool(sure or others)
            for name in others:
                gains[name].add(f"fault {fault.name}")
        smallest_first = sorted(optional, key=lambda check: check.path.stat().st_size)
        needed, proven = smallest_cover({c.entry.name: gains[c.entry.name] for c in smallest_first})
        unwanted = [check.entry for check in optional if check.entry.name not in needed]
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


def _survey(
    checks: list[EntryCheck],
) -> tuple[set[str], list[EntryCheck], dict[str, frozenset[Mark]]]:
    """The names that must stay, the entries that are as expected today, and everyone's marks."""
    kept, sound, marks = set(), [], {}
    with Checker() as checker:
        for check in tqdm(checks, unit=" entries", leave=False, disable=None):
            name, fails = check.entry.name, check.check(checker).status
            marks[name] = frozenset() if fails else check.result.marks or _marks(checker, check)
            if fails or check.entry.regression:
                kept.add(name)
            if not fails:
                sound.append(check)
    return kept, sound, marks


def _marks(checker: Checker, check: EntryCheck) -> frozenset[Mark]:
    """Of a workload so large that the checker looked for none."""
    with TemporaryFile() as recording:
        return marks_of(check.workload, checker.targets.live.play(check.workload, recording))
