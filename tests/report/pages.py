"""Making pages, for the tests of their figures and for those in a browser."""

import json
import re
from pathlib import Path

from harness.cli import main

# Job 2 waits for the licence, and job 3 for its user's limit.
SITE = """format = 1
shared = { lic = 1 }
hosts = [{ name = "n[1-2]", slots = 2 }]
limits = [{ name = "fair", per_user = ["bob"], max = { slots = 1 } }]
jobs = [
  { id = 1, runtime = 10, tasks = 3, resreq = "rusage[lic=1]" },
  { id = 2, runtime = 10, resreq = "rusage[lic=1]" },
  { id = 3, runtime = 20, user = "bob", array = [1, 2] },
]
events = [{ at = 20, close_host = "n2" }]
"""
FEATURES = """format = 2
hosts = [{ name = "n[1-2]", slots = 2 }]
queues = [{ name = "high", priority = 1, preempts = ["normal"] }]
jobs = [
  { id = 1, runtime = 90, run_limit = 30, exclusive = true, queue = "high" },
  { id = 2, runtime = 40, tasks = 2 },
  { id = 3, runtime = 5, submit = 10, queue = "high", priority = 2 },
  { id = 4, runtime = 10, submit = 31, array = "1-2%1" },
  { id = 5, runtime = 10, after = [1] },
]
events = [{ at = 20, remove_host = "n2" }]
"""


def report(*words, checking="equivalence"):
    """Write page.html, and give the status, the page and the figures in it."""
    status = main(["report", *map(str, words), "-o", "page.html", "--property", checking])
    page = Path("page.html").read_text()
    return status, page, json.loads(re.search(r'application/json">(.*)</script>', page)[1])


def hostile_page():
    name = "<img src=x>.toml"
    text = SITE.replace('"bob"', '"<img>"').replace("n2", "<b>2").replace("n[1-2]", "<b>[1-2]")
    closing = "\"rusage[lic=1] select[hname!='</script><img src=x>']\""
    Path(name).write_text(text.replace('"rusage[lic=1]"', closing))
    return report(name, "--fault", "sim-skips-accounting")
