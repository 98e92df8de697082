from io import BytesIO
from pathlib import Path

import pytest

from harness.check.checker import Checker
from harness.check.recordings import verify
from harness.cli import main
from harness.corpus import anonymous
from harness.corpus.index import shipped_folder
from harness.corpus.renaming import Renaming
from harness.properties.trial import decoded, encoded
from strategies.decoder import seeded_workload
from xce.model.decisions import Cause, CauseKind, Reason
from xce.model.errors import InputError
from xce.model.recordings import Header
from xce.workload.toml_reader import parse_workload

SECRETS = "zelda", "yorick", "apollo", "borealis", "kestrel", "osprey", "merlin", "harrier"
SITE = """format = 1
hosts = [{ name = "osprey", slots = 2, twin = "kestrel" }, { name = "kestrel", slots = 2 }]
limits = [
  { name = "zelda-cap", per_user = ["zelda", "yorick"], max = { jobs = 1 } },
  { name = "node", per_project = ["all", "~borealis"], per_host = ["osprey"], max = { jobs = 1 } },
]
jobs = [
  { id = 1, runtime = 5, user = "zelda", project = "apollo", resreq = "select[twin==kestrel]" },
  { id = 2, runtime = 5, user = "zelda", resreq = "select[hname!=harrier && hname!=osprey]" },
  { id = 3, runtime = 5, user = "yorick", project = "apollo", resreq = "select[hname>'merlin']" },
]
events = [
  { at = 1, add_host = { name = "merlin", slots = 1 } },
  { at = 2, close_host = "merlin" },
  { at = 3, modify = 3, project = "borealis" },
]
"""


def renamed_recording(path):
    copy = path.with_name("copy.replay")
    with copy.open("wb") as stream:
        anonymous.write_recording(path, stream)
    return copy


