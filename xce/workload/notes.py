"""What a reader tells the user about its input: what it skipped, assumed or found cut short."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.model.recordings import Header
from xce.workload.values import Workload


class Loaded(NamedTuple):
    workload: Workload
    notes: tuple[str, ...] = ()  # for the user: what was skipped or assumed


class CutShort(str):
    """The note that says where an input breaks off. Nothing made of such an input is a pass."""

    __slots__ = ()


class Skipped(CutShort):
    """The note on lines that may change state. From `round` on, the recording may mislead."""

    round: int


def skipped_notes(header: Header) -> tuple[Skipped, ...]:
    """What the import that made a recording had to leave out."""
    notes = tuple(map(Skipped, header.skipped))
    for note in notes:
        note.round = header.skipped_from
    return notes


def cut_note(error: InputError, name: str) -> CutShort:
    return CutShort(str(error).removeprefix(f"{name}: "))


def cuts_in(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(note for note in notes if isinstance(note, CutShort))


def without_cuts(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(note for note in notes if not isinstance(note, CutShort))


def counted_notes(counts: Mapping[str, int], noun: str = "row") -> tuple[str, ...]:
    """Notes from templates such as `skipped {} with no size`, and how often each applied."""
    return tuple(
        template.replace("{}", count_text(count, noun), 1)
        for template, count in sorted(counts.items())
        if count
    )
