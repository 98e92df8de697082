"""Resource requests: one that parses is printed as text that parses to the same."""

from xce.model.errors import InputError
from xce.workload.request_text import request_text
from xce.workload.resreq_grammar import parse

SEEDS = [
    b"select[mem>2G && (os=linux || !defined(old))] rusage[mem=1.5G/task:lic=1] span[ptile=2]",
    b"select[hname!='n-1' && (a ? -b % 3 : ~c << 0x2) / 1.5 >= +d && type==any]",
    b'2*{select[model=="a b"] span[hosts=1]} + 4*{-}',
    b"{rusage[gpu=1/job] span[block=2]} || {1*{ssd} + 1*{rusage[mem=1/host]}}",
]
WORDS = b"select[ rusage[ span[ order[ defined( ] ) { } *{ || && == != ?: duration= hname".split()


def check(data: bytes) -> None:
    request = parse(data.decode(errors="replace"))
    text = request_text(request) or "-"
    try:
        assert parse(text) == request, text
    except InputError as error:
        raise AssertionError(f"{error}: {text}") from error
