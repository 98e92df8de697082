"""What we print reads back as the same: requests, a workload's TOML, and a recording's capture."""

from collections.abc import Iterator
from io import BytesIO
from itertools import zip_longest
from pathlib import Path
from tempfile import NamedTemporaryFile

from harness.importers.capture import import_capture
from harness.importers.capture_export import export_capture
from harness.properties.round_trips import is_same, lost
from harness.properties.trial import Trial, decoded
from harness.properties.verdicts import Finding, Verdict
from xce.model.errors import InputError
from xce.model.events import Modify
from xce.model.jobs import JobSpec
from xce.model.resreq import Request
from xce.wire.reader import RecordingReader
from xce.workload.request_text import parse_request, request_text
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload

SIDES = "written", "read back"


def check(trial: Trial) -> Verdict:
    found = trial.watchdog.run("reader", _findings(trial)).whole()
    return found[-1] if found else None


def _findings(trial: Trial) -> Iterator[Finding | None]:
    """An item for each step, so that the watchdog sees progress. A finding is the last."""
    for request in dict.fromkeys(_requests(trial)):
        yield (finding := _of_request(request))
        if finding:
            return
    yield (finding := _of_workload(trial.workload) if trial.workload else None)
    yield finding or _of_capture(trial)


def _requests(trial: Trial) -> Iterator[Request]:
    for played in trial.live:
        for event in played.events:
            if isinstance(event, JobSpec | Modify) and event.request is not None:
                yield event.request


def _of_request(request: Request) -> Finding | None:
    text = request_text(request)
    try:
        again = parse_request(text)
    except InputError as error:
        return _refused("a request's text", error)._replace(detail=text)
    if again == request:
        return None
    # Their texts may be equal, so only the trees can show how they differ.
    rows = ("text", text, request_text(again)), ("tree", repr(request), repr(again))
    return Finding("request", "a request's text reads as another request", sides=SIDES, rows=rows)


def _of_workload(workload: Workload) -> Finding | None:
    try:
        again = parse_workload(workload_text(workload), "the workload")
    except InputError as error:
        return _refused("the workload's TOML", error)
    return None if is_same(workload, again) else lost("TOML", workload, again, SIDES)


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
        if not is_same(before, after):
            finding, frame = lost("a capture", before, after, SIDES), before or after
            return finding._replace(round=frame.round or None, time=frame.time)
    return None


def _refused(what: str, error: InputError) -> Finding:
    return Finding(f"{what} refused", f"{what} is refused when it is read back: {error}")
