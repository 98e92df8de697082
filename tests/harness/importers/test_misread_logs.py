"""Logs whose facts are easily changed on the way in."""

import csv
from pathlib import Path

import pytest

from harness.cli import main
from harness.importers.loading import Source
from tests.running import audited, replayed
from xce.model.decisions import Preemption
from xce.model.jobs import job_id
from xce.model.resources import Queue

CASES = Path(__file__).parents[2] / "fixtures/imports"
RUN = CASES.parent / "slurm-run"
HEADER = "JobID|Partition|Submit|Start|End|State|AllocTRES|NodeList\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_span_that_we_made_up_gives_way_to_the_log(capsys):
    times = "2024-01-01T00:00:00|2024-01-01T00:00:00|2024-01-01T00:01:00"
    Path("j.psv").write_text(f"{HEADER}1|p|{times}|COMPLETED|cpu=10,node=4|c[1-4]\n")
    assert main(["import", "j.psv", "-o", "out.replay"]) == 0
    assert "modified the span of 1 job" in capsys.readouterr().err
    assert audited() == (None, 1)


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
        ("requeue-short", ["1 1000 1010 c2:4"], "a finish event ends the last attempt"),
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
    finding, dispatches = audited()
    assert (finding, bool(dispatches)) == (None, True)


def test_a_throttled_array_runs_one_element_at_a_time():
    header, row = (CASES / "throttle.psv").read_text().splitlines()
    Path("a.psv").write_text(f"{header}|Timelimit\n{row}|00:01:00\n")
    assert main(["run", "a.psv", *source("throttle")[1:], "--jobs-csv", "j.csv"]) == 0
    assert schedule() == [f"5[{n}] {60 * n - 60} {60 * n} c1:1" for n in range(1, 5)]
    assert main(["run", *source("throttle"), "--jobs-csv", "j.csv"]) == 0
    assert schedule() == ["5[1] 0  c1:1", "5[2]", "5[3]", "5[4]"]


def test_what_lsf_selects_by_starts_every_job():
    assert main(["run", str(CASES / "lsf-select.toml"), "--jobs-csv", "j.csv"]) == 0
    assert schedule() == [f"{n} 0 10 n1:1" for n in range(1, 6)]


def slurm(rows, site="NodeName=c[1-2] CPUTot=4"):
    """Our schedule for these rows, and their recording, which must pass the audits."""
    Path("a.psv").write_text(HEADER.replace("\n", "|Timelimit\n") + "\n".join(rows))
    Path("site").write_text(site)
    assert main(["import", "a.psv", "--scontrol", "site", "-o", "out.replay"]) == 0
    finding, dispatches = audited()
    assert (finding, bool(dispatches)) == (None, True)
    assert main(["import", "a.psv", "--scontrol", "site", "-o", "out.toml"]) == 0
    assert main(["run", "out.toml", "--jobs-csv", "j.csv"]) == 0
    return schedule(), replayed(Path("out.replay").read_bytes())


def test_the_throttle_of_the_pending_row_holds_for_elements_that_differ():
    rows = [
        "5_1|p|1|1|11|COMPLETED|cpu=1|c1|01:00",
        "5_2|p|1|1|31|COMPLETED|cpu=1|c1|01:00",
        "5_3|p|1|11|16|COMPLETED|cpu=1|c1|01:00",
        "5_[4-6%2]|p|1|Unknown|Unknown|PENDING|cpu=1|None assigned|01:00",
    ]
    spans = [tuple(map(int, row.split()[1:3])) for row in slurm(rows)[0]]
    assert spans == [(0, 10), (0, 30), (10, 15), (15, 75), (30, 90), (75, 135)]


def test_a_throttle_that_was_lowered_is_left_out(capsys):
    rows = [f"5_{n}|p|1|1|11|COMPLETED|cpu=1|c1|" for n in (1, 2)]
    slurm([*rows, "5_[3%1]|p|1|Unknown|Unknown|PENDING|cpu=1|None assigned|"])
    assert "left out the throttle of 1 job" in capsys.readouterr().err


def test_a_run_limit_never_cuts_a_logged_run_short():
    rows = [
        "1|p|1|1|70|TIMEOUT|cpu=1|c1|01:00",
        "2|p|1|1|Unknown|RUNNING|cpu=1|c1|01:00",
        "3|p|1|1|Unknown|RUNNING|cpu=1|c1|05:00",
        "4|p|1|1|21|COMPLETED|cpu=1|c1|UNLIMITED",
    ]
    assert [row.split()[2] for row in slurm(rows)[0]] == ["69", "70", "300", "20"]


PARTITIONS = """NodeName=c1 CPUTot=4
PartitionName=high PriorityTier=2 PreemptMode=OFF
PartitionName=low PriorityTier=1 PreemptMode=REQUEUE
"""


@pytest.mark.parametrize("again", [[], ["1|low|12|22|122|COMPLETED|cpu=4|c1|"]])
def test_a_logged_preemption_is_ours_to_decide_and_is_recorded(again):
    rows = ["1|low|1|1|12|PREEMPTED|cpu=4|c1|", "2|high|11|12|22|COMPLETED|cpu=4|c1|", *again]
    ours, rounds = slurm(rows, PARTITIONS)
    assert ours == ["1 20 120 c1:4" if again else "1  11", "2 10 20 c1:4"]
    (stop,) = (each for each in rounds if each.observation.reconstructed)
    assert (stop.recorded.time, stop.observation.decisions[0]) == (
        11,
        (job_id(1), Preemption(None)),
    )
    assert not stop.mismatch


