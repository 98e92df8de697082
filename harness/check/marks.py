"""The situations worth counting."""

from enum import StrEnum


class Mark(StrEnum):
    """The value is a stable name for files and JSON, and `description` is for people."""

    description: str

    def __new__(cls, name: str, description: str = "") -> "Mark":
        mark = str.__new__(cls, name)
        mark._value_ = name
        mark.description = description
        return mark

    PEND_HOST_RESOURCE = "pend-host-resource", "a job pended on a host resource"
    PEND_SHARED = "pend-shared", "a job pended on a shared resource"
    PEND_LIMIT = "pend-limit", "a job pended on a cluster-wide limit"
    PEND_HOST_LIMIT = "pend-host-limit", "a job pended on a host-scoped limit"
    PEND_THEN_START = "pend-then-start", "a job pended and later started"

    PEND_QUEUE_CLOSED = "pend-queue-closed", "a job pended on a closed queue"
    PEND_HOST_CLOSED = "pend-host-closed", "a job pended on a closed host"
    PEND_NOT_SELECTED = "pend-not-selected", "a job pended on a host that it did not select"
    PEND_TOO_FEW_HOSTS = "pend-too-few-hosts", "a job pended on too few hosts"
    PEND_SEVERAL_SHARED = "pend-several-shared", "several shared resources were short at once"
    PEND_EVERY_CHOICE = "pend-every-choice", "every choice of an alternative failed"
    BACKLOG = "backlog", "20 or more jobs stayed pending"
    OVERTAKING = "overtaking", "a job started behind one that pended"
    SEVERAL_HOSTS = "several-hosts", "a job started on several hosts"

    BUCKET_ROLLED_BACK = "bucket-rolled-back", "a plan failed at a later bucket"
    MEMBER_ROLLED_BACK = "member-rolled-back", "a compound failed at a later member"
    LATER_PLAN_WON = "later-plan-won", "a plan other than the first won"
    LATER_CHOICE_WON = "later-choice-won", "a choice other than the first won"
    MEMBERS_SHARED_HOST = "members-shared-host", "members of a compound shared a host"
    REAL_TOTAL_BROKE_LIMIT = "real-total-broke-limit", "a winning plan broke a cluster-wide limit"
    CLASS_FAILED_AGAIN = "class-failed-again", "a class failed twice in a round (a cache hit)"
    CLASS_FAILED_DIFFERENTLY = "class-failed-differently", "a class failed in two ways in a round"
    CLASS_FITTED_AFTER_FAILING = (
        "class-fitted-after-failing",
        "a job fitted after its class had failed",
    )

    RECONSTRUCTED = "reconstructed", "a dispatch was reconstructed"
    RECONSTRUCTED_SEVERAL = "reconstructed-several", "a round reconstructed several dispatches"
    RECONSTRUCTED_BESIDE_LIVE = (
        "reconstructed-beside-live",
        "a reconstructed dispatch met a live one",
    )
    FORCED_THEN_STOPPED = "forced-then-stopped", "a forced start ended before its round"

    REFUSED = "refused", "a dispatch was refused"
    REQUEUED = "requeued", "a running job was requeued"
    RESTARTED_AT_ONCE = "restarted-at-once", "a job stopped and started in one round"
    LATE_ACK = "late-ack", "an acknowledgement missed a round"
    ENDED_BEFORE_ACK = "ended-before-ack", "a job ended before it was acknowledged"
    KILLED_PENDING = "killed-pending", "a pending job was killed"
    KILLED_RUNNING = "killed-running", "a running job was killed"
    MODIFIED_PENDING = "modified-pending", "a pending job was modified"
    WHOLE_ARRAY_EVENT = "whole-array-event", "an event named a whole array"
    REPEATED_SUBMIT = "repeated-submit", "a submission came twice"
    REPEATED_FINISH = "repeated-finish", "a finish came twice"
    STALE_ATTEMPT = "stale-attempt", "an event named an earlier attempt"
    MID_ROUND_EVENT = "mid-round-event", "an event was sent while a round ran"
    ONLY_TICKS = "only-ticks", "a round had only usage ticks"
    SAME_TIME = "same-time", "two rounds ran at one time"

    RECONFIGURED_UNDER_LOAD = "reconfigured-under-load", "limits changed while jobs ran"
    LIMIT_LOWERED_UNDER_USAGE = "limit-lowered-under-usage", "a limit was lowered under its usage"
    SHARED_LOWERED_UNDER_USAGE = (
        "shared-lowered-under-usage",
        "a shared resource was lowered under its usage",
    )
    HOST_SHRUNK_UNDER_USAGE = "host-shrunk-under-usage", "a host shrank under its usage"
    FORCED_OVER_CAPACITY = "forced-over-capacity", "a forced start overfilled a host"
    ADDED_HOST_USED = "added-host-used", "a job started on an added host"
    IDLE_LIMIT_INSTANCE = "idle-limit-instance", "only pending jobs matched a limit instance"
    SNAPSHOT_RUNNING = "snapshot-running", "a snapshot held a running job"
    SNAPSHOT_STARTING = "snapshot-starting", "a snapshot held an unacknowledged job"
    SNAPSHOT_PENDING = "snapshot-pending", "a snapshot held a pending job"

    SELECT_SYNONYM = "select-synonym", "a select had `type==local`, `model==any` or `swap`"
    SELECTED_TOTAL_CHANGED = "selected-total-changed", "a select read a reconfigured shared total"
    RUN_LIMIT_REACHED = "run-limit-reached", "a job ran for its run limit"

    PEND_EXCLUSIVE = "pend-exclusive", "a job pended on a host ruled out as exclusive"
    EXCLUSIVE_GANG = "exclusive-gang", "an exclusive job started on several hosts"
    FORCED_BESIDE_EXCLUSIVE = "forced-beside-exclusive", "a forced start broke exclusivity"
    SNAPSHOT_EXCLUSIVE = "snapshot-exclusive", "a snapshot held a running exclusive job"

    PEND_THROTTLED = "pend-throttled", "a job pended on its array's throttle"
    THROTTLED_BESIDE_TWIN = "throttled-beside-twin", "an array was throttled while its twin ran"
    SNAPSHOT_THROTTLED = "snapshot-throttled", "a snapshot held a throttled job"

    PEND_WAITING = "pend-waiting", "a job waited for another"
    AWAITED_UNSUBMITTED = "awaited-unsubmitted", "a job waited for one not yet submitted"
    STARTED_AFTER_ARRAY = "started-after-array", "a job started after an array"
    STARTED_AFTER_CHAIN = "started-after-chain", "a job started after one that had `after` too"
    SNAPSHOT_WAITING = "snapshot-waiting", "a snapshot held a job that waited for another"

    HOST_REMOVED_UNDER_JOB = "host-removed-under-job", "a job lost its host"
    HOST_REMOVED_UNDER_SEVERAL = "host-removed-under-several", "several jobs lost one host"
    GANG_LOST_HOST = "gang-lost-host", "a job lost one of its several hosts"
    HOST_USED_AGAIN = "host-used-again", "a job started on a host that was removed and added again"
    SNAPSHOT_REMOVED_HOST = "snapshot-removed-host", "a snapshot followed a host's removal"

    PREEMPTED = "preempted", "a job was preempted"
    SEVERAL_VICTIMS = "several-victims", "one job preempted several"
    SEVERAL_PREEMPTORS = "several-preemptors", "several jobs preempted in one round"
    PREEMPTED_GANG = "preempted-gang", "a job on several hosts was preempted"
    PREEMPTED_GANG_WITH_SHARED = (
        "preempted-gang-with-shared",
        "a victim held several hosts and a shared resource",
    )
    PREEMPTED_FORCED = "preempted-forced", "a forced job was preempted"
    PREEMPTED_THROTTLED = "preempted-throttled", "an element of a throttled array was preempted"
    PREEMPTED_ACROSS_SNAPSHOT = "preempted-across-snapshot", "a victim had run through a snapshot"
    VICTIM_RESTARTED = "victim-restarted", "a victim started again"
    SNAPSHOT_VICTIM = "snapshot-victim", "a snapshot followed a round with a preemption"
    PREEMPTION_WOULD_NOT_HELP = (
        "preemption-would-not-help",
        "a job did not fit with every candidate released",
    )
    CANDIDATE_SPARED = "candidate-spared", "a candidate for preemption stayed"
    CANDIDATE_SPARED_AFTER_VICTIM = (
        "candidate-spared-after-victim",
        "a candidate stayed, although one before it was preempted",
    )
    PREEMPTED_FOR_SHARED = "preempted-for-shared", "a job was preempted for a shared resource"
    PREEMPTED_FOR_LIMIT = "preempted-for-limit", "a job was preempted to make room under a limit"
    PREEMPTED_FOR_EXCLUSIVITY = "preempted-for-exclusivity", "a job was preempted over exclusivity"


SHARES = {
    Mark.PEND_HOST_RESOURCE: 0.25,
    Mark.PEND_SHARED: 0.25,
    Mark.PEND_LIMIT: 0.25,
    Mark.PEND_HOST_LIMIT: 0.25,
    Mark.PEND_THEN_START: 0.8,
    Mark.PREEMPTED: 0.08,
    Mark.HOST_REMOVED_UNDER_JOB: 0.08,
    Mark.PEND_EXCLUSIVE: 0.08,
    Mark.PEND_THROTTLED: 0.08,
    Mark.PEND_WAITING: 0.08,
}
"""The headline marks, and the least share of generated workloads that reaches each."""
