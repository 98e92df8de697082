"""Requests in logs and captures. One that a workload could hold is read just as it is there."""

from contextlib import suppress

from xce.model.errors import InputError
from xce.workload.foreign_requests import parse_foreign_request
from xce.workload.request_text import parse_request, request_text

SEEDS = [
    b"select[(a) && hname!='x:y'] order[r15s:pg] rusage[mem=1.50,l=2:duration=5m] span[ptile='!']",
    b"{2*{rusage[a=1||b=1] cu[type=r]} + 1*{same[model]}} || {span[stripe]}@4",
    b"r15m=1.5:mem=20 rusage[mem=(20 10):decay=(1 0),x=0.5/task] affinity[core(1)*1]",
    b"select[a ? b : c] rusage[mem=2G/host:lic=1] span[ ptile = 2 ]",
]
WORDS = b"order[ ] { } || : , ' \" ( ) @ hosts= slots= duration=".split()


def check(data: bytes) -> None:
    text = data.decode(errors="replace")
    strict = None
    with suppress(InputError):
        strict = parse_request(text)
    if strict is not None:
        try:
            assert parse_foreign_request(text) == (strict, ())
        except InputError as error:
            raise AssertionError(error) from error
    request, _ = parse_foreign_request(text)
    assert parse_request(request_text(request)) == request
