import csv
import io
import re
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from attrs import evolve

from harness.importers.loading import Source
from harness.importers.log_recording import record_log
from harness.importers.sacct import parse_sacct, read_sacct
from harness.importers.scontrol import Site
from tests.running import frames_of, replayed
from xce.model.errors import InputError
from xce.model.events import Acknowledge, Kill, Requeue
from xce.model.formatting import outcome_text
from xce.model.jobs import job_id, job_label
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound
from xce.model.resources import Host, Queue
from xce.model.resreq import Primary
from xce.workload.notation import parse_hosts
from xce.workload.request_text import request_text
from xce.workload.values import Timed

RUN = Path(__file__).parents[2] / "fixtures/slurm-run"
SCONTROL = sorted(RUN.glob("scontrol_*"))
XDMOD_COLUMNS = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,"
    "elapsed,exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)
HEADER = "JobID|Submit|Start|End|State|AllocTRES|NodeList\n"
T = "2027-01-02T17:00:0"
NODES = "NodeName=n[1-2] CPUTot=4 RealMemory=8000 Gres=gpu:a:1(S:0),gpu:b:1 AvailableFeatures=x,y"


def real(name):
    return Source(RUN / name, scontrol=SCONTROL).load()


def log(text, shown=NODES, **options):
    site = Site()
    if shown:
        site.read(shown.splitlines())
    return parse_sacct(iter(text.splitlines()), site=site, **options)


def recorded(sacct):
    out = io.BytesIO()
    notes = record_log(sacct, out)
    return out.getvalue(), notes


def rounds_in(recording):
    return [frame for frame in frames_of(recording) if isinstance(frame, RecordedRound)]


def starts(recording):
    hosts = [host.name for host in frames_of(recording)[0].hosts]
    return [
        (each.time, job_label(job), outcome_text(plain_outcome(outcome, hosts)))
        for each in rounds_in(recording)
        for job, outcome in each.decisions
    ]


def asked(job):
    return job.spec.tasks, request_text(job.spec.request)


def test_the_real_run_has_its_cluster_and_jobs():
    workload, notes = real("sacct_rich_X_dups.psv")
    assert workload.hosts[1] == Host(
        "n2", (("has_ssd", True), ("has_x86", True), ("mem", 16000), ("slots", 8))
    )
    assert workload.shared == (("lica", 3), ("licb", 2))
    assert workload.queues == (Queue("all", 1), Queue("short", 1))
    assert sum(len(job.spec.ids()) for job in workload.jobs) == 148
    jobs = {job.spec.number: job for job in workload.jobs}
    assert (jobs[6].spec.submit, jobs[6].runtime) == (1, 10)
    assert asked(jobs[6]) == (6, "rusage[licb=1,mem=2G] span[hosts=1]")
    assert asked(jobs[13]) == (6, "select[in_short] rusage[mem=1000] span[ptile=2]")
    assert (jobs[25].spec.array, jobs[25].runtime) == (tuple(range(7)), 8)
    assert (jobs[3].spec.submit, jobs[3].runtime) == (0, 12)
    assert {Timed(6, Requeue(job_id(3))), Timed(6, Kill(job_id(20)))} <= {*workload.events}
    assert "left out 2 columns that can change a schedule (QOS, Priority)" in notes


@pytest.mark.parametrize(
    "names",
    [
        ("sacct_rich_X_dups.psv", "sacct_rich_X_epoch.psv"),
        ("sacct_rich.psv", "sacct_rich_X_trailing.psv"),
    ],
)
def test_spellings_of_the_same_rows_give_the_same_workload_and_recording(names):
    one, other = (real(name).workload for name in names)
    assert one == other
    one, other = (recorded(read_sacct(RUN / name, scontrol=SCONTROL))[0] for name in names)
    assert one == other


def test_without_duplicates_only_the_requeued_jobs_differ():
    one, other = (real(name).workload for name in ("sacct_rich.psv", "sacct_rich_X_dups.psv"))
    assert {job.spec.number for job in {*one.jobs} ^ {*other.jobs}} == {3, 4}


def test_jobs_that_had_ended_during_the_run_are_the_same_afterwards():
    def ended(name):
        jobs = [job for job in real(name).workload.jobs if job.runtime is not None]
        return {job.spec.number: (job.spec.submit, job.spec.user, job.runtime) for job in jobs}

    early, late = ended("mid_sacct_X.psv"), ended("sacct_rich.psv")
    # Until an array has ended, its elements differ, and have their raw ids.
    assert early.keys() - late.keys() == {33, 63, 86}
    assert len(early.items() & late.items()) == len(early) - 3 > 40


