"""Clusters of like hosts, as `--hosts` and the headers of logs give them."""

import re
from collections.abc import Iterable

from xce.model.errors import InputError
from xce.model.resources import SLOTS, Host
from xce.workload.bounds import MAX_HOSTS
from xce.workload.sources import placed, quoted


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
        hosts += [Host(f"n{number}", attributes) for number in range(first, first + count)]
    return tuple(hosts)
