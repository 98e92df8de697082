"""The rounds around the first difference, in words. What differs is never folded away."""

from collections.abc import Collection, Sequence
from itertools import groupby, zip_longest

from attrs import define, frozen

from harness.targets.seam import Seen
from xce.model.events import Event
from xce.model.formatting import decision_text, event_text, first_of
from xce.model.observations import Observation
from xce.model.plain import plain_outcome

_MAX_SHOWN = 12
_MAX_FOLDED = 200
_MAX_WIDTH = 2000  # characters


@frozen
class Lines:
    """Consecutive lines of a cell."""

    style: str  # "plain", "differs" or "folded"
    texts: list[str]
    count: int


@define
class TableRow:
    round: int
    time: int
    events: Sequence[Event]
    sides: list[Seen]  # each that got so far

    def event_cell(self) -> list[Lines]:
        return _cell(list(map(event_text, self.events)), ())

    def decision_cells(self) -> list[list[Lines]]:
        """One for each side that got so far, or one alone if both decided the same."""
        sides = list(map(_decision_lines, self.sides))
        if sides[0] == sides[-1]:
            return [_cell(sides[0], ())]
        return [_cell(one, _differing(one, other)) for one, other in (sides, sides[::-1])]


def abridged(text: str) -> str:
    return text if len(text) <= _MAX_WIDTH else text[:_MAX_WIDTH] + "…"


def _decision_lines(seen: Seen) -> list[str]:
    if isinstance(seen, Observation):
        return [decision_text((job, plain_outcome(o, seen.hosts))) for job, o in seen.decisions]
    return list(map(decision_text, seen.decisions or ()))


def _differing(one: list[str], other: list[str]) -> list[int]:
    """The lines that the other side lacks, and the first place at which the order differs."""
    first = next(at for at, (ours, theirs) in enumerate(zip_longest(one, other)) if ours != theirs)
    theirs = set(other)
    return [at for at, line in enumerate(one) if at == first or line not in theirs]


def _cell(lines: list[str], differing: Collection[int]) -> list[Lines]:
    shown = set([*dict.fromkeys([*differing, *range(len(lines))])][:_MAX_SHOWN])
    marked = shown.intersection(differing)

    def style_of(at: int) -> str:
        return "differs" if at in marked else "plain" if at in shown else "folded"

    cell = []
    for style, places in groupby(range(len(lines)), style_of):
        texts = [abridged(lines[at]) for at in places]
        cell.append(Lines(style, first_of(texts, len(texts), _MAX_FOLDED), len(texts)))
    return cell
