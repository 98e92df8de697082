"""`xce corpus`: list, add to, check, accept or minimize a corpus."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from harness.check.checker import Checker
from harness.check.known import KnownFailures, known_lines
from harness.check.result import worst
from harness.corpus.accepting import accept
from harness.corpus.adding import add
from harness.corpus.checking import UNINDEXED, EntryCheck
from harness.corpus.folders import unindexed_files
from harness.corpus.index import Entry, check_entry_name, read_corpus, shipped_folder
from harness.corpus.minimizing import minimize
from harness.faults.catalogue import fault_named
from harness.options import add_known_option, add_subject_options, marked_failures, subject_from
from harness.report.text import scope_lines
from xce.command import Exit, set_up_process
from xce.model.errors import placed
from xce.model.formatting import printable

_WORDS = {
    Exit.AGREE: "ok",
    Exit.FINDING: "failed",
    Exit.INCONCLUSIVE: "inconclusive",
    Exit.BAD_INPUT: "unreadable",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, summary: str, act: Callable[..., Exit]) -> Callable[..., object]:
        sub = actions.add_parser(name, help=summary, description=summary)
        sub.add_argument(
            "--corpus",
            type=Path,
            default=shipped_folder(),
            metavar="DIR",
            help="a corpus of your own (default: the one that is shipped)",
        )
        sub.set_defaults(act=act)
        return sub.add_argument

    option = action("list", "show each entry's verdict, origin and purpose", _list)
    option("names", nargs="*", metavar="ENTRY", help="only these")

    option = action("add", "copy a workload, recording or capture into the corpus", _add)
    option("file", type=Path, metavar="FILE")
    option("--why", type=_words, required=True, metavar="TEXT", help="why it is kept")
    option("--origin", type=_words, metavar="TEXT", help="where it came from (default: its header)")
    option("--name", help="the entry's name (default: the file's)")
    option("--regression", action="store_true", help="never let `minimize` drop it")
    option("--known", action="store_true", help="it shows a bug that checks should go on past")
    option("--anonymize", action="store_true", help="replace user, project and host names")
    add_subject_options(option)

    option = action("check", "hold each entry to its expected verdict", _check)
    option("names", nargs="*", metavar="ENTRY", help="only these")
    add_known_option(option)
    add_subject_options(option)

    option = action("accept", "after a change of policy, expect the new decisions", _accept)
    option("name", metavar="ENTRY")
    option("--reason", type=_words, required=True, metavar="TEXT", help="what was changed")

    option = action("minimize", "keep the fewest entries with the same marks and faults", _minimize)
    option("--dry-run", action="store_true", help="only say what would be dropped")


def run(args: argparse.Namespace) -> int:
    with set_up_process():
        status: Exit = args.act(args)
    return status


def _words(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("expected a few words")
    return printable(text)


def _list(args: argparse.Namespace) -> Exit:
    corpus = read_corpus(args.corpus)
    for entry in corpus.chosen(args.names):
        expected = "known to fail" if entry.known else f"expects {entry.expect}"
        labels = [entry.file, expected, *["regression"] * entry.regression]
        print(printable(f"{entry.name}: {', '.join(labels)}"))
        told = [("origin", entry.origin), ("why", entry.why)]
        for label, text in told + [("accepted", reason) for reason in entry.accepted]:
            print(printable(f"  {label:10}{text}"))
    for path in () if args.names else unindexed_files(corpus):
        print(printable(f"{path}: not in the index"))
    return Exit.AGREE


def _add(args: argparse.Namespace) -> Exit:
    name = Path(args.file.name.removesuffix(".gz")).stem if args.name is None else args.name
    with placed("--name"):
        check_entry_name(name)
    fault = fault_named(args.fault).name if args.fault else ""
    regression = args.regression or args.known or bool(fault)
    entry = Entry(name, "", args.origin or "", args.why, regression=regression, fault=fault)
    # The case of a planted fault must pass without it.
    subject = evolve(subject_from(args), fault=fault if args.known and fault else None)
    lines = add(args.corpus, args.file, evolve(entry, known=args.known), args.anonymize, subject)
    print(*map(printable, lines), sep="\n")
    return Exit.AGREE


def _check(args: argparse.Namespace) -> Exit:
    corpus = read_corpus(args.corpus)
    entries = corpus.chosen(args.names)
    counts: Counter[str] = Counter()
    statuses = []

    def show(word: str, name: str, remark: str) -> None:
        counts[word] += 1
        print(printable(f"{word:13}{name}" + f" ({remark})" * bool(remark)), flush=True)

    with Checker(subject_from(args)) as checker:
        known = KnownFailures.learn(checker, marked_failures(args))
        for entry in entries:
            check = EntryCheck(corpus, entry)
            result = check.check(checker, known)
            if check.skipped:
                show("skipped", entry.name, check.remark)
                continue
            statuses.append(result.status)
            is_known = result.known and result.status is Exit.AGREE
            show(
                "known" if is_known else _WORDS[result.status],
                entry.name,
                str(result.error or check.remark),
            )
            for line in result.sample_lines() + result.known_lines() * (not entry.known):
                print(printable(f"  {line}"))
            if lines := check.lines(checker, result):
                print("", *(f"  {line}".rstrip() for line in lines), "", sep="\n")
        for path in () if args.names else unindexed_files(corpus):
            statuses.append(Exit.INCONCLUSIVE)
            show("unindexed", str(path), UNINDEXED)
        own = {str(corpus.path(entry)) for entry in corpus.entries}
        gone = (state for state in known.states() if not (state["fails"] or state["file"] in own))
        for line in known_lines(gone, {}):
            print(printable(line))
        unverified = checker.subject.replay and any(entry.is_recording for entry in entries)
        unseen = checker.targets.not_compared() + ["recorded decisions"] * bool(unverified)
        for line in scope_lines(unseen, checker.targets.waived()):
            print(line)
    print(", ".join(f"{count:,} {word}" for word, count in counts.items()) or "no entries")
    return worst(statuses)


def _accept(args: argparse.Namespace) -> Exit:
    with Checker() as checker:
        return accept(checker, args.corpus, args.name, args.reason)


def _minimize(args: argparse.Namespace) -> Exit:
    minimize(args.corpus, args.dry_run)
    return Exit.AGREE
