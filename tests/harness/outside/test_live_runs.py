import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from attrs import evolve

from harness.check import budget
from harness.check.checker import Checker
from harness.check.files import FileCheck
from harness.cli import main
from harness.jsonl.outcomes import foreign_reason
from harness.properties.reruns import Comparison
from harness.targets.outside.declaration import read_declaration
from harness.targets.restarts import Restarts
from harness.targets.subject import Subject
from strategies.decoder import decode_workload, seeded_block
from strategies.features import resources_of
from tests.docs import ROOT, blocks
from tests.running import workload
from xce.model.errors import InputError
from xce.model.jobs import job_id
from xce.model.plain import PlainAllocation, PlainObservation
from xce.workload.loading import load_workload
from xce.workload.values import Probes

QUEUED = """
hosts = [{name = "n1", slots = 1}]
jobs = [{id = 1, runtime = 10}, {id = 2, runtime = 1}, {id = 3, runtime = 1}]
"""
TWO_HOSTS = """
hosts = [{name = "n1", slots = 1}, {name = "n2", slots = 1}]
jobs = [{id = 1, runtime = 1}, {id = 2, submit = 5}, {id = 3, submit = 6}, {id = 4, submit = 6}]
"""


def named(name):
    return name and (name if name == "xce" else f"tests.harness.outside.live_only:{name}")


def subject(name, against=None, *properties):
    return Subject(None, named(name), named(name), properties, against=named(against))


def result_of(name, text=QUEUED, against=None, **probes):
    with Checker(subject(name, against)) as checker:
        return checker.check(evolve(workload(text), probes=Probes(**probes)))


def search(name, *options):
    return main(["check", "--target", named(name), "--seed=1", "--workers=1", *options])


def saved_workload():
    (path,) = Path("xce-failures").glob("*.toml")
    return load_workload(path, None).workload


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["whole", "streamed"])
def any_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(budget, "WHOLE_STEPS", 0)


def test_a_target_with_no_replay_mode_passes_and_writes_no_recording(capsys):
    assert search("Live", "--examples=20", "--json") == 0
    checked = json.loads(capsys.readouterr().out)["properties"]
    assert {"accounting", "restart"} <= {*checked}
    assert "equivalence" not in checked


def test_a_target_gets_no_message_that_it_did_not_declare():
    assert search("Old", "--examples=10") == 0
    Path("w.toml").write_text(f"format = 1\n{QUEUED}\nprobes = {{restarts = [1]}}")
    assert main(["check", "w.toml", "--target", named("Old")]) == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [("equivalence", "replay mode"), ("restart", "the feature restart"), ("against", "--against")],
)
def test_a_property_that_cannot_be_checked_is_refused(name, cause):
    with pytest.raises(InputError, match=f"{name} needs.* {cause}"):
        Checker(subject("Old", None, name))


def test_restarts_come_where_the_workload_says_or_else_ever_more_seldom():
    def points(rounds, busy=(), **probes):
        restarts = Restarts(Probes(**probes))
        for number in range(1, rounds + 1):
            restarts.is_due(["an event"] * (number in busy))
        return restarts.done

    assert points(70) == [*range(1, 17), 32, 64]
    assert points(9, restarts=(2, 5, 9)) == [2, 5]
    assert points(9, busy=(2, 3), restarts=(2, 5)) == [4, 5]


@pytest.mark.usefixtures("any_size")
def test_a_given_workload_gets_restarts_unless_it_chooses_others():
    finding = result_of("Reversing").finding
    assert (finding.kind, finding.round) == ("restart: decisions", 2)
    assert finding.sides == ("without restarts", "with restarts")
    assert finding.summary.endswith("it was restarted after round 1")
    assert result_of("Reversing", restarts=(2,)).finding is None


def test_a_bug_at_a_restart_is_shrunk_and_its_command_repeats_it(capsys):
    assert search("Reversing", "--json") == 1
    (failure,) = json.loads(capsys.readouterr().out)["failures"]
    assert (len(saved_workload().jobs), saved_workload().probes.restarts) == (3, (1,))
    assert main(failure["reproduce"].split()[1:]) == 1
    (page,) = Path("xce-failures").glob("*.html")
    assert '"names":["without restarts","with restarts"]' in page.read_text()


def test_dying_in_a_restart_is_a_shrunk_finding(capsys):
    assert search("Dying") == 1
    said = capsys.readouterr().out
    assert re.search("restart fails.*exited with status 7.*restarted after round 1\n", said)
    assert len(saved_workload().jobs) <= 2


def test_the_workload_chooses_among_the_targets_ways_to_restart():
    assert result_of("DyingWhenKilled", restart_way=2).finding is None
    assert "restarted (kill) after" in result_of("DyingWhenKilled", restart_way=3).finding.summary


