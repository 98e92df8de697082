"""SWF logs. A comment on each row keeps it off the reader's quick path, which must agree."""

from fuzz._workloads import check_saved_form, lines_in
from harness.importers.swf import parse_swf

SEEDS = [
    b"""; MaxNodes: 2
; MaxProcs: 5
1 0 5 10 2 -1 -1 2 20 -1 1 3 4 -1 1 -1 -1 -1
2 1.5 0 9.25 1 7.5 -1 -1 20 64 0 -1 -1 -1 -1 -1 1 -1 ; a comment
3 2 1 4 1 -1 -1 1 20 -1 2 3 4 -1 0 -1 -1 -1
3 2 9 4 1 -1 -1 1 20 -1 3 3 4 -1 0 -1 -1 -1
4 3 -1 -1 0 -1 -1 0 20 -1 5 3 4 -1 0 -1 -1 -1
"""
]
WORDS = [b"-1", b"\t", b"\r\n", b";", b".5", b"549755813888", b"9223372036854775808", b"1e3", b"_"]


def check(data: bytes) -> None:
    for to_record in False, True:
        quick = parse_swf(lines_in(data), None, to_record)
        slow = parse_swf((f"{line} ;" for line in lines_in(data)), None, to_record)
        assert quick.jobs == slow.jobs
        check_saved_form(quick.loaded().workload)
