from io import BytesIO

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
def test_no_name_is_left_but_those_that_are_pointed_out(recording, tmp_path, capsys, suffix):
    corpus = ["--corpus", str(tmp_path / "mine")]
    source = str(recording.with_suffix(suffix))
    assert main(["corpus", "add", source, "--why", "x", "--anonymize", *corpus]) == 0
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "replaced the names of 2 users, 2 projects, 4 hosts",
        "kept 1 other name with a replaced one in it: 'zelda-cap'",
    ]
    data = (tmp_path / "mine" / f"site{suffix}").read_bytes()
    text = repr(list(decoded(data))) if suffix == ".replay" else data.decode()
    assert "user2" in text
    assert [name for name in SECRETS if name in text.replace("zelda-cap", "")] == []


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
