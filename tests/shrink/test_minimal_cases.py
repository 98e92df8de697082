"""Several faults, each from the same busy workload down to one exact case."""

import pytest

from harness.check.investigation import investigate
from harness.check.scores import checker_for
from harness.faults.catalogue import fault_named
from tests.running import workload

BUSY = workload("""
shared = { matlab = 3 }
hosts = [
  { name = "rack[1-2]", slots = 4, mem = "16G", ssd = true },
  { name = "big", slots = 8, mem = "64G", gpu = 2 },
]
queues = [{ name = "rush", priority = 40 }]
limits = [
  { name = "fair", per_user = ["all", "~root"], max = { slots = 12 } },
  { name = "quiet", per_host = ["rack1", "rack2"], max = { jobs = 1 } },
]
events = [
  { at = 130, close_host = "rack2" },
  { at = 170, open_host = "rack2" },
  { at = 400, kill = 52 },
]

[[jobs]]
id = 11
submit = 100
runtime = 60
user = "ann"
resreq = "1*{rusage[mem=2G]} + 2*{select[ssd] rusage[matlab=1]}"

[[jobs]]
id = 17
submit = 100
runtime = 90
user = "ben"
queue = "rush"
tasks = 8
refusals = 2
resreq = "select[gpu>0] rusage[mem=4G/task] span[hosts=1]"

[[jobs]]
id = 30
submit = 120
runtime = 45
user = "ann"
array = "1-4"
tasks = 4
resreq = "{rusage[gpu=1]} || {rusage[mem=12G,matlab=2]}"

[[jobs]]
id = 41
submit = 300
resreq = "2*{rusage[mem=1G]} + 12*{span[hosts=1]}"

[[jobs]]
id = 52
submit = 150
project = "survey"
array = "3-5"
tick = 50
resreq = "rusage[mem=40G]"
""")

HOST = "hosts = [{ name = 'n1', slots = 1 }]\n"
MINIMAL = {
    "sim-reads-wall-clock": "jobs = [{ id = 1 }]",
    "cache-outlives-release": HOST + "jobs = [{ id = 1, runtime = 1 }, { id = 2 }]",
    "reconcile-missing": HOST + "jobs = [{ id = 1 }]",
    "refusal-keeps-charge": HOST + "jobs = [{ id = 1, refusals = 1 }]",
    "alternative-overwrites-reasons": "jobs = [{ id = 1, resreq = '{-} || {-}' }]",
    "member-leaks-claims": HOST + "jobs = [{ id = 1, resreq = '1*{-} + 1*{-}' }]",
    "array-event-hits-one": "jobs = [{ id = 1, array = '1-2' }]\nevents = [{ at = 0, kill = 1 }]",
    "compound-counts-twice": HOST
    + "limits = [{ name = 'cap1', per_host = ['all'], max = { jobs = 1 } }]\n"
    + "jobs = [{ id = 1, resreq = '1*{-} + 1*{-}' }]",
}


@pytest.mark.parametrize("name", MINIMAL)
def test_exact_minimal_case(name):
    with checker_for(fault_named(name)) as checker:
        failure = investigate(checker, BUSY, checker.check(BUSY), "a test")
    assert failure.workload == workload(MINIMAL[name])
