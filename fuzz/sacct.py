"""Slurm's `sacct` output, and after a form feed that of `scontrol show`."""

from fuzz._workloads import check_log, lines_in
from harness.importers.history import Log
from harness.importers.sacct import parse_sacct
from harness.importers.scontrol import Site

SEEDS = [
    b"""JobID|JobName|User|Partition|Submit|Start|End|State|AllocTRES|ReqTRES|NodeList|Constraints
1|a|b|ann|p|1|2|5|REQUEUED|cpu=3,mem=2G,license/l=1,gres/gpu:v=1||n[1-2]|x&(y|z)
1|a|ann|p|6|7|Unknown|RUNNING|cpu=1||n1|
1.batch|batch|||7|7|Unknown|RUNNING|cpu=1||n1|
2_[1-3%2]|c|bo|q,p|3|4|4|CANCELLED by 0||cpu=2,node=1|None assigned|
\fNodeName=n1 CPUTot=4 RealMemory=4000 Gres=gpu:v:2(S:0) AvailableFeatures=x,y,z Weight=2
NodeName=n2 CPUTot=2 CfgTRES=cpu=2,gres/gpu=1 Partitions=q
PartitionName=p Nodes=n1 PriorityTier=2
LicenseName=l Total=1
""",
    b"""JobID JobIDRaw  User              Submit               Start  Elapsed NCPUS ReqMem NodeList
----- -------- ----- ------------------- ------------------- -------- ----- ------ --------
7_1   8        long+ 2027-01-02T17:03:59 2027-01-02T17:04:00 00:00:05     2  500Mc       n1
7_2   7          ann 2027-01-02T17:03:59 2027-01-02T17:04:00 00:01:00     2    1Gn n[1,3-4+
""",
    b'"Job ID";Submit;Start;End;NCPUS;NNodes;NodeList\n5+1;1;1;1;1.50K;1-2;"a,b"\n',
]
WORDS = b"| + Unknown None PENDING PREEMPTED RESIZING JobIDRaw Eligible Account gres/ _[ \f".split()


def check(data: bytes) -> None:
    check_log(lambda: _log(data))


def _log(data: bytes) -> Log:
    table, _, shown = data.partition(b"\f")
    site = Site()
    if shown:
        site.read(lines_in(shown))
    return parse_sacct(lines_in(table, "surrogateescape"), site=site)
