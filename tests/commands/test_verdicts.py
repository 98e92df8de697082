"""Every interface gives one file the same verdict, and none passes what it did not check."""

import errno
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.check.checker import Checker
from harness.cli import main
from tests.docs import ROOT

CASES = ROOT / "tests/fixtures/verdicts"
QUICK = "--property equivalence --property accounting"
NEVER = """
class Never(Fifo):
    def schedule(self):
        return iter(())
"""


@pytest.fixture
def xce(tmp_path, monkeypatch, capsys):
    """Runs a command among copies of the cases, and gives its status and all that it printed."""
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "never.py").write_text((ROOT / "examples/fifo.py").read_text() + NEVER)
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = main(shlex.split(command))
        return status, "".join(capsys.readouterr())

    return run


def pytest_on_corpus(options=""):
    words = f"-m pytest -q --pyargs harness.suite.test_corpus --xce-corpus mine {options}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return subprocess.run([sys.executable, *words.split()], env=env, capture_output=True, text=True)


def edited(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("name", "options", "status", "text"),
    [
        ("late-bug.toml", "--fault finish-releases-twice", 1, "accounting fails"),
        ("wrong-snapshot.jsonl", "", 1, "the snapshot after it is not the state"),
        ("overcommit.jsonl", "", 1, "job 2 takes more than is left"),
        ("all-reconstructed.jsonl", "", 1, "job 1 takes more than is left"),
        ("legal-other-host.jsonl", "", 1, "decides otherwise"),
        ("tiny.toml", "--target never.py:Never", 3, "started no job, although job 1 fits"),
    ],
)
def test_every_command_gives_the_same_verdict(xce, name, options, status, text):
    assert xce(f"corpus add {name} --corpus mine --why x")[0] == 0
    for command in (
        f"check {name}",
        f"shrink {name} -o small.toml",
        f"report {name} -o page.html",
        "corpus check --corpus mine",
    ):
        got, printed = xce(f"{command} {QUICK} {options}")
        assert (command, got) == (command, status)
        assert text in printed


def test_pytest_gives_those_verdicts_too(xce):
    for name in "late-bug.toml", "wrong-snapshot.jsonl", "nothing-starts.toml":
        _, told = xce(f"corpus add {name} --corpus mine --why x")
    assert "no job started, as no host has slots" in told
    shutil.copy("tiny.toml", "mine")
    out = pytest_on_corpus("--xce-fault finish-releases-twice").stdout
    assert "3 failed, 1 passed" in out
    assert "mine/tiny.toml: it is not in the index" in out


def test_every_command_prints_the_sampled_share(xce, monkeypatch):
    check = Checker.check

    def sampled(*arguments, **options):
        result = check(*arguments, **options)
        result.sampled = {"policy": 1}
        return result

    monkeypatch.setattr(Checker, "check", sampled)
    for command in (
        "corpus add tiny.toml --corpus mine --why x",
        f"corpus check --corpus mine {QUICK}",
        f"check tiny.toml {QUICK}",
        f"shrink tiny.toml -o small.toml {QUICK}",
        f"report tiny.toml -o page.html {QUICK}",
    ):
        assert "sampled in 1 of 3 rounds (33.33%): policy" in xce(command)[1]
    assert "sampled in 1 of 3 rounds" in Path("page.html").read_text()
    assert "%): policy" in xce(f"check --examples 2 --workers 1 {QUICK}")[1]


@pytest.mark.parametrize("name", ["wrong-snapshot", "overcommit"])
def test_only_a_change_of_decisions_can_be_accepted(xce, name):
    xce(f"corpus add {name}.jsonl --corpus mine --why x")
    index = Path("mine/index.toml").read_text()
    assert xce(f"corpus accept {name} --corpus mine --reason x")[0] == 1
    assert Path("mine/index.toml").read_text() == index


def test_another_policy_is_audited_without_ours(xce):
    status, text = xce("check legal-other-host.jsonl --property accounting")
    assert (status, "not compared with ours" in text) == (0, True)
    assert xce("check overcommit.jsonl --property accounting")[0] == 1
    assert xce("check overcommit.jsonl --target never.py:Fifo")[0] == 1