def test_preemption_by_qos_is_named_and_not_taken_for_that_by_partition(capsys):
    slurm(["1|low|1|1|9|COMPLETED|cpu=1|c1|"], PARTITIONS + "PreemptType = preempt/qos")
    assert "preempts" not in Path("out.toml").read_text()
    assert "(PreemptType)" in capsys.readouterr().err


def test_a_failed_node_is_gone_until_its_next_job():
    rows = ["1|p|1|1|11|NODE_FAIL|cpu=4|c1|", "1|p|11|11|41|COMPLETED|cpu=4|c2|"]
    ours, rounds = slurm([*rows, "2|p|13|21|26|COMPLETED|cpu=4|c1|"])
    assert ours == ["1 10 40 c2:4", "2 20 25 c1:4"]
    assert not any(each.mismatch for each in rounds)


@pytest.mark.parametrize("nodes", ["c1", "c[1-2]"])
def test_a_node_that_may_not_have_failed_stays(capsys, nodes):
    slurm([f"1|p|1|1|11|NODE_FAIL|cpu=2|{nodes}|", "2|p|1|1|31|COMPLETED|cpu=1|c1|"])
    assert "removed no host for 1 failure" in capsys.readouterr().err


def test_an_exclusive_partition_makes_its_jobs_exclusive():
    rows = [f"{n}|p|1|1|11|COMPLETED|cpu=1|c{n}|" for n in (1, 2)]
    site = "NodeName=c[1-2] CPUTot=4\nPartitionName=p OverSubscribe=EXCLUSIVE"
    assert slurm(rows, site)[0] == ["1 0 10 c1:1", "2 0 10 c2:1"]


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("2+1|p|1|1|9|COMPLETED|cpu=1|c1|", "1 row of heterogeneous jobs"),
        ("2|p|1|1|9|COMPLETED|cpu=1,bb/datawarp=1G|c1|", "burst buffer of 1 row"),
        ("2|p|1|2|Unknown|SUSPENDED|cpu=4|c1|", "suspended now"),
        ("2|p|1|1|9|REQUEUED|cpu=1|c1|", "miss a job that we start later"),
    ],
)
def test_what_a_row_loses_is_named(capsys, row, note):
    slurm(["1|p|1|1|9|COMPLETED|cpu=1|c1|", row])
    assert note in capsys.readouterr().err


def test_slurm_conf_describes_the_cluster_too():
    Path("a.psv").write_text(HEADER + "1|high|1|1|2|COMPLETED|cpu=1|c1")
    Path("site").write_text("""\
ClusterName=x
Licenses=lic:3,other
preempttype=preempt/partition_prio  # any letter case
PreemptMode=REQUEUE
SchedulerParameters=bf_window=60
Include more.conf
#NodeName=old CPUs=99
NodeName=DEFAULT Sockets=2 CoresPerSocket=3 RealMemory=900
NodeName=c[1-2] \\
    Feature=ssd
NodeName=c3 CPUs=4
DownNodes=c2
NodeSet=fast Feature=ssd
PartitionName=low Nodes=ALL
PartitionName=high Nodes=fast PriorityTier=5
""")
    workload, notes = Source(Path("a.psv"), scontrol=[Path("site")]).load()
    assert [(host.name, dict(host.attributes), host.closed) for host in workload.hosts][1:] == [
        ("c2", {"has_ssd": True, "in_high": True, "mem": 900, "slots": 6}, True),
        ("c3", {"mem": 900, "slots": 4}, False),
    ]
    assert workload.queues == (Queue("high", 5, preempts=("low",)), Queue("low", 1))
    assert workload.shared == (("lic", 3), ("other", 1))
    assert notes[0].endswith("(SchedulerParameters, Include)")


@pytest.mark.parametrize("path", sorted(RUN.glob("*sacct*[XhH]*.psv")), ids=lambda path: path.name)
def test_the_recordings_of_a_real_slurm_pass_the_audits(path):
    site = [word for each in RUN.glob("scontrol_*") for word in ("--scontrol", str(each))]
    assert main(["import", str(path), *site, "-o", "out.replay"]) == 0
    finding, dispatches = audited()
    assert (finding, dispatches > 40) == (None, True)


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
    assert Source(Path("a.psv")).load().workload.hosts[0].attributes == (("slots", 6),)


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
    workload, notes = Source(Path("a.psv"), scontrol=[Path("site")]).load()
    assert [host.closed for host in workload.hosts] == [False, True, False]
    assert dict(workload.hosts[0].attributes)["mem"] == 8000
    assert workload.hosts[2].attributes == (("slots", 2),)
    assert [queue.closed for queue in workload.queues] == [False, True]
    assert workload.queues[0].preempts == ("low",)
    assert notes[:3] == (
        "left out 3 settings that can change a schedule (PriorityType, MaxNodes, ReservationName)",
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
