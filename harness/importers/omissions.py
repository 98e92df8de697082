"""Tells the user what an import skipped or could not represent, counted by cause."""

from collections import Counter, defaultdict

from xce.model.formatting import count_text
from xce.workload.notes import CutShort

_EXAMPLES = 3
_NAMES = 30
_TOLERATED = 0.1  # of a log's rows may be unreadable before the import is inconclusive


class Omissions:
    """Each `text` has `{}` where the count and the noun go."""

    def __init__(self) -> None:
        self.rows_read = 0
        self._rows_unread = 0
        self._cuts: list[str] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], list[str]] = {}
        self._names: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(self, text: str, noun: str, example: str = "", count: int = 1) -> None:
        if count:
            self._counts[text, noun] += count
            examples = self._examples.setdefault((text, noun), [])
            if example and len(examples) <= _EXAMPLES and example not in examples:
                examples.append(example)

    def name(self, text: str, noun: str, name: str, count: int = 1) -> None:
        """Like `add`, where the user needs every name and not a few examples."""
        names = self._names[text, noun]
        names[name[:40] if len(names) < _NAMES or name[:40] in names else "others"] += count

    def unreadable(self, text: str, noun: str, line: int) -> None:
        """A row that may have held a job, and is lost."""
        self._rows_unread += 1
        self.name(text, noun, f"line {line}")

    def cut(self, note: str) -> None:
        """The rest of the log is lost, however much that was."""
        self._cuts.append(CutShort(note))

    def notes(self) -> tuple[str, ...]:
        counts, shown = self._counts.copy(), {}
        for key, examples in self._examples.items():
            shown[key] = examples[:_EXAMPLES] + ["..."] * (len(examples) > _EXAMPLES)
        for key, names in self._names.items():
            counts[key] = names.total()
            shown[key] = [name + f": {n:,}" * (n > 1) for name, n in names.items()]
        notes = [
            text.replace("{}", count_text(count, noun), 1)
            + f" ({', '.join(shown[text, noun])})" * bool(shown[text, noun])
            for (text, noun), count in sorted(counts.items())
        ]
        rows = self.rows_read + self._rows_unread
        if self._rows_unread > _TOLERATED * rows:
            notes.append(CutShort(f"could not read {self._rows_unread:,} of {rows:,} rows"))
        return (*notes, *self._cuts)
