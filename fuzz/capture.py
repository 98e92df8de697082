"""JSON Lines captures. Whatever is imported must replay, and survive an export."""

import io
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from fuzz._recordings import short_runs
from harness.importers.capture import import_capture
from harness.importers.capture_export import export_capture
from harness.jsonl.reading import Translator
from xce.core.core import make_core
from xce.model.errors import InputError
from xce.sim.replay import Replay
from xce.wire.errors import RecordingCutShort
from xce.wire.reader import RecordingReader

_SPARSE = b"""{"type":"capture","format":1}
{"type":"snapshot","shared":{"lic":1.5}}
{"type":"host","name":"a","resources":{"slots":2},"facts":{"ssd":true}}
{"type":"queue","name":"q"}
{"type":"limit","name":"l","max":{"jobs":1},"per_host":["all"]}
{"type":"job","job":"3[1]","state":"RUN","hosts":{"a":{"slots":1}}}
{"type":"job","job":4,"state":"STARTING"}
{"type":"submit","job":1,"array":"1-2","queue":"q"}
{"type":"round","time":1.5}
{"type":"dispatch","job":"1[1]","hosts":{"a":{"slots":0.5}},"shared":{"lic":1}}
{"type":"pend","job":"1[2]","reason":{"code":7}}
{"type":"acknowledge","job":"1[1]"}
{"type":"force","job":"1[2]","hosts":{"a":{"slots":1}}}
{"type":"round","time":2}
{"type":"snapshot"}
{"type":"host","name":"a"}
{"type":"finish","job":1}
{"type":"round","time":3}
{"type":"end"}
"""


def _exported(recording: bytes) -> bytes:
    capture = io.BytesIO()
    export_capture(RecordingReader(io.BytesIO(recording), "recording"), capture)
    return capture.getvalue()


def _imported(capture: bytes) -> bytes:
    recording = io.BytesIO()
    with NamedTemporaryFile() as file:
        file.write(capture)
        file.flush()
        import_capture(Path(file.name), recording)
    return recording.getvalue()


SEEDS = [_SPARSE, *sorted((_exported(recording) for _, _, recording in short_runs()), key=len)[:1]]
WORDS = [
    *(f'"{kind}"'.encode() for kind in Translator().events),
    *(b"null", b"1e400", b"NaN", b'"\\ud800"', b"9223372036854775807", b'"attempt":', b'"round":'),
]


def check(data: bytes) -> None:
    recording = _imported(data)
    try:
        with suppress(RecordingCutShort):
            list(Replay(make_core, RecordingReader(io.BytesIO(recording), "imported")))
            _imported(_exported(recording))
    except InputError as error:
        raise AssertionError(f"the import wrote what cannot be read back: {error}") from None
