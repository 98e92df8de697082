import pytest

from xce.workload.foreign_requests import parse_foreign_request
from xce.workload.request_text import parse_request


@pytest.mark.parametrize(
    "text",
    ["select[os=='}@1']", "select[os=='{ }']", "os=='a:b[1]'", "os=='a:{'", "span[hosts=01]"],
)
def test_what_only_looks_like_an_unmodelled_part_is_kept(text):
    assert parse_foreign_request(text) == (parse_request(text), ())
    assert parse_foreign_request(f"{text} order[mem]") == (parse_request(text), ("order",))
