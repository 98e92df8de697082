"""The properties of the codecs, the controller, the daemon and the commands."""

import json

import pytest
from attrs import evolve

from harness.check import budget
from harness.check.checker import Checker
from harness.targets.subject import Subject
from tests.running import workload
from xce.workload.values import Probes

BUSY = workload("""
hosts = [{ name = "n[1-2]", slots = 2, fast = true }]
queues = [{ name = "high", priority = 1, preempts = ["normal"] }]
jobs = [
  { id = 1, array = "1-6", runtime = 9, run_limit = 7, tick = 3, ack_delay = 1, repeat = 2 },
  { id = 2, submit = 2, runtime = 4, tasks = 2, queue = "high", refusals = 1, mid_round = true },
  { id = 3, tasks = 9 },
]
events = [
  { at = 1, modify = 3, priority = 0, tasks = 8 },
  { at = 4, add_host = { name = "n3", slots = 1, fast = true } },
  { at = 5, remove_host = "n1" },
  { at = 6, requeue = 1 },
]
""")

CONTROLLER, SCHEDULE = "xce/controller/controller.py", "xce/normal/schedule.py"
DAEMON = "xce/normal/daemon.py"


def with_probes(count):
    return (evolve(BUSY, probes=Probes(alter_decision=n, alter_other=n)) for n in range(count))


def finding_with(folder, file, old, new, only=(), tries=1):
    keys = {"name": "bug", "summary": "", "deep": False, "file": file, "old": old, "new": new}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    (folder / "bugs.toml").write_text("[[bugs]]\n" + "".join(lines))
    with Checker(Subject(f"{folder}/bugs.toml:bug")) as checker:
        results = (checker.check(each, only, may_wait=False) for each in with_probes(tries))
        return next((result.finding for result in results if result.finding), None)


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(budget, "WHOLE_STEPS", 0)


def test_the_honest_scheduler_passes(either_way):
    with Checker() as checker:
        result = checker.check(BUSY, may_wait=False)
    assert (result.finding, result.why_inconclusive) == (None, [])


def test_a_field_lost_on_the_wire_is_named_and_no_other_part_is_blamed(tmp_path, either_way):
    edit = "xce/wire/events.py", '"tasks": tasks}', '"tasks": None}'
    finding = finding_with(tmp_path, *edit)
    assert finding.kind == "encoding: Modify.tasks in a message"
    assert (finding.time, finding.rows[0][1:]) == (1, ("8", "none"))


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("now - run.started", "now", "controller: events"),
        ("runtime = limit", "runtime = limit + 1", "controller: time"),
    ],
)
def test_the_controller_is_held_to_the_workload(tmp_path, either_way, old, new, kind):
    assert finding_with(tmp_path, CONTROLLER, old, new).kind == kind


def test_a_run_that_ends_too_soon_is_seen(tmp_path):
    edit = CONTROLLER, "if time == _NEVER:", "if time > 3:"
    assert finding_with(tmp_path, *edit, ["controller"]).rows[0] == ("next round", "never", "4")


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        ((SCHEDULE, "run.spec.tasks", "run.job.spec.tasks"), "run: table"),
        ((SCHEDULE, "max(waits)", "min(waits)"), "run: summary"),
        (
            (DAEMON, "        if self._recording:\n            self._recording.sync()\n", ""),
            "daemon: durability",
        ),
        (("xce/sim/replay.py", "+= outcomes.count(Preemption)", "+= 0"), "sim-command: output"),
        (("xce/model/formatting.py", "{rest[-1]}", "{rest[0]}"), "read-back: jobs"),
        (
            ("xce/workload/toml_writer.py", "return str(value).lower()", "return str(int(value))"),
            "read-back: the workload's TOML refused",
        ),
    ],
)
def test_what_is_printed_and_stored_is_judged(tmp_path, edit, kind):
    assert finding_with(tmp_path, *edit, [kind.partition(":")[0]]).kind == kind


@pytest.mark.parametrize("name", ["daemon", "sim-command", "recording", "wording", "spelling"])
def test_the_honest_scheduler_passes_whatever_the_probes_choose(name):
    with Checker() as checker:
        for each in with_probes(20):
            assert checker.check(each, [name], may_wait=False).finding is None


@pytest.mark.parametrize(
    ("file", "old", "new", "kind"),
    [
        ("normal/durable", "{first.stem}", "{path.stem}", "daemon: names"),
        ("normal/durable", "os.fsync(self._stream.fileno())", "pass", "daemon: durability"),
        ("normal/inbox", "+ len(message) >", "+ len(message) >=", "daemon: refusal"),
        ("normal/connection", "0o177", "0o117", "daemon: command"),
        ("normal/daemon", "number in _STOP_SIGNALS", "number == signal.SIGHUP", "daemon: command"),
        ("controller/remote", ") / self._speed", ") * self._speed", "daemon: pace"),
        ("normal/driver", "rounds >= tuning.snapshot_rounds", "True", "recording: snapshot times"),
        ("wire/reader", "if end <= size", "if end < size", "recording: listing"),
        ("files", "head and held not in contents", "False", "sim-command: overwriting"),
        ("sim/batch", "header.skipped and not found", "False", "sim-command: status"),
        ("model/formatting", "count == 1", "count % 10 == 1", "wording: a count"),
        ("workload/formats", "if term in _NEW_TERMS", "if False", "spelling: format"),
        ("workload/notation", "last + 1, step", "last + step, step", "spelling: "),
        ("workload/foreign_requests", "math.ceil", "round", "spelling: "),
    ],
)
def test_what_the_probes_choose_is_judged(tmp_path, file, old, new, kind):
    only = [kind.partition(":")[0]]
    assert finding_with(tmp_path, f"xce/{file}.py", old, new, only, 100).kind.startswith(kind)


@pytest.mark.parametrize("name", ["read-back", "wording"])
def test_host_numbers_too_long_for_a_range_raise_no_false_alarm(name):
    names = " ".join(f"n{10**18 + step}" for step in range(-2, 2))
    case = workload(f"""
        hosts = [{{ name = "{names}", slots = 1 }}]
        jobs = [{{ id = 1, tasks = 4 }}]
    """)
    with Checker() as checker:
        assert checker.check(case, [name]).finding is None
