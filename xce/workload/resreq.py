"""Resource requirement strings."""

from functools import lru_cache

from xce.model.errors import InputError
from xce.model.resreq import NO_REQUEST, Request
from xce.workload.bounds import MAX_REQUEST


@lru_cache(maxsize=4096)
def parse_request(text: str) -> Request:
    """The request that the text spells. An `InputError` has the column as its place."""
    if len(text) > MAX_REQUEST:
        raise InputError(f"a request can have at most {MAX_REQUEST:,} characters")
    if not text.strip():
        return NO_REQUEST

    # Importing lark and building its tables takes longer than most commands do.
    from xce.workload.resreq_grammar import parse

    return parse(text)