def test_our_scheduler_is_restarted_in_the_windows_of_a_large_run(monkeypatch):
    monkeypatch.setattr(budget, "WHOLE_STEPS", 0)
    late = QUEUED.replace("runtime = 1}", "runtime = 1, ack_delay = 1}")
    with Checker(Subject("restart-forgets-unacknowledged")) as checker:
        assert checker.check(workload(late)).finding.property_name == "restart"
    with Checker() as checker:
        assert checker.check(workload(late)).finding is None


def test_a_restart_is_not_blamed_for_what_came_before_it():
    assert result_of("Unrepeatable").finding.kind == "restart: unrepeatable"


@pytest.mark.usefixtures("any_size")
def test_free_placement_ends_the_comparison_but_not_the_other_properties():
    assert result_of("Moving", TWO_HOSTS).finding.kind == "restart: decisions"
    free = result_of("MovingFreely", TWO_HOSTS)
    assert (free.finding, free.parted) == (None, {"restart": 3})
    assert "restart was compared only up to round 3, where other hosts were chosen" in free.lines()
    finding = result_of("MovingAndOverfilling", TWO_HOSTS).finding
    assert (finding.property_name, finding.round) == ("restart", 4)
    assert finding.summary.startswith("with restarts, ")


@pytest.mark.parametrize(
    ("second", "parts"),
    [
        ([(1, {"n2": {"slots": 2}}), (3, None)], True),
        ([(1, {"n1": {"slots": 2}}), (2, {"n3": {"slots": 1}})], True),
        ([(1, {"n1": {"slots": 1}}), (2, {"n3": {"slots": 1}})], False),
        ([(1, {"n1": {"slots": 2, "mem": 1}}), (2, {"n3": {"slots": 1}})], False),
        ([(2, {"n2": {"slots": 1}}), (1, {"n1": {"slots": 2}})], False),
        ([(1, None), (2, {"n3": {"slots": 1}})], False),
    ],
    ids=["first", "second", "fewer-tasks", "other-amounts", "other-order", "pends"],
)
def test_free_placement_excuses_other_hosts_and_nothing_else(second, parts):
    def run(decisions):
        made = [
            (job_id(job), PlainAllocation(hosts, {}) if hosts else foreign_reason("busy"))
            for job, hosts in decisions
        ]
        return [PlainObservation(1, 0, made, 0, {}, {}, {}, {})]

    with Checker(Subject(against="xce")) as checker:
        checker.targets.other.places_freely = True
        comparison = Comparison(checker.targets.rerun("against", Probes()))
    first = run([(1, {"n1": {"slots": 2}}), (2, {"n2": {"slots": 1}})])
    verdict = comparison.verdict(first, run(second))
    assert (verdict is None, comparison.parted) == (parts, 1 if parts else None)


def test_the_summary_counts_the_comparisons_that_ended(capsys):
    assert search("MovingFreely", "--examples=10") == 0
    assert re.search(r"restart ended at a choice of other hosts in \d", capsys.readouterr().out)


def test_two_targets_are_named_in_every_report(capsys):
    sides = [named("Live"), named("Lifo")]
    assert search("Live", "--against", sides[1], "--json") == 1
    said = json.loads(capsys.readouterr().out)
    (failure,) = said["failures"]
    assert (failure["property"], failure["sides"]) == ("against", sides)
    assert failure["reproduce"].endswith(f"--target {sides[0]} --against {sides[1]}")
    assert said["waived"] == [f"capacity (by {sides[1]})"]
    assert len(saved_workload().jobs) == 2
    (page,) = Path("xce-failures").glob("*.html")
    assert f'"names":["{sides[0]}","{sides[1]}"]' in page.read_text()


@pytest.mark.usefixtures("any_size")
def test_against_passes_what_is_alike_and_names_the_side_that_fails():
    assert result_of("Live", against="Old").finding is None
    crash = result_of("Live", against="Crashing").finding
    assert crash.summary.startswith(f"{named('Crashing')}: it exited")
    assert "LookupError" in crash.detail
    first = result_of("Crashing", against="Live").finding
    assert first.summary.startswith(f"in {named('Crashing')}, the target: it exited")
    overfilled = result_of("Live", TWO_HOSTS, against="FirstHostOverfilling").finding
    assert overfilled.summary.startswith(f"in {named('FirstHostOverfilling')}, ")


def test_our_scheduler_can_be_either_side():
    assert result_of("FirstHost", against="xce").finding is None
    assert result_of("Lifo", against="xce").finding.sides == (named("Lifo"), "xce")
    assert result_of(None, against="Lifo").finding.sides == ("xce", named("Lifo"))
    with Checker(Subject("cache-outlives-release", properties=("against",), against="xce")) as one:
        assert one.check(workload(QUEUED)).finding.sides == (
            "xce with cache-outlives-release",
            "xce",
        )


def test_pytest_takes_against_and_names_what_is_waived():
    options = ["--xce-target", named("Live"), "--xce-against", named("Lifo"), "--xce-seed=1"]
    command = [sys.executable, "-m", "pytest", "--pyargs", "harness.suite.test_properties", "-x"]
    done = subprocess.run(
        [*command, *options], env={"PYTHONPATH": str(ROOT)}, capture_output=True, text=True
    )
    assert "against fails" in done.stdout, done.stdout + done.stderr
    assert "Waived: capacity" in done.stdout


