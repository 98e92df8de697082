import gzip
import io
import json
import subprocess
import sys

import capnp
import pytest
from attrs import evolve

from harness.cli import main
from harness.faults.planting import Build
from harness.importers import capture
from harness.importers.capture import import_capture
from harness.importers.capture_export import export_capture
from harness.jsonl.reading import Translator
from harness.targets.builtin import BuiltinLive
from strategies.decoder import seeded_workload
from tests.docs import ROOT, blocks
from tests.running import frames_of, replayed
from xce.model.decisions import Allocation, CauseKind, Share
from xce.model.errors import InputError
from xce.model.events import Acknowledge, Finish, Refuse
from xce.model.jobs import job_id
from xce.model.tuning import DEFAULT_TUNING
from xce.wire.errors import RecordingCutShort
from xce.wire.reader import RecordingReader

SITE = blocks("docs/captures.md")[0].text
HEAD = [
    {"type": "capture", "format": 1},
    {"type": "snapshot"},
    {"type": "host", "name": "a", "resources": {"slots": 1, "mem": 8}},
]
END = {"type": "end"}


def submit(job, **keys):
    return {"type": "submit", "job": job, **keys}


def at(time, **keys):
    return {"type": "round", "time": time, **keys}


def dispatch(job, host="a", **amounts):
    return {"type": "dispatch", "job": job, "hosts": {host: {"slots": 1, **amounts}}}


def text_of(*lines):
    return "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)


def exported(recording):
    out = io.BytesIO()
    export_capture(RecordingReader(io.BytesIO(recording), "test"), out)
    return out.getvalue()


@pytest.fixture
def imported(tmp_path):
    """The recording and the notes that a capture gives."""

    def run(data):
        path, out = tmp_path / "c.jsonl", io.BytesIO()
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        notes = import_capture(path, out)
        return out.getvalue(), notes

    return run


def test_generated_recordings_come_back_byte_for_byte(imported):
    types = set()
    for index in range(60):
        recording = io.BytesIO()
        untuned = evolve(seeded_workload(3, index), tuning=DEFAULT_TUNING)  # a capture holds none
        list(BuiltinLive(Build()).play(untuned, recording))
        lines = exported(recording.getvalue())
        types.update(json.loads(line)["type"] for line in lines.splitlines())
        assert imported(lines) == (recording.getvalue(), ())
    assert types >= Translator().events.keys()


def test_parts_of_requests_that_we_do_not_model_are_left_out_and_counted(imported):
    def capture_with(more):
        change = {"type": "modify", "job": 1, "resreq": f"span[hosts=1] {more}"}
        return text_of(*HEAD, submit(1, resreq=f"rusage[mem=2.00] {more}"), change, at(0), END)

    plain, _ = imported(capture_with(""))
    assert imported(capture_with("order[r15s:pg]")) == (plain, ("left out order from 2 requests",))


def test_a_capture_of_format_1_still_imports_and_verifies(imported):
    recording, notes = imported((ROOT / "tests/fixtures/v1/capture.jsonl").read_bytes())
    rounds = replayed(recording)
    assert notes == ()
    assert len(rounds) == 63
    assert not any(one.mismatch for one in rounds)


def test_the_manual_names_every_event_and_cause():
    page = (ROOT / "docs/captures.md").read_text()
    causes = [kind.name.lower() for kind in CauseKind if kind is not CauseKind.FOREIGN]
    assert [word for word in (*Translator().events, *causes) if f"`{word}`" not in page] == []


@pytest.mark.parametrize(
    "saved",
    [
        SITE.replace("\n", "\r\n").encode(),
        SITE.encode("utf-8-sig"),
        SITE.replace("\n", "\n \t\n").rstrip().encode(),
        SITE.replace('"tasks": 3', '"tasks": 3.0, "queue": null').encode(),
        SITE.replace('"job": 1', '"job": "1"').encode(),
        text_of(*(dict(reversed(json.loads(n).items())) for n in SITE.splitlines())).encode(),
        gzip.compress(SITE.encode(), mtime=0),
    ],
    ids=["crlf", "bom", "blank", "decimal-and-null", "job-as-text", "key-order", "gzip"],
)
def test_ways_of_saving_give_the_same_recording(saved, imported):
    assert imported(saved) == imported(SITE)


def test_attempts_and_submit_times_are_worked_out(imported):
    first = submit(1), at(5), dispatch(1), {"type": "refuse", "job": 1}, at(6), dispatch(1)
    last = {"type": "acknowledge", "job": 1}, {"type": "finish", "job": 1}, at(7)
    recording, notes = imported(text_of(*HEAD, *first, *last, END))
    _, one, two, three = frames_of(recording)
    job = job_id(1)
    assert (one.events[0].submit, notes) == (5, ())
    assert [*two.events, *three.events] == [Refuse(job, 1), Acknowledge(job, 2), Finish(job, 2)]


