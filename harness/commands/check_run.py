"""What `xce check` does and prints."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from harness.check.checker import Checker
from harness.check.failure import Failure
from harness.check.plan import plan_from
from harness.check.search import search
from harness.commands.process import set_up_process
from harness.commands.progress import ProgressLine
from harness.report.report import Report
from harness.targets.subject import subject_from
from xce.command import Exit, print_error
from xce.model.errors import InputError
from xce.model.formatting import count_text, printable

# From the worst, for a run over several files.
_VERDICTS = {
    Exit.FINDING: "FAILED",
    Exit.BAD_INPUT: "BAD INPUT",
    Exit.INTERRUPTED: "INTERRUPTED",
    Exit.INCONCLUSIVE: "INCONCLUSIVE",
    Exit.AGREE: "PASSED",
}


def run_check(args: argparse.Namespace) -> int:
    out = Path(args.out)
    if out.exists() and not out.is_dir():
        raise InputError("--out needs a folder, and this is a file", str(out))
    with set_up_process(), Checker(subject_from(args)) as checker:
        run = _Run(checker, args)
        status = run.files() if args.files else run.generated()
    if args.json:
        import json

        failures = [report.as_json() for report in run.reports]
        verdict = {"status": status, "verdict": _VERDICTS[status].lower(), "failures": failures}
        print(json.dumps(verdict | run.facts, indent=2))
    return status


class _Run:
    def __init__(self, checker: Checker, args: argparse.Namespace) -> None:
        self.checker, self.args = checker, args
        self.reports: list[Report] = []
        self.progress = ProgressLine()
        self.facts: dict[str, Any] = {
            "properties": checker.properties,
            "not_compared": checker.targets.not_compared(),
        }

    def generated(self) -> Exit:
        plan = plan_from(self.args)._replace(workers=self.args.workers or _cpu_count())
        self._note(f"seed {plan.seed}")
        self.progress = ProgressLine(plan.examples and len(plan.indexes()))
        outcome = search(self.checker, plan, self._report, self.progress)
        coverage, outside = outcome.coverage, bool(self.checker.subject.live)
        self.facts |= {"seed": plan.seed, "shard": plan.shard, "seconds": round(outcome.seconds, 3)}
        self.facts |= {"doubts": outcome.doubts, **coverage.as_json()}
        if coverage.workloads and not outcome.failures:
            self._say(*coverage.marks_table(outside), "", *coverage.shares(outside), "")
        self._say(*self._scope(), *(f"Inconclusive: {doubt}" for doubt in outcome.doubts))
        shard = "" if plan.shard == (1, 1) else ", shard {}/{}".format(*plan.shard)
        totals = f"{coverage.totals()} in {outcome.seconds:.1f} s (seed {plan.seed}{shard})"
        self._conclude(outcome.status, totals)
        return outcome.status

    def files(self) -> Exit:
        from harness.check.files import InputCheck
        from harness.corpus.folders import files_in

        args = self.args
        number, shards = args.shard or (1, 1)
        paths = files_in(args.files, self._note)[number - 1 :: shards]
        self.progress = ProgressLine(len(paths))
        statuses: list[Exit] = []
        self.facts["files"] = []
        try:
            for path in paths:
                check = InputCheck(self.checker, str(path), self._report, self.progress.shrinking)
                outcome = check.file(path, args.hosts, args.scontrol, args.columns)
                if outcome.error and len(paths) == 1 and not (outcome.verified or args.json):
                    raise outcome.error
                statuses.append(outcome.status)
                self.facts["files"].append(outcome.as_json())
                self._say(f"{path}: {_VERDICTS[outcome.status].lower()}")
                self._say(*(f"  {line}" for line in outcome.lines()))
                if outcome.error:
                    print_error("xce", str(outcome.error))
                if outcome.interrupted:
                    break
                self.progress.checked()
        except KeyboardInterrupt:
            statuses.append(Exit.INTERRUPTED)
        status = next((worst for worst in _VERDICTS if worst in statuses), Exit.INCONCLUSIVE)
        if self.reports:
            status = Exit.FINDING
        self._say(*self._scope())
        passed = f"{statuses.count(Exit.AGREE):,} of {count_text(len(paths), 'file')} passed"
        self._conclude(status, passed if paths else "this shard has no file")
        return status

    def _report(self, failure: Failure) -> None:
        self.progress.clear()
        report = Report(failure, self.checker, Path(self.args.out))
        if report.files and any(report.files == earlier.files for earlier in self.reports):
            self._say(f"{failure.origin} shrinks to a case that is shown above.", "")
            return
        self.reports.append(report)
        report.publish(quiet=self.args.json)
        self._say("")

    def _note(self, text: str) -> None:
        print(printable(text), file=sys.stderr)

    def _scope(self) -> list[str]:
        lines = [f"Properties: {', '.join(self.checker.properties)}"]
        if left_out := self.facts["not_compared"]:
            lines.append(f"Not compared: {', '.join(left_out)}")
        return lines

    def _conclude(self, status: Exit, totals: str) -> None:
        failures = f"{count_text(len(self.reports), 'failure')}; " if self.reports else ""
        self._say(f"{_VERDICTS[status]}: {failures}{totals}")

    def _say(self, *lines: str) -> None:
        self.progress.clear()
        if lines and not self.args.json:
            print(*map(printable, lines), sep="\n", flush=True)


def _cpu_count() -> int:
    """Those that this process may use, which in a batch job are not all that the host has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
