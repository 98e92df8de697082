import gzip
import subprocess
import sys

import pytest
from attrs import evolve

from harness.commands.run_command import schedule_of
from harness.importers.loading import Source
from xce.model.errors import InputError
from xce.model.jobs import JobSpec
from xce.model.resources import Queue
from xce.workload.notation import parse_hosts
from xce.workload.request_text import parse_request
from xce.workload.values import Job

LOG = """\
; Computer: Übung
; MaxNodes: 2
; MaxProcs: 5
1  0 5 10    2 -1 -1  3 20 -1 1  7  4 -1  1 -1 -1 -1
2 30 0  0    1 -1 -1 -1 20 64 0 -1 -1 -1 -1 -1  1 -1
3 20 0  9.25 1 .5 -1  0 20 -1 1  7  4 -1  0 -1 -1 -1 ; rounded
4 40 0 -1    1 -1 -1  1 20 -1 5  7  4 -1  1 -1 -1 -1
5 40 0 10   -1 -1 -1 -1 20 -1 5  7  4 -1  1 -1 -1 -1
1  0 5  4    2 -1 -1  3 20 -1 2  7  4 -1  1 -1 -1 -1
"""


@pytest.fixture
def load(tmp_path):
    def load(data, name="log.swf", hosts=None):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return Source(tmp_path / name, hosts).load()

    return load


def test_rows_become_jobs_and_the_rest_is_counted(load):
    workload, notes = load(LOG)
    request = parse_request("span[block=1]")
    assert workload.jobs == (
        Job(JobSpec(1, 0, 3, request, "u7", "q1", "g4"), 10),
        Job(JobSpec(2, 30, 1, request), 0),
        Job(JobSpec(3, 20, 1, request, "u7", "q0", "g4"), 10),
    )
    assert workload.queues == (Queue("q0"), Queue("q1"))
    assert workload.hosts == parse_hosts("1x3,1x2")
    assert notes == (
        "left out the dependency of 1 row on an earlier job",
        "left out the requested memory of 1 row",
        "rounded times up to whole seconds in 1 row",
        "skipped 1 row for a further stretch of a checkpointed job",
        "skipped 1 row with a negative runtime",
        "skipped 1 row with no size",
        "took the cluster from the header, as --hosts 1x3,1x2",
    )
    assert load(LOG, hosts="7x2").workload.hosts == parse_hosts("7x2")


SAVED = {
    "windows.SWF": LOG.replace("\n", "\r\n").encode("utf-8-sig"),
    "latin.swf": LOG.encode("latin-1"),
    "tabs.swf": LOG.replace(" ", "\t"),
    "blank.swf": "\n" + LOG.replace("\n", " \n \n  ").rstrip(),
    "unsorted.swf": "\n".join(reversed(LOG.splitlines())),
    "packed.swf.gz": gzip.compress(LOG.encode()),
    "no-suffix": LOG,
}


@pytest.mark.parametrize("name", SAVED)
def test_how_it_was_saved_does_not_matter(load, name):
    assert load(SAVED[name], name) == load(LOG)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (LOG + "6 1 2\n", "line 10: an SWF row has 18 numbers"),
        (LOG.replace("1  0 5 10", "1,0,5,10"), "line 4: an SWF row has 18 numbers with spaces"),
        (LOG.replace("9.25", "9,25"), "line 6: the run time must be a number, not '9,25'"),
        (LOG.replace("9.25", "9" * 18), "line 6: the run time is out of range"),
        (LOG.replace(" 3 20", " 2.5 20"), "line 4: the requested processors must be whole"),
        (LOG.replace("2 30", "3 30"), "job 3: more than one row has this job number"),
        (LOG.replace("Max", "Most"), "the header has no MaxProcs or MaxNodes; give the cluster"),
        ("; MaxProcs: 1\n", "there is no job in this log"),
        (LOG.encode("utf-16"), "this is not UTF-8 text"),
        (gzip.compress(LOG.encode())[:-9], "the gzip data is damaged or cut short"),
    ],
    ids=range(10),
)
def test_a_bad_log_is_refused_with_its_place(load, data, message):
    with pytest.raises(InputError, match=f"log.swf: {message}"):
        load(data)


@pytest.mark.parametrize(
    ("name", "hosts", "jobs"),
    [
        ("KTH-SP2", "100x1", 28_489),
        ("NASA-iPSC-1993-3.1-cln", "128x1", 18_239),
        ("HPC2N-head", "240x1", 3_170 - 25),
        ("CEA-Curie-sample", "5040x16", 29_998),
        ("RICC-2010-2", "1024x8", 447_794),
    ],
)
def test_real_logs_load_whole_and_their_first_jobs_run(shared_dir, name, hosts, jobs):
    workload, _ = Source(shared_dir / "logs" / f"{name}.swf.gz", hosts).load()
    assert len(workload.jobs) == jobs
    schedule = schedule_of(evolve(workload, jobs=workload.jobs[:2000]), None, keep_jobs=False)
    assert schedule.summary()[0].endswith(": 2,000 finished")


def test_running_a_log_imports_no_other_reader(tmp_path):
    (tmp_path / "log.swf").write_text(LOG, encoding="utf-8")
    script = "import sys, harness.cli; harness.cli.main(['run', 'log.swf']); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    modules = {*output.splitlines()[-1].split()}
    assert "harness.importers.swf" in modules
    unused = {"lark", "tomli", "tomllib", "capnp", "hypothesis", "tqdm", "harness.importers.sacct"}
    assert modules & unused == set()
