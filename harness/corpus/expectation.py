"""The rounds in which a replay is known to differ from its recording, and what it decides there.

They are kept as JSON Lines in the vocabulary of captures, which no change of wording can affect.
"""

from pathlib import Path

from attrs import frozen

from harness.jsonl import fields
from harness.jsonl.fields import Fields, line_bytes, list_of, parse_line
from harness.jsonl.outcomes import read_allocation, read_reason
from harness.jsonl.writing import decision_message
from harness.properties.comparison import compare_round, error_in
from harness.properties.verdicts import Finding
from harness.targets.seam import Field
from xce.model.decisions import Decision, Reason
from xce.model.errors import InputError, placed, quoted
from xce.model.plain import PlainDecision, PlainObservation, plain_outcome
from xce.sim.driver import Replayed
from xce.wire.reader import RecordingReader
from xce.workload.textfiles import lines_of, open_text


@frozen
class Departure:
    decisions: tuple[PlainDecision, ...]
    digest: int | None


class Expectation:
    """Give `change_in` each replayed round."""

    def __init__(self, recording: Path, accepted: Path) -> None:
        with recording.open("rb") as stream:
            self._has_pends = RecordingReader(stream, str(recording)).header.has_pends
        self._accepted = _read(accepted) if accepted.exists() else {}
        self.seen: dict[int, Departure] = {}

    def change_in(self, replayed: Replayed) -> Finding | None:
        seen, mismatch = replayed.observation, replayed.mismatch
        if error := error_in(seen, "replay"):
            return error
        before = self._accepted.get(seen.round)
        departs = mismatch and not mismatch.inconclusive
        if not (departs or before):
            return None
        now = Departure(self._plain(seen.decisions, seen.hosts), replayed.digest)
        if departs:
            self.seen[seen.round] = now
        if now == before:
            return None
        sides = "accepted" if before else "recorded", "replay"
        old = before.decisions if before else self._plain(replayed.recorded.decisions, seen.hosts)
        both = (
            PlainObservation(seen.round, seen.time, decisions, 0, None, None, None, None)
            for decisions in (old, now.decisions)
        )
        verdict = compare_round(next(both), next(both), sides, [Field.DECISIONS])
        if isinstance(verdict, Finding):
            return verdict._replace(summary=f"the replay decides otherwise than was {sides[0]}")
        summary = f"the replay's usage differs from the {sides[0]} digest"
        return Finding("digest", summary, seen.round, seen.time)

    def content(self) -> bytes:
        """The file that would accept what was seen."""
        return b"".join(
            line_bytes(
                {
                    "round": number,
                    "decisions": list(map(decision_message, own.decisions)),
                    "digest": own.digest,
                }
            )
            for number, own in self.seen.items()
        )

    def _plain(
        self, decisions: list[Decision], hosts: tuple[str, ...]
    ) -> tuple[PlainDecision, ...]:
        return tuple(
            (job, plain_outcome(outcome, hosts))
            for job, outcome in decisions
            if self._has_pends or not isinstance(outcome, Reason)
        )


def _read(path: Path) -> dict[int, Departure]:
    accepted = {}
    with open_text(path) as text:
        for number, line in enumerate(lines_of(text), 1):
            if line.strip():
                with placed(f"line {number}"):
                    given = Fields(parse_line(line))
                    accepted[given.need("round", fields.count)] = Departure(
                        given.need("decisions", list_of(_decision)),
                        given.get("digest", fields.count, None),
                    )
    return accepted


def _decision(value: object) -> PlainDecision:
    line = Fields(value)
    job = line.need("job", fields.job)
    match line.need("type", fields.text):
        case "dispatch":
            return job, read_allocation(line)
        case "pend":
            return job, read_reason(line)
        case kind:
            raise InputError(f"unknown type of decision {quoted(kind)}", "type")
