"""The cells of `sacct` output, in any of its layouts."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from harness.importers.omissions import Omissions
from xce.model.errors import InputError, quoted, suggestion

SACCT_COMMAND = (
    "SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 sacct --allusers --allocations --duplicates"
    " --parsable2 --starttime YYYY-MM-DD --format JobID,JobIDRaw,User,Account,Partition,Submit,"
    "Eligible,Start,End,Elapsed,Timelimit,State,ReqTRES,AllocTRES,NodeList,Constraints"
)

_COUNT = r"[0-9.]*[KM]?(-[0-9.]+[KM]?)?"
_TIME = r"Unknown|None|[0-9][-0-9T :.+Z]{8,}"
_DURATION = r"([0-9]+-)?[0-9]+:[0-9:.]+|INVALID"
_TRES = r"([\w/:@.-]+=[\w.]+,?)*"
_NAME = r"[^\s/|]*"
_SHAPES = {
    **dict.fromkeys(("JobID", "JobIDRaw"), r"[0-9]\S*"),
    **dict.fromkeys(("User", "Account", "Partition", "Cluster"), _NAME),
    **dict.fromkeys(("Submit", "Eligible", "Start", "End"), _TIME),
    **dict.fromkeys(("NCPUS", "AllocCPUS", "ReqCPUS", "NNodes", "AllocNodes", "ReqNodes"), _COUNT),
    **dict.fromkeys(("ReqTRES", "AllocTRES"), _TRES),
    "State": r"[A-Z_]+( by [0-9]+)?",
    "ReqMem": r"([0-9.]+[KMGTP?]?[cn]?)?",
    "NodeList": r"None assigned|\S*",
    "FailedNode": r"\S*",
    **dict.fromkeys(("Elapsed", "Suspended"), _DURATION),
    "ElapsedRaw": "[0-9]+",
    **dict.fromkeys(("Timelimit", "TimelimitRaw"), f"{_DURATION}|[0-9]+|UNLIMITED|Partition_Limit"),
    "Constraints": ".*",
}
"""The columns that we read, and what sacct prints in them."""
_LANDMARKS = {
    **dict.fromkeys(("uid", "gid", "associd", "cputimeraw", "priority"), "[0-9]*"),
    **dict.fromkeys(("usercpu", "totalcpu", "systemcpu", "cputime"), _DURATION),
    **dict.fromkeys(("exitcode", "derivedexitcode"), "([0-9]+:[0-9]+)?"),
    **{name.lower(): shape for name, shape in _SHAPES.items()},
}
_FREE_TEXT = {
    *("jobname", "constraints", "comment", "admincomment", "systemcomment", "workdir"),
    *("submitline", "extra", "container", "stdin", "stdout", "stderr", "wckey"),
}
_SCHEDULING = {
    *("qos", "qosraw", "qosreq", "priority", "reservation", "reservationid", "reqreservation"),
    *("reqgres", "allocgres", "licenses", "exclusive", "oversubscribe", "segmentsize", "mcslabel"),
    *("reason", "submitline", "group", "gid", "associd", "ntasks", "reqreservationid", "extra"),
}
"""The columns that we do not read although Slurm schedules by them."""
_BY_FOLDED_NAME = {name.lower(): name for name in _SHAPES}
_SEPARATORS = "|\t;,"
_TITLE_LINES = 20
_MAX_COLUMNS = 1000
_MAX_SURPLUS = 100


class Cells(NamedTuple):
    line: int
    text: dict[str, str]  # by column
    cut: frozenset[str] = frozenset()  # the columns that fixed width has cut short


class SacctTable:
    def __init__(self, lines: Iterator[str], columns: str | None, omissions: Omissions) -> None:
        self._omissions = omissions
        numbered = (
            (number, line.replace("\N{NO-BREAK SPACE}", " "))
            for number, line in enumerate(lines, 1)
            if line.strip("|\t;, ")
        )
        head = list(islice(numbered, _TITLE_LINES))
        if not head:
            raise InputError("the file is empty")
        at = next((i for i, (_, line) in enumerate(head) if _is_header(line)), None)
        if at is None and columns is None:
            raise InputError(
                "no header names a JobID column. Name the columns, as in"
                f" --columns JobID,User,Submit,Start,End,NCPUS, or run: {SACCT_COMMAND}"
            )
        first = head[at or 0][1]
        self._separator = max(_SEPARATORS, key=first.count)
        if "|" in first or self._separator not in first:
            self._separator = "|" if "|" in first else ""
        self._spans: list[tuple[int, int]] = []
        if at is None:
            if self._separator == "," and first.count(",") < len(first.split()):
                self._separator = ""
            names = re.split(r"[\s,|]+", re.sub(r"%-?[0-9]+", "", columns or "").strip())
        else:
            for number, _ in head[:at]:
                omissions.add("skipped {} above the header", "line", f"line {number}")
            head = head[at + 1 :]
            # An editor may have turned some of fixed width's padding into tabs.
            if "|" not in first and head and _is_rule(head[0][1]) and "- -" in head[0][1]:
                self._separator = ""
                self._spans = [dashes.span() for dashes in re.finditer("-+", head[0][1])]
            names = self._header(first)
        if len(names) > _MAX_COLUMNS:
            raise InputError(f"there can be at most {_MAX_COLUMNS:,} columns")
        self._names = _folded(names)
        self.columns = {
            _BY_FOLDED_NAME[n]: i for i, n in enumerate(self._names) if n in _BY_FOLDED_NAME
        }
        self._lines = chain(head, numbered)
        for name, folded in zip(names, self._names, strict=True):
            if folded in _SCHEDULING:
                omissions.name("left out {} that can change a schedule", "column", name)
            elif folded and folded not in _BY_FOLDED_NAME:
                omissions.add("did not read {}", "column", name[:40])

    def _header(self, line: str) -> list[str]:
        names = self._split(line)
        return names[:-1] if len(names) > 1 and not names[-1] else names

    def require(self, *needs: Sequence[str]) -> None:
        """Refuse the file unless it has one column of each group."""
        if missing := [group[0] for group in needs if not self.columns.keys() & set(group)]:
            others = [name for name in self._names if name not in _LANDMARKS]
            hints = (
                suggestion(name, missing) and f" ({quoted(name)} is not one)" for name in others
            )
            raise InputError(
                f"there is no column {', '.join(missing)}{next(filter(None, hints), '')}."
                f" This command gives all that is needed: {SACCT_COMMAND}"
            )

    def __iter__(self) -> Iterator[Cells]:
        width = len(self._names)
        broken: tuple[int, list[str]] | None = None
        for number, line in self._lines:
            if not line[0].isdigit() and self._repeats_header(number, line):
                continue
            cells = self._split(line)
            if broken and len(broken[1]) + len(cells) - 1 <= width + (not cells[-1]):
                # A newline in a job's name has spread its row over several lines.
                number, cells = broken[0], broken[1] + cells[1:]
            elif broken:
                self._skip(broken[0], broken[1])
            broken = None
            if len(cells) == width + 1 and not cells[-1] and self._fits(cells, range(width), 0):
                cells.pop()
            if len(cells) == width:
                text = {name: cells[index] for name, index in self.columns.items()}
                yield Cells(number, text, self._cut(text))
            elif len(cells) > width and self._separator and (text := self._realigned(cells)):
                yield Cells(number, text)
            elif 0 < len(cells) < width and self._names[len(cells) - 1] in _FREE_TEXT:
                broken = number, cells
            else:
                self._skip(number, cells)
        if broken:
            self._skip(*broken)

    def _repeats_header(self, number: int, line: str) -> bool:
        """Dumps that were joined bring a header each."""
        if not _is_header(line):
            return _is_rule(line)
        names = _folded(self._header(line))
        if names != self._names and len(_BY_FOLDED_NAME.keys() & names) > 1:
            cause = "this header has other columns than the first; import each part by itself"
            raise InputError(cause, f"line {number}")
        return names == self._names

    def _skip(self, number: int, cells: list[str]) -> None:
        at = self.columns.get("JobID", len(cells))
        if at < len(cells) and re.match(r"[0-9][0-9_+]*\.", cells[at]):
            self._omissions.add("skipped {}", "job step")
        else:
            note = f"skipped {{}} whose cells do not match the {len(self._names)} columns"
            self._omissions.unreadable(note, "line", number)

    def _split(self, line: str) -> list[str]:
        if self._separator == "|" and not line.startswith('"'):
            cells = line.split("|")
        elif self._separator:
            try:
                cells = next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))
            except csv.Error:
                return [line]
        elif not (cells := self._sliced(line.expandtabs())):
            cells = re.findall(r"None assigned|CANCELLED by [0-9]+|\S+", line)
        return [*map(str.strip, cells)]

    def _sliced(self, line: str) -> list[str]:
        """The cells under the header's dashes. sacct pads to bytes, and an editor to characters."""
        as_bytes = line.encode(errors="surrogateescape").decode("ascii", "surrogateescape")
        for text in (line,) if line.isascii() else (as_bytes, line):
            gaps = (text[end:start] for (_, end), (start, _) in pairwise(self._spans))
            if self._spans and not "".join((*gaps, text[self._spans[-1][1] :])).strip():
                cells = (text[start:end] for start, end in self._spans)
                raw = (cell.encode(errors="surrogateescape") for cell in cells)
                return [cell.decode(errors="surrogateescape") for cell in raw]
        return []

    def _cut(self, text: dict[str, str]) -> frozenset[str]:
        if self._separator == "|":
            return frozenset()
        return frozenset(name for name, cell in text.items() if cell.endswith("+"))

    def _fits(self, cells: list[str], indexes: range, shift: int) -> bool:
        shapes = ((_LANDMARKS.get(self._names[i]), cells[i + shift]) for i in indexes)
        return all(not shape or not cell or re.fullmatch(shape, cell) for shape, cell in shapes)

    def _realigned(self, cells: list[str]) -> dict[str, str]:
        """The cells of a row with separators inside free text, if they can be read in one way.

        Free text divides the columns into groups. Each is shifted at least as far as the last.
        """
        width = len(self._names)
        surplus = len(cells) - width
        free = [index for index, name in enumerate(self._names) if name in _FREE_TEXT]
        if not free or surplus > _MAX_SURPLUS:
            return {}
        groups = [range(a + 1, b) for a, b in pairwise([-1, *free, width])]
        shifts = [[s for s in range(surplus + 1) if self._fits(cells, st, s)] for st in groups]
        shifts[0] = [shift for shift in shifts[0] if not shift]
        # `sacct -p` ends each row with one more separator.
        shifts[-1] = [s for s in shifts[-1] if s == surplus or (s == surplus - 1 and not cells[-1])]
        for i in range(1, len(shifts)):
            shifts[i] = [s for s in shifts[i] if s >= min(shifts[i - 1], default=surplus + 1)]
        for i in reversed(range(len(shifts) - 1)):
            shifts[i] = [s for s in shifts[i] if s <= max(shifts[i + 1], default=-1)]
        text = {}
        for name, index in self.columns.items():
            at = sum(position < index for position in free)
            readings = {cells[index + shift] for shift in shifts[at]}
            if index in free:
                # An `a|b` is whole from the first cell that can be its own to the last.
                first, last = min(shifts[at], default=0), max(shifts[at + 1], default=0)
                own = cells[index + first : index + last + 1]
                readings = {self._separator.join(own).strip(self._separator)}
            if len(readings) != 1 or not shifts[0]:
                return {}
            text[name] = readings.pop()
        return text


def _folded(names: list[str]) -> list[str]:
    return [re.sub(r"[\s_]", "", name).lower() for name in names]


def _is_header(line: str) -> bool:
    """Whether JobID stands in the line as a column's name, and not as part of a command."""
    if re.search(r"[0-9=]|\bsacct\s", line):
        return False
    return bool(re.search(r"""(?i)(?:^|[\s|;,"])job[ _]?id(?:raw)?(?:$|[\s|;,"])""", line))


def _is_rule(line: str) -> bool:
    return not line.strip("- \t|+")
