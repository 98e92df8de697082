"""What we write reads back as the same, and a recording that was harmed says so.

That is requests, lists of hosts and jobs, a workload's TOML, and a recording and its capture.
"""

from collections.abc import Iterator
from io import BytesIO
from itertools import zip_longest
from pathlib import Path
from random import Random
from tempfile import NamedTemporaryFile

from harness.importers.capture import import_capture
from harness.importers.capture_export import export_capture
from harness.properties.recording import places_in
from harness.properties.round_trips import is_same, lost, spelled_out
from harness.properties.trial import Frame, Trial, decoded
from harness.properties.verdicts import Finding, Verdict
from xce.model.decisions import Allocation
from xce.model.errors import InputError
from xce.model.events import Modify
from xce.model.fields import amended
from xce.model.formatting import hosts_text, jobs_text
from xce.model.hostsets import names_of
from xce.model.jobs import JobSpec, job_label
from xce.model.observations import Observation
from xce.model.recordings import Snapshot
from xce.model.resreq import Request
from xce.model.tuning import DEFAULT_TUNING
from xce.wire.errors import RecordingCutShort, RecordingDamaged
from xce.wire.frames import MAGIC
from xce.wire.reader import RecordingReader
from xce.workload.notation import expand_hosts
from xce.workload.request_text import parse_request, request_text
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload

SIDES = "written", "read back"

_ROUNDS_WITH_LISTS = _DECISIONS_WITH_LISTS = 8
_ONE_CAPTURE_IN = 4  # workloads, as it costs twice as much as all the rest


def check(trial: Trial) -> Verdict:
    found = trial.watchdog.run("reader", _findings(trial)).whole()
    return found[-1] if found else None


def _findings(trial: Trial) -> Iterator[Finding | None]:
    """An item for each step, so that the watchdog sees progress. A finding is the last."""
    for request in dict.fromkeys(_requests(trial)):
        yield (finding := of_request(request))
        if finding:
            return
    yield (finding := _of_workload(trial.workload) if trial.workload else None)
    yield (finding := finding or _of_lists(trial))
    if trial.probes.alter_decision % _ONE_CAPTURE_IN == 0:
        yield (finding := finding or _of_capture(trial))
    yield finding or _of_harm(trial)


def _requests(trial: Trial) -> Iterator[Request]:
    for played in trial.live:
        for event in played.events:
            if isinstance(event, JobSpec | Modify) and event.request is not None:
                yield event.request


def of_request(request: Request) -> Finding | None:
    text = request_text(request)
    try:
        again = parse_request(text)
    except InputError as error:
        return _refused("a request's text", error)._replace(detail=text)
    if again == request:
        return None
    # Their texts may be equal, so only the trees can show how they differ.
    rows = ("text", text, request_text(again)), ("tree", spelled_out(request), spelled_out(again))
    return Finding("request", "a request's text reads as another request", sides=SIDES, rows=rows)


def _of_workload(workload: Workload) -> Finding | None:
    try:
        again = parse_workload(workload_text(workload), "the workload")
    except InputError as error:
        return _refused("the workload's TOML", error)
    return None if is_same(workload, again) else lost("TOML", workload, again, SIDES)


def _of_lists(trial: Trial) -> Finding | None:
    """Reports fold the hosts of a decision, and the jobs of a round, into ranges."""
    for played in trial.live.done[:: 1 + len(trial.live.done) // _ROUNDS_WITH_LISTS]:
        seen = played.seen
        assert isinstance(seen, Observation)
        for _, outcome in seen.decisions[:_DECISIONS_WITH_LISTS]:
            names = names_of(outcome.hosts, seen.hosts) if isinstance(outcome, Allocation) else []
            text = hosts_text(names)
            if names and all(map(str.isprintable, names)) and expand_hosts(text) != names:
                return _misprinted("hosts", " ".join(names), text, seen)
        labels, text = [*map(job_label, sorted(seen.states))], jobs_text(sorted(seen.states))
        noun, *words = text.split()
        is_counted = noun == ("job" if len(labels) == 1 else "jobs")
        if not is_counted or [label for word in words for label in _job_labels(word)] != labels:
            return _misprinted("jobs", " ".join(labels), text, seen)
    return None


def _job_labels(word: str) -> list[str]:
    """Of `1-3` or `9[1-4,6]`."""
    number, _, indexes = word.removesuffix("]").partition("[")
    labels = []
    for run in (indexes or number).split(","):
        for one in range(int(run.partition("-")[0]), int(run.rpartition("-")[2]) + 1):
            labels.append(f"{number}[{one}]" if indexes else str(one))
    return labels


def _misprinted(what: str, meant: str, text: str, seen: Observation) -> Finding:
    summary, rows = f"a list of {what} is printed as other {what}", ((what, meant, text),)
    return Finding(what, summary, seen.round, seen.time, ("meant", "printed"), rows)


def _of_harm(trial: Trial) -> Finding | None:
    """Cut short, or with one bit flipped, it gives the frames before that byte and then says so."""
    recording, probes = trial.recording, trial.probes
    chance = Random(probes.alter_other << 64 | probes.alter_decision)
    at = chance.randrange(len(MAGIC), len(recording))
    flipped = bytearray(recording)
    flipped[at] ^= 1 << chance.randrange(8)
    begun = [place.offset for place in places_in(recording) if place.offset <= at]
    due = trial.frames[: max(0, len(begun) - 2)]  # the header is no frame to a reader's caller
    if not begun:
        return None  # `recording` reports that
    place = begun[-1], due[-1].round if due else None
    for what, harmed, expected in (
        ("cut short", recording[:at], RecordingCutShort),
        ("damaged", bytes(flipped), RecordingDamaged),
    ):
        frames: list[Frame] = []
        error: Exception | None = None
        try:
            frames.extend(decoded(harmed))
        except InputError as raised:
            error = raised
        is_placed = isinstance(error, expected) and (error.offset, error.last_round) == place
        if not is_placed or frames != due:
            summary = f"a recording that is {what} at byte {at} is not read as that"
            rows = ("frames", str(len(due)), str(len(frames))), ("error", what, str(error or "-"))
            return Finding(what, summary, sides=("expected", "reader"), rows=rows)
    return None


def _of_capture(trial: Trial) -> Finding | None:
    imported = BytesIO()
    with NamedTemporaryFile(prefix="xce-", suffix=".jsonl") as file:
        export_capture(RecordingReader(BytesIO(trial.recording), "the recording"), file)  # type: ignore[arg-type]
        file.flush()
        try:
            import_capture(Path(file.name), imported)
        except InputError as error:
            return _refused("the recording's capture", error)
    if imported.getvalue() == trial.recording:
        return None
    for before, after in zip_longest(decoded(trial.recording), decoded(imported.getvalue())):
        if isinstance(before, Snapshot):  # a capture is of any scheduler, so it has no tuning
            before = amended(before, tuning=DEFAULT_TUNING)
        if not is_same(before, after):
            finding, frame = lost("a capture", before, after, SIDES), before or after
            return finding._replace(round=frame.round or None, time=frame.time)
    return None


def _refused(what: str, error: InputError) -> Finding:
    return Finding(f"{what} refused", f"{what} is refused when it is read back: {error}")
