import gzip
import re
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from benchmarks.lsf_import import job_finish, record, synthetic_log
from harness.cli import main
from harness.importers.loading import Source
from tests.running import audited, frames_of
from xce.model.checks import MAX_LINE
from xce.model.decisions import Preemption
from xce.model.errors import InputError
from xce.model.events import Finish, Kill, Requeue
from xce.model.jobs import JobSpec, job_id, number_of
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound
from xce.model.resources import Host, Limit, Queue
from xce.workload.notes import cuts_in
from xce.workload.request_text import parse_request, request_text
from xce.workload.values import Timed

T = 1_700_000_000
BHOSTS = """\
$ bhosts -w
HOST_NAME          STATUS          JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV
a                  closed_Full     -      8      8      8      0      0      0
b                  ok              -      -      0      0      0      0      0
c                  closed_Adm      2      4      0      0      0      0      0
"""
LSHOSTS = """\
HOST_NAME      type    model  cpuf ncpus maxmem maxswp server RESOURCES
a.example.org X86_64   Gold  12.5    16  30.5G      -    Yes (mg ssd)
b.example.org X86_64   Gold  12.5     4  7807M   1.9G    Yes ()
login         X86_64   Gold  12.5     -      -      -     No ()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, *site, **options):
    Path("log").write_bytes(text.encode() if isinstance(text, str) else text)
    paths = [Path(f"site{n}") for n in range(len(site))]
    for path, described in zip(paths, site, strict=True):
        path.write_text(described)
    return Source(Path("log"), lsf=paths, **options).load()


def one_job(*args, **fields):
    return job_finish(1, T, T + 1, T + 11, *args, **fields)


def job_new(job, time, name="", slots=1):
    before = ["JOB_NEW", "10.1", time, job, 0, 0, slots, time, 0, 0, 0, 0, 0, "ann", *[-1] * 11]
    after = ["", "", name, "cmd", 1, "from", "to", 0, "", "default", slots, *[""] * 5, 0, 0]
    return record(*before, "", 1.0, 2, "normal", *[""] * 9, [], *after)


def job_start(job, time, hosts=("a",), index=0):
    return record("JOB_START", "10.1", time, job, 4, 0, 0, 1.0, [*hosts], "", "", 0, "", index, "")


def job_status(job, time, state, index=0):
    return record("JOB_STATUS", "10.1", time, job, state, 0, 0, 0.0, 0, 0, 0, index, 0)


def recorded_jobs(path):
    """The submit time, size, start, hosts and end of each job."""
    frames = frames_of(path.read_bytes())
    names, jobs = [host.name for host in frames[0].hosts], {}
    for each in (frame for frame in frames if isinstance(frame, RecordedRound)):
        for event in each.events:
            if isinstance(event, JobSpec):
                jobs[event.number] = [event.submit, event.tasks]
            elif isinstance(event, Finish):
                jobs[number_of(event.job)].append(each.time)
        for job, outcome in each.decisions:
            hosts = plain_outcome(outcome, names).hosts
            jobs[number_of(job)] += each.time, {name: hosts[name]["slots"] for name in hosts}
    return jobs


@pytest.mark.parametrize(("name", "count"), [("lsb.acct.gz", 82), ("lsb.events.gz", 87)])
def test_the_real_logs_give_what_an_independent_reading_does(shared_dir, name, count):
    folder = shared_dir / "logs/lsf"
    pattern = r'"JOB_FINISH" \S+ (\d+) (\d+) \d+ \d+ (\d+) (\d+) \d+ \d+ (\d+) .*?"\d+\.\d+" 0 \d+ '
    text = gzip.decompress((folder / "lsb.acct.gz").read_bytes()).decode()
    expected, zero = {}, 1643910037
    for *numbers, hosts in re.findall(pattern + r'((?:"[^"]+" )+)', text):
        end, job, size, submit, start = map(int, numbers)
        used = Counter(hosts.replace('"', "").split())
        expected[job] = [submit - zero, size, start - zero, used, end - zero]
    assert sum(job[4] - job[2] for job in expected.values()) == 5937
    assert main(["import", str(folder / name), "-o", "out.replay"]) == 0
    found = recorded_jobs(Path("out.replay"))
    # The events go on for five jobs after the accounting ends.
    assert (len(expected), len(found)) == (82, count)
    assert {job: found[job] for job in expected} == expected
    assert audited() == (None, count)
    jobs = {job.spec.number: job for job in Source(folder / name).load().workload.jobs}
    assert all(jobs[job].runtime == each[4] - each[2] for job, each in expected.items())


def test_a_recording_on_the_peak_use_passes_the_audits():
    compound = "1*{rusage[mem=9,lic=2]} + 4*{rusage[mem=3/task] span[ptile=2]}"
    lines = [*synthetic_log(200), job_finish(999, T, T, T, ["3*a", "b", "b"], compound)]
    Path("log").write_text("".join(lines))
    for more in [], ["--rusage-per-task"]:
        assert main(["import", "log", "-o", "out.replay", *more]) == 0
        assert audited() == (None, 201)
    assert recorded_jobs(Path("out.replay"))[999] == [0, 5, 0, {"a": 3, "b": 2}, 0]


@pytest.mark.parametrize(
    "fields",
    [
        {"effective": "rusage[mem=5.00] order[r15s:pg]"},
        {"effective": "rusage[mem=5]", "host_usage": (1, "a", 1, 2, 3.0, 4.0), "version": "9.13"},
        {"effective": "rusage[mem=5]", "host_usage": (2, *("a", 1, 2, 3, 4, 0) * 2)},
        {"request": "rusage[mem=5]", "version": "7.06"},
    ],
)
def test_versions_differ_only_in_their_tails(fields):
    workload, notes = load(one_job(**fields))
    assert request_text(workload.jobs[0].spec.request) == "rusage[mem=5]"
    assert not any("cut" in note for note in notes)


@pytest.mark.parametrize(
    ("text", "options", "expected", "left_out"),
    [
        ("select[(ssd) && (type == local)] order[ut]", {}, "select[ssd]", "(order)"),
        ("select[r15s<1 && maxmem>2]", {"mem_unit": "GB"}, "select[mem>2048]", "select on r15s"),
        ("rusage[mem=6291456.00:duration=5m]", {"mem_unit": "KB"}, "rusage[mem=6G]", "(duration)"),
        ("rusage[mem=1G,tmp=4]", {"mem_unit": "KB"}, "rusage[mem=1G]", "(rusage of tmp)"),
        ("rusage[mem=2,l=1/job]", {"rusage_per_task": True}, "rusage[l=1/job,mem=2/task]", ""),
        ("rusage[l=0.5||k=1] affinity[core(1)*1]", {}, "rusage[l=1]", "'||' in rusage, fractions"),
        ("span[ptile='!'] cu[type=rack]", {}, "", "(span[ptile='!'], cu)"),
        ("span[block=4]", {}, "", "a shape that the job's slots do not have"),
        ("select[((", {}, "", "an unreadable request"),
    ],
)
def test_what_a_request_loses_is_named(text, options, expected, left_out):
    workload, notes = load(one_job(effective=text), BHOSTS, LSHOSTS, **options)
    assert request_text(workload.jobs[0].spec.request) == expected
    assert left_out in "\n".join(notes)


def test_a_workload_is_still_refused_what_a_log_may_have():
    Path("w.toml").write_text('jobs = [{ id = 1, resreq = "order[ut]" }]')
    with pytest.raises(InputError, match=r"order\[...\] is not supported"):
        Source(Path("w.toml")).load()


def test_the_import_says_what_it_assumed_and_when_that_cannot_be_right():
    log = one_job(effective="rusage[mem=6291456]")
    notes = "\n".join(load(log, BHOSTS, LSHOSTS).notes)
    assert "assumed that sizes are in MB" in notes
    assert "assumed that rusage is for each host" in notes
    assert "WARNING: 100% of the jobs could never start" in notes
    notes = "\n".join(load(log, BHOSTS, LSHOSTS, mem_unit="KB").notes)
    assert "took sizes to be in KB" in notes
    assert "WARNING" not in notes


def test_the_hosts_are_those_of_bhosts_with_the_facts_of_lshosts():
    workload, _ = load(one_job(["a.example.org"], asked=["a.example.org"]), BHOSTS + LSHOSTS)
    facts = {"cpuf": 12.5, "model": "Gold", "type": "X86_64"}
    assert [(host.name, dict(host.attributes), host.closed) for host in workload.hosts] == [
        ("a", {**facts, "slots": 8, "mem": 31232, "mg": True, "ssd": True}, False),
        ("b", {**facts, "slots": 4, "mem": 7807, "swp": 1946}, False),
        ("c", {"slots": 4}, True),
    ]
    assert workload.limits == (
        Limit("JL/U c", (("slots", 2),), per_user=("all",), per_host=("c",)),
    )
    assert "hname" in request_text(workload.jobs[0].spec.request)


def test_limits_and_queues():
    resources = """\
