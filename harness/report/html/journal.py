"""The rounds around the first difference, in words."""

from collections.abc import Iterable, Sequence

from harness.properties.comparison import decision_text
from harness.report.html.track import plain_decisions
from harness.targets.seam import Seen
from xce.model import events
from xce.model.formatting import printable
from xce.model.jobs import JobSpec, job_label

_MAX_LINES = 12
_MAX_WIDTH = 300
_VERBS: dict[type, str] = {
    events.Modify: "modify",
    events.Kill: "kill",
    events.Tick: "tick",
    events.Acknowledge: "acknowledge",
    events.Refuse: "refuse",
    events.Finish: "finish",
    events.Requeue: "requeue",
    events.Forced: "force",
    events.ForceStart: "force",
}


def event_lines(arrived: Sequence[events.Event]) -> list[str]:
    return _abridged(printable(_event_text(event)) for event in arrived)


def decision_lines(seen: Seen) -> list[str]:
    return _abridged(map(decision_text, plain_decisions(seen)))


def _event_text(event: events.Event) -> str:
    match event:
        case JobSpec():
            return f"submit job {event.number}"
        case events.AddHost(host):
            return f"add host {host.name}"
        case events.UpdateHost(name):
            return f"update host {name}"
        case events.SetHostClosed(name, closed):
            return f"{'close' if closed else 'open'} host {name}"
        case events.SetQueueClosed(name, closed):
            return f"{'close' if closed else 'open'} queue {name}"
        case events.Reconfigure():
            return "reconfigure"
    return f"{_VERBS[type(event)]} job {job_label(event.job)}"


def _abridged(texts: Iterable[str]) -> list[str]:
    lines = [text if len(text) <= _MAX_WIDTH else text[:_MAX_WIDTH] + "…" for text in texts]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [f"and {len(lines) - _MAX_LINES + 1:,} more"]
    return lines
