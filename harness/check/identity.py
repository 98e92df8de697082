"""What tells one failure from another.

A `Signature` is the property, the rule and the target's own message. Shrinking keeps it. Many bugs
share one that has no message, such as `restart: decisions`, so their shrunk cases are compared too:
by what they need, and by how the two sides differ.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from tempfile import gettempdir

from attrs import frozen

from harness.properties.verdicts import Finding
from strategies.features import Feature, features_of
from xce.model.resources import JOBS, MEM, SLOTS
from xce.workload.values import Workload

_LABEL_LENGTH = 60  # of each of its two parts
_LAST_LINES = 10  # of stderr, in which a dying program's own words are looked for
# Every job has some runtime or none, and a property chooses its own probes where none is given.
_INCIDENTAL = {Feature.ZERO_RUNTIME, Feature.NO_RUNTIME, Feature.SNAPSHOTS, Feature.RESTART}

SCENERY = frozenset(
    {"ticks", "mid-round", "refusals", "requeue", "finish", "force", "add-host", "close-queue"}
    | {"parallel", "task-range", "arrays", "rusage-per"}
)
"""Ways to make one more round, keep a job waiting or fill a host. The shrinker often cannot trade
one for another, so the cases of a single bug differ in these."""

_NUMBER = r"0x[0-9a-f]+|\b(?=[a-f-]*\d)[0-9a-f-]{7,}\b|\d+(?:e[+-]\d+)?"
_LISTED = r"""[\s,.:'"\[\](){}-]"""
_LAST_WORDS = re.compile(r"assert|panic|fatal|abort|what\(\)|Exception\b|free\(\)|corrupt", re.I)
_PYTHON_FRAME = re.compile(r'^ *File ".*", line \d+,? in (\S+)(?:\n {4,}(?!File ")(.*))?', re.M)
_SANITIZER = re.compile(r"(?:ERROR|WARNING): (\w+Sanitizer: .*?)(?: on | \(|:|$)", re.M)
_NATIVE_FRAME = re.compile(r"^ *#\d+ (?:0x\w+ in )?(?!0x)(\S+)(.*)", re.M)
_RUNTIME_FRAME = re.compile(r"__(?:interceptor|[almt]san|sanitizer)|libsanitizer|lib[almt]san")


@frozen
class Signature:
    kind: str
    messages: frozenset[str] = frozenset()  # a round may have several errors

    @property
    def label(self) -> str:
        """As it stands in a file's name or a corpus's index."""
        parts = self.kind, " ".join(sorted(self.messages))
        return "-".join(filter(None, map(_slug, parts)))

    def has_label(self, label: str) -> bool:
        """A file that an earlier release saved is named after the kind alone."""
        return label in (self.label, _slug(self.kind))

    def __str__(self) -> str:
        return f"{self.kind} ({'; '.join(sorted(self.messages))})" if self.messages else self.kind


def signature_of(finding: Finding, workload: Workload | None) -> Signature:
    said = list(_messages(finding)) if finding.crashed and not finding.is_hang else []
    names = _names(workload) if said else set()
    return Signature(finding.kind, frozenset(_plain(text, names) for text in said))


def needs_of(workload: Workload) -> frozenset[str]:
    """What it uses besides plain jobs. Of a shrunk case, that is what its bug depends on."""
    from harness.shrink.editable import PROJECT, USER, Role, editable_fields

    needs = set(map(str, features_of(workload) - _INCIDENTAL))
    if way := workload.probes.restart_way:
        needs.add(f"restart_way {way}")
    for role, topic, value, plainest in editable_fields(workload):
        if role is Role.DEMAND and topic not in (SLOTS, JOBS, MEM):
            needs.add(f"resource {topic}")
        elif role is Role.NAME and topic in (USER, PROJECT) and value != plainest:
            needs.add(f"{topic}s")
    return frozenset(needs)


def symptom_of(finding: Finding) -> str:
    """How it goes wrong, in words that hold no name or amount."""
    if finding.crashed:
        signal = re.search(r"signal \d+", finding.summary)
        return signal[0] if signal else ""
    if not finding.rows:
        return ""
    _, left, right = finding.rows[0]
    with suppress(ValueError):
        return "less" if float(right) < float(left) else "more"
    # Such as DISPATCH and PEND, or a job's states.
    words = (" ".join(re.findall(r"\b[A-Z]{3,}\b", side)[:1]) or "-" for side in (left, right))
    jobs = {job for side in (left, right) for job in re.findall(r"^job (\S+)", side)}
    return " becomes ".join(words) + " of another job" * (len(jobs) > 1)


def _messages(finding: Finding) -> Iterator[str]:
    """The target's own account of a crash or an error, without whatever else it logged."""
    summary, detail = finding.summary, finding.detail
    if finding.errors:
        yield from filter(str.strip, "\n".join(finding.errors).splitlines())
        return
    own, _, stderr = re.sub(r"(?m)^stderr(?:, without .*)?:$", "\0", detail).partition("\0")
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    frames = _PYTHON_FRAME.findall(stderr or own)
    if report := _SANITIZER.search(stderr):
        stack = _NATIVE_FRAME.finditer(stderr, report.end())
        top = next((frame[1] for frame in stack if not _RUNTIME_FRAME.search(frame[0])), "")
        yield f"{report[1]} in {top}" if top else report[1]
    elif undefined := [line for line in lines if ": runtime error: " in line]:
        yield undefined[0]
    elif frames and " raised " in summary and not stderr:
        yield f"{frames[-1][0]}: {summary.partition(' raised ')[2]}"
    elif not finding.what.endswith("crash"):
        return
    elif frames and "Fatal Python error" in stderr:
        yield f"{summary.partition('(')[2].partition(')')[0]} in {frames[0][0]}"
    elif frames:
        # A bare `assert` has only its source line to go by.
        function, source = frames[-1]
        yield f"{function}: {source if lines[-1] == 'AssertionError' else lines[-1]}"
    elif words := list(filter(_LAST_WORDS.search, lines[-_LAST_LINES:])):
        # Rust gives a panic's message on the line after its place.
        following = lines[lines.index(words[-1]) + 1 :][:1] if words[-1].endswith(":") else []
        yield " ".join([words[-1], *following])
    elif lines and "exited with status" in summary:
        yield lines[-1]


def _names(workload: Workload | None) -> set[str]:
    """The default ones too, so that a message that has such a word always loses it."""
    from harness.shrink.editable import DEFAULT_NAMES, RESOURCE, Role, editable_fields

    fields = editable_fields(workload) if workload else []
    named = (field.value for field in fields if field.role is Role.NAME and field.topic != RESOURCE)
    return {*DEFAULT_NAMES.values(), *named}


def _plain(message: str, names: set[str]) -> str:
    """With one `#` for each run of numbers, addresses, names and temporary paths."""
    message = re.sub(rf"(?:{re.escape(gettempdir())}|/tmp)/[^\s:'\"]*/", "", message)
    message = re.sub(r"\btmp\w{8}\b|(?<![\w.])\.*/(?:[^\s/]+/)*(?=[^\s/])", "", message)
    words = sorted((name for name in names if name in message), key=len, reverse=True)
    variable = [*(rf"(?<!\w){re.escape(word)}(?!\w)" for word in words), _NUMBER]
    message = re.sub("|".join(variable), "#", message)
    return " ".join(re.sub(rf"{_LISTED}*#(?:#|{_LISTED})*", " # ", message).split())


def _slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:_LABEL_LENGTH]
