import csv
import gzip
from pathlib import Path

import pytest

from harness.cli import main
from harness.importers.loading import Source
from tests.running import replayed
from xce.model.decisions import Allocation

RUN = Path(__file__).parents[1] / "fixtures/slurm-run"
REST = " -1 -1 -1 -1 -1 1 1 1 -1 1 -1 -1 -1\n"
SWF = "; MaxProcs: 2\n" + REST.join(["1 0 0 10 2", "2 1 12 0 1", "3 2 -1 5 1", ""])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.swf").write_text(SWF)


def test_a_log_becomes_the_workload_that_run_would_read(capsys):
    source = RUN / "sacct_rich.psv"
    nodes = RUN / "scontrol_show_node.txt"
    assert main(["import", str(source), "--scontrol", str(nodes), "-o", "out.toml"]) == 0
    out, err = capsys.readouterr()
    assert out == "wrote out.toml: 148 jobs on 6 hosts\n"
    assert "skipped 148 job steps\n" in err
    assert (
        Source(Path("out.toml")).load().workload == Source(source, scontrol=[nodes]).load().workload
    )


def test_an_swf_recording_starts_jobs_when_the_log_did(capsys):
    assert main(["import", "log.swf", "-o", "out.replay"]) == 0
    assert "skipped 1 row with no wait time\n" in capsys.readouterr().err
    rounds = replayed(Path("out.replay").read_bytes())
    assert [each.recorded.time for each in rounds if each.recorded.decisions] == [0, 13]
    # We would have started job 2 as soon as job 1 ended.
    assert [each.mismatch.time for each in rounds if each.mismatch] == [10]


def test_a_log_of_a_scheduler_with_our_policy_verifies(shared_dir):
    with gzip.open(shared_dir / "expected/KTH-SP2-10k.accasim.csv.gz", "rt") as stream:
        starts = {row["job_id"]: int(row["starting_time"]) for row in csv.DictReader(stream)}
    with gzip.open(shared_dir / "expected/KTH-SP2-10k.swf.gz", "rt") as stream:
        rows = [line.split() for line in stream if line[0] != ";"][:1000]
    for row in rows:
        row[2] = str(starts[row[0]] - int(row[1]))
    Path("log.swf").write_text("\n".join(map(" ".join, rows)))
    assert main(["import", "log.swf", "--hosts", "100x1", "-o", "out.replay"]) == 0
    # Later jobs, which the slice lacks, had their effect from then on.
    last_submit = int(rows[-1][1])
    rounds = replayed(Path("out.replay").read_bytes())
    early = [each for each in rounds if each.recorded.time < last_submit]
    assert not any(each.mismatch or each.observation.reconstructed for each in early)
    outcomes = [outcome for each in early for _, outcome in each.observation.decisions]
    assert sum(isinstance(outcome, Allocation) for outcome in outcomes) > 950


def test_a_capture_holds_what_the_recording_does():
    for source, output in (
        ("log.swf", "direct.replay"),
        ("log.swf", "direct.jsonl"),
        ("direct.replay", "exported.jsonl"),
        ("exported.jsonl", "again.replay"),
        ("exported.jsonl", "again.toml"),
    ):
        assert main(["import", source, "-o", output]) == 0
    assert Path("direct.jsonl").read_bytes() == Path("exported.jsonl").read_bytes()
    assert Path("direct.replay").read_bytes() == Path("again.replay").read_bytes()
    assert [job.runtime for job in Source(Path("again.toml")).load().workload.jobs] == [10, 0]


@pytest.mark.parametrize(
    ("source", "words", "place"),
    [
        ("cut.replay", "import -o out.toml", "byte "),
        ("cut.replay", "import -o out.jsonl", "byte "),
        ("cut.jsonl", "import -o out.toml", "the capture was cut short: line "),
        ("cut.jsonl", "import -o out.replay", "the capture was cut short: line "),
        ("cut.jsonl", "import -o out.jsonl", "the capture was cut short: line "),
        ("cut.jsonl", "check --property equivalence", "the capture was cut short: line "),
        ("cut.jsonl", "report --property equivalence -o out.html", "was cut short: line "),
    ],
)
def test_a_cut_is_inconclusive_and_is_placed_once(capsys, source, words, place):
    main(["import", "log.swf", "--hosts", "3x1", "-o", "log.toml"])
    main(["run", "log.toml", "--record", "whole.replay"])
    main(["import", "whole.replay", "-o", "whole.jsonl"])
    Path(source).write_bytes(Path(source).with_stem("whole").read_bytes()[:-5])
    capsys.readouterr()
    assert main([*words.split(), source]) == 3
    (told,) = (line for line in "".join(capsys.readouterr()).splitlines() if "cut short" in line)
    assert place in told
    assert all(Path(word).stat().st_size for word in words.split() if word.startswith("out."))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("missing.swf -o old.toml", "missing.swf: No such file"),
        ("log.swf -o old.csv", "old.csv: the output's name must end in"),
        ("log.swf -o nowhere/old.toml", "nowhere/old.toml: No such file"),
        ("log.swf --hosts 8 -o old.toml", "--hosts: expected HOSTSxSLOTS"),
        ("log.swf --columns JobID -o old.toml", "log.swf: --scontrol and --columns apply only"),
        ("waitless.swf -o old.replay", "waitless.swf: no row has a wait time"),
        ("prose.txt -o old.toml", "prose.txt: this is not a workload, an SWF log"),
        ("old.toml -o old.toml", "old.toml: writing here would overwrite old.toml"),
        ("a.psv --scontrol old.toml -o old.toml", "old.toml: writing here would overwrite"),
        ("a.psv --scontrol prose.txt -o old.toml", "prose.txt: expected the output of `scontrol"),
        ("a.psv -o old.toml", "a.psv: the log does not show the cluster"),
        ("a.psv --hosts 1x1 -o old.replay", "a.psv: there is no column NodeList"),
        ("old.toml -o old.replay", "old.toml: a workload holds no dispatches"),
        ("old.replay -o old.toml", "old.replay: not an XCE recording; to bring in another"),
        ("old.replay -o new.replay", "old.replay: not an XCE recording; to bring in another"),
    ],
)
def test_bad_input_is_one_message_and_changes_no_file(capsys, words, message):
    Path("waitless.swf").write_text("; MaxProcs: 2\n1 0 -1 1 1" + REST)
    Path("a.psv").write_text("JobID|Submit|Start|End|NCPUS\n1|1|1|2|1\n")
    for name in "prose.txt", "old.toml", "old.replay":
        Path(name).write_text("some earlier result")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["import", *words.split(), "--force"]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith(f"xce: {message}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