def test_an_event_for_a_whole_array_reaches_the_elements_that_it_can_change(imported):
    lines = submit(1, array="1-9"), at(0), dispatch("1[1]"), {"type": "finish", "job": 1}, at(1)
    assert frames_of(imported(text_of(*HEAD, *lines, END))[0])[-1].events == [
        Finish(job_id(1, 1), 1)
    ]


@pytest.mark.parametrize(
    "start",
    [
        [{"type": "acknowledge", "job": 1}, at(0), dispatch(1)],
        [dispatch(1) | {"type": "force"}, at(0)],
    ],
)
def test_a_job_that_runs_before_its_round_is_reconstructed(start, imported):
    (one,) = replayed(imported(text_of(*HEAD, submit(1), *start, END))[0])
    assert (one.observation.reconstructed, one.mismatch) == (1, None)


def test_a_pend_for_every_job_verifies_whatever_its_words(imported):
    pends = [{"type": "pend", "job": job, "reason": {"code": job}} for job in (2, 3)]
    lines = *map(submit, (1, 2, 3)), at(0), dispatch(1), *pends
    recording, notes = imported(text_of(*HEAD, *lines, END))
    assert [one.mismatch for one in replayed(recording)] == [None]
    assert notes == ("folded 1 line of type pend into the first of the same class and round",)


def test_a_running_job_without_hosts_makes_usage_unavailable(imported):
    running = {"type": "job", "job": 1, "state": "RUN"}
    recording, notes = imported(
        text_of(*HEAD, running, at(1), {"type": "finish", "job": 1}, at(2), END)
    )
    assert [one.observation.usage is None for one in replayed(recording)] == [True, False]
    assert notes == ("usage is unavailable from 1 line of type snapshot whose jobs lack hosts",)


@pytest.mark.parametrize(("stated", "status"), [({}, 0), ({"attempt": 1}, 1), ({"user": "b"}, 1)])
def test_a_later_snapshot_is_held_only_to_what_it_states(tmp_path, monkeypatch, stated, status):
    monkeypatch.chdir(tmp_path)
    first = submit(1), at(1), dispatch(1)
    again = {"type": "requeue", "job": 1}, at(2), dispatch(1)
    later = *HEAD[1:], {"type": "job", "job": 1, "state": "RUN", **stated}
    last = {"type": "finish", "job": 1}, at(3), END
    (tmp_path / "c.jsonl").write_text(text_of(*HEAD, *first, *again, *later, *last))
    assert main(["check", "c.jsonl"]) == status


def test_what_is_rounded_or_skipped_is_counted_and_named(imported):
    lines = submit(1, cost=3), {"type": "suspend"}, at(1.9, round=4), dispatch(1, mem=0.25)
    recording, notes = imported(text_of(*HEAD, *lines, at(2, round=9), submit(2), END))
    _, one, two = frames_of(recording)
    assert (one.round, one.time, two.round) == (4, 1, 5)
    assert one.decisions == [(job_id(1), Allocation((Share(1, (("mem", 1),), 1),)))]
    assert notes == (
        "skipped 1 line of the unknown type 'suspend'",
        "ignored the unknown key 'cost' in 1 line of type 'submit'",
        "skipped 1 line with an event after the last round",
        "renumbered 1 round, since a recording counts its rounds one by one",
        "rounded 1 number down to whole seconds",
        "rounded 1 number up to whole amounts",
    )


def test_a_clock_that_steps_back_is_named(imported):
    _, notes = imported(text_of(*HEAD, at(5), at(5), at(4), at(6), END))
    assert notes == ("time runs backwards in 1 round; in a workload it stands still",)


