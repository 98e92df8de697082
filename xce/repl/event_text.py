"""A round's events on one line."""

from collections.abc import Iterable

from xce.model import events
from xce.model.jobs import JobId, JobSpec
from xce.repl.style import first_of, jobs_brief


def events_text(arrived: Iterable[events.Event]) -> str:
    """Events about jobs are gathered by kind, so their order is not shown."""
    jobs: dict[str, dict[JobId, None]] = {}
    others = []
    for event in arrived:
        if isinstance(event, JobSpec):
            jobs.setdefault("submit", {}).update(dict.fromkeys(event.ids()))
        elif isinstance(event, events.ClusterEvent):
            others.append(_cluster_text(event))
        else:
            verb = "force" if isinstance(event, events.Forced) else type(event).__name__.lower()
            jobs.setdefault(verb, {})[event.job] = None
    told = [f"{verb} {jobs_brief(list(named))}" for verb, named in jobs.items()]
    return "; ".join([*told, *first_of(others, len(others), 6)])


def _cluster_text(event: events.ClusterEvent) -> str:
    if isinstance(event, events.AddHost):
        return f"add host {event.host.name}"
    if isinstance(event, events.UpdateHost):
        return f"update host {event.name}"
    if isinstance(event, events.Reconfigure):
        return "reconfigure"
    what = "host" if isinstance(event, events.SetHostClosed) else "queue"
    return f"{'close' if event.closed else 'open'} {what} {event.name}"
