"""Format 1 is released: these files keep their meaning for ever."""

from pathlib import Path

import pytest

from harness.cli import main
from xce.model.events import (
    AddHost,
    Finish,
    Kill,
    Modify,
    Reconfigure,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.jobs import JobSpec, job_id
from xce.model.resources import Host, Limit, Queue
from xce.model.resreq import (
    NO_REQUEST,
    Alternative,
    Compound,
    Member,
    Name,
    Op,
    Per,
    Primary,
    Rusage,
    Span,
    SpanKind,
    Text,
)
from xce.workload import toml_reader
from xce.workload.loading import load_workload
from xce.workload.values import Force, Job, Placement, Probes, Quirks, Timed, Workload

V1 = Path(__file__).parent.parent / "fixtures/v1"

NODE = (("gpu", 1), ("mem", 1536), ("os", "linux"), ("slots", 4), ("speed", 2.5), ("ssd", True))
PRIMARY = Primary(
    Op("&&", (Name("ssd"), Op("==", (Name("os"), Text("linux"))))),
    (Rusage("lic", 1), Rusage("mem", 100, Per.TASK)),
    Span(SpanKind.HOSTS, 1),
)
COMPOUND = Compound((Member(1, NO_REQUEST), Member(2, Primary(span=Span(SpanKind.PTILE, 1)))))
ALTERNATIVE = Alternative((COMPOUND, Primary(span=Span(SpanKind.BLOCK, 3))))
PLACEMENTS = (Placement("n08", 1), Placement("spare", 2, (("mem", 5),)))
EXPECTED = Workload(
    hosts=(
        *(Host(name, NODE) for name in ("n08", "n09", "n10")),
        Host("spare", (("mem", 101), ("slots", 2)), closed=True),
    ),
    shared=(("lic", 2), ("tool@server", 1)),
    queues=(Queue("high", 50, closed=True),),
    limits=(
        Limit(
            "pooled",
            (("jobs", 3), ("lic", 1), ("slots", 8)),
            users=("zoë", "bob"),
            queues=("all", "~normal"),
            projects=("p",),
        ),
        Limit(
            "each",
            (("mem", 1024),),
            per_user=("all", "~root"),
            per_queue=("high",),
            per_project=("all",),
            per_host=("all", "~n09", "~n10"),
        ),
    ),
    jobs=(
        Job(
            JobSpec(1, 1, 2, PRIMARY, "zoë", "high", "p", -3, array=(1, 3, 5, 8), min_tasks=1),
            10,
            Quirks(ack_delay=2, refusals=1, tick=4, repeat=0, mid_round=True),
        ),
        Job(JobSpec(2, tasks=3, request=ALTERNATIVE, array=(0, 7))),
        Job(JobSpec(3, 0, 99, NO_REQUEST, "user", "normal", "default", 0)),
    ),
    events=(
        Timed(1, Tick(job_id(2, 0), (("mem", 1),)), repeat=3, mid_round=True),
        Timed(2, Modify(job_id(3), 1, "high", "q", 3, NO_REQUEST)),
        Timed(3, Force(job_id(3), PLACEMENTS, (("lic", 1),))),
        Timed(4, Requeue(job_id(2, 7))),
        Timed(5, AddHost(Host("new", (("slots", 1),), closed=True))),
        Timed(6, UpdateHost("new", (("gpu", 2),))),
        Timed(7, SetHostClosed("n09", True)),
        Timed(7, SetHostClosed("n10", True)),
        Timed(8, SetHostClosed("new", False)),
        Timed(9, SetQueueClosed("normal", True)),
        Timed(10, SetQueueClosed("high", False)),
        Timed(11, Finish(job_id(3))),
        Timed(12, Kill(job_id(2))),
        Timed(13, Reconfigure((Limit("few", (("jobs", 2),)),), (("lic", 4),))),
    ),
    probes=Probes((1, 3), 2, script=("step 2", "why 1[3]"), alter_other=1),
)


@pytest.mark.parametrize("name", ["every-key.toml", "as-written.toml"])
def test_it_opens_with_the_same_meaning_and_runs(name, capsys):
    # By their text, since 1, 1.0 and true are equal.
    assert repr(load_workload(V1 / name).workload) == repr(EXPECTED)
    assert main(["run", str(V1 / name)]) == 0
    assert capsys.readouterr().out.startswith("7 jobs on 5 hosts: 5 finished, 2 killed\n")


@pytest.mark.parametrize(
    ("packed", "recording", "way"),
    [
        (3, "ours", 0),
        (4, "reconstructed", 0),
        (13, "no-digest", 1),
        (14, "foreign-reasons", 1),
        (255, "no-pends", 31),
    ],
)
def test_a_number_for_alter_how_keeps_its_meaning(packed, recording, way):
    probes = toml_reader.parse_workload(f"probes.alter_how = {packed}", "old").probes
    assert probes == Probes(alter_recording=recording, alter_way=way, alter_other=packed)
