"""The lines that an outside target writes."""

from harness.targets.outside.answers import read_answer
from harness.targets.outside.declaration import OBSERVATIONS, read_declaration

SEEDS = [
    b'{"type":"hello","format":1,"features":["kill"],"observations":["pends"],"reusable":true}',
    b'{"type":"dispatch","job":"1[2]","hosts":{"a":{"slots":1,"mem":0.5}},"shared":{"lic":1}}',
    b'{"type":"pend","job":1,"causes":[{"kind":"resource","name":"mem","hosts":["a"],"member":1}]}',
    b'{"type":"observation","round":1,"time":0,"res_in_use":{"a":{"slots":1}},"shared_in_use":null,'
    b'"limits":{"limit=l/h=a":{"jobs":1}},"states":{"1":"RUN"},"errors":["why"],'
    b'"state":{"order":[1,0.5]}}',
    b'{"type":"preempt","job":3,"for":"7[1]","reconstructed":true}',
    b'{"type":"reserve","job":3,"start":60}',
]
WORDS = [b"null", b"1e400", b"NaN", b'"\\ud800"', b'"reason":', b"[]", b"{}"]


def check(data: bytes) -> None:
    if b"hello" in data:
        read_declaration(data)
    else:
        read_answer(data, frozenset(OBSERVATIONS))
