"""The short notations for sizes, host ranges, array indexes, job ids and `--hosts`."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from math import prod

from xce.model.checks import MAX_ARRAY, MAX_EXPANSION, MAX_HOSTS, MAX_INTEGER, MAX_NAME
from xce.model.errors import InputError, placed, quoted
from xce.model.fields import unchecked
from xce.model.jobs import MAX_INDEX, MAX_NUMBER, JobId, index_of, job_id, job_label, number_of
from xce.model.resources import MEM, SLOTS, Host, Value

_UNITS = "KMGT"


def megabytes(text: str) -> int:
    """`16G`, `1.5GB` or `512` in whole MB, rounded up."""
    match = re.fullmatch(r"(?ia)\s*(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?\s*(?:([KMGT])B?)?\s*", text)
    if not match:
        raise InputError(f"expected a size such as 512M or 16G (K, M, G or T), not {quoted(text)}")
    whole, fraction, unit = match.groups("")
    kilobytes = int(whole + fraction) << 10 * _UNITS.index(unit.upper() or "M")
    size: int = -(-kilobytes // (1024 * 10 ** len(fraction)))
    if size > MAX_INTEGER:
        raise InputError(f"{quoted(text)} is too large")
    return size


def short_amount(name: str, value: Value) -> Value:
    """`16G` for a `mem` of 16384. Any other value stays as it is."""
    whole_gigabytes = name == MEM and isinstance(value, int) and value > 0 and value % 1024 == 0
    return f"{int(value) >> 10}G" if whole_gigabytes else value


def ranges_in(text: str, what: str) -> list[tuple[range, int]]:
    """Each range of `1-9:2,012`, with the width that its numbers are padded to."""
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"(?a)\s*(\d{1,18})(?:\s*-\s*(\d{1,18})(?::(\d{1,18}))?)?\s*", part)
        if not match:
            raise InputError(f"expected {what}, not {quoted(text)}")
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if last < first or not step:
            raise InputError(f"the range {quoted(part.strip())} does not count upwards")
        ranges.append((range(first, last + 1, step), len(match[1])))
    return ranges


def expand_hosts(text: str) -> list[str]:
    """The names in `n[1-3,07-09],rack[1-2]-gpu[1-4] login`, in that order."""
    if not re.fullmatch(r"(?:[^\[\]]++|\[[^\[\]]*+\])*+", text):
        raise InputError(f"the brackets in {quoted(text)} do not pair up")
    names: list[str] = []
    characters = 0
    for pattern in re.findall(r"(?:[^\[\],\s]++|\[[^\]]*+\])++", text):
        pieces = re.split(r"\[([^\]]*)\]", pattern)
        brackets = [ranges_in(piece, "a range such as [1-4,7]") for piece in pieces[1::2]]
        length = sum(map(len, pieces[::2]))
        if len(brackets) > 8 or length > MAX_NAME:
            raise InputError(f"{quoted(pattern)} is too long for a host name")
        count = prod(sum(len(numbers) for numbers, _ in ranges) for ranges in brackets)
        if len(names) + count > MAX_HOSTS:
            raise InputError(f"{quoted(text)} names more than {MAX_HOSTS:,} hosts")
        characters += count * length
        if characters > MAX_EXPANSION:
            raise InputError(f"{quoted(text)} stands for over {MAX_EXPANSION:,} characters")
        choices = [[piece] for piece in pieces]
        choices[1::2] = (
            [str(number).zfill(width) for numbers, width in ranges for number in numbers]
            for ranges in brackets
        )
        names += map("".join, product(*choices))
    if not names:
        raise InputError("a host name cannot be empty")
    return names


def expand_indexes(text: str) -> tuple[int, ...]:
    """The array indexes in `1-9:2,12`, ascending. One given twice is there twice."""
    ranges = [numbers for numbers, _ in ranges_in(text, 'indexes such as "1-10" or "1-9:2,12"')]
    if sum(map(len, ranges)) > MAX_ARRAY:
        raise InputError(f"an array can have at most {MAX_ARRAY:,} elements")
    return tuple(sorted(index for numbers in ranges for index in numbers))


def split_throttle(text: str) -> tuple[str, int | None]:
    """`1-9%2` as `1-9` and 2."""
    indexes, sign, most = text.partition("%")
    if sign and not re.fullmatch(r"(?a)\s*0*[1-9]\d{0,17}\s*", most):
        raise InputError(f"the throttle after % must be a number from 1 up, not {quoted(most)}")
    return indexes, int(most) if sign else None


def indexes_text(indexes: Sequence[int]) -> str:
    parts = []
    start = 0
    while start < len(indexes):
        end = start + 1
        step = indexes[end] - indexes[start] if end < len(indexes) else 1
        while end < len(indexes) and indexes[end] - indexes[end - 1] == step:
            end += 1
        if end - start < (2 if step == 1 else 3):
            parts.append(str(indexes[start]))
            start += 1
        else:
            parts.append(f"{indexes[start]}-{indexes[end - 1]}" + f":{step}" * (step > 1))
            start = end
    return ",".join(parts)


def job_value(job: JobId) -> int | str:
    """A job as files name it: `12`, or `"12[3]"`."""
    return number_of(job) if index_of(job) is None else job_label(job)


def parse_job(label: str) -> JobId:
    """The job that `12` or `12[3]` names."""
    match = re.fullmatch(r"(?a)\s*(\d{1,18})\s*(?:\[\s*(\d{1,18})\s*\]\s*)?", label)
    if not match:
        raise InputError(f'expected a job such as 12 or "12[3]", not {quoted(label)}')
    if int(match[1]) > MAX_NUMBER or int(match[2] or 0) > MAX_INDEX:
        raise InputError(f"job ids end at {MAX_NUMBER} and array indexes at {MAX_INDEX}")
    return job_id(int(match[1]), int(match[2]) if match[2] else None)


def parse_hosts(text: str) -> tuple[Host, ...]:
    """`1024x8` is `n1` to `n1024` with 8 slots each. In `4x8,2x64` the numbering goes on."""
    with placed("--hosts"):
        groups = []
        for part in re.split("[,+]", text):
            match = re.fullmatch(r"\s*([0-9]{1,18})\s*[xX*]\s*([0-9]{1,18})\s*", part)
            if not match or not int(match[1]) or not int(match[2]):
                raise InputError(f"expected HOSTSxSLOTS, such as 1024x8, not {quoted(text)}")
            groups.append((int(match[1]), int(match[2])))
        return numbered_hosts(groups)


def numbered_hosts(groups: Iterable[tuple[int, int]]) -> tuple[Host, ...]:
    """Hosts `n1`, `n2` and so on, from (count, slots) pairs."""
    hosts: list[Host] = []
    for count, slots in groups:
        if len(hosts) + count > MAX_HOSTS:
            raise InputError(f"a cluster can have at most {MAX_HOSTS:,} hosts")
        attributes = ((SLOTS, slots),)
        first = len(hosts) + 1
        hosts += [
            unchecked(Host)(f"n{number}", attributes) for number in range(first, first + count)
        ]
    return tuple(hosts)
