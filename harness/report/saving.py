"""A failure's files. They are named by their content, and never replace anything else."""

import re
from collections.abc import Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path

from xce.files import replacing


def name_for(label: str, files: Mapping[str, bytes]) -> str:
    words = "-".join(re.findall("[a-z0-9]+", label.lower()))[:60]
    return f"{words}-{sha256(b''.join(files.values())).hexdigest()[:8]}"


def save(folder: Path, name: str, files: Mapping[str, bytes]) -> Path:
    """Write each under its suffix, and return their common path without one."""
    folder.mkdir(parents=True, exist_ok=True)
    stems = (folder / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    stem = next(
        stem
        for stem in stems
        if all(_is_free(Path(f"{stem}{suffix}"), data) for suffix, data in files.items())
    )
    for suffix, data in files.items():
        add(stem, suffix, data)
    return stem


def add(stem: Path, suffix: str, data: bytes) -> Path:
    """Write one more, unless it is there already."""
    path = Path(f"{stem}{suffix}")
    if not path.exists():
        with replacing(path) as stream:
            stream.write(data)
    return path


def _is_free(path: Path, data: bytes) -> bool:
    """Somebody may have edited what an earlier run saved."""
    return not path.exists() or (path.is_file() and path.read_bytes() == data)


def trouble(error: OSError) -> str:
    place = f" as {error.filename}" if error.filename else ""
    return f"could not save the failure{place}: {error.strerror}"
