"""What can be wrong with a recording or a message."""

from xce.model.errors import InputError


class RecordingError(InputError):
    """Its place names the file, the byte and the last whole round, which are attributes too."""

    offset = 0
    last_round: int | None = None  # none before the first snapshot


class RecordingCutShort(RecordingError):
    """It has no end record, or its last frame is torn. All that was read is good."""


class RecordingDamaged(RecordingError):
    """A checksum fails, or the content makes no sense."""


class NotARecording(RecordingError):
    """An empty file, or another kind of file."""


class RecordingTooNew(RecordingError):
    """A later release wrote it, in a format that this one cannot read."""