def test_a_recorded_scheduler_that_starts_nothing_is_no_pass(xce):
    edited("legal-other-host.jsonl", '{"type":"dispatch","job":1,"hosts":{"n2":{"slots":1}}}', "")
    status, text = xce("check legal-other-host.jsonl --property accounting")
    assert (status, "started no job" in text) == (3, True)


def test_an_idle_target_never_passes_the_shipped_corpus(xce):
    assert xce("corpus check joined-late sim-skips-accounting --target never.py:Never")[0] == 3


@pytest.mark.parametrize(
    ("body", "status", "text"),
    [
        ("hosts = [{name = 'a', cores = 4}]\njobs = [{id = 1}]", 0, "as no host has slots"),
        (
            "hosts = [{name = 'a', slots = 1}]\njobs = [{id = 1, tasks = 2}]",
            0,
            "no job started, as none fits: job 1 PEND",
        ),
        ("jobs = [{id = 1}]\nevents = [{at = 0, kill = 1}]", 3, "no decision"),
        ("hosts = [{name = 'a'}]\nevents = [{at = 1, close_host = 'a'}]", 3, "no decision"),
    ],
)
def test_a_run_that_starts_no_job_says_why(xce, body, status, text):
    Path("w.toml").write_text(f"format = 1\n{body}")
    got, printed = xce(f"check w.toml {QUICK}")
    assert (got, text in printed) == (status, True)


@pytest.mark.parametrize("name", ["unknown-types.jsonl", "preempt.jsonl"])
@pytest.mark.parametrize(
    "command",
    [
        f"check {QUICK}",
        f"shrink -o small.toml {QUICK}",
        f"report -o page.html {QUICK}",
        "import -o out.toml",
        "import -o out.replay",
        "import -o out.jsonl",
        "run",
    ],
)
def test_a_skipped_line_is_neither_a_pass_nor_a_finding(xce, name, command):
    # Types that no release will learn.
    edited(name, '{"type":"end"}', '{"type":"eclipse"}\n{"type":"end"}')
    Path(name).write_text(Path(name).read_text().replace('"preempt"', '"evict"'))
    status, text = xce(f"{command} {name}")
    assert (status, "skipped 1 line of the unknown type" in text) == (3, True)


@pytest.mark.parametrize("suffix", ["replay", "jsonl"])
def test_an_import_that_skipped_lines_stays_inconclusive(xce, suffix):
    edited("preempt.jsonl", '"preempt"', '"evict"')
    assert xce(f"import preempt.jsonl -o later.{suffix}")[0] == 3
    for command in f"check {QUICK}", "run":
        status, text = xce(f"{command} later.{suffix}")
        assert (status, text.count("skipped 1 line of the unknown type 'evict'")) == (3, 1)


def test_a_capture_with_skipped_lines_stays_out_of_a_corpus(xce):
    assert xce("corpus add unknown-types.jsonl --corpus mine --why x")[0] == 2
    assert not Path("mine").exists()


def test_a_finding_before_a_skipped_line_stands(xce):
    later = '{"type":"round","time":2}\n{"type":"evict","job":1}\n{"type":"end"}'
    edited("overcommit.jsonl", '{"type":"end"}', later)
    assert xce(f"check overcommit.jsonl {QUICK}")[0] == 1


@pytest.mark.parametrize("kind", ["comment", "x-site-metrics"])
def test_a_remark_changes_no_verdict(xce, kind):
    edited("legal-other-host.jsonl", '{"type":"end"}', f'{{"type":"{kind}"}}\n{{"type":"end"}}')
    assert xce("check legal-other-host.jsonl --property accounting")[0] == 0


@pytest.mark.parametrize(("hosts", "status"), [(["n2", "n1"], 0), (["n2"], 3)])
def test_a_later_snapshot_may_reorder_hosts_but_not_omit_them(xce, hosts, status):
    lines = [
        {"type": "snapshot"},
        *({"type": "host", "name": name, "resources": {"slots": 1}} for name in hosts),
        {"type": "job", "job": 1, "state": "RUN", "hosts": {"n2": {"slots": 1}}},
        {"type": "end"},
    ]
    edited("legal-other-host.jsonl", '{"type":"end"}', "\n".join(map(json.dumps, lines)))
    assert xce("check legal-other-host.jsonl --property accounting")[0] == status


