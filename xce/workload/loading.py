"""Reads a workload file, and the start of any file to tell its format by."""

from itertools import islice
from pathlib import Path

from xce.model.checks import MAX_TOML
from xce.model.errors import InputError
from xce.workload.notation import parse_hosts
from xce.workload.notes import Loaded
from xce.workload.textfiles import open_text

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


def load_workload(path: Path, hosts: str | None = None) -> Loaded:
    """`hosts`, such as `1024x8`, takes the place of the cluster that the file gives."""
    cluster = None if hosts is None else parse_hosts(hosts)

    from xce.workload.toml_reader import parse_workload

    with open_text(path) as stream:
        # One read of the most that is allowed would allocate that much for the smallest file.
        blocks = iter(lambda: stream.read(_BLOCK), "")
        text = "".join(islice(blocks, MAX_TOML // _BLOCK + 1))
    return Loaded(parse_workload(text, str(path), cluster))
