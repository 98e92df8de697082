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


SHARES = {
    Mark.PEND_HOST_RESOURCE: 0.25,
    Mark.PEND_SHARED: 0.25,
    Mark.PEND_LIMIT: 0.25,
    Mark.PEND_HOST_LIMIT: 0.25,
    Mark.PEND_THEN_START: 0.8,
}
"""The headline marks, and the least share of generated workloads that reaches each."""
