"""A project that has modules, a fixture or options with the same names as ours."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
ENV = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
THEIRS = "MINE = True\ndef fail(): assert not MINE\n"
FIFO = (Path(__file__).parents[2] / "examples" / "fifo.py").read_text()


def run_in(folder, files, *command, **env):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    done = subprocess.run(command, cwd=folder, env=ENV | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("start", [[BIN / "pytest"], [sys.executable, "-m", "pytest"]])
def test_its_tests_are_untouched(tmp_path, start):
    files = {
        "harness.py": THEIRS,
        "xce.py": THEIRS,
        "strategies/momentum.py": THEIRS,
        "conftest.py": (
            "import pytest\n"
            "def pytest_addoption(parser):\n"
            "    parser.addoption('--xce-seed')\n"
            "    parser.addoption('--xce-examples')\n"
            "@pytest.fixture\n"
            "def xce(): return 'mine'\n"
        ),
        "test_it.py": (
            "import pytest, harness, xce as module, strategies.momentum\n"
            "def test_it(xce, pytestconfig):\n"
            "    assert harness.MINE and module.MINE and strategies.momentum.MINE\n"
            "    assert xce == 'mine'\n"
            "    assert pytestconfig.getoption('--xce-seed') is None\n"
            "    assert pytestconfig.getoption('--xce-examples') == 'few'\n"
            "    with pytest.raises(AssertionError, match='^$'): harness.fail()\n"
        ),
    }
    assert "1 passed" in run_in(tmp_path, files, *start, "--xce-examples", "few")


def test_the_suite_and_the_fixture_work_beside_its_modules(tmp_path):
    files = {
        "harness.py": THEIRS,
        "tests/strategies.py": THEIRS,
        "tests/test_it.py": (
            "import harness, strategies\n"
            "def test_it(xce):\n"
            "    xce.search()\n"
            "    import harness as again, strategies as too\n"
            "    assert again is harness and too is strategies and harness.MINE and too.MINE\n"
        ),
    }
    suite = "harness.suite.test_properties"
    words = "-m", "pytest", "--xce-examples", "3", "--pyargs", suite, "tests"
    assert " passed" in run_in(tmp_path, files, sys.executable, *words)


def test_the_value_of_an_option_does_not_hide_a_conftest(tmp_path):
    files = {
        "out/kept": "",
        "tests/conftest.py": "def pytest_addoption(parser): parser.addoption('--site')",
        "tests/test_it.py": "def test_it(pytestconfig): assert pytestconfig.option.xce_out",
    }
    assert "1 passed" in run_in(tmp_path, files, BIN / "pytest", "--xce-out", "out", "--site=a")


def test_help_lists_our_options(tmp_path):
    assert "--xce-examples" in run_in(tmp_path, {}, BIN / "pytest", "--help")


@pytest.mark.parametrize("on_path", [False, True])
def test_a_class_target_imports_its_own(tmp_path, on_path):
    folder = "lib/" if on_path else ""
    files = {
        f"{folder}harness.py": THEIRS,
        f"{folder}strategies/momentum.py": THEIRS,
        "mine.py": f"{FIFO}\nfrom harness import MINE\nfrom strategies.momentum import MINE\n",
    }
    words = "check", "--target", "mine.py:Fifo", "--examples", "5", "--workers", "1", "--seed", "1"
    run_in(tmp_path, files, BIN / "xce", *words, PYTHONPATH=str(tmp_path / folder) * on_path)
