"""`resource-query` processes, one after another, and a script that repeats all they were told."""

import json
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.adapters.fluxion.formats import Document

# It prints nothing for some commands, so each is followed by one whose answer marks the end.
_MARK, _MARK_ANSWER = "help quit", "INFO: quit (q)"
_RULE = "INFO: ====="


class Complaint(Exception):
    """It died, or printed an error."""


class Query:
    def __init__(self, program: str, options: Sequence[str], folder: Path) -> None:
        self._program, self._options, self._folder = program, options, folder
        self._process: subprocess.Popen[str] | None = None
        self._files: dict[str, str] = {}  # by content
        self._steps: list[str] = []

    def start(self, load_file: str) -> None:
        self.stop()
        words = ["-L", load_file, *self._options, "-d"]
        self._steps.append(f"{shlex.join(['resource-query', *words])} <<EOF")
        self._process = subprocess.Popen(
            [self._program, *words],
            cwd=self._folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            self._steps += "quit", "EOF"
            with process, suppress(BrokenPipeError):
                process.communicate("quit\n")  # at the end of its input it would spin

    def file(self, kind: str, document: Document) -> str:
        """The name of a file that holds it."""
        text = json.dumps(document, separators=(",", ":"))
        if text not in self._files:
            self._files[text] = f"{kind}{len(self._files) + 1}.json"
            (self._folder / self._files[text]).write_text(text)
        return self._files[text]

    def run(self, command: str) -> tuple[Document | None, str]:
        """The document that it answers with, if any, and its INFO lines."""
        process, verb = self._process, command.split()[0]
        assert process
        assert process.stdin
        assert process.stdout
        self._steps.append(command)
        with suppress(BrokenPipeError):
            process.stdin.write(f"{command}\n{_MARK}\n")
            process.stdin.flush()
        document, info, errors = None, [], []
        for line in process.stdout:
            # An error need not end its line.
            line, mark, _ = line.partition(_MARK_ANSWER)
            if line.startswith("{"):
                document = json.loads(line)
            elif line.startswith("INFO:"):
                info.append(line)
            else:
                errors.append(line.partition(_RULE)[0])
            if mark:
                break
        else:
            errors.insert(0, f"resource-query {_ending(process.wait())}")
        if said := " ".join(re.sub(r"\bERROR:|(?m:^\.)", "", " \n".join(errors)).split()):
            raise Complaint(f"{verb}: {said}")
        return document, "".join(info)

    def script(self) -> str:
        """For `sh`, in an empty folder."""
        files = (f"echo {shlex.quote(text)} > {name}" for text, name in self._files.items())
        return "".join(f"{line}\n" for line in (*files, *self._steps))


def _ending(status: int) -> str:
    return f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"
