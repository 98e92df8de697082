import csv
import gzip

import pytest

from harness.cli import main
from tests.running import live, replayed

TEXT = """format = 1
hosts = [{ name = "n[1-2]", slots = 2 }]
jobs = [
  { id = 1, runtime = 5, tasks = 3 },
  { id = 2, tasks = 2 },
  { id = 3, tasks = 9 },
  { id = 4, tasks = 9 },
  { id = 5, tasks = 9 },
]
events = [{ at = 7, kill = 5 }]
"""


def test_a_recording_that_was_cut_short_is_inconclusive(tmp_path, capsys):
    cut = tmp_path / "cut.replay"
    cut.write_bytes(live(TEXT.removeprefix("format = 1"))[1][:-1])
    assert main(["run", str(cut)]) == 3
    assert "cut short" in capsys.readouterr().err


def test_summary_table_and_recording(tmp_path, capsys):
    source, table, recording = (tmp_path / name for name in ("w.toml", "jobs.csv", "w.replay"))
    source.write_text(TEXT)
    assert main(["run", str(source), "--jobs-csv", str(table), "--record", str(recording)]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "5 jobs on 2 hosts: 1 finished, 1 killed, 1 running, 2 pending",
        "wait: mean 2 s, longest 5 s",
        "3 rounds, the last at time 7",
        "jobs 3-4 PEND n1 short of slots; too few hosts",
    ]
    assert table.read_text().splitlines()[1:] == [
        "1,0,0,5,3,COMPLETED_SUCCESSFULLY,n1:2 n2:1",
        "2,0,5,,2,RUNNING,n1:2",
        "3,0,,,9,PENDING,",
        "4,0,,,9,PENDING,",
        "5,0,,7,9,COMPLETED_KILLED,",
    ]
    assert [one.mismatch for one in replayed(recording.read_bytes())] == [None] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        (TEXT.replace("runtime", "runtme"), "runtme"),
        (TEXT.replace("tasks = 3", 'tasks = "three"'), "tasks"),
        (TEXT.replace("id = 2", "id = 1"), "id"),
        (TEXT.replace("id = 2", 'id = 2, queue = "q"'), "queue"),
        (TEXT.replace("id = 2", 'id = 2, resreq = "rusage[mem"'), "column"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(tmp_path, capsys, text, message):
    source, table = tmp_path / "w.toml", tmp_path / "jobs.csv"
    if text:
        source.write_text(text)
    assert main(["run", str(source), "--jobs-csv", str(table)]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("xce:")) == ("", 1)
    assert str(source) in err
    assert message in err.replace(str(source), "")
    assert [path for path in tmp_path.iterdir() if path != source] == []


def test_the_input_is_never_overwritten(tmp_path):
    source = tmp_path / "w.toml"
    source.write_text(TEXT)
    assert main(["run", str(source), "--record", str(source)]) == 2
    assert source.read_text() == TEXT


@pytest.mark.parametrize(
    ("name", "hosts"), [("KTH-SP2-10k", "100x1"), ("RICC-10k", "1024x8"), ("Curie-5k", "5040x16")]
)
def test_real_logs_get_the_schedule_that_accasim_computes(shared_dir, tmp_path, name, hosts):
    log, table = shared_dir / "expected" / f"{name}.swf.gz", tmp_path / "jobs.csv"
    assert main(["run", str(log), "--hosts", hosts, "--jobs-csv", str(table)]) == 0
    with gzip.open(log.with_name(f"{name}.accasim.csv.gz"), "rt") as stream:
        expected = list(csv.DictReader(stream))
    with table.open() as stream:
        ours = [{column: row[column] for column in expected[0]} for row in csv.DictReader(stream)]
    assert ours == expected
