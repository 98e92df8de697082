"""A failure's report: what differs, the workload whole, and the commands to go on with.

It writes nothing: `saving.publish` does.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from copy import copy
from hashlib import sha256
from pathlib import Path
from typing import Any

from attrs import evolve

from harness.check.checker import Checker
from harness.check.failure import Failure, Standing
from harness.report.text import debug_command, finding_lines, path_word, step_line
from harness.shrink.order import size_text
from harness.targets.second_process import HASH_SEEDS
from xce.model.formatting import printable
from xce.workload.toml_writer import workload_text

# A minimal workload is always printed. One that could not be reduced may have a million lines.
_MOST_LINES = 1000

_REMARKS = {
    Standing.INTERRUPTED: "Shrinking was interrupted. This is the best so far.",
    Standing.OUT_OF_TIME: "The time was up before it was minimal. `xce shrink` goes on from here.",
    Standing.INTERMITTENT: "It is intermittent: it does not fail on every run.",
    Standing.NON_DETERMINISTIC: (
        "It is non-deterministic: it did not fail again, so it was not shrunk."
        " The recording is of the run that failed, and --repeat may pin it down."
    ),
    Standing.FATAL: "It was not shrunk, because it ends the process that checks it.",
}
_UNREPEATABLE = Standing.NON_DETERMINISTIC, Standing.FATAL
_DEFAULT_KNOWN = "xce-known"
_REPEATS_TO_EXPOSE = 20
_OTHER_HASH_SEED = "fixed-point: second process"


class Report:
    """`stem` is the path of its files without their suffixes, once they are saved."""

    def __init__(
        self, failure: Failure, checker: Checker, folder: Path, known: Sequence[str] = ()
    ) -> None:
        """`known` are the folders that were given with --known."""
        self.known = known
        self.failure = failure
        self.checker = checker
        self.toml = "" if failure.workload is None else workload_text(failure.workload)
        self.files: dict[str, bytes] = {}
        if self.toml:
            self.files[".toml"] = self.toml.encode()
        native = checker.targets.live.native or failure.standing is Standing.RECORDED
        if failure.recording:
            self.files[".replay" if native else ".recording"] = failure.recording
        if native and failure.finding.recording not in (None, failure.recording):
            self.files[".derived.replay"] = failure.finding.recording or b""
        self.stem = folder / _name_for(failure.signature.label, self.files)

    def text(self) -> str:
        failure = self.failure
        lines = [*finding_lines(failure.finding), "", *self._history()]
        if remark := _REMARKS.get(failure.standing):
            lines.append(remark)
        if failure.standing is Standing.MINIMAL or 0 < self.toml.count("\n") <= _MOST_LINES:
            lines += ["", self.toml.rstrip()]
        lines.append("")
        lines += (step_line(key, value) for key, value in self._next_steps().items())
        if marking := self.marking():
            lines.append(step_line("If known", marking))
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        failure, finding = self.failure, self.failure.finding
        paths = (Path(f"{self.stem}{suffix}") for suffix in (*self.files, ".html"))
        return {
            "property": finding.property_name,
            "kind": finding.kind,
            "summary": finding.summary,
            "round": finding.round,
            "time": finding.time,
            "sides": finding.sides,
            "differences": finding.rows,
            "detail": finding.detail,
            "origin": failure.origin,
            "standing": failure.standing,
            "examples": failure.examples,
            "search_seconds": round(failure.search_seconds, 3),
            "shrink_seconds": round(failure.shrink_seconds, 3),
            "workload": self.toml or None,
            "files": [str(path) for path in paths if path.exists()],
            "reproduce": self.command(),
            "signature": str(failure.signature),
            "mark_known": self.marking(),
        }

    def command(self) -> str:
        """The one that reproduces it."""
        failure, subject = self.failure, self.checker.subject
        if failure.alone:
            subject = evolve(subject, properties=(failure.finding.property_name,))
        if failure.standing in (Standing.INTERMITTENT, Standing.NON_DETERMINISTIC):
            subject = evolve(subject, repeat=max(subject.repeat, _REPEATS_TO_EXPOSE))
        elif failure.finding.kind == _OTHER_HASH_SEED:
            subject = evolve(subject, repeat=max(subject.repeat, HASH_SEEDS))
        path = path_word(failure.source or f"{self.stem}.toml")
        return shlex.join(["xce", "check", path, *subject.words()])

    def marking(self) -> str | None:
        """The command that marks it as known, with a comment that says what to do then."""
        failure = self.failure
        if not failure.workload or failure.standing in _UNREPEATABLE:
            return None
        folder = path_word(self.known[0] if self.known else _DEFAULT_KNOWN)
        path = path_word(failure.source or f"{self.stem}.toml")
        if Path(path).parent == Path(folder):
            return None
        copying = shlex.join(["cp", path, os.path.join(folder, "")])
        if failure.source:  # the name says which failure is meant
            copying = shlex.join(["cp", path, os.path.join(folder, f"{self.stem.name}.toml")])
        if self.known and Path(folder, "index.toml").exists():
            words = ["--known", "--why", "TEXT", "--corpus", folder, *self.checker.subject.words()]
            return shlex.join(["xce", "corpus", "add", path, *words])
        if self.known:
            return copying
        return f"mkdir -p {folder} && {copying}  # then give --known {folder}"

    def page(self) -> bytes | None:
        """The HTML, if running the workload once more can show the failure."""
        failure = self.failure
        if not failure.workload or failure.standing not in (
            Standing.MINIMAL,
            Standing.INTERMITTENT,
        ):
            return None
        from harness.report.html.page import Caption, workload_page

        # The page may be all that a reader has, so it holds the files and names no folder.
        moved = copy(self)
        moved.stem = Path(self.stem.name)
        files = {f"{moved.stem}{suffix}": content for suffix, content in self.files.items()}
        commands = {key: text for key, text in moved._next_steps().items() if key != "Recording"}
        caption = Caption(failure.finding.kind, commands, files, failure.finding)
        return workload_page(self.checker.targets, failure.workload, caption).encode()

    def _history(self) -> list[str]:
        failure = self.failure
        found = f"Found in {printable(failure.origin)}"
        if failure.examples:
            found += f", after {failure.search_seconds:.2f} s"
        lines = [f"{found}."]
        if failure.original and failure.workload and failure.original != failure.workload:
            sizes = f"{size_text(failure.original)} to {size_text(failure.workload)}"
            lines.append(f"Shrunk from {sizes} in {failure.shrink_seconds:.2f} s.")
        return lines

    def _next_steps(self) -> dict[str, str]:
        failure, finding = self.failure, self.failure.finding
        steps = {"Reproduce": self.command()}
        recordings = [f"{self.stem}{suffix}" for suffix in self.files if suffix.endswith(".replay")]
        if failure.standing is Standing.RECORDED:
            recordings = recordings or [failure.source]
            words = self.checker.subject.words()
            steps["Shrink"] = shlex.join(
                ["xce", "shrink", path_word(recordings[0]), *words, "-o", "small.toml"]
            )
        if recordings:
            steps["Debug"] = debug_command(recordings[-1], self.checker.subject.fault, finding)
        elif ".recording" in self.files:
            steps["Recording"] = f"{self.stem}.recording"
        return steps


def _name_for(label: str, files: Mapping[str, bytes]) -> str:
    return f"{label}-{sha256(b''.join(files.values())).hexdigest()[:8]}"
