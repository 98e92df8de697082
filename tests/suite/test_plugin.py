"""The shipped suite, run as a user would: from a folder outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from harness.check.checker import Checker
from harness.check.plan import SearchPlan
from harness.check.search import search
from harness.corpus.variations import varied_workload
from harness.targets.subject import Subject

SUITE = "--pyargs", "harness.suite.test_properties"
ENV = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}


def pytest_in(folder, *words):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *words]
    return subprocess.run(command, cwd=folder, env=ENV, capture_output=True, text=True)


def test_an_unrelated_run_loads_little_and_says_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_other():\n"
        "    assert 'xce_entry.plugin' in sys.modules\n"
        "    assert not {'xce', 'strategies', 'capnp', 'harness'} & set(sys.modules)\n"
    )
    done = pytest_in(tmp_path, "-q")
    assert done.returncode == 0, done.stdout
    assert "xce" not in done.stdout


def test_a_slow_target_gets_the_slow_budget(tmp_path):
    target = f"--xce-target={Path(__file__).parents[1]}/check/slow_targets.py:Plain"
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "examples")
    done = pytest_in(
        tmp_path, *SUITE, target, "--xce-shard=1/50", "--xce-seed=1", "--xce-no-variations"
    )
    assert re.search(r"^2 workloads", done.stdout, re.MULTILINE), done.stdout


def test_workers_share_out_one_new_seeds_workloads(tmp_path):
    options = "--xce-examples", "40", "--xce-shard", "2/2", "--xce-property", "equivalence"
    done = pytest_in(tmp_path, *SUITE, "-n", "2", "-k", "generated", *options)
    assert "2 passed" in done.stdout, done.stdout
    seed = int(re.search(r"--xce-seed (\d+)", done.stdout)[1])
    with Checker(Subject(properties=("equivalence",))) as checker:
        assert (
            search(
                checker, SearchPlan(seed, 40, shard=(2, 2), variations=varied_workload)
            ).coverage.totals()
            in done.stdout
        )


def test_a_users_own_tests(tmp_path):
    (tmp_path / "bad.toml").write_text("format = 1\nhost = 1")
    (tmp_path / "idle.toml").write_text("format = 1")
    (tmp_path / "test_own.py").write_text(
        "import strategies\n"
        "def test_strategy(xce): xce.search(strategies.workloads())\n"
        "def test_bad(xce): xce.check('bad.toml')\n"
        "def test_idle(xce): xce.check('idle.toml')\n"
    )
    done = pytest_in(tmp_path, "--xce-fault", "sim-skips-accounting", "--xce-seed", "1")
    assert "3 failed" in done.stdout
    (saved,) = tmp_path.glob("xce-failures/*.toml")
    for text in saved.read_text(), "Hypothesis's example", "bad.toml: ", "inconclusive: nothing":
        assert text in done.stdout


def test_failures_come_back_whole_from_socket_workers(tmp_path):
    home, remote = tmp_path / "home", tmp_path / "remote"
    home.mkdir()
    remote.mkdir()
    server = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with ExitStack() as servers:
        workers = []
        for _ in range(2):
            process = subprocess.Popen(
                server, cwd=remote, env=ENV, stdout=subprocess.PIPE, text=True
            )
            servers.enter_context(process)
            servers.callback(process.kill)
            port = re.search(r"(\d+)\)", process.stdout.readline())[1]
            workers += "--tx", f"socket=127.0.0.1:{port}//chdir={remote}"
        options = "--xce-fault", "sim-skips-accounting", "--xce-examples", "20", "--xce-seed", "1"
        done = pytest_in(home, *SUITE, "--dist", "load", *workers, "-k", "generated", *options)
    assert "2 failed" in done.stdout, done.stdout + done.stderr
    assert "[gw0]" in done.stdout
    assert "[gw1]" in done.stdout
    assert not (remote / "xce-failures").exists()
    saved = re.search(
        r"Reproduce: xce check (\S+)\.toml --fault sim-skips-accounting", done.stdout
    )[1]
    assert (home / f"{saved}.toml").read_text() in done.stdout
    assert (home / f"{saved}.replay").stat().st_size
    assert (home / f"{saved}.html").stat().st_size


def test_a_saved_failure_fails_again_with_any_seed_until_it_is_fixed(tmp_path):
    # The second run's own strategy draws nothing that could fail.
    (tmp_path / "test_own.py").write_text(
        "import os, strategies\n"
        "from hypothesis import strategies as st\n"
        "from xce.workload.values import Workload\n"
        "def test_own(xce):\n"
        "    xce.search(st.just(Workload()) if os.path.exists('blind') else None)\n"
    )
    options = "--xce-examples", "25", "--xce-property", "equivalence"
    fault = "--xce-fault", "sim-skips-accounting"
    assert "1 failed" in pytest_in(tmp_path, *options, *fault, "--xce-seed", "1").stdout
    (tmp_path / "blind").touch()
    assert "the saved failure xce-failures/" in pytest_in(tmp_path, *options, *fault, "-n1").stdout
    (tmp_path / "blind").unlink()
    fixed = pytest_in(tmp_path, *options, "--hypothesis-show-statistics").stdout
    for text in "1 passed", "Tried 1 saved failure", "25 passing, 0 failing", "%, pend-then-start":
        assert text in fixed
