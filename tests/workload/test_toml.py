import gzip
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from harness.cli import main
from strategies.decoder import seeded_workload
from xce.model.errors import InputError
from xce.model.jobs import JobSpec
from xce.model.resources import Host
from xce.workload.loading import load_workload
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.validation import validate
from xce.workload.values import Job, Workload

TEXT = """\
format = 1
shared = { lic = 2 }

[[hosts]]
name = "n[1-2]"
slots = 4
mem = "16G"

[[queues]]
name = "high"
priority = 50

[[limits]]
name = "fair"
per_user = ["all", "~root"]
max = { slots = 4 }

[[jobs]]
id = 1
runtime = 10
user = "zoë"
queue = "high"
tasks = 2
resreq = "rusage[mem=2G]"

[[jobs]]
id = 2

[[events]]
at = 5
kill = 1
"""


def test_a_workload_is_written_as_a_person_would():
    assert workload_text(parse_workload(TEXT, "w")) == TEXT


def test_generated_workloads_come_back_from_their_text():
    for index in range(150):
        workload = seeded_workload(1, index)
        again = parse_workload(workload_text(workload), "w")
        assert again == workload
        # 1, 1.0 and true are equal, but only the first is consumable.
        assert repr(again.hosts) == repr(workload.hosts)


NAMES = st.text(st.sampled_from("n019-.é\"'\\\n\x1b\x7f\u202e🙂=#[ ") | st.characters(), max_size=4)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.lists(st.from_regex(r"n?[019]{1,3}", fullmatch=True), unique=True), NAMES, NAMES)
def test_any_valid_name_comes_back_and_cannot_drive_a_terminal(hosts, key, text):
    assume(not re.search("/[uqph]=", f"{key} {text}"))  # no name may hold a limit instance's tag
    attributes = tuple(sorted({"slots": 1, f"_{key}": text}.items()))
    workload = Workload(
        tuple(Host(name, attributes) for name in hosts), (Job(JobSpec(1, user=f"_{text}")),)
    )
    validate(workload)
    written = workload_text(workload)
    assert written.replace("\n", "").isprintable()
    assert parse_workload(written, "w") == workload


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("w.toml", TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("w.TOML", TEXT.replace("\n", "\r").rstrip().encode()),
        ("w.txt", TEXT.replace(" = ", "\t=\t").replace("\n", " \n\n  ").encode()),
        ("w.toml.gz", gzip.compress(TEXT.encode())),
    ],
    ids=["windows", "mac", "spacing", "gzip"],
)
def test_how_it_was_saved_does_not_matter(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert load_workload(tmp_path / name).workload == parse_workload(TEXT, "w")


def test_hosts_given_apart_replace_those_of_the_file(tmp_path):
    (tmp_path / "w.toml").write_text(TEXT, encoding="utf-8")
    hosts = load_workload(tmp_path / "w.toml", "1x8,1x2").workload.hosts
    assert hosts == (Host("n1", (("slots", 8),)), Host("n2", (("slots", 2),)))
    with pytest.raises(InputError, match="--hosts: expected HOSTSxSLOTS"):
        load_workload(tmp_path / "w.toml", "0x8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 3", "line 1: format: format 3 needs a newer release"),
        ("[[queues]]", "[[queue]]", "line 9: unknown key 'queue'; did you mean 'queues'?"),
        ("[[events]]", "[events]", "line 29: events: expected a list of tables"),
        ('"16G"', "16G", "line 7, column 9: not valid TOML"),
        ('"16G"', "“16G”", "use straight quotes"),
        ("= 50", "= High", "put quotes around a string"),
        ('"16G"', '"16 gigs"', "line 7: host 'n[1-2]': mem: expected a size"),
        ("slots = 4\n", "Slots = 4\n", "line 6: host 'n1': unknown key 'Slots'; did you mean"),
        ("slots = 4\n", "slost = 4\n", "line 6: host 'n1': slost: the host has no slots; did"),
        ("slots = 4\n", "slots = -4\n", "line 6: host 'n1': slots: expected at least 0, not -4"),
        ("slots = 4\n", "lic = 4\n", "line 6: host 'n1': lic: this is a shared resource"),
        ("n[1-2]", "n[1-2,2]", "line 5: host 'n2': name: duplicate"),
        ("n[1-2]", "n[2-1]", "line 5: host 'n[2-1]': name: the range '2-1' does not count upwards"),
        ('["all", ', "[", "line 15: limit 'fair': per_user: the list names nobody"),
        ("max =", 'users = ["a"]\nmax =', "limit 'fair': per_user: give users or per_user, not"),
        ("max = { slots", 'per_host = ["all"]\nmax = { lic', "line 17: limit 'fair': max: lic: "),
        ("runtime", "runtme", "line 20: job 1: unknown key 'runtme'; did you mean 'runtime'?"),
        ("= 10", "= 1.5", "line 20: job 1: runtime: expected a whole number, not 1.5"),
        ("= 10", "= true", "line 20: job 1: runtime: expected a whole number, not true"),
        ('"zoë"', "[1]", "line 21: job 1: user: expected a string in quotes, not a list"),
        ('queue = "high', 'queue = "hihg', "line 22: job 1: queue: unknown queue 'hihg'; did"),
        ("tasks = 2", "tasks = 0", "line 23: job 1: tasks: expected at least 1, not 0"),
        ("tasks = 2", "tasks = [3, 2]", "line 23: job 1: tasks: min: expected at most 2, not 3"),
        ("mem=2G]", "mem=2G", "line 24: job 1: resreq: column 14: expected ']'"),
        ("mem=2G", "lic=1/host", "line 24: job 1: resreq: lic is shared"),
        ("rusage[mem=2G]", "3*{-}", "line 24: job 1: resreq: the compound's counts add up to 3"),
        ("rusage[mem=2G]", "span[block=3]", "line 24: job 1: resreq: 2 tasks are not a multiple"),
        ("id = 2", "id = 1", "line 27: job 1: id: duplicate"),
        ("id = 2", "submit = 2", "line 26: job #2: the key 'id' is missing"),
        ("id = 2", 'id = 2\narray = "1-3,2"', "line 28: job 2: array: index 2 is there twice"),
        ("kill = 1", "kil = 1", "line 31: event #1: unknown key 'kil'; did you mean 'kill'?"),
        ("kill = 1", "kill = 1\nfinish = 1", "line 29: event #1: an event needs exactly one of"),
        ("kill = 1", 'close_host = "n[2-3]"', "line 31: event #1: close_host: unknown host 'n3'"),
        ("kill = 1", "force = 1", "line 29: event #1: hosts: a forced start needs at least one"),
        ("zoë", "zo\udceb", "this is not UTF-8 text"),
        (TEXT, "", "the file is empty"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_bad_input_is_one_message_and_costs_no_earlier_result(tmp_path, capsys, old, new, message):
    source, earlier = tmp_path / "w.toml", tmp_path / "jobs.csv"
    source.write_bytes(TEXT.replace(old, new, 1).encode(errors="surrogateescape"))
    earlier.write_text("earlier")
    outputs = ["--jobs-csv", str(earlier), "--record", str(tmp_path / "w.replay")]
    assert main(["run", str(source), *outputs]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith(f"xce: {source}: ")
    assert message in err
    assert earlier.read_text() == "earlier"
    assert {*tmp_path.iterdir()} == {source, earlier}
