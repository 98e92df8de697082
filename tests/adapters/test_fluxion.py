"""The adapter's own logic, against a stand-in. tests/test_docs.py runs it on the real program."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.adapters.fluxion import formats
from harness.adapters.fluxion.formats import Node
from harness.check.failure import Failure, Standing
from harness.cli import main

needs_fluxion = pytest.mark.skipif(
    not shutil.which("resource-query"), reason="Fluxion's resource-query is not on PATH"
)

# Job 1 takes both hosts and is released by ranks. Job 3 loses its host, and job 4 needs a new one.
DAY = """
format = 2
hosts = [{ name = "a", slots = 1 }, { name = "b", slots = 1 }]
jobs = [
    { id = 1, tasks = 2, runtime = 1 },
    { id = 2, runtime = 9 },
    { id = 3, runtime = 9 },
    { id = 4, runtime = 1, resreq = "select[ssd]" },
]
events = [
    { at = 2, remove_host = "b" },
    { at = 3, close_host = "a" },
    { at = 4, add_host = { name = "b", slots = 2, ssd = true } },
]
probes = { restarts = [1, 4], restart_way = 1 }
"""


@pytest.fixture
def xce(tmp_path, monkeypatch, capsys):
    (tmp_path / "day.toml").write_text(DAY)
    (tmp_path / "temp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.setattr(tempfile, "tempdir", None)

    def run(options="", words="day.toml"):
        status = main(["check", *shlex.split(words), "--target", f"fluxion {options}"])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    program = tmp_path / "bin/resource-query"
    program.parent.mkdir()
    source = Path(__file__).with_name("stand_in_query.py").read_text()
    program.write_text(f"#!{sys.executable} -S\n{source}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return program


def shapes(tasks, span=None, gpus=None, exclusive=False):
    """Each as `flux submit` would put it: nodes, slots on each, and a slot's cores and GPUs."""
    member = {
        "span": span and {"kind": span[0], "size": span[1]},
        "rusage": [{"name": "gpu", "amount": gpus[0], "per": gpus[1]}] if gpus else [],
    }
    found = []
    for each in formats.jobspecs(
        {"tasks": tasks, "request": [[member]], "exclusive": exclusive}, None
    ):
        [top] = each["resources"]
        assert top.get("exclusive", False) == exclusive
        nodes, slot = (top["count"], top["with"][0]) if top["type"] == "node" else (None, top)
        found.append((nodes, slot["count"], *(child["count"] for child in slot["with"])))
    return found


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({"tasks": 3}, [(None, 3, 1)]),
        ({"tasks": 3, "gpus": (2, "task")}, [(None, 3, 1, 2)]),
        ({"tasks": 2, "gpus": (3, "job")}, [(None, 2, 1, 2)]),
        ({"tasks": 3, "gpus": (0, "host")}, [(None, 3, 1)]),
        ({"tasks": 3, "span": ("hosts", 1), "gpus": (2, "host")}, [(1, 1, 3, 2)]),
        ({"tasks": 5, "span": ("ptile", 2)}, [(3, 2, 1)]),
        ({"tasks": 1, "span": ("ptile", 4)}, [(1, 1, 1)]),
        ({"tasks": 6, "span": ("block", 2), "gpus": (1, "task")}, [(None, 3, 2, 2)]),
        ({"tasks": 4, "exclusive": True}, [(1, 4, 1), (2, 2, 1), (4, 1, 1)]),
        ({"tasks": 3, "gpus": (1, "host")}, [(1, 1, 3, 1), (2, 1, 2, 1), (3, 1, 1, 1)]),
    ],
)
def test_a_job_becomes_these_jobspecs(job, expected):
    assert shapes(**job) == expected


def test_idsets_are_expanded():
    entries = [{"rank": "4,1-2", "children": {"core": "0-2,7", "gpu": "1"}}]
    ranks = formats.by_rank({"execution": {"R_lite": entries}})
    assert list(ranks) == [1, 2, 4]
    assert formats.amounts(ranks[4]) == {"slots": 4, "gpu": 1}


