"""The inputs that a command line names."""

from collections.abc import Iterable
from pathlib import Path

from harness.importers.loading import KINDS_BY_SUFFIX
from xce.model.errors import InputError
from xce.workload.loading import format_suffix

_CORPUS_INDEX = "index.toml"


def files_in(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the files with a suffix of ours below it, hidden ones apart."""
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = [
            file
            for file in sorted(path.rglob("*"))
            if format_suffix(file) in KINDS_BY_SUFFIX
            and file.name != _CORPUS_INDEX
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
            and not file.is_dir()
        ]
        if not found:
            raise InputError(f"no file here ends in {', '.join(KINDS_BY_SUFFIX)}", str(path))
        files += found
    return list(dict.fromkeys(files))
