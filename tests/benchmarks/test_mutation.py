from pathlib import Path

import pytest

pytest.importorskip("mutmut", reason="the mutation extra is not installed")

from benchmarks.mutation.judge import SURVIVED, Judge
from benchmarks.mutation.mutants import mutants_of

PICKER = Path("xce/core/picker.py")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_wrong_mutant_is_killed_and_an_equivalent_one_survives(request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)
    mutants = {each.change: each for each in mutants_of(PICKER)}
    judge = Judge([PICKER], seed=0, count=12)
    assert judge.verdict(mutants["pending.append(None)"]) == "crash"
    assert judge.verdict(mutants["elif pending[-1].rank <= job.rank:"]) == SURVIVED