def test_an_added_node_has_the_ids_that_a_reload_gives_it():
    nodes = [Node(1, 2, 0, rack=0), Node(2, 1, 1, rack=0)]
    whole, part = formats.graph(nodes)["graph"], formats.graph(nodes, nodes[1])["graph"]
    assert [vertex["id"] for vertex in part["nodes"]] == ["0", "1", "5", "6", "7"]
    assert all(each in whole[key] for key in ("nodes", "edges") for each in part[key])
    assert len(part["edges"]) == 4


def test_it_says_what_to_install(xce):
    status, said = xce("--program no-such-query")
    assert status == 2
    assert "There is no program no-such-query" in said
    assert "Build flux-sched" in said


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--match-policy nonsense", "does not run with these options: can't create matcher"),
        ("--rack-size 2", "--rack-size needs --load-format jgf"),
        ("--reservation-depth 0", "invalid count value"),
    ],
)
def test_a_bad_option_is_no_finding(xce, stand_in, options, cause):
    status, said = xce(options)
    assert (status, cause in said) == (2, True), said


def test_it_does_what_the_module_would_and_keeps_the_steps(xce, stand_in, tmp_path):
    assert xce("--grow --keep kept")[0] == 0
    scripts = sorted((path.read_text() for path in Path("kept").iterdir()), key=len)
    [restarted] = [script for script in scripts if "update" in script]
    loads = [
        [line for line in load.splitlines()[1:] if not line.startswith(("find", "match"))]
        for load in restarted.split("\nresource-query ")[1:]
    ]
    verbs = [[line.split()[0] for line in load] for load in loads]
    assert verbs[0] == ["partial-cancel", "quit", "EOF"]
    assert verbs[1][:5] == ["update", "cancel", "remove", "cancel", "set-status"]
    # The lost node comes back as down, and only job 2 still runs.
    assert [line.split()[1] for line in loads[1] if line.startswith("remove")] == ["2"]
    assert loads[2][:2] == ["set-status /cluster0/node1 down", "set-status /cluster0/node2 down"]
    assert verbs[2].count("update") == 1

    (tmp_path / "again").mkdir()
    again = subprocess.run(["sh"], input=restarted, cwd="again", capture_output=True, text=True)
    assert (again.returncode, again.stderr) == (0, "")
    assert "R_lite" in again.stdout


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("forgets", "restart fails"),
        ("complains", "cancel: cannot remove job 1"),
        ("rejects", "match: it meets what it called unsatisfiable while every node was up"),
        ("dies", "remove: resource-query died of SIGKILL"),
        ("spins", "remove: resource-query spins, and does not answer"),
    ],
)
def test_what_goes_wrong_is_a_finding_and_leaves_nothing(
    xce, stand_in, monkeypatch, fault, finding
):
    monkeypatch.setenv("STAND_IN", fault)
    monkeypatch.setattr("harness.check.files.investigate", unshrunk)
    status, said = xce("--grow")
    assert (status, finding in said) == (1, True), said
    assert list(Path("temp").iterdir()) == []
    processes = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True)
    assert str(stand_in) not in processes.stdout


def unshrunk(checker, workload, result, name, on_shrink):
    return Failure(workload, result.finding, b"", name, Standing.UNSHRUNK)


@needs_fluxion
@pytest.mark.parametrize(
    "options", ["--match-format rv1", "--match-format rv1 --load-format jgf --match-policy low"]
)
def test_fluxion_passes_where_it_has_no_known_bug(xce, options):
    avoided = "close-host", "remove-host", "select"
    without = "".join(f" --without {feature}" for feature in avoided)
    status, said = xce(options + without, "--examples 15 --seed 1 --workers 1")
    assert status == 0, said
