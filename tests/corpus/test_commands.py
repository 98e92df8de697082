import errno
import gzip
import shutil

import pytest

from harness.check.checker import Checker
from harness.cli import main
from harness.corpus import editing
from harness.corpus.accepting import accept
from harness.corpus.index import Expect, read_corpus, shipped_folder
from harness.faults.catalogue import fault_named
from harness.targets.subject import Subject

PAIR = """format = 1
hosts = [{ name = "n1", slots = 1 }]
jobs = [{ id = 1, runtime = 1 }, { id = 2, runtime = 1 }]
"""
# Job 2 has the lower id and job 3 the earlier submission.
RIVALS = """format = 1
hosts = [{ name = "n1", slots = 1 }]
jobs = [
  { id = 1, runtime = 5 },
  { id = 3, submit = 1, runtime = 1 },
  { id = 2, submit = 2, runtime = 1 },
]
"""
OTHER_POLICY = "order-ignores-submit-time"
FIFO = f"{shipped_folder().parent}/examples/fifo.py:Fifo"


@pytest.fixture
def xce(tmp_path, monkeypatch, capsys):
    """Runs `xce corpus` on the folder `mine`, and gives the status and all that was printed."""
    monkeypatch.chdir(tmp_path)
    for name, text in ("pair", PAIR), ("rivals", RIVALS):
        (tmp_path / f"{name}.toml").write_text(text)
    main(["run", "rivals.toml", "--record", "rivals.replay"])

    def run(*words):
        capsys.readouterr()
        quick = ["--property", "equivalence"] * (words[0] == "check")
        status = main(["corpus", *words, *quick, "--corpus", "mine"])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def no_second_process(monkeypatch):
    monkeypatch.setattr("harness.check.checker.properties_for", lambda *_: ("equivalence",))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_add_list_and_check(xce, tmp_path):
    assert xce("add", "pair.toml", "--why", "a \x1b[2J wait", "--regression")[0] == 0
    assert xce("add", "rivals.replay", "--why", "order")[0] == 0
    assert (tmp_path / "mine/pair.toml").read_text() == PAIR
    assert xce("list")[1].splitlines() == [
        "pair: pair.toml, expects pass, regression",
        "  origin    pair.toml",
        "  why       a \\x1b[2J wait",
        "rivals: rivals.replay, expects pass",
        "  origin    xce run",
        "  why       order",
    ]
    assert xce("check") == (0, "ok           pair\nok           rivals\n2 ok\n")
    status, text = xce("check", "--fault", "sim-skips-accounting")
    assert status == 1
    assert "xce corpus check pair --corpus mine --fault sim-skips-accounting" in text
    assert text.endswith("2 failed\n")


def test_a_change_of_policy_fails_until_it_is_accepted(xce, tmp_path, capsys):
    xce("add", "rivals.replay", "--why", "order")
    assert xce("check", "--fault", OTHER_POLICY)[0] == 1
    with Checker(Subject(OTHER_POLICY)) as changed:
        assert accept(changed, tmp_path / "mine", "rivals", "by id from now on") == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "decision 1 job 3 DISPATCH n1(slots=1) job 2 DISPATCH n1(slots=1)" in shown
    (entry,) = read_corpus(tmp_path / "mine").entries
    assert (entry.expect, entry.accepted) == (Expect.DIFFERS, ("by id from now on",))
    assert (tmp_path / "mine/rivals.replay").read_bytes() == (
        tmp_path / "rivals.replay"
    ).read_bytes()
    assert xce("check", "--fault", OTHER_POLICY)[0] == 0

    status, text = xce("check")
    assert status == 1
    assert "xce corpus accept rivals --corpus mine --reason TEXT" in text
    assert xce("accept", "rivals", "--reason", "and back")[0] == 0
    assert set(contents(tmp_path / "mine")) == {"index.toml", "rivals.replay"}
    assert xce("check")[0] == 0
    assert "nothing to accept" in xce("accept", "rivals", "--reason", "again")[1]


def test_adding_never_makes_a_difference_expected(xce, tmp_path):
    status, text = xce("add", str(shipped_folder() / "slurm-run.replay"), "--why", "theirs")
    assert status == 0
    assert "it fails today" in text
    assert read_corpus(tmp_path / "mine").entries[0].regression
    assert xce("check")[0] == 1


