"""Reads a request that LSF accepted, without the parts that we do not model.

A log or a capture cannot be edited until it parses, as a workload can. So those parts are taken
out of the text, and named for the user. The one parser reads the rest.
"""

import math
import re
from functools import lru_cache

from xce.model.checks import MAX_REQUEST
from xce.model.errors import InputError
from xce.model.resources import MEM, SLOTS
from xce.model.resreq import Request
from xce.workload.request_text import RUSAGE_KEYWORDS, parse_request

_QUOTED = r"""'[^']*+'|"[^"]*+\""""
_SECTION = re.compile(rf"""{_QUOTED}|\b(\w++)\s*+\[((?:[^\[\]'"]++|{_QUOTED})*+)\]""")
_AMOUNT = re.compile(r"\s*([\w.@-]+)\s*=\s*(\([^()]*\)|[^/]*)(.*)", re.DOTALL)
_UNMODELLED_SECTIONS = ("order", "same", "cu", "affinity")
_UNMODELLED_SPAN = re.compile(r"""stripe|gtile|hosts\s*=\s*+(?!0*1\s*$)|ptile\s*=\s*['"]?[^\s\d]""")
_LEADING = re.compile(rf"(?s)(?:{_QUOTED}|(?!\b\w++\s*+\[|\{{).)*+")  # before any section or brace


@lru_cache(maxsize=4096)
def parse_foreign_request(text: str) -> tuple[Request, tuple[str, ...]]:
    """The request, and the names of the parts left out. Malformed text is an `InputError`."""
    left_out: list[str] = []

    def section(match: re.Match[str]) -> str:
        name, body = match[1], match[2]
        if name in _UNMODELLED_SECTIONS:
            left_out.append(name)
            return ""
        if name == "span" and _UNMODELLED_SPAN.search(body):
            left_out.append(f"span[{body.strip()}]")
            return ""
        if name == "select" and _is_old_syntax(body):
            left_out.append("select with ':'")
            return ""
        return _rusage(body, left_out) if name == "rusage" else match[0]

    if len(text) > MAX_REQUEST:
        return parse_request(text), ()
    kept = _SECTION.sub(section, text)
    delayed, kept = kept, _sub_unquoted(r"\}\s*+@\s*+[0-9]+", "}", kept)
    left_out += ["@"] * (kept != delayed)
    if (match := _LEADING.match(kept)) and _is_old_syntax(leading := match[0]):
        left_out.append("select with ':'")
        kept = kept.removeprefix(leading)
    try:
        request = parse_request(_sub_unquoted(r"\{\s*+\}", "{-}", kept) if left_out else text)
    except InputError as error:
        if not left_out:
            raise
        raise InputError(error.cause) from None  # its column is not one of the user's text
    return request, tuple(dict.fromkeys(left_out))


def _sub_unquoted(pattern: str, replacement: str, text: str) -> str:
    return re.sub(f"({_QUOTED})|{pattern}", lambda match: match[1] or replacement, text)


def _is_old_syntax(condition: str) -> bool:
    bare = re.sub(_QUOTED, "", condition)
    return ":" in bare and "?" not in bare


def _rusage(body: str, left_out: list[str]) -> str:
    first, either, _ = body.partition("||")
    left_out += ["'||' in rusage"] * bool(either)
    amounts = []
    for part in re.split("[,:]", first):
        if not (match := _AMOUNT.fullmatch(part)):
            return f"rusage[{first}]"
        name, amount, per = match.groups()
        if name in (*RUSAGE_KEYWORDS, SLOTS):
            left_out.append(name)
            continue
        if amount.startswith("("):
            left_out.append("later phases of rusage")
            amount = next(iter(amount.strip("()").split()), "")
        if name != MEM and re.fullmatch(r"[0-9]{0,15}\.0*+[1-9][0-9]*\s*", amount):
            left_out.append("fractions in rusage")
            amount = str(math.ceil(float(amount)))
        amounts.append(f"{name}={amount}{per}")
    return f"rusage[{','.join(amounts)}]" if amounts else ""