Begin Limit  # both layouts
NAME = fair
PER_USER = all \\
  ~root
MEM = 2
RESOURCE = [lic,4] [gpu,2]
End Limit
Begin Limit
NAME  QUEUES      HOSTS  JOBS  SWP
pair  (high low)  -      3     ()
pool  -           (a b)  1     -
part  -           a      -     10%
End Limit
Begin ReservationUsage
RESOURCE METHOD
mem      PER_TASK
End ReservationUsage
"""
    queues = """\
Begin Queue
QUEUE_NAME = high
PRIORITY = 50
PREEMPTION = PREEMPTIVE[low+1]
FAIRSHARE = USER_SHARES[[default, 1]]
End Queue
Begin Queue
QUEUE_NAME = low
QJOB_LIMIT = 6
End Queue
"""
    workload, notes = load(one_job(effective="rusage[mem=1]"), resources, queues, mem_unit="GB")
    assert workload.queues == (Queue("high", 50, preempts=("low",)), Queue("low", 1))
    assert workload.limits == (
        Limit("fair", (("gpu", 2), ("lic", 4), ("mem", 2048)), per_user=("all", "~root")),
        Limit("pair", (("jobs", 3),), queues=("high", "low")),
        Limit("QJOB_LIMIT low", (("slots", 6),), queues=("low",)),
    )
    assert request_text(workload.jobs[0].spec.request) == "rusage[mem=1G/task]"
    assert {
        "left out 1 limit with HOSTS (pool)",
        "left out the SWP as a percentage of 1 limit (part)",
        "left out 1 setting of queues (FAIRSHARE)",
        "a job that we preempt starts afresh, where LSF would resume it",
    } <= {*notes}


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ("hello", "site0: expected the output of `bhosts -w`"),
        ("\nBegin Limit\nSLOTS = 1", "line 2: Begin Limit has no End Limit"),
        ("Begin Limit\nNAME SLOTS\nx\nEnd Limit", "line 3: expected a cell for each of 2 keys"),
        ("Begin Queue\nQUEUE_NAME=q\nPRIORITY=x\nEnd Queue", "PRIORITY: expected a whole number"),
        (BHOSTS + "d ok", "line 6: expected a cell for each of 9 columns"),
    ],
)
def test_a_bad_description_is_refused_with_its_place(site, message):
    with pytest.raises(InputError, match=message):
        load(one_job(), site)


def imported_and_audited(*options):
    assert main(["import", "log", "-o", "out.replay", *options]) == 0
    return audited()


def test_limits_exclusivity_and_dependencies_become_fields():
    lines = [
        job_finish(1, T, T, T + 5),
        job_finish(1, T + 6, T + 6, T + 9),  # a reused id, which becomes 8
        *(job_finish(2, T, T + 9 * n, T + 10 * n, name="x[1-2]%1", index=n) for n in (1, 2)),
        job_finish(3, T + 7, T + 30, T + 99, options=0x40, run_limit=60, dependency="done(1) && 2"),
        job_finish(4, T + 1, T + 5, T + 6, run_limit=60, dependency="ended(1) && done(77)"),
        job_finish(5, T, T, T + 2, ["b"], dependency="done(1)", options=0x40),
        job_finish(6, T, T + 1, T + 2, ["b"], dependency='exit("x")'),
        job_finish(7, T, 0, T + 2, [], dependency="7"),
    ]
    workload, notes = load("".join(lines))
    fields = {
        j.spec.number: (j.spec.run_limit, j.spec.exclusive, j.spec.after) for j in workload.jobs
    }
    assert {number: each for number, each in fields.items() if any(each)} == {
        3: (69, True, (2, 8, 9)),
        4: (60, False, (1,)),
        5: (None, True, ()),
        9: (None, False, (2,)),
    }
    assert {
        "left out a dependency of 1 job that started before it was met (5)",
        "left out a dependency of 2 jobs on a job that is not in the log (4, 7)",
        "left out the hold, dependency or begin time of 1 job (6)",
        "raised the run limit of 1 job to the length of its run (3)",
    } <= {*notes}
    assert imported_and_audited() == (None, 8)


def test_a_start_beside_suspended_victims_is_no_overcommit():
    load(job_finish(1, T, T, T + 50, ["8*a"]) + job_finish(2, T, T + 5, T + 9, queue="high"))
    Path("hosts").write_text(BHOSTS)
    assert imported_and_audited("--lsf", "hosts")[0]
    queues = ("normal", ""), ("high", "PRIORITY=9\nPREEMPTION=PREEMPTIVE\n")
    text = "".join(f"Begin Queue\nQUEUE_NAME={name}\n{keys}End Queue\n" for name, keys in queues)
    Path("hosts").write_text(BHOSTS + text)
    assert not imported_and_audited("--lsf", "hosts")[0]


@pytest.mark.parametrize(
    ("request_", "hosts", "site"),
    [
        ("{select[ssd] rusage[mem=9]} || {rusage[mem=5,k=1]}", ["b", "b"], BHOSTS + LSHOSTS),
        ("{rusage[mem=9000]} || {rusage[mem=5,k=1]}", ["b", "b"], BHOSTS + LSHOSTS),
        ("{rusage[mem=9] span[hosts=1]} || {rusage[mem=5,k=1] span[ptile=1]}", ["a", "b"], ""),
        ("{rusage[l=9] span[ptile=1]} || {1*{rusage[mem=5]} + 1*{rusage[k=1]}}", ["b", "b"], ""),
    ],
)
def test_an_alternative_holds_the_choice_that_its_hosts_bear_out(request_, hosts, site):
    load(one_job(hosts, request_, slots=2), *filter(None, [site]))
    assert not imported_and_audited(*["--lsf", "site0"] * bool(site))[0]
    ((_, allocation),) = frames_of(Path("out.replay").read_bytes())[2].decisions
    assert (allocation.shares[0].resources, allocation.shared) == ((("mem", 5),), (("k", 1),))


def test_a_job_that_preemption_ended_is_recorded_as_a_victim():
    load(one_job(reason=1))
    assert not imported_and_audited()[0]
    assert frames_of(Path("out.replay").read_bytes())[-1].decisions == [
        (job_id(1), Preemption(None))
    ]


@pytest.mark.parametrize(
    ("select", "kept", "total"),
    [
        ("defined(lic) && lic>2", "select[defined(lic) && lic>2] ", 3),
        ("lic==0", "", 1),
        ("type==any || lic2", "", 1),
    ],
)
def test_a_select_on_a_shared_resource_is_kept_if_it_asks_for_enough(select, kept, total):
    workload, _ = load(one_job(effective=f"select[{select}] rusage[lic=1]"))
    assert workload.jobs[0].spec.request == parse_request(f"{kept}rusage[lic=1]")
    assert workload.shared == (("lic", total),)


def test_a_start_that_is_cut_in_its_request_is_named():
    start = job_start(1, T).rstrip() + ' 0 0 "select[type == any] rusage[mem=1] '
    assert any("cut before" in note for note in load(job_new(1, T) + start).notes)


def test_megabytes_of_zeros_lose_no_record():
    text = "".join([*LINES[:5], "\0" * (2 * MAX_LINE - 100), *LINES[5:]])
    workload, notes = load(text)
    assert workload == load("".join(LINES)).workload
    assert "skipped 1 record as damaged or cut short (line 6)" in notes


def test_events_give_arrays_requeues_and_cancellations():
    lines = [job_new(1, T, "x[1-2]"), job_new(2, T), job_new(3, T + 1, slots=2)]
    lines += [job_start(1, T + 1, index=1), job_start(1, T + 2, index=2), job_start(2, T + 2)]
    lines += [job_status(3, T + 3, 1), job_status(2, T + 4, 1), job_status(3, T + 5, 32)]
    lines += [job_status(1, T + 6, 64, 1), job_status(1, T + 7, 32, 2), job_start(2, T + 8)]
    lines += [job_status(1, T + 9, 192, 1), job_status(2, T + 18, 64), job_status(9, T + 18, 64)]
    lines += [record("HOST_CTRL", "10.1", T + 19, 2, "a", 0, "root", "")]
    workload, notes = load("#80  \n" + "".join(lines))
    assert [(job.spec.array, job.spec.tasks, job.runtime) for job in workload.jobs] == [
        ((1, 2), 1, 5),
        ((), 1, 10),
        ((), 2, None),
    ]
    assert workload.events == (Timed(4, Requeue(job_id(2))), Timed(5, Kill(job_id(3))))
    assert workload.hosts == (Host("a", (("slots", 3),)),)
    assert "skipped 1 record of types that are not read (HOST_CTRL)" in notes
    assert "skipped 1 record about a job whose JOB_NEW is not in the log (line 16)" in notes
    # A new file repeats the records of the jobs that had not ended when the old one was closed.
    assert load("".join(lines[:9] + lines)).workload == workload


def test_accounting_repeats_an_id_for_a_requeue_and_reuses_it():
    lines = [one_job(), job_finish(1, T, T + 20, T + 50), job_finish(1, T + 90, 0, T + 95, [])]
    workload, _ = load("".join(lines))
    assert [(job.spec.number, job.runtime) for job in workload.jobs] == [(1, 30), (2, None)]
    assert workload.events == (Timed(11, Requeue(job_id(1))), Timed(95, Kill(job_id(2))))
    assert load("".join(lines[::-1] * 2)).workload == workload


LINES = [*synthetic_log(12)]
SAVED = {
    "windows": "".join(LINES).replace("\n", "\r\n").encode("utf-8-sig"),
    "blank lines": "\n  " + " \n\n  ".join(LINES).rstrip(),
    "latin": "".join(LINES).replace("echo", "écho").encode("latin-1"),
    "gzip": gzip.compress("".join(LINES).encode()),
    "joined": "\ufeff".join(LINES[4:] + LINES[:6]),
}


@pytest.mark.parametrize("how", SAVED)
def test_how_it_was_saved_does_not_matter(how):
    assert load(SAVED[how]) == load("".join(LINES))


def test_a_cut_record_is_named_by_its_line_and_loses_nothing_else():
    options = {"hosts": "4x32"}
    whole, others = load("".join(LINES), **options).workload.jobs, LINES[:5] + LINES[6:]
    random = Random(1)
    for length in random.sample(range(1, len(LINES[5])), 60):
        ending = random.choice(["\n", "", "\0" * 9 + "\n"])
        text = "".join([*others[:5], LINES[5][:length], ending, *others[5:]])
        workload, notes = load(text, **options)
        assert {*whole} - {*workload.jobs} <= {whole[5]}
        assert workload.jobs == whole or any("cut" in n and "(line 6)" in n for n in notes)
        assert not cuts_in(notes)


def test_a_cut_gzip_file_gives_its_whole_records_and_is_inconclusive(capsys):
    Path("log").write_bytes(gzip.compress("".join(synthetic_log(300)).encode())[:-500])
    assert main(["import", "log", "-o", "out.toml"]) == 3
    out, err = capsys.readouterr()
    assert re.search(r"after line (2\d\d)", err)[1] in out


def test_a_folder_stands_for_its_lsf_logs(capsys):
    for name in "lsb.acct.1", "lsb.events.lock":
        Path(name).write_text(LINES[0])
    assert main(["check", ".", "--property", "equivalence"]) == 0
    out, err = capsys.readouterr()
    assert "lsb.acct.1" in out
    assert "lsb.events.lock" in err


def test_check_and_shrink_read_a_log_with_its_options(capsys):
    load("".join(LINES[:3]))
    assert main(["check", "log", "--mem-unit", "kb", "--property", "equivalence"]) == 0
    assert "took sizes to be in KB" in capsys.readouterr().out
    words = "shrink log --mem-unit KB --fault sim-skips-accounting -o small.toml"
    assert main(words.split()) == 1
    assert len(Source(Path("small.toml")).load().workload.jobs) <= 2
    assert main(["run", "small.toml", "--mem-unit", "KB"]) == 2
