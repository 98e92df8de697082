"""Workloads in TOML."""

from fuzz._workloads import check_saved_form, text_of
from xce.workload.toml_reader import parse_workload

_SITE = b"""shared = { lic = 2 }
hosts = [{ name = "n[1-2]", slots = 4, mem = "1G", os = "a", speed = 1.5, closed = false }]
queues = [{ name = "q", priority = 5 }]
"""
SEEDS = [
    b"""format = 1
[[jobs]]
id = 1
array = "1-5:2,9"
tasks = [1, 2]
runtime = 3
resreq = "rusage[mem=1]"
repeat = 1
[probes]
snapshots = [1]
script = ["step"]
""",
    _SITE
    + b"""[[limits]]
name = "l"
per_user = ["all", "~root"]
queues = ["q"]
per_host = ["n[1-2]"]
max = { slots = 2, mem = 1.5 }
""",
    _SITE
    + b"""events = [
{ at = 1, kill = "1[2]", repeat = 0, mid_round = true },
{ at = 2, tick = 1, used = { mem = 1 } },
{ at = 3, modify = 1, queue = "q", tasks = 2, resreq = "span[block=2]" },
{ at = 4, force = 1, hosts = { n1 = 1, n2 = { slots = 1, mem = 2 } }, shared = { lic = 1 } },
]""",
    _SITE
    + b"""events = [
{ at = 1, add_host = { name = "m", slots = 1 } },
{ at = 2, update_host = { name = "m", gpu = 1 } },
{ at = 3, close_host = "n1" },
{ at = 4, open_queue = "q" },
{ at = 5, reconfigure = { shared = {}, limits = [{ name = "l", max = { jobs = 1 } }] } },
]""",
]
WORDS = [
    *(b"[]", b"{}", b"[[1]]", b'""', b"true", b"-1", b"nan", b"inf", b"1979-05-27", b"\\u0000"),
    *(b"[[events]]\n", b"[[hosts]]\n", b"finish", b"requeue", b"priority", b"user", b"project"),
]


def check(data: bytes) -> None:
    check_saved_form(parse_workload(text_of(data), "fuzz"))
