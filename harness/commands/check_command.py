"""`xce check`: generated workloads, or the given workloads, recordings and logs."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from attrs import evolve

from harness.check.checker import Checker
from harness.check.failure import Failure
from harness.check.files import FileCheck
from harness.check.known import KnownFailures, known_lines
from harness.check.result import VERDICTS, worst
from harness.check.side_by_side import SLOW_EXAMPLES, cpu_count
from harness.commands.progress import ProgressLine
from harness.corpus.folders import files_in
from harness.options import (
    add_known_option,
    add_search_options,
    add_source_arguments,
    add_subject_options,
    marked_failures,
    plan_from,
    positive_count,
    saved_failures,
    source_from,
    subject_from,
)
from harness.report.report import Report
from harness.report.saving import publish
from harness.report.text import scope_lines
from xce.command import Exit, print_error, set_up_process
from xce.model.errors import InputError
from xce.model.formatting import count_text, printable

_ONLY_FILES = "hosts", "scontrol", "columns", "lsf", "mem_unit", "rusage_per_task"
_ONLY_GENERATED = "examples", "time", "seed", "workers", "corpus", "no_variations", "observe"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE|DIR",
        help="workloads, recordings, captures and logs; without any, workloads are generated",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_known_option(parser.add_argument)
    parser.add_argument(
        "--record", metavar="DIR", help="keep each run in this folder, as a capture"
    )
    search = parser.add_argument_group(
        "the search",
        "By default it ends at the first failure, or after 1,000 workloads. With --examples or"
        " --time it goes on after a failure, and reports each kind once.",
    )
    add_search_options(search.add_argument)
    search.add_argument(
        "--workers",
        type=positive_count,
        metavar="N",
        help="checks at a time (default: one for each CPU, or six for a slow target)",
    )
    search.add_argument(
        "--observe",
        action="store_true",
        help="have Hypothesis write each workload and its statistics to .hypothesis/observed",
    )
    add_subject_options(parser.add_argument_group("what is checked").add_argument)
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> int:
    for name in _ONLY_GENERATED if args.files else _ONLY_FILES:
        if (value := getattr(args, name)) is not False and value not in (None, []):
            cause = (
                "generated workloads, not to files" if args.files else "files, and none is given"
            )
            raise InputError(f"this applies to {cause}", f"--{name.replace('_', '-')}")

    out = Path(args.out)
    if out.exists() and not out.is_dir():
        raise InputError("--out needs a folder, and this is a file", str(out))
    subject = evolve(subject_from(args), record=args.record)
    with set_up_process(), Checker(subject) as checker:
        if args.record:
            _make_record_folder(Path(args.record))
        run = _Run(checker, args)
        status = run.files() if args.files else run.generated()
    if args.json:
        failures = [report.as_json() for report in run.reports]
        verdict = {"status": status, "verdict": VERDICTS[status], "failures": failures}
        print(json.dumps(verdict | run.facts, indent=2))
    return status


def _make_record_folder(folder: Path) -> None:
    if folder.is_file() or (folder.suffix in (".jsonl", ".replay") and not folder.is_dir()):
        raise InputError("--record needs a folder, as each run has its own file", str(folder))
    folder.mkdir(parents=True, exist_ok=True)


class _Run:
    def __init__(self, checker: Checker, args: argparse.Namespace) -> None:
        self.checker, self.args = checker, args
        self.known = KnownFailures.learn(checker, marked_failures(args))
        self.reports: list[Report] = []
        self.progress = ProgressLine()
        self.facts: dict[str, Any] = {
            "properties": checker.properties,
            "not_compared": checker.targets.not_compared(),
            "waived": checker.targets.waived(),
        }

    def generated(self) -> Exit:
        # Hypothesis is slow to load, and files do not need it.
        from hypothesis.observability import ObservabilityConfig

        from harness.check.drawing import use_cache_folder
        from harness.check.search import search

        args, slow = self.args, self.checker.side_by_side
        if slow and args.workers:
            slow.width = args.workers
        if not args.observe:
            use_cache_folder()
        plan = evolve(
            plan_from(
                args,
                examples=SLOW_EXAMPLES if slow else 0,
                is_outside=self.checker.subject.is_outside,
            ),
            workers=args.workers or cpu_count(),
            saved=saved_failures(Path(args.out)),
            known=self.known,
            # Tracing line coverage would make every round many times as slow.
            observability=ObservabilityConfig(coverage=False) if args.observe else None,
        )
        self._note(f"seed {plan.seed}")
        self.progress = ProgressLine(plan.size)
        outcome = search(self.checker, plan, self._report, self.progress)
        coverage, outside = outcome.coverage, bool(self.checker.subject.live)
        self.facts |= {"seed": plan.seed, "shard": plan.shard, "seconds": round(outcome.seconds, 3)}
        self.facts |= {"doubts": outcome.why_inconclusive, **coverage.as_json()}
        self.facts |= {"stopped": outcome.stopped, "saved": outcome.saved, "notes": outcome.notes}
        if coverage.workloads and not outcome.failures:
            self._say(*coverage.marks_table(outside), "", *coverage.shares(outside), "")
        self._say(*outcome.lines())
        self._tell_known(coverage.repeats)
        self._say(*self._scope(), *(f"  {line}" for line in coverage.sample_lines()))
        self._say(*(f"Inconclusive: {why}" for why in outcome.why_inconclusive))
        shard = "" if plan.shard == (1, 1) else ", shard {}/{}".format(*plan.shard)
        totals = f"{coverage.totals()} in {outcome.seconds:.1f} s (seed {plan.seed}{shard})"
        self._conclude(outcome.status, totals)
        return outcome.status

    def files(self) -> Exit:
        args = self.args
        number, shards = args.shard or (1, 1)
        paths = files_in(args.files, self._note)[number - 1 :: shards]
        self.progress = ProgressLine(len(paths))
        check = FileCheck(self.checker, self._report, self.progress.shrinking, known=self.known)
        statuses: list[Exit] = []
        repeats: Counter[str] = Counter()
        self.facts["files"] = []
        try:
            for path in paths:
                result = check.file(source_from(args, path))
                if result.error and len(paths) == 1 and not (result.tally or args.json):
                    raise result.error
                statuses.append(result.status)
                repeats.update(list(result.known))
                self.facts["files"].append({"file": str(path)} | result.as_json())
                self._say(f"{path}: {VERDICTS[result.status]}")
                self._say(*(f"  {line}" for line in result.lines()))
                if result.error:
                    print_error("xce", str(result.error))
                if result.interrupted:
                    break
                self.progress.checked()
        except KeyboardInterrupt:
            statuses.append(Exit.INTERRUPTED)
        status = Exit.FINDING if self.reports else worst(statuses)
        self._tell_known(repeats)
        self._say(*self._scope())
        passed = f"{statuses.count(Exit.AGREE):,} of {count_text(len(paths), 'file')} passed"
        self._conclude(status, passed if paths else "this shard has no file")
        return status

    def _report(self, failure: Failure) -> None:
        self.progress.clear()
        report = Report(failure, self.checker, Path(self.args.out), self.args.known or ())
        if report.files and any(report.files == earlier.files for earlier in self.reports):
            self._say(f"{failure.origin} shrinks to a case that is shown above.", "")
            return
        self.reports.append(report)
        publish(report, quiet=self.args.json)
        self._say("")

    def _tell_known(self, repeats: Counter[str]) -> None:
        states = self.known.states()
        self.facts["known"] = [state | {"repeats": repeats[state["file"]]} for state in states]
        self._say(*known_lines(states, repeats))

    def _note(self, text: str) -> None:
        print(printable(text), file=sys.stderr)

    def _scope(self) -> list[str]:
        left_out = scope_lines(self.facts["not_compared"], self.facts["waived"])
        return [f"Properties: {', '.join(self.checker.properties)}", *left_out]

    def _conclude(self, status: Exit, totals: str) -> None:
        failures = f"{count_text(len(self.reports), 'failure')}; " if self.reports else ""
        self._say(f"{VERDICTS[status].upper()}: {failures}{totals}")

    def _say(self, *lines: str) -> None:
        self.progress.clear()
        if lines and not self.args.json:
            print(*map(printable, lines), sep="\n", flush=True)