def test_a_recording_may_be_cut_short_only_if_it_was_when_added(xce, tmp_path):
    cut = (tmp_path / "rivals.replay").read_bytes()[:-3]
    (tmp_path / "cut.replay").write_bytes(cut)
    assert "expecting inconclusive" in xce("add", "cut.replay", "--why", "a crash")[1]
    xce("add", "rivals.replay", "--why", "order")
    assert xce("check")[0] == 0
    (tmp_path / "mine/rivals.replay").write_bytes(cut)
    assert xce("check")[0] == 3
    assert xce("check", "--target", FIFO)[1].startswith("ok           cut\ninconclusive rivals")
    before = contents(tmp_path / "mine")
    status, text = xce("accept", "rivals", "--reason", "no change of policy does this")
    assert (status, contents(tmp_path / "mine")) == (2, before)
    assert "cut short" in text
    (tmp_path / "mine/rivals.replay").unlink()
    status, text = xce("check")
    assert status == 2
    assert "ok           cut\nunreadable   rivals" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["add", "pair.toml", "--why", "again"], "is taken"),
        (["add", "rivals.toml", "--why", "x", "--name", "PAIR"], "is taken"),
        (["add", "rivals.toml", "--why", "x", "--name", "index"], "is taken"),
        (["add", "rivals.toml", "--why", "x", "--name", "stray"], "is taken"),
        (["add", "mine/stray.toml", "--why", "x", "--anonymize"], "is taken"),
        (["add", "rivals.toml", "--why", "x", "--name", "../up"], "a name is"),
        (["add", "idle.toml", "--why", "x"], "it could never pass: nothing happens"),
        (["add", "log.swf", "--why", "x"], "xce import log.swf"),
        (["add", "absent.toml", "--why", "x"], "absent.toml: No such file"),
        (["accept", "pair", "--reason", "x"], "no decisions to accept"),
        (["check", "pear"], "did you mean 'pair'"),
    ],
)
def test_a_refusal_changes_nothing(xce, tmp_path, words, cause):
    xce("add", "pair.toml", "--why", "a wait")
    (tmp_path / "idle.toml").write_text("format = 1")
    (tmp_path / "mine/stray.toml").write_text(PAIR)
    before = contents(tmp_path / "mine")
    status, text = xce(*words)
    assert status == 2
    assert cause in text
    assert contents(tmp_path / "mine") == before


def test_a_gzipped_workload_is_named_without_its_suffixes(xce, tmp_path):
    (tmp_path / "packed.toml.gz").write_bytes(gzip.compress(PAIR.encode()))
    xce("add", "packed.toml.gz", "--why", "a wait")
    assert xce("check") == (0, "ok           packed\n1 ok\n")


def test_a_file_that_is_in_place_is_only_indexed(xce, tmp_path):
    (tmp_path / "mine").mkdir()
    shutil.copy("pair.toml", "mine")
    assert xce("add", "mine/pair.toml", "--why", "a wait")[0] == 0
    assert xce("check")[0] == 0


def test_a_full_disk_leaves_the_corpus_as_it_was(xce, tmp_path, monkeypatch):
    def full(source, draft):
        draft.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    xce("add", "pair.toml", "--why", "a wait")
    before = contents(tmp_path / "mine")
    monkeypatch.setattr(editing, "copyfileobj", full)
    assert xce("add", "rivals.replay", "--why", "order")[0] == 2
    assert contents(tmp_path / "mine") == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("why =", "wy =", "entry #1: unknown key 'wy'; did you mean 'why'?"),
        ('"pair.toml"\norigin', '"../pair.toml"\norigin', "entry #1: file: expected the path"),
        ('"pass"', '"differs"', "entry #1: expect: expected pass"),
        ("format = 1", "format = 2", "a later one needs a later release"),
        ("[[entries]]", "[[entries]", "line 4"),
    ],
)
def test_a_bad_index_is_named_with_its_place(xce, tmp_path, old, new, cause):
    xce("add", "pair.toml", "--why", "a wait")
    index = tmp_path / "mine/index.toml"
    index.write_text(index.read_text().replace(old, new))
    status, text = xce("list")
    assert status == 2
    assert text.startswith("xce: mine/index.toml: ")
    assert cause in text


def test_a_corpus_without_entries_is_no_pass(xce, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/index.toml").write_bytes(b"\xef\xbb\xbfformat = 1\r\n")
    assert xce("check") == (3, "no entries\n")


def test_minimize_keeps_marks_faults_and_regression_cases(xce, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.corpus.minimizing.all_faults", lambda: [fault_named(OTHER_POLICY)])
    (tmp_path / "kill.toml").write_text(PAIR + "events = [{ at = 0, kill = 1, mid_round = true }]")
    xce("add", "pair.toml", "--why", "x", "--name", "pinned", "--regression")
    xce("add", "pair.toml", "--why", "the same as pinned")
    xce("add", "kill.toml", "--why", "has a mark of its own")
    xce("add", "rivals.toml", "--why", "catches the fault")
    xce("add", "rivals.replay", "--why", "the same, but larger", "--name", "recorded")
    before = contents(tmp_path / "mine")
    assert "keeping 3 of 5" in xce("minimize", "--dry-run")[1]
    assert contents(tmp_path / "mine") == before

    assert xce("minimize")[0] == 0
    kept, dropped = (read_corpus(tmp_path / name) for name in ("mine", "mine/dropped"))
    assert [entry.name for entry in kept.entries] == ["pinned", "kill", "rivals"]
    assert {e.file: dropped.path(e).read_bytes() for e in dropped.entries} == {
        name: before[name] for name in ("pair.toml", "recorded.replay")
    }
    assert not (tmp_path / "mine/pair.toml").exists()

    xce("add", "pair.toml", "--why", "once more")
    xce("minimize")
    assert read_corpus(dropped.folder).entries[-1].name == "pair-2"


def test_an_outside_target_gets_what_it_has_the_features_for(capsys):
    words = ["corpus", "check", "joined-late", "sim-lacks-limits", "--target", FIFO]
    assert main(words) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "ok           joined-late (cut down to the target's features)"
    assert lines[1].startswith("skipped      sim-lacks-limits")
    assert lines[2].endswith("recorded decisions")
