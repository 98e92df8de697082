"""What format 2 adds. Its fixtures are as this release wrote them: never rewrite them."""

import io
import json
from pathlib import Path

import pytest

from harness.importers.capture import import_capture
from harness.importers.capture_export import export_capture
from harness.importers.from_recording import workload_from
from tests.running import frames_of, live, replayed, workload
from xce.model.decisions import CauseKind, Preemption, Reason
from xce.model.errors import InputError
from xce.model.events import RemoveHost
from xce.model.recordings import RecordedRound
from xce.wire.reader import RecordingReader
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text

V2 = Path(__file__).parent.parent / "fixtures/v2"
TEXT = (V2 / "every-key.toml").read_text()
RECORDING = (V2 / "every-key.replay").read_bytes()


def exported(recording):
    export_capture(RecordingReader(io.BytesIO(recording), "test"), out := io.BytesIO())
    return out.getvalue()


def test_the_recording_has_everything_new_and_replays():
    rounds = [frame for frame in frames_of(RECORDING) if isinstance(frame, RecordedRound)]
    outcomes = [outcome for each in rounds for _, outcome in each.decisions]
    kinds = {cause.kind for each in outcomes if isinstance(each, Reason) for cause in each.causes}
    assert kinds >= {kind for kind in CauseKind if kind > CauseKind.FOREIGN}
    assert Preemption in map(type, outcomes)
    assert RemoveHost("n1") in [event for each in rounds for event in each.events]
    assert [each.mismatch for each in replayed(RECORDING)] == [None] * len(rounds)


def test_the_workload_the_recording_and_the_capture_say_the_same():
    assert frames_of(live(TEXT.removeprefix("format = 2\n"))[1]) == frames_of(RECORDING)
    import_capture(V2 / "every-key.jsonl", imported := io.BytesIO())
    assert frames_of(imported.getvalue()) == frames_of(RECORDING)
    assert parse_workload(workload_text(stored := parse_workload(TEXT, "")), "") == stored


def test_the_recording_gives_a_workload_that_runs_the_same():
    folded = workload_from(io.BytesIO(RECORDING), "test").workload
    text = workload_text(folded).removeprefix("format = 2\n")
    assert frames_of(live(text)[1]) == frames_of(RECORDING)


HOST = 'hosts = [{ name = "n1", slots = 1 }]\n'


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ('jobs = [{ id = 1, array = "1-2", resreq = "type==any" }]', 1),
        ("jobs = [{ id = 1, run_limit = 1 }]", 2),
        ("jobs = [{ id = 1, exclusive = true }]", 2),
        ('jobs = [{ id = 1, array = "1-2%1" }]', 2),
        ("jobs = [{ id = 1 }, { id = 2, after = [1] }]", 2),
        ('jobs = [{ id = 1, resreq = "!(swap>1)" }]', 2),
        ('shared = { lic = 1 }\njobs = [{ id = 1, resreq = "lic" }]', 2),
        ('shared = { lic = 1 }\njobs = [{ id = 1, resreq = "rusage[lic=1]" }]', 1),
        ('events = [{ at = 0, remove_host = "n1" }]', 2),
        ('queues = [{ name = "q", priority = 1, preempts = ["normal"] }]', 2),
    ],
)
def test_a_file_is_written_with_the_lowest_format_that_holds_it(text, version):
    assert workload_text(workload(HOST + text)).startswith(f"format = {version}\n")
    assert json.loads(exported(live(HOST + text)[1]).splitlines()[0])["format"] == version


@pytest.mark.parametrize(("probe", "version"), [("snapshots = [1]", 1), ("alter_way = 1", 2)])
def test_so_are_probes(probe, version):
    assert workload_text(workload(f"probes = {{ {probe} }}")).startswith(f"format = {version}\n")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            "[[jobs]]\nid = 1\nafter = [2]\n[[jobs]]\nid = 2\nafter = [3]\n"
            "[[jobs]]\nid = 3\nafter = [1]",
            "line 4: job 1: after: these jobs wait for each other: 1 -> 2 -> 3 -> 1",
        ),
        ("[[jobs]]\nid = 1\nafter = [1]", "line 4: job 1: after: these jobs wait for each other"),
        ("[[jobs]]\nid = 1\nafter = [7]", "line 4: job 1: after: there is no job 7"),
        ("[[jobs]]\nid = 1\nafter = 7", "line 4: job 1: after: expected a list"),
        ('[[jobs]]\nid = 1\narray = "1-2%0"', "line 4: job 1: array: the throttle after % must"),
        ("[[jobs]]\nid = 1\nrun_limit = 0", "line 4: job 1: run_limit: expected at least 1"),
        (
            '[[queues]]\nname = "q"\npreempts = ["nromal"]',
            "line 4: queue 'q': preempts: unknown queue 'nromal'; did you mean 'normal'?",
        ),
        (
            '[[queues]]\nname = "q"\npreempts = ["normal"]',
            "line 4: queue 'q': preempts: queue 'normal' has priority 0, which must be lower",
        ),
        ('[[events]]\nat = 0\nremove_host = "n9"', "remove_host: unknown host 'n9'"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(tables, message):
    with pytest.raises(InputError) as caught:
        workload(tables)
    assert message in str(caught.value)
