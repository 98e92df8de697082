"""LSF's logs, and after a form feed what describes the site."""

import re
from random import Random

from fuzz._workloads import check_log, lines_in
from harness.importers.history import Log
from harness.importers.lsf import parse_lsf
from harness.importers.lsf_site import LsfSite
from harness.importers.omissions import Omissions

_USAGE, _LIMITS = b"0 " * 19, b"-1 " * 9 + b"60 -1 "
_FINISH = (
    b'"JOB_FINISH" "10.1" 30 7 0 64 2 10 0 0 20 "ann" "q" "" "done(3)" "" "" "" "" "" "" ""'
    b' 1 "a" 2 "2*a" "b" 64 1.0 "x[1-2]%1" "echo ""hi""" ' + _USAGE + b'"" "p" 0 3 "" "" 1 '
) + (b"0 " * 23 + b'1 1 "v" 1 "a" 0 0 0 0 0 60 0 0 "%s" "" 0\n')
_REQUESTS = (
    b"select[type == local && mem>2.00 && ssd] order[r15s:pg] rusage[mem=1.00,lic=1:duration=5]",
    b"1*{select[ssd] span[hosts=1]} + 2*{rusage[swp=(2 1):decay=1] affinity[core(1)*1]}",
)
_EVENTS = (
    b'#80\n"JOB_NEW" "10.1" 5 8 0 0 2 5 0 0 0 0 0 "bo" ' + _LIMITS + b'"" 1.0 2 "q" "span[ptile=1]"'
    b' "" "" "" "" "" "" "" "" 0 "" "" "y[1-2]" "" 0 "" "p" 2 "" "" "" "" "" 1 0\n'
    b'"JOB_START" "10.1" 6 8 4 0 0 1.0 2 "a" "b" "" "" 0 "" 1 "" 0 0 "rusage[mem=1]" ""\n'
    b'"JOB_STATUS" "10.1" 7 8 1 0 0 0.0 0 0 0 1 0\n'
    b'"JOB_START" "10.1" 8 8 4 0 0 1.0 1 "2*a" "" "" 0 "" 1 ""\n'
    b'"JOB_STATUS" "10.1" 9 8 64 0 0 0.0 9 1 ' + _USAGE + b"0 1 0\n"
    b'"JOB_STATUS" "10.1" 9 8 32 0 0 0.0 9 0 0 2 0\n"JOB_CLEAN" "10.1" 99 8 0\n'
)
_SITE = b"""\fHOST_NAME STATUS JL/U MAX NJOBS
a ok 2 4 0
b.x closed_Adm - - 0
HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES
a X86 m1 1.5 4 7.6G - Yes (ssd mg)
Begin Queue
QUEUE_NAME = q # a comment
PRIORITY = 5
PREEMPTION = PREEMPTIVE[low+1]
UJOB_LIMIT = 3
End Queue
Begin Limit
NAME PER_USER PER_HOST SLOTS MEM RESOURCE
one (all ~bo) a 2 10% -
- ann - - 5 ([lic,4] [gpu,2])
End Limit
Begin ReservationUsage
RESOURCE METHOD
mem PER_TASK
End ReservationUsage
"""
SEEDS = [_FINISH.replace(b"%s", request) + site for request in _REQUESTS for site in (b"", _SITE)]
SEEDS += [_EVENTS, _EVENTS + _SITE]
_EDGES = [b"", b"9" * 18, b"9" * 30, b"slots", b"jobs", b"hname", b"normal", b"\xff", b"1.5"]
WORDS = b'" "" * 0 1 -1 32 64 192 || { } [ ] \\ = all ~ HOSTS JOBS /task /host "JOB_NEW" \f'.split()


def mutate(data: bytes, random: Random) -> bytes:
    """Change whole words and lines, since a changed byte mostly just damages its record."""
    lines = data.splitlines(keepends=True) or [b""]
    if random.random() < 0.4:
        donor = random.choice(random.choice(SEEDS).splitlines(keepends=True))
        lines.insert(random.randrange(len(lines)), donor)
    pieces = re.split(rb"([\w.]+)", b"".join(lines))
    for _ in range(random.choice([1, 2, 4, 8])):
        donors = random.choice([pieces[1::2], pieces[1::2], _EDGES, WORDS]) or WORDS
        pieces[random.choice(range(1, len(pieces), 2) or [0])] = random.choice(donors)
    return b"".join(pieces)


def check(data: bytes) -> None:
    check_log(lambda: _log(data))


def _log(data: bytes) -> Log:
    records, _, described = data.partition(b"\f")
    omissions = Omissions()
    site = LsfSite("MB", omissions)
    if described:
        site.read(lines_in(described))
    return parse_lsf(lines_in(records), site, omissions)