def test_a_folder_s_files_are_checked_or_named(xce):
    for folder in "in/.hidden", "elsewhere":
        Path(folder).mkdir(parents=True)
    for name in "in/tiny.toml", "in/.hidden/a.toml", "in/day.toml.1":
        shutil.copy("tiny.toml", name)
    shutil.copy("overcommit.jsonl", "elsewhere")
    Path("in/loop").symlink_to(".")
    status, text = xce(f"check in {QUICK}")
    assert (status, "1 of 1 file passed" in text) == (0, True)
    assert "in/.hidden, in/day.toml.1" in text
    Path("in/linked").symlink_to("../elsewhere")
    assert xce(f"check in {QUICK}")[0] == 1
    shutil.rmtree("elsewhere")
    status, text = xce(f"check in {QUICK}")
    assert (status, "in/linked: bad input" in text) == (2, True)


@pytest.mark.parametrize("name", ["stray.replay", "below/stray.jsonl", "day.replay.1"])
def test_a_file_that_the_index_lacks_is_named_and_no_pass(xce, name):
    xce("corpus add tiny.toml --corpus mine --why x")
    Path("mine/below").mkdir()
    shutil.copy(ROOT / "corpus/joined-late.replay", Path("mine", name))
    status, text = xce(f"corpus check --corpus mine {QUICK}")
    assert (status, f"unindexed    mine/{name}" in text) == (3, True)
    assert xce(f"corpus check tiny --corpus mine {QUICK}")[0] == 0


@pytest.mark.parametrize(
    "place",
    [
        "harness.importers.loading.Source.load",
        "harness.properties.equivalence.compare_runs",
        "xce.core.core.Core.decide",
        "harness.commands.check_command.files_in",
    ],
)
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        ImportError("libstdc++.so.6: failed to map segment from shared object"),
    ],
)
def test_running_out_of_memory_is_inconclusive(xce, monkeypatch, place, error):
    def exhausted(*_):
        raise error

    monkeypatch.setattr(place, exhausted)
    status, text = xce(f"check tiny.toml {QUICK}")
    assert (status, "out of memory" in text) == (3, True)


@pytest.mark.parametrize("name", ["small.jsonl", "small.replay"])
@pytest.mark.parametrize(
    "source",
    ["legal-other-host.jsonl", "overcommit.jsonl", "tiny.toml --fault sim-skips-accounting"],
)
def test_shrink_writes_what_the_name_says(xce, source, name):
    for _ in range(2):  # it may replace its own result
        status, text = xce(f"shrink {source} -o {name} {QUICK}")
        assert status == 1
    (command,) = (line for line in text.splitlines() if line.startswith("Reproduce:"))
    assert xce(command.partition("xce ")[2])[0] == 1
    assert xce(f"check {name} {QUICK} {source.partition(' ')[2]}")[0] == 1


@pytest.mark.parametrize("name", ["small.swf", "small.jsonl.gz"])
def test_shrink_refuses_a_name_that_it_could_not_live_up_to(xce, name):
    assert xce(f"shrink overcommit.jsonl -o {name}")[0] == 2


@pytest.mark.parametrize(("keep", "tail", "status"), [(20, b"", 3), (-8, b"damaged!", 1)])
def test_a_broken_recording_has_one_verdict(xce, keep, tail, status):
    xce("import overcommit.jsonl -o broken.replay")
    Path("broken.replay").write_bytes(Path("broken.replay").read_bytes()[:keep] + tail)
    for command in "check", "shrink -o small.toml", "report -o page.html":
        assert xce(f"{command} broken.replay {QUICK}")[0] == status


def test_a_forced_start_does_not_excuse_a_capture_that_starts_nothing(xce):
    Path("idle.jsonl").write_text(
        """{"type": "capture", "format": 1}
        {"type": "snapshot"}
        {"type": "host", "name": "n1", "resources": {"slots": 2}}
        {"type": "submit", "job": 1}
        {"type": "submit", "job": 2}
        {"type": "force", "job": 1, "hosts": {"n1": {"slots": 1}}}
        {"type": "round", "time": 1}
        {"type": "end"}"""
    )
    status, printed = xce("check idle.jsonl --property accounting")
    assert (status, "started no job, although one fits" in printed) == (3, True)
