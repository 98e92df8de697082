"""A round's digest, which lets a replay check usage that the recording does not hold."""

from zlib import crc32

from xce.model.decisions import Allocation, Decision
from xce.model.hostsets import Planes
from xce.model.observations import Usage
from xce.model.tuning import DEFAULT_TUNING, Tuning


def digest(decisions: list[Decision], usage: Usage, tuning: Tuning = DEFAULT_TUNING) -> int:
    """Stored in recordings, so it may never change. docs/recordings.md spells it out."""
    res_in_use, shared_in_use, limits, host_limits = usage
    entries = []
    for resource, planes in res_in_use.items():
        entries.append(_masks(f"r\0{resource}", planes))
    for resource, amount in shared_in_use.items():
        entries.append(f"s\0{resource}\0{amount}".encode())
    for instance, amounts in limits.items():
        entries.append(f"l\0{instance}".encode())
        for resource, amount in amounts.items():
            entries.append(f"l\0{instance}\0{resource}\0{amount}".encode())
    for instance, by_resource in host_limits.items():
        for resource, planes in by_resource.items():
            entries.append(_masks(f"h\0{instance}\0{resource}", planes))
    entries.sort()
    checksum = 0
    for job, outcome in decisions:
        if type(outcome) is Allocation:
            if len(entries) > tuning.digest_entries:
                checksum = crc32(b"\n".join(entries), checksum)
                entries = [b""]
            entries.append(b"d\0%d" % job)
            for resource, amount in outcome.shared:
                entries.append(f"s\0{resource}\0{amount}".encode())
            for tasks, resources, hosts in outcome.shares:
                entries.append(_masks(f"t\0{tasks}", (hosts,)))
                for resource, amount in resources:
                    entries.append(f"r\0{resource}\0{amount}".encode())
    return crc32(b"\n".join(entries), checksum)


def _masks(label: str, masks: Planes) -> bytes:
    width = (max(masks).bit_length() + 7) >> 3 if masks else 0
    entry = f"{label}\0{width}\0".encode()
    for mask in masks:
        entry += mask.to_bytes(width, "little")
    return entry
