"""Running a manual page's examples, in order, in one scratch folder.

A block with `title="NAME"` is saved as that file. In a `console` block each `$ ` line is run,
and what follows it is its stdout, where `...` stands for anything. A command must exit 0, or as
its trailing `# exit N` says. A `python` block without a title is run as a script. Other blocks,
such as `sh`, are not run.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r'^```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


class Block(NamedTuple):
    language: str
    title: str
    text: str

    def runs(self):
        return self.language in ("console", "python") and not self.title


def blocks(page):
    return [Block(*found) for found in _FENCE.findall((ROOT / page).read_text())]


def run_examples(page, folder):
    for name in "examples", "corpus":
        (folder / name).symlink_to(ROOT / name)
    for block in blocks(page):
        if block.title:
            (folder / block.title).write_text(block.text)
        elif block.language == "python":
            _run([sys.executable, "-c", block.text], 0, folder)
        elif block.language == "console":
            for command, expected in _COMMAND.findall(block.text):
                stated = re.search(r"# exit (\d+)$", command)
                output = _run(["bash", "-c", command], int(stated[1]) if stated else 0, folder)
                matches = doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS)
                assert matches, f"$ {command}\n{output}\nbut the page says\n{expected}"


def _run(words, status, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        words, cwd=folder, env=env | {"PATH": path}, input="", capture_output=True, text=True
    )
    assert done.returncode == status, f"{words[-1]}\n{done.stdout}{done.stderr}"
    return done.stdout
