"""A finding as text."""

import re
import shlex
from collections.abc import Sequence
from itertools import zip_longest
from textwrap import wrap

from harness.properties.verdicts import Finding, Row
from xce.model.formatting import printable, table_lines

_ROWS_SHOWN = 20
_DETAIL_LINES = 60
_CELL_WIDTH = 44
# The debugger's listing for each thing that a finding can be about, beside the decisions.
_LISTINGS = {
    "info worker": r"resInUse|usage",
    "info shared": r"shared",
    "info limit": r"limit=",
    "info job": r"state of",
}


def headline(finding: Finding) -> str:
    where = "" if finding.round is None else f" in round {finding.round}"
    when = "" if finding.time is None else f" (time {finding.time})"
    return printable(f"{finding.property_name} fails{where}{when}: {finding.summary}")


def scope_lines(not_compared: Sequence[str], waived: Sequence[str]) -> list[str]:
    """What a pass says nothing about, for the targets that were checked."""
    lists = ("Not compared", not_compared), ("Waived", waived)
    return [printable(f"{label}: {', '.join(names)}") for label, names in lists if names]


def finding_lines(finding: Finding) -> list[str]:
    """The headline, the values that differ side by side, and any traceback or stderr."""
    lines = [headline(finding)]
    if finding.rows:
        lines += ["", *_table([("", *finding.sides), *finding.rows[:_ROWS_SHOWN]])]
        if more := len(finding.rows[_ROWS_SHOWN:]):
            lines.append(f"  and {more:,} more")
    if detail := finding.detail.expandtabs().splitlines():
        if more := len(detail[_DETAIL_LINES:]):
            half = _DETAIL_LINES // 2
            detail[half:-half] = [f"... {more:,} more lines ..."]
        lines += ["", *(f"  {printable(line)}" for line in detail)]
    return lines


def path_word(path: str) -> str:
    """For a printed command, which would take a leading dash for an option."""
    return f"./{path}" if path.startswith("-") else path


def debug_command(recording: str, fault: str | None, finding: Finding | None = None) -> str:
    """The command that opens the debugger, on the scheduler that failed, and shows the finding."""
    path = path_word(recording)
    words = (
        ["xce", "debug", path, "--fault", fault] if fault else ["xce_scheduler", "-i", "-s", path]
    )
    if finding and finding.round:
        words += ["--goto", str(finding.round)]
        for command in finding.shown_by or ["step", *_listings(finding)]:
            words += ["-x", command]
    return shlex.join(words)


def _listings(finding: Finding) -> list[str]:
    if any(row[0].startswith("decision") for row in finding.rows):
        return []
    said = " ".join([finding.summary, *(row[0] for row in finding.rows)])
    return [command for command, sign in _LISTINGS.items() if re.search(sign, said)]


def step_line(label: str, text: str) -> str:
    return f"{f'{label}:':11}{printable(text)}"


def _table(rows: list[Row]) -> list[str]:
    wrapped = [
        [wrap(printable(cell), _CELL_WIDTH, break_on_hyphens=False) for cell in row] for row in rows
    ]
    lines = [line for cells in wrapped for line in zip_longest(*cells, fillvalue="")]
    return [f"  {line}".rstrip() for line in table_lines(lines, gap=3)]
