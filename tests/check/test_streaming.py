import pytest

from harness.check import windows as stretches
from harness.check.checker import Checker
from harness.check.windows import Stretches
from harness.faults.planting import Build, build_with
from harness.targets.subject import Subject
from tests.builds import checker_with, late
from tests.running import workload
from xce.core.core import Core
from xce.normal.driver import NormalDriver

ROUNDS = 301
# One job more than is checked whole, each with a round of its own but the last hundred.
JOBS = ", ".join(f"{{ id = {n + 1}, submit = {n}, runtime = 100 }}" for n in range(201))
LARGE = workload(f'hosts = [{{ name = "n[1-2]", slots = 50 }}]\njobs = [{JOBS}]')


@pytest.mark.parametrize("number", [1, 128, 129, 200, ROUNDS])
def test_equivalence_is_compared_in_every_round(number):
    result = checker_with(lambda seen: seen.round == number and late(seen)).check(LARGE)
    assert result.finding.round == number
    assert result.rounds < number + 128  # it stopped there
    assert result.recording


def test_a_difference_is_reported_before_the_crash_that_follows_it():
    def meddle(seen):
        return late(seen) if seen.round == 140 else 1 // (seen.round - 141) and None

    assert checker_with(meddle).check(LARGE).finding.round == 140


def test_other_properties_see_a_stated_share():
    result = Checker(build=Build()).check(LARGE)
    assert (result.finding, result.why_inconclusive, result.rounds) == (None, [], ROUNDS)
    assert "equivalence" not in result.sampled
    assert result.sampled["policy"] == result.sampled["snapshot"] == 140


def idle_in(number):
    class Idle(Core):
        def decide(self):
            if self.round != number:
                super().decide()

    return build_with(Idle)


def test_a_stretch_finds_what_both_drivers_agree_on(monkeypatch):
    monkeypatch.setattr(
        stretches, "_SAMPLES", (stretches.Stretch(0, 5), stretches.Stretch(150, 160))
    )
    subject = Subject(properties=("equivalence", "policy"))
    assert Checker(subject, idle_in(155)).check(LARGE).finding.round == 155
    assert not Checker(subject, idle_in(30)).check(LARGE).finding


def test_thorough_sees_every_round_stretch_by_stretch(monkeypatch):
    from harness.check import checker

    monkeypatch.setattr(checker, "_WHOLE_IF_THOROUGH", checker._WHOLE)
    monkeypatch.setattr(stretches, "_THOROUGH_ROUNDS", 70)
    subject = Subject(properties=("equivalence", "policy"), thorough=True)
    result = Checker(subject, Build()).check(LARGE)
    assert (result.finding, result.sampled) == (None, {})
    assert Checker(subject, idle_in(141)).check(LARGE).finding.round == 141


def test_a_wrong_snapshot_is_not_blamed_on_the_policy():
    class Forgetful(NormalDriver):
        def record_snapshot(self, recorder):
            whole = self.core.snapshot()
            recorder.snapshot(whole._replace(jobs=()) if whole.round == 250 else whole)

    subject = Subject(properties=("equivalence", "policy", "snapshot"))
    finding = Checker(subject, Build(normal_driver=Forgetful)).check(LARGE).finding
    assert (finding.property_name, finding.round) == ("snapshot", 251)


def test_few_jobs_with_very_many_rounds_are_streamed_too():
    text = 'hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 1, runtime = 2100, tick = 1 }]'
    subject = Subject(properties=("equivalence", "accounting"))
    result = Checker(subject, Build()).check(workload(text))
    assert (result.finding, result.rounds, result.sampled) == (None, 2101, {"accounting": 180})


def test_batches_of_any_size_give_the_stretches_rounds():
    sample = Stretches(thorough=False, seekable=True)
    rounds = list(range(1, 1001))
    kept = [n for done in range(0, 1000, 33) for n in sample.within(done, rounds[done : done + 33])]
    assert kept == [*range(1, 101), *range(251, 291), *range(751, 791)]


def test_the_number_of_samples_does_not_grow_with_the_run():
    checked = Stretches(thorough=False, seekable=True).checked(100_000)
    assert [stretch.after for stretch in checked] == [0, 2250, 6750, 20_250, 60_750]
