"""Logs whose facts are easily changed on the way in."""

import csv
from pathlib import Path

import pytest

from harness.check.audit import audit
from harness.cli import main
from harness.importers.loading import load_any
from tests.running import replayed

CASES = Path(__file__).parents[2] / "fixtures/imports"
HEADER = "JobID|Partition|Submit|Start|End|State|AllocTRES|NodeList\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_span_that_we_made_up_gives_way_to_the_log(capsys):
    times = "2024-01-01T00:00:00|2024-01-01T00:00:00|2024-01-01T00:01:00"
    Path("j.psv").write_text(f"{HEADER}1|p|{times}|COMPLETED|cpu=10,node=4|c[1-4]\n")
    assert main(["import", "j.psv", "-o", "out.replay"]) == 0
    assert "modified the span of 1 job" in capsys.readouterr().err
    assert (audit(Path("out.replay")).finding, audit(Path("out.replay")).dispatches) == (None, 1)


def source(case):
    return [str(CASES / f"{case}.psv"), "--scontrol", str(CASES / f"{case}.nodes")]


def schedule():
    with Path("j.csv").open() as stream:
        columns = "job_id", "starting_time", "finish_time", "hosts"
        return [" ".join(map(row.get, columns)).strip() for row in csv.DictReader(stream)]


@pytest.mark.parametrize(
    ("case", "expected", "note"),
    [
        ("mixed-nodes", ["1 0 100 c1:8 c2:16"], ""),
        ("gpu-type", ["1 0 100 g2:1"], ""),
        ("suspended", ["1 0 100 c1:4", "2 100 1100 c1:4"], "spans a suspension"),
        ("resize", ["1 0 1010 c1:4 c2:4"], "kept the first size"),
        ("requeue-short", ["1 1000 1010 c1:4"], "a finish event ends the last attempt"),
        ("partition-down", ["1"], "could never start"),
        ("dst", ["1 0 2400 c1:1", "2 20563800 20565000 c1:1"], "2 rows that spans"),
    ],
)
def test_the_schedule_is_what_slurm_would_make(capsys, case, expected, note):
    assert main(["run", *source(case), "--jobs-csv", "j.csv"]) == 0
    assert schedule() == expected
    assert note in capsys.readouterr().err


@pytest.mark.parametrize(
    "case", ["mixed-nodes", "gpu-type", "resize", "requeue-short", "dst", "suspended"]
)
def test_the_recording_overfills_nothing(case):
    assert main(["import", *source(case), "-o", "out.replay"]) == 0
    audited = audit(Path("out.replay"))
    assert audited.dispatches
    assert not audited.finding


def test_a_throttle_is_named(capsys):
    main(["run", *source("throttle")])
    assert "left out the array throttle of 4 jobs" in capsys.readouterr().err


def test_an_array_that_sacct_cut_costs_only_its_row(capsys):
    assert main(["run", *source("long-array"), "--jobs-csv", "j.csv"]) == 3
    assert schedule() == ["1 0 100 c1:1"]
    assert "set SLURM_BITSTR_LEN=0 (line 3)" in capsys.readouterr().err


def test_an_swf_recording_holds_what_was_allocated():
    assert main(["import", str(CASES / "swf-allocated.swf"), "-o", "out.replay"]) == 0
    assert not any(each.mismatch for each in replayed(Path("out.replay").read_bytes()))


@pytest.mark.parametrize("words", ["import -o out.toml", "run", "check --property equivalence"])
@pytest.mark.parametrize(("bad", "status"), [(1, 0), (10, 3)])
def test_many_unreadable_rows_are_inconclusive(words, bad, status):
    rows = [f"{n}|p|1|1|2|COMPLETED|cpu=1|c1{'|x' * (n < bad)}\n" for n in range(20)]
    Path("a.psv").write_text(HEADER + "".join(rows))
    assert main([*words.split(), "a.psv"]) == status


def test_jobs_of_no_length_count_in_the_peak_use():
    rows = [f"{n}|p|1|5|{end}|COMPLETED|cpu=2|c1\n" for n, end in enumerate([5, 5, 9])]
    Path("a.psv").write_text(HEADER + "".join(rows) + "4|p|1|1|5|COMPLETED|cpu=1|c1")
    assert load_any(Path("a.psv")).workload.hosts[0].attributes == (("slots", 6),)


def test_scontrol_keys_that_change_a_schedule_are_kept_or_named():
    Path("a.psv").write_text(HEADER + "1|high|1|1|2|COMPLETED|cpu=1|c1")
    Path("site").write_text("""\
NodeName=c[1-2] CPUTot=4 RealMemory=9000 MemSpecLimit=1000 State=IDLE+DRAIN
NodeName=c3 CPUTot=4 CoreSpecCount=1 ThreadsPerCore=2 State=IDLE+POWERED_DOWN
PartitionName=high PriorityTier=2 State=DOWN MaxNodes=UNLIMITED PreemptMode=OFF
PartitionName=low PriorityTier=1 State=INACTIVE MaxNodes=2 PreemptMode=REQUEUE
ReservationName=r Nodes=c1 State=INACTIVE
PriorityType            = priority/multifactor
""")
    workload, notes = load_any(Path("a.psv"), scontrol=[Path("site")])
    assert [host.closed for host in workload.hosts] == [False, True, False]
    assert dict(workload.hosts[0].attributes)["mem"] == 8000
    assert workload.hosts[2].attributes == (("slots", 2),)
    assert [queue.closed for queue in workload.queues] == [False, True]
    assert notes[:4] == (
        "left out the preemption by 1 queue (high)",
        "left out 4 settings that can change a schedule"
        " (PriorityType, MaxNodes, PreemptMode, ReservationName)",
        "left 1 node open that is down now, but ran jobs (c1)",
        "left 1 partition open that is down now, but ran jobs (high)",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((CASES / "sacct.json").read_text(), "`sacct --json`, which is not read; run: SLURM_"),
        ("01/02/2027 10:00:00;Q;1.head;queue=work\n", "a PBS accounting log; convert it"),
        (
            "# Version: 8\nall.q:n1:staff:ann:j:7:sge:0:1700000000:1700000001:1700000009:0:0:8\n",
            "Grid Engine's accounting; convert it",
        ),
        ("=" * 62 + "\nqname        all.q\n", "Grid Engine's accounting; convert it"),
        ("JOBID   USER    STAT  QUEUE\n1 ann RUN normal\n", "give LSF's lsb.acct"),
        ("HOST_NAME STATUS JL/U MAX\na ok - 4\n", "give it with --lsf"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_the_next_step(capsys, text, message):
    Path("log").write_text(text)
    assert main(["run", "log"]) == 2
    assert message in capsys.readouterr().err
