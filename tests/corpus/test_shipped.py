import os
import subprocess
import sys
from functools import cache

import pytest

from harness.check.checker import Checker
from harness.corpus import variations
from harness.corpus.checking import EntryCheck
from harness.corpus.editing import save
from harness.corpus.index import INDEX, Corpus, Expect, read_corpus
from harness.corpus.minimizing import catchers, checker_with
from harness.corpus.variations import varied_workload
from harness.faults.catalogue import all_faults
from strategies.decoder import seeded_block
from xce.workload.validation import validate

CORPUS = read_corpus()


def varied(seed, index):
    return varied_workload(seeded_block(seed, index), seed, index)


@pytest.mark.parametrize("fault", all_faults(), ids=lambda fault: fault.name)
def test_the_corpus_alone_catches_every_planted_fault(fault):
    """After adding a fault: xce corpus add SHRUNK.toml --name NAME --fault NAME --why TEXT"""
    entry = CORPUS.named(fault.name)
    assert entry.fault == fault.name
    own = EntryCheck(CORPUS, entry)
    if fault.properties:
        assert catchers(fault, [own])
    else:  # any finding counts, and the second process is slow to start
        with checker_with(fault) as checker:
            results = (checker.check(own.workload, may_wait=wait) for wait in (False, True))
            assert any(result.finding for result in results)


def test_it_is_small_and_every_file_is_in_the_index():
    files = {p for p in CORPUS.folder.rglob("*") if p.is_file() and p.name != INDEX}
    differing = [entry for entry in CORPUS.entries if entry.expect is Expect.DIFFERS]
    listed = [e.file for e in CORPUS.entries] + [e.expected_file for e in differing]
    assert files == {CORPUS.folder / name for name in listed}
    assert sum(path.stat().st_size for path in files) < 2_000_000
    assert {entry.fault for entry in CORPUS.entries} <= {"", *(f.name for f in all_faults())}


def test_variations_are_valid_repeatable_and_raise_no_alarm():
    drawn = [varied(7, index) for index in range(200)]
    assert drawn[150] == varied(7, 150) != varied(8, 150)
    drawn = list(filter(None, drawn))  # a variation can be left with no job
    assert len(drawn) > 190
    assert len({name for name, _ in drawn}) > 15
    with Checker() as checker:
        for index, (_, workload) in enumerate(drawn):
            validate(workload)
            if index % 10 == 0:
                assert checker.check(workload, may_wait=False).finding is None


def test_a_long_recording_is_read_a_stretch_at_a_time(monkeypatch):
    monkeypatch.setattr(variations, "_READ_WHOLE_BYTES", 0)
    monkeypatch.setattr(variations, "_WINDOW_FRAMES", 5)
    monkeypatch.setattr("harness.importers.loading.Source", None)
    monkeypatch.setattr(variations, "_original", cache(variations._original.__wrapped__))
    for index in range(30):
        validate(varied(index % 3, index)[1])


def test_pytest_runs_each_entry_of_a_users_corpus(tmp_path):
    mine = [CORPUS.named(name) for name in ("sim-skips-accounting", "sim-lacks-limits")]
    save(Corpus(tmp_path, tuple(mine)), {entry.file: CORPUS.path(entry) for entry in mine})
    options = [
        "--xce-corpus",
        ".",
        "--xce-fault",
        "sim-lacks-limits",
        "--xce-property",
        "equivalence",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "--pyargs", "harness.suite.test_corpus", *options],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        capture_output=True,
        text=True,
    )
    assert "test_entry[sim-skips-accounting] PASSED" in done.stdout
    assert "test_entry[sim-lacks-limits] FAILED" in done.stdout
    assert "xce corpus check sim-lacks-limits --corpus . --fault sim-lacks-limits" in done.stdout