def test_fixed_width_lacks_only_the_cells_that_it_cut_and_names_them():
    (fixed, notes), whole = real("sacct_rich_fixed.txt"), real("sacct_rich.psv").workload

    def without_licences(job):
        text = re.sub(r"lic[ab]=\d,", "", request_text(job.spec.request))
        return evolve(job.spec, request=Primary()), text, job.runtime

    assert [*map(without_licences, fixed.jobs)] == [*map(without_licences, whole.jobs)]
    assert fixed.events == whole.events
    assert not any("lic" in asked(job)[1] for job in fixed.jobs)
    assert any(note.startswith("AllocTRES is cut short in 140 rows") for note in notes)


def test_a_file_that_lacks_columns_gets_the_command_that_supplies_them():
    with pytest.raises(InputError, match="no column Submit, Start, End") as caught:
        real("sacct_default.psv")
    columns = caught.value.cause.partition("--format ")[2]
    row = "1|1|ann|a|p|1|1|2|3|00:01|01:00|COMPLETED|cpu=1|cpu=1|n1|x"
    assert starts(recorded(log(row, columns=columns))[0]) == [(1, "1", "DISPATCH n1(slots=1)")]


def test_the_recording_has_slurms_own_starts_and_checks_every_one():
    recording, notes = recorded(read_sacct(RUN / "sacct_rich_X_epoch.psv", scontrol=SCONTROL))
    with (RUN / "sacct_rich_X_epoch.psv").open() as stream:
        rows = list(csv.DictReader(stream, delimiter="|"))
    zero = int(rows[0]["Submit"])
    assert sorted((time, job) for time, job, _ in starts(recording)) == sorted(
        (int(row["Start"]) - zero, re.sub(r"_(\d+)", r"[\1]", row["JobID"]))
        for row in rows
        if row["NodeList"] != "None assigned"
    )
    assert (23, "13", "DISPATCH n[4-6](mem=1000,slots=2)") in starts(recording)
    assert not any("overfilled" in note for note in notes)
    rounds = rounds_in(recording)
    for before, after in pairwise(rounds):
        acknowledged = [event.job for event in after.events if isinstance(event, Acknowledge)]
        assert acknowledged == [job for job, _ in before.decisions]
    again = replayed(recording)
    assert not any(each.observation.reconstructed or each.observation.errors for each in again)
    assert any(each.mismatch for each in again)


def test_verification_finds_exactly_where_the_policies_differ():
    rows = "1|0|0|5|COMPLETED|cpu=4|n1\n2|0|0|9|COMPLETED|cpu=3|n2\n3|1|5|8|COMPLETED|cpu=1|n1\n"

    def differing(rows):
        again = replayed(recorded(log(HEADER + rows))[0])
        return [each.mismatch.time for each in again if each.mismatch]

    assert differing(rows) == [1]
    assert differing(rows.replace("cpu=3", "cpu=4")) == []


def _separated(separator, **options):
    def change(lines):
        out = io.StringIO()
        csv.writer(out, delimiter=separator, **options).writerows(x.split("|") for x in lines)
        return out.getvalue()

    return change


SAVED = {
    "windows": lambda lines: "\ufeff" + "\r\n".join(lines),
    "tabs": _separated("\t"),
    "commas": _separated(","),
    "semicolons": _separated(";", quoting=csv.QUOTE_ALL),
    "blank lines": lambda lines: "\n \n" + "\n\n||\n".join(lines),
    "unsorted": lambda lines: "\n".join([lines[0], *reversed(lines[1:])]),
    "columns": lambda lines: "\n".join("|".join(line.split("|")[::-1]) for line in lines),
    "title": lambda lines: "\n".join(["$ sacct -P -o JobID,User", "", *lines]),
    "case": lambda lines: "\n".join([lines[0].upper(), *lines[1:]]),
    "spacing": lambda lines: "\n".join(lines).replace("|", " | "),
    "web page": lambda lines: "\n".join(lines).replace(" ", "\N{NO-BREAK SPACE}"),
    "dates": lambda lines: "\n".join(lines).replace("2027-01-02T", "2027/01/02 "),
    "zones": lambda lines: re.sub(r"T17(:\d\d:\d\d)", r"T19\1+02:00", "\n".join(lines)),
    "joined dumps": lambda lines: "\n".join(lines[:100] + lines[:1] + lines[50:]),
}


