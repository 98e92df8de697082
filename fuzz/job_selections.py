"""Job selections. One holds the jobs that it names, in whatever order they come."""

from xce.model.jobs import job_id
from xce.repl.job_lists import JobSelection

SEEDS = [b"12", b"12[3]", b"1 2,3[1-9:2,12] 20-29:3", b"7[ 1 - 4 ]", b"549755813887[16777214]"]
WORDS = [b"[", b"]", b"-", b":", b",", b"0", b"16777215", b"549755813888"]


def check(data: bytes) -> None:
    selection = JobSelection(data.decode(errors="surrogateescape").split())
    assert all(job in selection for job in selection.listed())
    again = JobSelection(selection.terms[::-1])
    for job in (job_id(number, index) for number in (1, 3, 12, 23) for index in (None, 0, 3)):
        assert (job in selection) == (job in again)
