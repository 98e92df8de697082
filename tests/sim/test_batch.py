import io

import pytest
from attrs import evolve

from harness.cli import main as xce
from tests.running import frames_of, live, recording_of
from xce.cli import main
from xce.model.decisions import Allocation, Share
from xce.model.jobs import JobSpec, JobState
from xce.model.resources import Host, Limit
from xce.workload.request_text import parse_request

TEXT = """
hosts = [{ name = "n1", slots = 1 }]
jobs = [{ id = 1, runtime = 5 }, { id = 2, runtime = 5 }]
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "run.replay"
    path.write_bytes(live(TEXT)[1])
    return path


def test_an_honest_recording_verifies_and_its_output_is_a_fixed_point(path, capsys):
    once, twice = path.with_name("once"), path.with_name("twice")
    assert main(["-s", str(path), "--sim-verify", "--sim-output", str(once)]) == 0
    assert capsys.readouterr().out == (
        "3 rounds, 2 dispatched, 0 reconstructed, 0 rounds unlike the recording\n"
    )
    assert main(["-s", str(once), "--sim-output", str(twice)]) == 0
    assert once.read_bytes() == twice.read_bytes()


def test_an_altered_decision_fails_verification_only(path, capsys):
    start, first, *rest = frames_of(path.read_bytes())
    path.write_bytes(recording_of([start, first._replace(decisions=first.decisions[:1]), *rest]))
    assert main(["-s", str(path)]) == 0
    assert main(["-s", str(path), "--sim-verify"]) == 1
    assert "round 1 (time 0): decision 2 differs" in capsys.readouterr().out


def test_a_recording_cut_short_is_inconclusive_and_spares_an_earlier_output(path, capsys):
    output = path.with_name("earlier")
    output.write_text("kept")
    path.write_bytes(path.read_bytes()[:-1])
    assert main(["-s", str(path), "--sim-verify"]) == 3
    assert "3 rounds" in capsys.readouterr().out
    path.write_bytes(path.read_bytes()[:60])
    assert main(["-s", str(path), "--sim-output", str(output), "--force"]) == 3
    assert output.read_text() == "kept"


def test_no_cut_or_flipped_bit_passes(path):
    whole = path.read_bytes()
    for at in range(0, len(whole), 7):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for damaged in whole[:at], flipped:
            path.write_bytes(damaged)
            assert main(["-s", str(path), "--sim-verify"]) in (2, 3)


def test_the_output_may_not_be_the_input(path, capsys):
    link = path.with_name("link")
    link.hardlink_to(path)
    before = path.read_bytes()
    assert main(["-s", str(path), "--sim-output", str(link)]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert path.read_bytes() == before


def with_snapshot(path, change):
    """The snapshot after round 1, in which job 1 runs and job 2 pends, is changed."""
    start, first, snapshot, *rest = frames_of(live(TEXT + "probes = { snapshots = [1] }")[1])
    path.write_bytes(recording_of([start, first, change(snapshot), *rest]))
    return ["-s", str(path), "--sim-verify"]


def job_1(**changes):
    return lambda whole: evolve(whole, jobs=(whole.jobs[0]._replace(**changes), whole.jobs[1]))


@pytest.mark.parametrize(
    ("change", "what"),
    [
        (lambda whole: evolve(whole, jobs=whole.jobs[:1]), "job 2"),
        (job_1(attempt=2), "the attempt of job 1"),
        (job_1(state=JobState.RUN), "the state of job 1"),
        (job_1(allocation=Allocation((Share(2, (), 1),))), "the allocation of job 1"),
        (job_1(spec=JobSpec(1, request=parse_request("span[hosts=1]"))), "the request of job 1"),
        (lambda whole: evolve(whole, hosts=(Host("n1", ()),)), "the attributes of host n1"),
        (lambda whole: evolve(whole, hosts=(Host("n2", ()),)), "the hosts"),
        (lambda whole: evolve(whole, limits=(Limit("cap", (("jobs", 1),)),)), "limit cap"),
        (lambda whole: evolve(whole, shared=(("lic", 1),)), "the shared resources"),
        (lambda whole: evolve(whole, submitted=()), "the job numbers used"),
        (lambda whole: evolve(whole, time=3), "the time"),
    ],
)
def test_a_wrong_snapshot_fails_verification_only(path, capsys, change, what):
    words = with_snapshot(path, change)
    assert main(words[:-1]) == 0
    assert main(words) == 1
    out = capsys.readouterr().out
    assert f"the snapshot after round 1 differs in {what}\n" in out
    assert out.endswith("0 rounds unlike the recording, 1 snapshot unlike the replay\n")


def test_a_snapshot_may_lack_allocations(path):
    assert main(with_snapshot(path, job_1(allocation=None))) == 0


@pytest.mark.parametrize(
    ("change", "status"), [(job_1(attempt=2), 1), (job_1(state=JobState.PEND), 2)]
)
def test_every_command_agrees_on_a_wrong_or_senseless_snapshot(path, monkeypatch, change, status):
    words = with_snapshot(path, change)
    monkeypatch.chdir(path.parent)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"step 2\n")))
    assert main(words) == main(["-i", *words]) == xce(["check", str(path)]) == status
    assert xce(["shrink", str(path), "-o", "window.replay"]) == status
    if status == 1:
        assert main(["-s", "window.replay", "--sim-verify"]) == 1