@pytest.mark.parametrize("how", SAVED)
def test_how_it_was_saved_does_not_matter(tmp_path, how):
    clean = RUN / "sacct_rich_X_dups.psv"
    (tmp_path / "log.txt").write_bytes(SAVED[how](clean.read_text().splitlines()).encode())
    assert Source(tmp_path / "log.txt").load().workload == Source(clean).load().workload


def test_fixed_width_saved_on_windows_with_tabs(tmp_path):
    text = (RUN / "sacct_rich_fixed.txt").read_text()
    tabbed = re.sub(r"(?m)^(.{1,6}?) +(?<=^.{8})", "\\1\t", text).replace(" \n", "\r\n")
    assert "\t" in tabbed
    (tmp_path / "log.txt").write_bytes(tabbed.encode("utf-8-sig"))
    assert Source(tmp_path / "log.txt").load() == Source(RUN / "sacct_rich_fixed.txt").load()


def test_other_sites_files(shared_dir):
    workload, notes = Source(shared_dir / "logs/ubhpc-dump2101.sacct").load()
    assert len(workload.jobs) == 12
    assert asked(workload.jobs[0]) == (12, "rusage[mem=33600] span[hosts=1]")
    assert "skipped 1 line whose cells do not match the 107 columns (line 16)" in notes

    headerless = shared_dir / "logs/xdmod-arrays.sacct"
    with pytest.raises(InputError, match="--columns"):
        Source(headerless).load()
    workload, _ = Source(headerless, columns=XDMOD_COLUMNS).load()
    [job] = workload.jobs
    assert job.spec.array == (1, 2, 3, 5, 9, 10, 11, 13, 16, 17, 18, 19, 20, 91, 100, 101, 102)
    assert asked(job) == (256, "rusage[mem=24000] span[ptile=8]")
    assert [dict(host.attributes)["slots"] for host in workload.hosts] == [17 * 8] * 32


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("2|1|2800Mc||", (2, "rusage[mem=5600] span[hosts=1]")),
        ("4|2|1Gn||", (4, "rusage[mem=1G] span[ptile=2]")),
        ("4|2|1G||", (4, "rusage[mem=512] span[ptile=2]")),
        ("4||1G||", (4, "rusage[mem=1G/job] span[block=1]")),
        ("1.50K|1K|1.50P||", (1536, "rusage[mem=1536G] span[ptile=2]")),
        ("1|1||gres/gpu:a=1,gres/gpu:b=1,gres/gpumem=5G|", (1, "rusage[gpu=2,gpu_a=1,gpu_b=1]")),
        ("1|1||license/a@db=2|", (1, "rusage[a_db=2]")),
        ("1|1|||x&(x|y)", (1, "select[has_x && (has_x || has_y)]")),
        ("1|1|||x|y&x", (1, "")),
    ],
)
def test_a_jobs_demand_becomes_a_request(cells, expected):
    text = (
        f"JobID|Submit|Start|End|NCPUS|NNodes|ReqMem|ReqTRES|Constraints\n1|{T}0|{T}0|{T}1|{cells}"
    )
    assert [*map(asked, log(text).loaded().workload.jobs)] == [expected]


def test_separators_and_newlines_in_a_job_name():
    text = f"""\
JobID|JobName|Submit|Start|End|NCPUS|State
1|a|b|{T}0|{T}0|{T}5|2|FAILED
2|a
b|{T}1|{T}1|{T}3|4|FAILED"""
    jobs = log(text).loaded().workload.jobs
    assert [(job.spec.tasks, job.runtime) for job in jobs] == [(2, 5), (4, 2)]


def test_what_cannot_be_represented_is_counted_and_named():
    workload, notes = log(
        HEADER
        + """\
1|10|10|15|COMPLETED|cpu=3,gres/fpga=1|n[1-2]
1.0|10|10|15|COMPLETED|cpu=1|n1
1|20|20|25|COMPLETED|cpu=1|n1
2|20|10|25|COMPLETED|cpu=1|n1
3|20|20|Unknown|RUNNING|cpu=1,license/l=2|n1
4|20|20|21|FAILED||n1
5|20"""
    ).loaded()
    assert [(job.spec.number, job.runtime) for job in workload.jobs] == [(1, 5), (3, None), (4, 5)]
    assert notes == (
        "gave no runtime to 1 job that had not ended: each runs for ever (3)",
        "left out the gres/fpga of 1 job: no host has any (1)",
        "renumbered 1 job, as an array's elements differ or an id was reused (1 is 4)",
        "skipped 1 job step",
        "skipped 1 line whose cells do not match the 7 columns (line 8)",
        "skipped 1 row whose times run backwards (line 5)",
        "skipped 1 row with no CPU count (line 7)",
        "the CPUs of 1 job do not divide among its nodes; ptile is rounded up (1)",
        "took the peak use as the total of 1 licence, for want of `scontrol show lic` (l)",
        "could not read 3 of 6 rows",
        "time 0 is 1970-01-01T00:00:10",
    )


