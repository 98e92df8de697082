import pytest

from tests.running import frames_of, live, recording_of
from xce.cli import main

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
    assert main(["-s", str(path), "--sim-output", str(output)]) == 3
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
