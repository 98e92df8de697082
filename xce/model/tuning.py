"""The thresholds at which the scheduler trades memory for time, or one encoding for another.

They change no decision. A snapshot carries them, so a replay runs as the recorded scheduler did.
"""

from typing import Annotated

from attrs import frozen

from xce.model.checks import Count, whole
from xce.model.fields import checked

# What the format allows a round, which bounds a reader's time and memory.
MAX_EDITS = 4096  # each one moves a part of the column of jobs
MAX_KEPT_PART_BYTES = 1 << 20  # in a table of parts that the round continues


@frozen(field_transformer=checked)
class Tuning:
    """Recordings hold the fields in this order, so a new one goes last."""

    # A class outlives its jobs, to save preparing it again, until there are this many more.
    spare_classes: Count = 4096
    kept_selections: Count = 1024  # `select` expressions whose hosts are remembered
    kept_demands: Count = 8192  # requests that stay prepared for the search
    many_classes: Count = 128  # with more pending, an index is quicker than looking at each
    # The jobs of a removed host are looked for among those on so many neighbouring hosts.
    host_block: Annotated[int, whole(1, 1 << 20)] = 128
    snapshot_rounds: Count = 1000  # the fewest rounds from one periodic snapshot to the next
    # A snapshot of more jobs and hosts than this many for each of those rounds comes later.
    snapshot_items: Count = 4
    # Each dispatch adds a bitmap of the hosts, so a wide round is digested in pieces.
    digest_entries: Count = 256
    # A round is recorded as changes to the one before, within these three.
    most_edits: Annotated[int, whole(0, MAX_EDITS)] = MAX_EDITS
    few_runs: Count = 16  # of outcomes, which are written out in full
    kept_part_bytes: Annotated[int, whole(0, MAX_KEPT_PART_BYTES)] = MAX_KEPT_PART_BYTES
    # A longer set of hosts is recorded as ranges, if they are shorter. With 0, every set is.
    bitmap_bytes: Count = 128


DEFAULT_TUNING = Tuning()