def test_a_capture_cut_anywhere_is_never_whole(imported):
    whole = frames_of(imported(SITE)[0])
    most = 0
    for length in range(0, len(SITE.rstrip()), 3):
        try:
            recording, notes = imported(SITE[:length])
        except InputError:
            assert length < SITE.index('{"type": "round"')
            continue
        rounds = []
        with pytest.raises(RecordingCutShort):
            rounds.extend(RecordingReader(io.BytesIO(recording), "test"))
        assert "cut short" in notes[0]
        assert [one.events for one in rounds[1:]] == [one.events for one in whole[1 : len(rounds)]]
        most = max(most, len(rounds) - 1)
    assert most == 1


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([submit(1, tasks=0)], "line 4: tasks: expected at least 1, not 0 (job 1)"),
        ([submit(1, tasks="2")], "line 4: tasks: expected a whole number, not the string '2'"),
        ([submit(1, Tasks=2)], "line 4: unknown key 'Tasks'; did you mean 'tasks'?"),
        ([{"type": "Submit"}], "line 4: unknown type 'Submit'; did you mean 'submit'?"),
        ([submit(1, queue="q")], "line 4: job 1: queue: unknown queue 'q'"),
        ([submit(1, resreq="rusage[mem=")], "line 4: resreq: column"),
        ([submit(1, user="u" * 1001)], "line 4: user: expected a name of 1 to 1,000 characters"),
        ([submit(1, array="1-1000001")], "line 4: array: an array can have at most 1,000,000"),
        ([submit(2**39)], "line 4: job: job ids end at 549755813887"),
        ([at(2**63)], "line 4: time: expected a number within 64 bits"),
        ([at(float("nan"))], "line 4: time: expected a number within 64 bits, not nan"),
        ([{"type": "round"}], 'line 4: "time" is missing'),
        ([dispatch(1)], "line 4: a decision follows its round line"),
        ([submit(1), at(0), dispatch(1, "b")], "line 6: hosts: unknown host 'b'"),
        ([at(0), HEAD[2]], "line 5: a host line belongs in a snapshot"),
        ([HEAD[2]], "line 4: name: 'a' is in this snapshot twice"),
        ([at(0), '{"type": "kill", "job"'], "line 5: not JSON"),
        (['{"type": "kill", "job": 1, "job": 2}'], "line 4: the key 'job' is given twice"),
        (["[" * 100_000], "line 4: a number is too long, or values are nested too deeply"),
        (["x" * 5_000_000], "a line is longer than 4,194,304 characters"),
        ([END], "line 5: a file holds one capture"),
    ],
)
def test_bad_input_names_the_line_the_key_and_the_cause(lines, message, imported):
    with pytest.raises(InputError) as raised:
        imported(text_of(*HEAD, *lines, END))
    assert f"c.jsonl: {message}" in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "the file is empty"),
        (text_of(submit(1)), "a capture begins with"),
        (text_of({"type": "capture", "format": 3}), "format 3 is newer than 2"),
    ],
)
def test_another_kind_of_file_is_refused(text, cause, imported):
    with pytest.raises(InputError, match=cause):
        imported(text)


def test_only_jobs_that_are_there_at_once_count_towards_the_limit(imported, monkeypatch):
    monkeypatch.setattr(capture, "MAX_LIVE_JOBS", 5)
    first, second = (submit(job, array="1-3") for job in (1, 2))
    imported(text_of(*HEAD, first, at(0), {"type": "kill", "job": 1}, at(1), second, at(2), END))
    with pytest.raises(InputError, match="line 6: at most 5 jobs can pend or run at one time"):
        imported(text_of(*HEAD, first, at(0), second, at(2), END))


@pytest.mark.parametrize(("cut", "status"), [(0, 0), (8, 3)])
def test_another_capnp_schema_converts_and_verifies(cut, status, tmp_path):
    record = capnp.SchemaParser().load(str(ROOT / "examples/cycles.capnp")).Record
    machine = {"id": 9, "hostname": "big", "cores": 8, "memoryBytes": 3 << 30}
    wish = {"owner": "ann", "cores": 2, "memoryBytes": (2 << 30) + 1}  # so memory fits only one
    cycles = [
        ([{"task": n, "queued": wish} for n in (1, 2, 3)], 1),
        ([{"task": 1, "started": None}, {"task": 2, "cancelled": None}], None),
        ([{"task": 1, "exited": None}], 3),
    ]
    records = [{"machines": [machine]}]
    for second, (notices, task) in enumerate(cycles):
        launches = [{"task": task, "machine": 9}] if task else []
        cycle = {"microseconds": second * 10**6 + 17, "notices": notices, "launches": launches}
        records.append({"cycle": cycle})
    trace = b"".join(record.new_message(**one).to_bytes() for one in [*records, {"shutdown": None}])
    (tmp_path / "trace").write_bytes(trace[: len(trace) - cut])
    converter = [sys.executable, ROOT / "examples/convert_cycles.py", tmp_path / "trace"]
    lines = subprocess.run(converter, capture_output=True, check=True).stdout
    assert b'"hosts": {"big": {"slots": 2, "mem": 2049}}' in lines
    (tmp_path / "c.jsonl").write_bytes(lines)
    assert main(["check", str(tmp_path / "c.jsonl"), f"--out={tmp_path}"]) == status
