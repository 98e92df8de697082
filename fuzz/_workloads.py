"""What the targets that yield a workload share."""

import io
import re
from collections.abc import Callable, Iterator

from harness.importers.history import Log
from harness.importers.log_recording import record_log
from xce.core.core import make_core
from xce.model.errors import InputError
from xce.sim.replay import Replay
from xce.wire.reader import RecordingReader
from xce.workload.textfiles import lines_of
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload


def text_of(data: bytes, errors: str = "replace") -> str:
    text = data.decode(errors=errors)
    if re.search(r"(?i)-\s*\d{4}|max\s?(nodes|procs)\s*:\s*[\d,]{4}", text):
        raise InputError("a million hosts or elements are valid, but only waste the fuzzer's time")
    return text


def lines_in(data: bytes, errors: str = "replace") -> Iterator[str]:
    return lines_of(io.StringIO(text_of(data, errors), newline=None))


def check_saved_form(workload: Workload) -> None:
    """Whatever a reader accepts can be saved, and reads back the same."""
    text = workload_text(workload).encode().decode()
    try:
        again = parse_workload(text, "saved")
    except InputError as error:
        raise AssertionError(f"{error}\n{text}") from error
    assert again == workload, text


def check_log(read: Callable[[], Log]) -> None:
    """Whatever log a reader accepts gives a valid workload, and a recording that replays."""
    check_saved_form(read().loaded().workload)
    recording = io.BytesIO()
    record_log(read(), recording)
    recording.seek(0)
    try:
        for replayed in Replay(make_core, RecordingReader(recording, "recording")):
            assert not replayed.observation.errors
            assert not replayed.observation.reconstructed
    except InputError as error:
        raise AssertionError(error) from error
