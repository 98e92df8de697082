"""Saying where in a TOML file an error is. The parser keeps positions only for its own."""

import re
from itertools import islice

from tomli import TOMLDecodeError

from xce.model.errors import InputError, quoted
from xce.workload.validation import EntryError

_HEADER = r"(?m)^[ \t]*\[\[[ \t]*{}[ \t]*\]\]"


def syntax_error(error: TOMLDecodeError) -> InputError:
    line = error.doc[error.pos - error.colno + 1 : error.pos + 100].partition("\n")[0].strip()
    cause = f"not valid TOML: {error.msg[:1].lower()}{error.msg[1:200]}"
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        hint = "; use straight quotes"
    elif re.match(r"""[^="'#]*=\s*(?!true\b|false\b)[0-9.]*[^\W\d_]""", line):
        hint = "; put quotes around a string or a size, and write true and false in lower case"
    else:
        hint = ""
    shown = f" in {quoted(line)}" if line else ""
    return InputError(cause + shown + hint, f"line {error.lineno}, column {error.colno}")


def line_of(error: InputError, text: str) -> int | None:
    """The line of the error's key, else of its table. None where the layout hides it."""
    keys = error.place.split(": ")
    if unknown := re.match("unknown key '(.*?)'", error.cause):
        keys.append(unknown[1])
    start, end, found = 0, len(text), None
    if isinstance(error, EntryError):
        headers = re.finditer(_HEADER.format(error.table), text)
        header = next(islice(headers, error.index, None), None)
        if not header:
            return None
        found, start = header.span()
    elif keys[0] == "probes" and (header := re.search(r"(?m)^[ \t]*\[probes\]", text)):
        found, start = header.span()
    if following := re.compile(_HEADER.format(r"\w+")).search(text, start):
        end = following.start()
    for key in filter(None, keys):
        name = re.escape(key[:100])
        match = re.compile(rf"(?m)^[ \t]*{name}[ \t]*[=.]").search(text, start, end)
        if not match and found is None:
            match = re.search(rf"(?m)^[ \t]*\[\[?[ \t]*{name}[ \t]*\]", text)
        if match:
            found = start = match.start()
    return None if found is None else text.count("\n", 0, found) + 1
