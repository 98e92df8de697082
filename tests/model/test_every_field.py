"""Every field of every value, through everything that must know of it.

A job field gets its sample from its kind. Any other new field or event goes into `SAMPLE` by hand.
Each failure names the field, and the place that has forgotten it.
"""

import io
import re
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import attrs
import pytest
from attrs import evolve

from harness.corpus.renaming import Renaming
from harness.importers.capture import import_capture
from harness.importers.capture_export import export_capture
from harness.shrink.editable import Role, editable_fields, edited
from strategies.decoder import seeded_workload
from strategies.features import Feature
from tests.running import frames_of, recording_of, workload
from xce.model.decisions import Allocation, Share
from xce.model.events import (
    AttemptEvent,
    Event,
    Finish,
    ForceStart,
    Requeue,
)
from xce.model.fields import Kind
from xce.model.jobs import JOB_FIELDS, JobSpec, JobState, job_id
from xce.model.recordings import JobSnapshot, RecordedRound, Snapshot
from xce.model.resources import Host, Limit, Queue
from xce.model.tuning import Tuning
from xce.repl.style import owner_text
from xce.wire.messages import decode_events, encode_events
from xce.wire.reader import RecordingReader
from xce.workload.request_text import parse_request
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.values import Action, Force, Job, Placement, Probes, Quirks, Timed, Workload

ROOT = Path(__file__).parents[2]

BY_KIND = {
    Kind.ID: 7,
    Kind.INDEXES: (2, 5),
    Kind.INSTANT: 3,
    Kind.DURATION: 40,
    Kind.TASKS: 4,
    Kind.COUNT: 2,
    Kind.PRIORITY: -6,
    Kind.FLAG: True,
    Kind.JOBS: (6,),
    Kind.NAME: "secret",
    Kind.REQUEST: parse_request("select[secret_os==secret] rusage[secret_gpu=2]"),
}
SPEC = JobSpec(**{field.name: BY_KIND[field.kind] for field in JOB_FIELDS} | {"min_tasks": 2})

SAMPLE = workload("""
    shared = { secret_lic = 3 }
    hosts = [{ name = "secret1", slots = 8, secret_gpu = 4, secret_os = "secret", closed = true }]
    queues = [{ name = "secret", priority = 5, closed = true, preempts = ["secret_low"] }, { name = "secret_low" }]
    limits = [
      { name = "secret_a", max = { secret_gpu = 2 }, users = ["secret"], queues = ["secret"], projects = ["secret"] },
      { name = "secret_b", max = { jobs = 2 }, per_user = ["secret"], per_queue = ["secret"], per_project = ["secret"], per_host = ["secret1"] },
    ]
    events = [
      { at = 4, kill = "7[5]", repeat = 2, mid_round = true },
      { at = 4, finish = 7 },
      { at = 4, requeue = 7 },
      { at = 4, tick = 7, used = { secret_gpu = 3 } },
      { at = 4, modify = 7, priority = 2, queue = "secret", project = "secret", tasks = 3, resreq = "secret_os" },
      { at = 4, force = 7, hosts = { secret1 = { slots = 2, secret_gpu = 2 } }, shared = { secret_lic = 2 } },
      { at = 4, add_host = { name = "secret2", slots = 2 } },
      { at = 4, update_host = { name = "secret1", secret_gpu = 2 } },
      { at = 4, close_host = "secret2" },
      { at = 4, remove_host = "secret2" },
      { at = 4, close_queue = "secret" },
      { at = 4, reconfigure = { shared = { secret_lic = 2 }, limits = [{ name = "secret", max = { jobs = 3 } }] } },
    ]

    [probes]
    snapshots = [2]
    script = ["info host secret1"]
    alter_decision = 2
    alter_how = "dropped"
    alter_way = 3
    alter_recording = "no-pends"
    alter_other = 4
    restarts = [2]
    restart_way = 1
""")  # noqa: E501
TUNING = Tuning(*range(2, 2 + len(Tuning.__match_args__)))
SAMPLE = evolve(
    SAMPLE, tuning=TUNING, jobs=(Job(SPEC, 9, Quirks(2, 3, 4, 5, True)), Job(JobSpec(6)))
)

HELD = Allocation((Share(4, (("secret_gpu", 2),), 1),), (("secret_lic", 1),))
SNAPSHOT = Snapshot(
    (*SAMPLE.hosts, Host("secret0", (), True)),
    (Queue("normal"), *SAMPLE.queues),
    SAMPLE.limits,
    SAMPLE.shared,
    (JobSnapshot(job_id(6), evolve(SPEC, number=6, array=()), JobState.RUN, 2, HELD),),
    ((5, 7),),
    round=2,
    time=3,
    removed=(1,),
    tuning=TUNING,
)
EVENTS = [
    SPEC,
    *(each.action for each in SAMPLE.events if not isinstance(each.action, Force | AttemptEvent)),
    *(kind(job_id(6), 1) for kind in AttemptEvent.__subclasses__()),
]
FRAMES = [SNAPSHOT, RecordedRound(3, 4, EVENTS, [])]
FORCED = ForceStart(job_id(7), 1, HELD)

IN_WORKLOADS = {*get_args(Action), JobSpec, Host, Queue, Limit}
IN_WORKLOADS |= {Workload, Job, Quirks, Placement, Timed, Probes, Tuning}
VALUES = IN_WORKLOADS | {*get_args(Event), *AttemptEvent.__subclasses__(), Snapshot}
VALUES -= {AttemptEvent}


