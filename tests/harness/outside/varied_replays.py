"""A target that records in its own format and takes every replay option, with the bug in $BUG."""

import json
import os
from collections import Counter

BUG = os.environ.get("BUG")


class Varied:
    """The highest priority goes first, on the host with the most free slots."""

    features = ("kill", "priorities", "requeue", "refusals", "late-acks", "snapshots")
    features += ("zero-runtime", "no-runtime")
    observations = ("pends", "res_in_use")
    replay_properties = ("snapshot", "reconciliation", "degradation")

    def __init__(self):
        self.slots, self.jobs = {}, []
        self.was_unknown = False

    def live(self, messages, recording):
        rounds, events = [], []
        for message in messages:
            if message["type"] != "round":
                self.apply(message)
                events.append(message)
                continue
            answers = list(self.decide(message))
            state = json.dumps([self.slots, self.jobs]) if message.get("snapshot") else None
            rounds.append({"events": events, "line": message, "answers": answers, "state": state})
            events = []
            yield from answers
        recording.write_text(json.dumps(rounds))

    def replay(self, recording, after_round=0, allocations=True, early=()):
        rounds = json.loads(recording.read_text())
        if after_round:
            self.load(rounds[after_round - 1]["state"], allocations)
        for recorded in rounds[after_round:]:
            for event in recorded["events"]:
                self.apply(event)
            for line in early:
                if line["round"] == recorded["line"]["round"]:
                    yield from self.reconcile(self.job(line["job"]), recorded["answers"])
            yield from self.decide(recorded["line"])

    def load(self, state, allocations):
        self.slots, self.jobs = json.loads(state)
        for job in self.jobs:
            if BUG == "drops-priority":
                job["priority"] = 0
            if not allocations and job["runs"]:
                assert BUG != "dies-without-allocation", "a running job has no allocation"
                job["host"] = min(self.slots) if BUG == "invents-usage" else None

    def reconcile(self, job, answers):
        job.update(runs=True, attempt=job["attempt"] + 1)
        if BUG != "never-reconciles":
            dispatch = next(each for each in answers if each["job"] == job["id"])
            (job["host"],) = dispatch["hosts"]
            if BUG != "hides-reconstructed":
                yield dispatch | {"reconstructed": True}

    def job(self, number):
        return next((job for job in self.jobs if job["id"] == number), None)

    def apply(self, event):
        kind, job = event["type"], self.job(event.get("job"))
        is_current = job and job["runs"] and job["attempt"] == event.get("attempt")
        if kind == "host":
            self.slots[event["name"]] = event["resources"].get("slots", 0)
        elif kind == "submit":
            new = {"id": event["job"], "priority": event["priority"]}
            self.jobs.append(new | {"attempt": 0, "runs": False, "host": None})
        elif (kind == "kill" and job) or (kind == "finish" and is_current):
            self.jobs.remove(job)
        elif kind in ("requeue", "refuse") and is_current:
            job.update(runs=False, host=None)

    def decide(self, line):
        used = Counter(job["host"] for job in self.jobs if job["runs"])
        unknown = used.pop(None, 0) and BUG not in ("unknown-is-zero", "never-reconciles")
        self.was_unknown |= bool(unknown)
        for job in sorted(self.jobs, key=lambda job: -job["priority"]):
            free = [host for host, slots in self.slots.items() if used[host] < slots]
            if job["runs"]:
                continue
            if not free:
                yield {"type": "pend", "job": job["id"], "reason": "no free slot"}
                continue
            host = max(free, key=lambda host: self.slots[host] - used[host])
            job.update(runs=True, host=host, attempt=job["attempt"] + 1)
            used[host] += 1
            yield {"type": "dispatch", "job": job["id"], "hosts": {host: {"slots": 1}}}
        usage = {host: {"slots": count} for host, count in used.items()}
        if unknown or (self.was_unknown and BUG == "never-recovers"):
            usage = None
        yield {
            "type": "observation",
            "round": line["round"],
            "time": line["time"],
            "res_in_use": usage,
        }


class WithoutSnapshots(Varied):
    features = ("kill",)
