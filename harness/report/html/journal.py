"""The rounds around the first difference, in words."""

from collections.abc import Iterable, Sequence

from harness.report.html.track import plain_decisions
from harness.targets.seam import Seen
from xce.model import events
from xce.model.formatting import decision_text, event_text

_MAX_LINES = 12
_MAX_WIDTH = 300


def event_lines(arrived: Sequence[events.Event]) -> list[str]:
    return _abridged(map(event_text, arrived))


def decision_lines(seen: Seen) -> list[str]:
    return _abridged(map(decision_text, plain_decisions(seen)))


def _abridged(texts: Iterable[str]) -> list[str]:
    lines = [text if len(text) <= _MAX_WIDTH else text[:_MAX_WIDTH] + "…" for text in texts]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [f"and {len(lines) - _MAX_LINES + 1:,} more"]
    return lines