def fields_in(value, found=None):
    """The values of each field, such as `Host.name`, wherever they are nested."""
    found = defaultdict(list) if found is None else found
    if type(value) in VALUES:
        for field in attrs.fields(type(value)):
            held = getattr(value, field.name)
            if held != field.default:
                found[f"{type(value).__name__}.{field.name}"].append(held)
            fields_in(held, found)
    elif isinstance(value, list | tuple):
        for item in value:
            fields_in(item, found)
    return found


def differing(one, other):
    ours, theirs = fields_in(one), fields_in(other)
    return {name for name in {*ours, *theirs} if ours[name] != theirs[name]}


def names_of(classes):
    return {f"{cls.__name__}.{field.name}" for cls in classes for field in attrs.fields(cls)}


@contextmanager
def known_to(place):
    try:
        yield
    except Exception as error:
        error.add_note(f"A field or event has been forgotten in {place}.")
        raise


def test_the_samples_set_every_field():
    with known_to("the samples in this file"):
        assert names_of(VALUES) - {*fields_in([SAMPLE, FRAMES, FORCED])} == set()
        assert set(get_args(Action)) == {type(each.action) for each in SAMPLE.events}


def test_every_job_field_is_in_the_table():
    with known_to("xce/model/jobs.py, where each field needs an About"):
        assert [field.name for field in JOB_FIELDS] == [*attrs.fields_dict(JobSpec)]


def test_toml_keeps_every_field():
    with known_to("xce/workload/toml_writer.py or toml_reader.py"):
        assert differing(parse_workload(workload_text(SAMPLE), "sample"), SAMPLE) == set()


def test_the_wire_keeps_every_field():
    with known_to("xce/wire/xce.capnp, or requests.py, cluster.py or events.py beside it"):
        assert differing(frames_of(recording_of(FRAMES)), FRAMES) == set()
        assert decode_events(encode_events([FORCED])) == [FORCED]


def test_captures_keep_every_field(tmp_path):
    with known_to("harness/jsonl/, unless the wire fails too"):
        path, again = tmp_path / "capture.jsonl", io.BytesIO()
        with path.open("wb") as out:
            export_capture(RecordingReader(io.BytesIO(recording_of(FRAMES)), "sample"), out)
        import_capture(path, again)
        only_ours = {"Snapshot.tuning", *names_of([Tuning])}
        assert differing(frames_of(again.getvalue()), FRAMES) == only_ours


def test_the_shrinker_keeps_every_field_and_can_edit_it():
    fixed = names_of([Finish, Requeue]) - {"Finish.job", "Requeue.job"}  # always 0 in a workload
    fixed |= {"SetHostClosed.closed", "SetQueueClosed.closed"}  # they go with their event
    reached = set()
    with known_to("harness/shrink/editable.py"):
        assert differing(edited(SAMPLE, {}), SAMPLE) == set()
        for at, field in enumerate(editable_fields(SAMPLE)):
            new = "other" if field.role is Role.NAME else field.plainest
            reached |= differing(edited(SAMPLE, {at: new}), SAMPLE)
        assert names_of(IN_WORKLOADS) - fixed - reached == set()


def test_the_anonymiser_keeps_every_field_and_no_name():
    def renamed():
        return renaming.workload(SAMPLE), renaming.snapshot(SNAPSHOT), renaming.round(FRAMES[1])

    with known_to("harness/corpus/renaming.py"):
        renaming = Renaming()
        renamed()
        renaming.settle()
        before, after = fields_in([SAMPLE, FRAMES]), fields_in(renamed())
        assert {name for name, held in after.items() if "secret" in repr(held)} == set()
        changed = {name for name in before if before[name] != after[name]}
        assert {name for name in changed if "secret" not in repr(before[name])} == set()
        assert after.keys() == before.keys()


def test_the_generator_sets_every_field():
    with known_to("strategies/draw/"):
        missing = names_of(IN_WORKLOADS) - {"Finish.attempt", "Requeue.attempt"}
        for index in range(300):
            missing = missing and missing - {*fields_in(seeded_workload(0, index))}
        assert missing == set()


@pytest.mark.parametrize("field", JOB_FIELDS, ids=lambda field: field.name)
def test_a_job_field_is_declared_shown_and_documented(field):
    if field.kind not in (Kind.ID, Kind.INSTANT, Kind.NAME, Kind.REQUEST):
        with known_to("Feature in strategies/features.py, and the field's About"):
            assert field.feature in [*Feature]
    if field.kind in (Kind.NAME, Kind.DURATION, Kind.COUNT, Kind.FLAG):
        with known_to("xce/repl/style.py"):
            assert field.key in owner_text(SPEC)
    for page, lacks in ("docs/workloads.md", "min_tasks"), ("docs/captures.md", "id"):
        with known_to(page):
            assert field.key == lacks or f"`{field.key}`" in (ROOT / page).read_text()


@pytest.mark.parametrize("package", ["xce/core", "harness/reference"])
def test_the_core_and_the_reference_model_read_every_job_field(package):
    decide_nothing = {"min_tasks", "run_limit"}
    source = "".join(path.read_text() for path in (ROOT / package).glob("*.py"))
    with known_to(f"{package}/, or in this test's list of the fields that decide nothing"):
        read = set(re.findall(r"\.(\w+)", source)) | {"array"}  # through `ids()`
        assert {field.name for field in JOB_FIELDS} - decide_nothing - read == set()
