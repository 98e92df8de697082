"""The sim's own output replays to identical bytes, also in another process."""

from io import BytesIO
from itertools import zip_longest
from typing import Any

from harness.properties.trial import Frame, Trial, decoded, encoded
from harness.properties.verdicts import Finding, Row, Verdict
from harness.targets.builtin import BuiltinLive
from xce.model.events import AddHost
from xce.model.fields import amended
from xce.model.formatting import decision_text, event_text
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound
from xce.sim.replay import OUTPUT_HEADER
from xce.sim.snapshot_check import value_text
from xce.wire.frames import HEAD_BYTES

_HEADER_BYTES = len(encoded([], OUTPUT_HEADER)) - HEAD_BYTES  # less the end record


def check(trial: Trial) -> Verdict:
    return _unstable(trial) or _unfaithful(trial)


def _unstable(trial: Trial) -> Finding | None:
    output, second = trial.output, trial.targets.second
    elsewhere = None
    if second and trial.may_wait:
        # It has another hash seed and another history, so a pass there says the more.
        elsewhere = second.output_of(output, trial.watchdog.seconds)
        if elsewhere == output:
            return None
    again = BytesIO()
    trial.replay(output, again).whole()
    if again.getvalue() != output:
        return _finding("output", "its replay", output, again.getvalue())
    if elsewhere is not None:
        return _finding("second process", "its replay in another process", output, elsewhere)
    return None


def _unfaithful(trial: Trial) -> Finding | None:
    """An output that left something out would be a fixed point too. Ours record it all alike."""
    output = trial.output
    if not isinstance(trial.targets.live, BuiltinLive):
        return None
    if trial.recording[_HEADER_BYTES:] == output[_HEADER_BYTES:]:
        return None
    if list(map(_meaning, trial.frames)) == list(map(_meaning, decoded(output))):
        return None
    return _finding("recording", "the recording", output, trial.recording)


def _meaning(frame: Frame) -> Frame:
    """The order of limits and of queues means nothing."""
    if isinstance(frame, RecordedRound):
        return frame
    limits = tuple(sorted(frame.limits, key=lambda limit: limit.name))
    queues = tuple(sorted(frame.queues, key=lambda queue: queue.name))
    return amended(frame, limits=limits, queues=queues)


def _finding(what: str, side: str, output: bytes, again: bytes) -> Finding:
    summary = f"the sim's output and {side} differ"
    finding = Finding(what, summary, sides=("output", side), recording=output)
    hosts: list[str] = []
    for one, other in zip_longest(decoded(output), decoded(again)):
        if isinstance(one, RecordedRound):
            hosts += [event.host.name for event in one.events if isinstance(event, AddHost)]
        elif one:
            hosts = [host.name for host in one.hosts]
        if one != other:
            frame = one or other
            rows: list[Row] = [("frame", _kind(one), _kind(other))]
            if type(one) is type(other):
                rows = [
                    (
                        f"{_kind(one)} {field}",
                        _field_text(field, ours, hosts),
                        _field_text(field, theirs, hosts),
                    )
                    for field in one.__match_args__
                    if (ours := getattr(one, field)) != (theirs := getattr(other, field))
                ]
            return finding._replace(round=frame.round, time=frame.time, rows=tuple(rows))
    return finding._replace(detail="They hold the same values, encoded differently.")


def _kind(frame: Frame | None) -> str:
    return "-" if frame is None else "round" if isinstance(frame, RecordedRound) else "snapshot"


def _field_text(field: str, value: Any, hosts: list[str]) -> str:
    if field == "decisions":
        return "; ".join(decision_text((job, plain_outcome(made, hosts))) for job, made in value)
    if field == "events":
        return "; ".join(f"{event_text(event)} {value_text(event, hosts)}" for event in value)
    return value_text(value, hosts)
