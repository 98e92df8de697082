"""Running the targets once more, for a page."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

from attrs import Factory, asdict, evolve, frozen
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from harness.importers.loading import Source
from harness.properties.trial import LIVE, SIM
from harness.properties.verdicts import Finding
from harness.report.html.chart import Chart
from harness.report.html.track import RECORDING
from harness.targets.pair import AGAINST, RESTART, Rerun, Targets
from harness.targets.seam import LiveRound, ReplayRound, TargetFailure
from harness.targets.watchdog import Watchdog
from xce.command import Exit
from xce.controller.controller import initial_snapshot
from xce.model.errors import InputError
from xce.model.events import AddHost, RemoveHost
from xce.model.formatting import count_text, printable
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.driver import Replayed
from xce.wire.errors import RecordingError
from xce.wire.reader import RecordingReader, SnapshotFrame
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload

_Round = TypeVar("_Round", LiveRound, ReplayRound)

_HERE = Path(__file__).parent
_SCRIPTS = "model.js", "story.js", "charts.js", "controls.js"
_RECORDED_SIDES = RECORDING, "replay"
_MAX_QUOTED = 200  # jobs and events of a workload that is shown whole
_TIMEOUT = 30  # CPU seconds for a round, unless a hang is already known


@frozen
class Caption:
    title: str
    commands: Mapping[str, str] = Factory(dict)  # by label, such as Reproduce
    files: Mapping[str, bytes] = Factory(dict)  # what they read, for the page to hold
    finding: Finding | None = None
    why_inconclusive: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    status: Exit = Exit.FINDING
    sides_agree: bool = False  # in every round and field, so that one run can stand for both


def workload_page(
    targets: Targets, workload: Workload, caption: Caption, rounds: range | None = None
) -> str:
    finding = caption.finding
    rerun = _rerun_to_draw(targets, workload, finding)
    sides = rerun.sides if rerun else ("live", "replay")
    chart = Chart(initial_snapshot(workload), sides, _round_of(finding), rounds)
    with TemporaryFile() as recording, targets.build.planted, _watchdog(finding) as watchdog:
        with closing(targets.live.play(workload, recording)) as played:
            first = _comparable(rerun or targets, played)
            stops = [watchdog.run(LIVE, chart.first_side(first)).failure]
            if not targets.live.streams:
                watchdog.run(LIVE, (None for _ in played))  # until then, there is no recording
        recording.seek(0)
        if rerun:
            with closing(rerun.targets.live.play(workload, recording)) as played:
                second = chart.second_live_side(_comparable(rerun, played))
                stops.append(watchdog.run(rerun.actor, second).failure)
        elif not targets.replay:
            chart.no_second_side()
        elif caption.sides_agree and not stops[0]:
            chart.replay_alike()
        elif targets.live.streams or not stops[0]:
            with closing(targets.replay.replay(recording)) as replayed:
                stops.append(
                    watchdog.run(SIM, chart.replay_side(_comparable(targets, replayed))).failure
                )
    small = len(workload.jobs) + len(workload.events) <= _MAX_QUOTED
    return _rendered(chart, targets, caption, stops, workload_text(workload) if small else "")


def _rerun_to_draw(targets: Targets, workload: Workload, finding: Finding | None) -> Rerun | None:
    """The second live run that goes beside the first, in place of a replay."""
    name = finding.property_name if finding else AGAINST if targets.other else ""
    return targets.rerun(name, workload.probes) if name in (RESTART, AGAINST) else None


class RecordingPage:
    """What was recorded, beside what the replay target makes of it.

    Let it `watch` the replay that checks the recording. If that one agrees, it needs no other.
    """

    def __init__(self, source: Source, rounds: range | None) -> None:
        self._source, self._rounds = source, rounds
        self._chart: Chart | None = None
        self._agrees = True

    def watch(self, replayed: Replayed) -> None:
        recorded, seen = replayed.recorded, replayed.observation
        self._agrees &= not replayed.mismatch and recorded.decisions == seen.decisions
        if self._agrees:
            if self._chart is None:
                with self._source.recording() as (path, _), path.open("rb") as stream:
                    initial = _initial(RecordingReader(stream, str(path)))
                self._chart = Chart(initial, _RECORDED_SIDES, None, self._rounds)
            self._chart.first_round(recorded.events, seen)

    def text(self, targets: Targets, path: Path, caption: Caption) -> str:
        """`path` is the source as a recording."""
        chart, stop = self._chart, None
        with (
            path.open("rb") as stream,
            targets.build.planted,
            _watchdog(caption.finding) as watchdog,
        ):
            reader = RecordingReader(stream, str(path))
            initial = _initial(reader)
            if chart and self._agrees and not (caption.finding or targets.not_compared()):
                chart.replay_alike()
            else:
                chart = Chart(initial, _RECORDED_SIDES, _round_of(caption.finding), self._rounds)
                with suppress(RecordingError):
                    for _ in chart.first_side(_as_recorded(reader, initial)):
                        pass
                stream.seek(0)
                assert targets.replay
                with closing(targets.replay.replay(stream)) as replayed:
                    rounds = chart.replay_side(_comparable(targets, replayed))
                    stop = watchdog.run(SIM, rounds).failure
        origin = [f"Recorded by: {reader.header.origin}"] if reader.header.origin else []
        return _rendered(
            chart, targets, evolve(caption, notes=(*origin, *caption.notes)), [stop], ""
        )


def _initial(reader: RecordingReader) -> Snapshot:
    first = next(reader)
    assert isinstance(first, SnapshotFrame)
    return first.load()


def _as_recorded(reader: RecordingReader, initial: Snapshot) -> Iterator[LiveRound]:
    """A recording holds decisions, and neither usage nor states."""
    order = initial.host_order()
    hosts = tuple(order.names)
    for frame in reader:
        if isinstance(frame, RecordedRound):
            for event in frame.events:
                if isinstance(event, RemoveHost):
                    order.remove(event.name)
                elif isinstance(event, AddHost):
                    order.add(event.host.name)
            if len(order.names) > len(hosts):
                hosts = tuple(order.names)
            seen = Observation(frame.round, frame.time, frame.decisions, 0, None, {}, (), hosts)
            yield LiveRound(frame.events, seen)


def _comparable(targets: Targets | Rerun, rounds: Iterable[_Round]) -> Iterator[_Round]:
    return (each._replace(seen=targets.comparable(each.seen)) for each in rounds)


def _round_of(finding: Finding | None) -> int | None:
    return finding.round if finding else None


def _watchdog(finding: Finding | None) -> Watchdog:
    return Watchdog(1 if finding and finding.what.endswith("hang") else _TIMEOUT)


def _rendered(
    chart: Chart,
    targets: Targets,
    caption: Caption,
    stops: list[TargetFailure | None],
    workload: str,
) -> str:
    drawn = range(chart.rounds.start, chart.rounds.start + len(chart.times))
    total = chart.last_round - chart.before
    if not drawn and (total or chart.goes_on):
        edge = f"first is {chart.before + 1}" if chart.goes_on else f"last is {chart.last_round}"
        raise InputError(f"there are no such rounds; the {edge}", "--rounds")
    notes = [*caption.notes]
    notes += [f"The drawing ends early: {stop.summary}" for stop in stops if stop]
    if len(drawn) < total or chart.goes_on:
        notes.append(f"Rounds {drawn[0]:,} to {drawn[-1]:,} are drawn; --rounds picks others.")
    script = "\n".join((_HERE / name).read_text("utf-8") for name in _SCRIPTS)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["printable"] = _printable_lines
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    finding = caption.finding
    named = " ".join([finding.summary, *(row[0] for row in finding.rows)]) if finding else ""
    data = chart.data(targets.observed, named)
    size = [
        count_text(len(chart.tracks[0].submitted), "job"),
        count_text(len(data["hosts"]), "host"),
    ]
    size.append("the first " * chart.goes_on + count_text(total, "round"))
    return environment.from_string((_HERE / "page.html").read_text("utf-8")).render(
        asdict(caption, recurse=False),
        notes=notes,
        size=size,
        bar_shares=_bar_shares,
        table=chart.table.values(),
        data=data,
        workload=workload,
        style=Markup((_HERE / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _bar_shares(*texts: str) -> list[int]:
    """Each amount as a percentage of the largest, or nothing unless all are amounts."""
    if not all(re.fullmatch(r"(?a)\d{1,30}(\.\d+)?", text) for text in texts):
        return []
    amounts = list(map(float, texts))
    return [round(100 * amount / (max(amounts) or 1)) for amount in amounts]
