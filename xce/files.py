"""Writing results without harming inputs or earlier results."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xce.model.errors import InputError


def same_file(one: Path, other: Path) -> bool:
    """Whether two paths lead to one file, by any link, or will once it exists."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an output that is one of the inputs, or another of the outputs."""
    taken = [path for path in inputs if path is not None]
    for output in outputs:
        if output is not None:
            for path in taken:
                if same_file(output, path):
                    raise InputError(f"writing here would overwrite {path}", str(output))
            taken.append(output)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` if the block ends well, and vanish if it does not."""
    target = path.resolve()
    draft = target.with_name(f".xce-{os.urandom(6).hex()}.part")
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe must be written to, not replaced.
            with path.open("wb") as stream:
                yield stream
            return
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # it may never have been made
            draft.unlink()
