"""One of every kind of value. The files in tests/fixtures/v1 hold these: do not change them."""

from xce.model.decisions import Allocation, Cause, CauseKind, Published, Reason, Share
from xce.model.events import (
    Acknowledge,
    AddHost,
    Finish,
    Forced,
    ForceStart,
    Kill,
    Modify,
    Reconfigure,
    Refuse,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.jobs import MAX_INDEX, MAX_NUMBER, JobSpec, JobState, job_id
from xce.model.recordings import JobSnapshot, RecordedRound, Snapshot
from xce.model.resources import Host, Limit, Queue
from xce.model.resreq import (
    Alternative,
    Compound,
    Defined,
    Member,
    Name,
    Number,
    Op,
    Per,
    Primary,
    Rusage,
    Span,
    SpanKind,
    Text,
)
from xce.wire.messages import Hello

LARGEST = 2**63 - 1

SELECT = Op(
    "&&",
    (
        Op("==", (Name("type"), Text("x86 \0 é"))),
        Op("!", (Defined("gpu"),)),
        Op("?:", (Name("ssd"), Number(0.5), Op("-", (Number(0),)))),
        Op("<", (Name("mem"), Number(2**70))),
    ),
)
RUSAGE = (
    Rusage("gpu", 1, Per.TASK),
    Rusage("lic", 0, Per.JOB),
    Rusage("mem", LARGEST),
    Rusage("tmp", 5, Per.HOST),
)
PRIMARY = Primary(SELECT, RUSAGE, Span(SpanKind.PTILE, 2))
COMPOUND = Compound(
    (
        Member(2, Primary(span=Span(SpanKind.HOSTS, 1))),
        Member(4, Primary(span=Span(SpanKind.BLOCK, 2))),
    )
)
ALTERNATIVE = Alternative((PRIMARY, COMPOUND, Compound((Member(6, Primary()),))))

HOSTS = (
    Host("n1", (("mem", 1024), ("slots", 4), ("x", 1))),
    Host("n2", (("mem", 1024), ("slots", 4), ("x", 1))),
    Host("n3", (("mem", 1024), ("slots", 4), ("x", True))),
    Host("n4", (("mem", 1024), ("slots", 4), ("x", 1.0))),
    Host("n5", (("mem", 1024), ("slots", 4), ("x", 1.0)), closed=True),
    Host("SNAP ü", (("load", -0.5), ("ssd", False), ("type", ""))),
    Host("bare", ()),
)
QUEUES = (Queue("normal"), Queue("low", -5, closed=True))
LIMITS = (
    Limit("pool", (("jobs", 2), ("slots", 0)), ("a", "b"), ("all", "~low"), ("p",)),
    Limit("each", (("mem", 9),), (), (), (), ("all",), ("low",), ("q",), ("n1", "n2")),
)

ALLOCATION = Allocation((Share(1, (), 0b100), Share(2, (("mem", 10),), 0b11)), (("lic", 1),))
SHORT = Reason((Cause(CauseKind.RESOURCE, "slots", 0b11), Cause(CauseKind.TOO_FEW_HOSTS)))
EVERY_CAUSE = Reason(tuple(Cause(CauseKind(n), f"c{n}", n, n // 2, n % 2) for n in range(9)))

FORCE_START = ForceStart(job_id(7), 2, ALLOCATION)
EVENTS = [
    JobSpec(10),
    JobSpec(11, 3, 6, ALTERNATIVE, "zoë", "low", "p", -LARGEST, (0, 5, MAX_INDEX), 2),
    JobSpec(MAX_NUMBER, LARGEST, 6, COMPOUND),
    Modify(job_id(10)),
    Modify(job_id(11, 5), 0, "", "", 3, PRIMARY),
    Modify(job_id(10), request=Primary()),
    Kill(job_id(MAX_NUMBER, MAX_INDEX)),
    Tick(job_id(2)),
    Tick(job_id(2), (("mem", 17),)),
    Acknowledge(job_id(2), 1),
    Refuse(job_id(2), 2),
    Finish(job_id(3, 0), 3),
    Requeue(job_id(3, 1), 4),
    Forced(job_id(1), 1),
    AddHost(Host("n8", (("slots", 1),), closed=True)),
    UpdateHost("n1", (("x", 1),)),
    UpdateHost("n1", (("x", True),)),
    UpdateHost("n1", (("x", 1.0),)),
    SetHostClosed("n1", True),
    SetQueueClosed("low", False),
    Reconfigure(),
    Reconfigure((), ()),
    Reconfigure(LIMITS, (("lic", 3),)),
]

SNAPSHOT = Snapshot(
    HOSTS,
    QUEUES,
    LIMITS,
    (("lic", 2),),
    (
        JobSnapshot(job_id(1), JobSpec(1, 2, 3, PRIMARY), JobState.PEND, 0, None),
        JobSnapshot(job_id(2), JobSpec(2, tasks=5), JobState.STARTING, 1, ALLOCATION),
        JobSnapshot(job_id(3, 0), JobSpec(3, queue="low"), JobState.RUN, 3, None),
    ),
    ((1, 4), (7, 8)),
    round=4,
    time=9,
)
PENDS = [(job_id(number), SHORT) for number in range(20, 26)]
ITEMS = [
    SNAPSHOT,
    RecordedRound(5, 10, EVENTS, [(job_id(1), ALLOCATION), (job_id(11, 0), EVERY_CAUSE)], 0),
    RecordedRound(6, 10, [], PENDS, 2**64 - 1),
    RecordedRound(7, 11, [JobSpec(12)], PENDS),
    RecordedRound(8, 12, [], [*PENDS[:2], (job_id(12), EVERY_CAUSE), *PENDS[3:]], 1),
    Snapshot(HOSTS[:1], QUEUES[:1], round=8, time=12),
    RecordedRound(9, 13, [], PENDS[::-1]),
    RecordedRound(10, LARGEST, [], []),
]

HELLO = Hello(SNAPSHOT, 2.5)
PUBLISHED = Published(5, 10, [*ITEMS[1].decisions, *PENDS], 1)
