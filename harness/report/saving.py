"""Saving a failure's files, which never replace anything else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from harness.report.report import Report
from harness.report.text import step_line
from xce.command import print_error
from xce.files import replacing


def publish(report: Report, quiet: bool = False) -> None:
    """Save it and print it. Where it cannot be saved, the printed workload is still enough."""
    saved, page = False, None
    with _trouble_printed():
        if report.files:
            report.stem = save(report.stem.parent, report.stem.name, report.files)
        saved = True
    if not quiet:
        print(report.text(), flush=True)
    with _trouble_printed():
        if saved and (html := report.page()):
            page = add(report.stem, ".html", html)
    if page and not quiet:
        print(step_line("Page", str(page)), flush=True)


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


@contextmanager
def _trouble_printed() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        print_error("xce", trouble(error))