def test_state_and_reservations_are_compared_as_they_are():
    assert result_of("Telling").finding is None
    rows = result_of("LosingShares").finding.rows
    assert rows == (('state.users[0]["fair share"]', "1", "true"),)
    assert result_of("LosingReservations").finding.rows == (("job 3 reserve.start", "60", "61"),)
    assert '"reserves" among the observations' in result_of("ReservingUndeclared").finding.summary


@pytest.mark.parametrize(("doubts", "reasons"), [(2, 0), (3, 1)])
def test_a_run_that_the_target_disowns_is_tried_again_and_is_no_finding(doubts, reasons):
    Path("doubts").write_text(str(doubts))
    result = result_of("Unsure")
    assert result.finding is None
    why = "the target: the daemon could not be stepped"
    assert result.why_inconclusive == [why] * reasons


def test_a_disowned_run_is_not_said_to_have_started_no_job(capsys):
    Path("doubts").write_text("3")
    with Checker(subject("Unsure")) as checker:
        result = FileCheck(checker).workload(workload(QUEUED), "queued")
    assert result.why_inconclusive == ["the target: the daemon could not be stepped"]
    Path("doubts").write_text("99")
    assert search("Unsure", "--examples=2") == 3
    assert "started" not in capsys.readouterr().out


def test_only_a_pending_job_gets_a_reservation():
    finding = result_of("ReservingForNobody").finding
    assert finding.property_name == "legality"
    assert "job 99 gets a reservation" in finding.summary


def heard(kind):
    lines = map(json.loads, Path("heard").read_text().splitlines())
    return [line for line in lines if line["type"] == kind]


def test_requests_come_parsed_as_the_manual_shows():
    (shown,) = (json.loads(b.text) for b in blocks("docs/protocol.md") if b.language == "json")
    nested = "{1*{rusage[lic=1,mem=1]} + 1*{rusage[mem=1]}} || {rusage[mem=1]}"
    result_of(
        "Listening",
        f"""
        shared = {{lic = 2}}
        hosts = [{{name = "n1", slots = 1, mem = 5}}, {{name = "n2", slots = 1, mem = 5}}]
        jobs = [{{id = 1, submit = 2, tasks = 2, resreq = "{shown["resreq"]}"}}]
        events = [
          {{at = 1, add_host = {{name = "n3", slots = 1, mem = 9}}}},
          {{at = 1, update_host = {{name = "n2", slots = 1, mem = 4}}}},
          {{at = 3, modify = 1, resreq = "{nested}"}},
        ]
        """,
    )
    assert heard("submit")[0].items() >= shown.items()
    lic = {"name": "lic", "amount": 1, "per": "job", "shared": True}
    mem = {"name": "mem", "amount": 1, "per": "host", "shared": False}
    bare = {"tasks": None, "select": None, "hosts": None, "rusage": [mem], "span": None}
    compound = [bare | {"tasks": 1, "rusage": [lic, mem]}, bare | {"tasks": 1}]
    assert heard("modify")[0]["request"] == [compound, [bare]]


def test_only_the_listed_resources_are_generated(capsys):
    search("Listening", "--examples=40", "--property=accounting")
    hosts = [*heard("host"), *heard("add_host"), *heard("update_host")]
    assert {name for host in hosts for name in host["resources"]} == {"slots", "mem", "fpga"}
    members = [m for job in heard("submit") for choice in job["request"] for m in choice]
    asked = {use["name"] for member in members for use in member["rusage"] if not use["shared"]}
    assert asked == {"mem", "fpga"}
    Path("w.toml").write_text('format = 1\nhosts = [{name = "n1", slots = 1, gpu = 1}]')
    assert main(["check", "w.toml", "--target", named("Listening")]) == 2
    assert "the resource gpu" in capsys.readouterr().err


def test_generation_and_shrinking_keep_to_the_listed_resources():
    for index in range(150):
        drawn = decode_workload(seeded_block(1, index), resources=["fpga"])
        assert resources_of(drawn) <= {"fpga"}
    asking = 'jobs = [{id = 1, resreq = "rusage[lic=1]"}]'
    with Checker(subject("Listening")) as checker:
        assert checker.lacks(workload(asking)) == ["the resource lic"]
        assert checker.lacks(workload(f"{asking}\nshared = {{lic = 1}}")) == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"placement": "loose"}, "placement.*free"),
        ({"restarts": ["kill"]}, 'restarts.*the feature "restart"'),
        ({"resources": "gpu"}, "resources.*list"),
        ({"request": "parsed"}, "did you mean 'requests'"),
    ],
)
def test_a_mistake_in_hello_is_named(keys, cause):
    hello = {"type": "hello", "format": 1, "features": [], "observations": []}
    with pytest.raises(InputError, match=cause):
        read_declaration(json.dumps(hello | keys).encode())
