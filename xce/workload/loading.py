"""A workload from a file, be it TOML or an SWF log."""

import re
from itertools import islice
from pathlib import Path

from xce.model.checks import MAX_TOML
from xce.model.errors import InputError
from xce.workload.notation import parse_hosts
from xce.workload.notes import Loaded
from xce.workload.swf import read_swf
from xce.workload.textfiles import open_text

__all__ = ["Loaded", "format_suffix", "head_of", "is_swf", "load_workload", "parse_hosts"]

_BLOCK = 1 << 16


def format_suffix(path: Path) -> str:
    """`.swf` for `a.swf`, `a.SWF` and `a.swf.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def head_of(path: Path) -> str:
    """The start of a file, to tell its format by."""
    if path.is_fifo():
        # Looking into a pipe would take away what its reader needs.
        raise InputError("cannot tell the format of a pipe; save it as a file", str(path))
    with open_text(path, errors="replace") as text:
        return text.read(1 << 14)


def is_swf(path: Path) -> bool:
    if format_suffix(path) in (".swf", ".toml"):
        return format_suffix(path) == ".swf"
    return bool(re.match(r"\s*(;|[0-9]+([ \t]+-?[0-9.]+){4})", head_of(path)))


def load_workload(path: Path, hosts: str | None = None) -> Loaded:
    """`hosts`, such as `1024x8`, takes the place of the cluster that the file gives."""
    cluster = None if hosts is None else parse_hosts(hosts)
    if is_swf(path):
        return read_swf(path, cluster)

    from xce.workload.toml_reader import parse_workload

    with open_text(path) as stream:
        # One read of the most that is allowed would allocate that much for the smallest file.
        blocks = iter(lambda: stream.read(_BLOCK), "")
        text = "".join(islice(blocks, MAX_TOML // _BLOCK + 1))
    return Loaded(parse_workload(text, str(path), cluster))
