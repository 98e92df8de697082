"""What the targets that yield a workload share."""

import io
import re
from collections.abc import Iterator

from xce.model.errors import InputError
from xce.workload.textfiles import lines_of
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload


def text_of(data: bytes, errors: str = "replace") -> str:
    text = data.decode(errors=errors)
    if re.search(r"(?i)-\s*\d{4}|max\s?(nodes|procs)\s*:\s*[\d,]{4}", text):
        raise InputError("a million hosts or elements are valid, but only waste the fuzzer's time")
    return text


def lines_in(data: bytes, errors: str = "replace") -> Iterator[str]:
    return lines_of(io.StringIO(text_of(data, errors), newline=None))


def check_saved_form(workload: Workload) -> None:
    """Whatever a reader accepts can be saved, and reads back the same."""
    text = workload_text(workload).encode().decode()
    try:
        again = parse_workload(text, "saved")
    except InputError as error:
        raise AssertionError(f"{error}\n{text}") from error
    assert again == workload, text
