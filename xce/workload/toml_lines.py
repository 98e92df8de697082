"""Finding the line that an error is about, since tomllib keeps no positions."""

import re
from itertools import islice

from xce.model.errors import InputError
from xce.workload.validation import EntryError

_HEADER = r"(?m)^[ \t]*\[\[[ \t]*{}[ \t]*\]\]"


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