@pytest.fixture
def recording(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    main(["run", str(tmp_path / "site.toml"), "--record", str(tmp_path / "site.replay")])
    return tmp_path / "site.replay"


@pytest.mark.parametrize("suffix", [".toml", ".replay"])
def test_no_name_is_left(recording, tmp_path, capsys, suffix):
    corpus = ["--corpus", str(tmp_path / "mine")]
    source = str(recording.with_suffix(suffix))
    assert main(["corpus", "add", source, "--why", "x", "--anonymize", *corpus]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == (
        "replaced the names of 2 users, 2 projects, 4 hosts, 1 limit"
    )
    data = (tmp_path / "mine" / f"site{suffix}").read_bytes()
    text = repr(list(decoded(data))) if suffix == ".replay" else data.decode()
    assert "user2" in text
    assert [name for name in SECRETS if name in text] == []


EVERYWHERE = """format = 1
shared = { zelda_lic = 1, lic = 1 }
hosts = [
  { name = "osprey.merlin.com", slots = 2, AZelda = 1, gpu = 1, zelda2 = 1, alias = "osprey" },
  { name = "n2", slots = 1, apollo_only = true, site = "Merlin Hall" },
]
queues = [{ name = "zeldalab", closed = true }, { name = "queue1" }, { name = "yoricks" }]
limits = [
  { name = "Zelda", per_project = ["all"], per_queue = ["all", "~yoricks"], max = { jobs = 1 } },
  { name = "for-yorick", per_host = ["all"], max = { zelda2 = 1 } },
]
events = [
  { at = 1, open_queue = "zeldalab" },
  { at = 2, tick = 1, used = { zelda2 = 1 } },
  { at = 2, modify = 3, queue = "yoricks" },
  { at = 3, force = 3, hosts = { n2 = { slots = 1, zelda2 = 1 } }, shared = { zelda_lic = 1 } },
  { at = 4, reconfigure = { shared = { zelda_lic = 2, lic = 1 } } },
  { at = 4, update_host = { name = "n2", owner = "dr.yorick" } },
]
probes = { script = ["step", "info limit limit=Zelda/q=zeldalab/p=apollo/borealis # osprey"] }

[[jobs]]
id = 1
array = "1-2"
runtime = 5
user = "zelda"
queue = "zeldalab"
project = "apollo/borealis"
resreq = "select[alias==osprey && !defined(apollo_only)] rusage[zelda_lic=1,AZelda=1,zelda2=1]"

[[jobs]]
id = 3
user = "yorick"
resreq = "select[site!='not harrier nor zelda'] rusage[AZelda=2,gpu=2,zelda2=2]"
"""


def stored_text(folder):
    return " ".join(
        f"{path.name} {list(decoded(path.read_bytes())) if path.suffix == '.replay' else ''}"
        + path.read_text(errors="replace")
        for path in folder.iterdir()
    ).casefold()


@pytest.mark.parametrize("suffix", [".toml", ".replay"])
def test_no_name_is_left_inside_another(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    Path("zeldas-day.toml").write_text(EVERYWHERE)
    assert main(["run", "zeldas-day.toml", "--record", "zeldas-day.replay"]) == 0
    texts = "--why", "Yorick's job stalled in zeldalab", "--origin", "osprey, at merlin.com"
    assert (
        main(["corpus", "add", f"zeldas-day{suffix}", *texts, "--anonymize", "--corpus", "c"]) == 0
    )
    text = stored_text(Path("c"))
    assert [name for name in SECRETS if name in text] == []
    assert "user1's job stalled in queue3" in text
    assert "gpu" in text
    assert main(["corpus", "check", "--corpus", "c"]) == 0


@pytest.mark.parametrize("suffix", [".toml", ".replay"])
def test_a_partition_named_after_its_owner_goes(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    Path("log.psv").write_text(
        "JobID|User|Account|Partition|Submit|Start|End|State|AllocTRES|NodeList\n"
        "7|smith|smith|smithlab|100|100|200|COMPLETED|cpu=1|c1\n"
    )
    assert main(["import", "log.psv", "-o", f"log{suffix}"]) == 0
    assert (
        main(["corpus", "add", f"log{suffix}", "--why", "x", "--anonymize", "--corpus", "c"]) == 0
    )
    assert "smith" not in stored_text(Path("c"))


def test_generated_workloads_stay_valid_and_their_recordings_verify(tmp_path):
    with Checker() as checker:
        for index in range(25):
            workload, copy = seeded_workload(3, index), BytesIO()
            anonymous.write_workload(workload, copy)
            renamed = parse_workload(copy.getvalue().decode(), "copy", None)
            assert not {host.name for host in workload.hosts} & {h.name for h in renamed.hosts}
            (tmp_path / "w.replay").write_bytes(checker.check(workload, ["equivalence"]).recording)
            verified = verify(checker, renamed_recording(tmp_path / "w.replay"))
            assert (verified.finding, verified.why_inconclusive) == (None, [])


def test_mismatches_stay_and_a_cut_stays(tmp_path):
    path = tmp_path / "cut.replay"
    path.write_bytes((shipped_folder() / "slurm-run.replay").read_bytes()[:30_000])
    with Checker() as checker:
        old, new = verify(checker, path), verify(checker, renamed_recording(path))
    assert old.tally == new.tally
    assert new.tally.mismatches
    assert "cut short" in new.why_inconclusive[0]


def test_a_wrong_digest_is_not_mended_by_the_way(recording):
    frames = list(decoded(recording.read_bytes()))
    frames[1] = frames[1]._replace(digest=1)
    recording.write_bytes(encoded(frames, Header()))
    with pytest.raises(InputError, match="round 1 differs from the replay only in its digest"):
        renamed_recording(recording)


def test_names_that_would_change_a_decision_are_refused():
    text = """format = 1
    hosts = [{ name = "zeta", slots = 1, rack = "m" }]
    jobs = [{ id = 1, resreq = "select[hname > rack]" }]"""
    with pytest.raises(InputError, match="would change the decisions of round 1"):
        anonymous.write_workload(parse_workload(text, "w", None), BytesIO())


def test_another_schedulers_reasons_are_replaced_whole():
    pends = [(1, Reason((Cause(CauseKind.FOREIGN, "UnavailableNodes:osprey"),)))]
    renaming = Renaming()
    renaming.decisions(pends)
    renaming.settle()
    assert renaming.decisions(pends) == [(1, Reason((Cause(CauseKind.FOREIGN, "reason1"),)))]


def test_a_name_that_only_the_script_has_is_replaced():
    text = SITE + '[probes]\nscript = ["info limit limit=node/p=gemini/h=falcon"]'
    anonymous.write_workload(parse_workload(text, "w", None), copy := BytesIO())
    assert b"info limit limit=node/p=project" in copy.getvalue()
    assert b"falcon" not in copy.getvalue()


def test_victims_queues_and_removed_hosts_are_renamed_but_not_an_awaited_job(tmp_path):
    (tmp_path / "site.toml").write_text("""format = 2
    hosts = [{ name = "osprey", slots = 1 }, { name = "kestrel", slots = 1 }]
    queues = [{ name = "normal", priority = 1, preempts = ["zeldalab"] }, { name = "zeldalab" }]
    jobs = [
      { id = 4242, runtime = 9, user = "zelda", queue = "zeldalab" },
      { id = 2, runtime = 1, user = "4242", submit = 2 },
      { id = 3, runtime = 1, after = [4242] },
    ]
    events = [{ at = 1, remove_host = "osprey" }, { at = 5, add_host = { name = "osprey" } }]
    probes = { snapshots = [2] }
    """)
    main(["run", str(tmp_path / "site.toml"), "--record", str(tmp_path / "site.replay")])
    text = repr(list(decoded(renamed_recording(tmp_path / "site.replay").read_bytes())))
    assert [name for name in SECRETS if name in text] == []
    assert "Preemption(" in text
    assert "name='4242'" in text
    copy = BytesIO()
    anonymous.write_workload(parse_workload((tmp_path / "site.toml").read_text(), "site"), copy)
    assert [name for name in SECRETS if name in copy.getvalue().decode()] == []
