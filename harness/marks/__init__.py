"""Coverage marks: the situations that a workload reached, told from what the harness observes."""

from harness.marks.names import SHARES, Mark
from harness.marks.tracking import marks_of

__all__ = ["SHARES", "Mark", "marks_of"]
