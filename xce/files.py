"""Writing results without harming inputs, captures or other files.

A command writes over a file only if the file's content is of the kind that it is about to write,
and is not a daemon's capture, which nobody could make again. `--force` lifts that rule, but never
lets an output be one of the command's own inputs.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import BinaryIO

from xce.model.errors import InputError

DAEMON_ORIGIN = "the daemon"
"""How the origin of a daemon's capture begins."""

_HEAD_BYTES = 1 << 16


class Content(Enum):
    """What our commands write: its name in messages, and how such a file begins."""

    RECORDING = "a recording", rb"\x89XCE\r\n\x1a\n"
    WORKLOAD = (
        "a workload",
        rb"(\xef\xbb\xbf)?(\s|#.*)*+format *= *\d+(\s|#.*)*+"
        rb"(\Z|\[* *(shared|hosts|queues|limits|jobs|events|probes)\b)",
    )
    # Any other capture came from a scheduler, and cannot be made again.
    EXPORT = "a capture that `xce import` wrote", rb'\{"type":"capture",.*,"writer":"xce"\}\n'
    # The whole line, since simulators' tables have some of these columns too.
    JOB_TABLE = (
        "a table of jobs from `xce run`",
        rb"job_id,submission_time,starting_time,finish_time,requested_number_of_resources,"
        rb"final_state,hosts\n",
    )
    PAGE = "a page of `xce report`", rb"(?s)<!doctype html>.* xce report</title>"
    TRACES = "a file of traces", rb"trace of job "

    def __init__(self, noun: str, beginning: bytes) -> None:
        self.noun = noun
        self.beginning = beginning


def add_force_option(add: Callable[..., object]) -> None:
    add(
        "--force",
        action="store_true",
        help="write even over a daemon's capture, or a file of another kind",
    )


def check_writable(path: Path, *contents: Content, force: bool = False) -> None:
    """Refuse to replace or append to a file, unless it holds nothing or one of `contents`."""
    if force or not path.is_file():
        return
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    held = next((content for content in Content if re.match(content.beginning, head)), None)
    if held is Content.RECORDING and (what := _irreplaceable(path)):
        cause = f"this is {what}"
    elif head and held not in contents:
        wanted = " or ".join(content.noun for content in contents)
        cause = f"this is {held.noun}, not {wanted}" if held else f"this is not {wanted}"
    else:
        return
    raise InputError(f"{cause}; choose another file, or give --force", str(path))


def _irreplaceable(recording: Path) -> str | None:
    from xce.wire.reader import RecordingReader  # slow to load

    try:
        with recording.open("rb") as stream:
            origin = RecordingReader(stream, str(recording)).header.origin
    except InputError:
        return "a recording whose header cannot be read, so it may be a daemon's capture"
    return "a daemon's capture" if origin.startswith(DAEMON_ORIGIN) else None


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
def replacing(
    path: Path, content: Content | None = None, force: bool = False
) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` if the block ends well, and vanish if it does not.

    Leave out `content` only for a name that the caller chose itself and knows to be its own.
    """
    if content:
        check_writable(path, content, force=force)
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
        if content:  # a daemon may have begun to record here in the meantime
            check_writable(path, content, force=force)
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # it may never have been made
            draft.unlink()