def test_the_cluster_is_the_peak_use_unless_it_is_given():
    text = (
        HEADER + "1|0|0|5|FAILED|cpu=4|c[9-10]\n2|0|4|6|FAILED|cpu=1|c10\n3|0|5|6|FAILED|cpu=1|c9"
    )
    hosts = log(text, shown="").loaded().workload.hosts
    assert hosts == (Host("c9", (("slots", 2),)), Host("c10", (("slots", 3),)))
    recording, notes = recorded(log(text, shown="", hosts=parse_hosts("2x8")))
    assert starts(recording)[1] == (4, "2", "DISPATCH n2(slots=1)")
    assert "renamed 2 nodes to fit --hosts (c9 is n1, c10 is n2)" in notes


def test_a_node_list_that_is_cut_short_is_never_guessed():
    recording, notes = recorded(
        log("""\
JobID Submit Start End NCPUS NodeList
----- ------ ----- --- ----- --------
1          0     0   5     2 n[1,2,3+""")
    )
    assert starts(recording) == []
    assert replayed(recording)[0].observation.usage is None
    assert "NodeList is cut short in 1 row, and was not read there (line 3)" in notes


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1|01/02/2027 10:00|1|2|FAILED|cpu=1|n1", "line 2: Submit: expected a time such as"),
        ("1|1.79891E+09|1|2|FAILED|cpu=1|n1", "line 2: Submit: expected a time such as"),
        ("1|1|1|2|FAILED|cpu=1.01K|n1", "line 2: AllocTRES: .*--noconvert"),
        ("1|1|1|2|FAILED|cpu=1|no node", "line 2: NodeList: expected nodes"),
        ("JobID|Submit|End|Start|State|AllocTRES|NodeList", "line 2: this header has other"),
        ("", "there is no job in this log"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(row, message):
    with pytest.raises(InputError, match=message):
        log(HEADER + row)


def test_bad_scontrol_output_is_refused_with_its_place():
    with pytest.raises(InputError, match="line 2: node 'b' has no CPUTot"):
        Site().read(["NodeName=a CPUTot=1", "NodeName=b"])
    with pytest.raises(InputError, match="either --hosts or"):
        log(HEADER + "1|1|1|2|FAILED|cpu=1|n1", hosts=parse_hosts("1x1"))


def tangled_row(random):
    job = random.choice(["1", "2", "1_0", "1_1", "1_[0-2]", "2_[1,3]", "1+1"])
    times = [*map(str, sorted(random.choices(range(6), k=3)))]
    known = random.choice([1, 2, 3, 3, 3])
    state = random.choice(["COMPLETED", "REQUEUED", "PREEMPTED", "PENDING", "CANCELLED by 0", ""])
    tres = random.choice(["cpu=1", "cpu=3,mem=1G", "cpu=9,license/l=1"])
    nodes = random.choice(["n1", "n[1-2]", "n3", "None assigned", ""])
    cells = [job, *times[:known], *["Unknown"] * (3 - known), state, tres, nodes]
    return "|".join([*cells, random.choice(["", "1", "3", "4"])])


def test_tangled_histories_import_whatever_the_order_of_their_rows():
    random = Random(1)
    for _ in range(100):
        rows = [tangled_row(random) for _ in range(random.randint(1, 7))]
        one, other = (
            HEADER.replace("\n", "|JobIDRaw\n") + "\n".join(each) for each in (rows, rows[::-1])
        )
        assert log(one).loaded().workload == log(other).loaded().workload, one
        recording, _ = recorded(log(one))
        assert recording == recorded(log(other))[0], one
        assert not any(each.observation.errors for each in replayed(recording)), one


def test_a_dump_of_several_clusters_says_so():
    rows = [f"Cluster|{HEADER}", "east|1|1|1|2||cpu=1|n1\n", "west|2|1|1|2||cpu=1|n1\n"]
    assert "clusters" not in " ".join(log("".join(rows[:2])).loaded().notes)
    (note,) = (note for note in log("".join(rows)).loaded().notes if "2 clusters" in note)
    assert note.endswith("(east, west)")
