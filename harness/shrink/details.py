"""Passes that keep every job and host, and make them plainer."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from math import gcd

from harness.shrink.editable import NUMBERS, TIME, Editable, Role, edited
from harness.shrink.order import distance
from harness.shrink.reduction import Reduction
from xce.workload.values import Workload

_CHECKS_TO_LOWER = 6  # one number, about


def plain_topics(reduction: Reduction) -> None:
    """Drop a feature from everything at once, which keeps jobs of one class in one class."""
    _make_plain(reduction, lambda at, field: (field.role in NUMBERS, field.topic))


def plain_fields(reduction: Reduction) -> None:
    """Afterwards no one part can be dropped, and no one name or number be its default."""
    _make_plain(reduction, lambda at, field: at)


def _make_plain(reduction: Reduction, group_of: Callable[[int, Editable], object]) -> None:
    base, fields = reduction.best, reduction.fields
    groups: dict[object, list[int]] = {}
    # Bisection starts from the end, and a part that goes takes its numbers with it.
    for at, field in sorted(enumerate(fields), key=lambda pair: pair[1].role not in NUMBERS):
        if field.value != field.plainest and field.role is not Role.ID:
            groups.setdefault(group_of(at, field), []).append(at)

    def apply(some: list[list[int]]) -> Workload:
        return edited(base, {at: fields[at].plainest for group in some for at in group})

    likes = [_like(fields[at]) for at, *_ in groups.values()]
    reduction.bisect(list(groups.values()), apply, likes, rationed=True)


def _like(field: Editable) -> Hashable:
    return field.role, field.topic.rstrip("0123456789")


def numbers_of(reduction: Reduction, topic: str) -> dict[int, Editable]:
    fields = enumerate(reduction.fields)
    return {at: field for at, field in fields if field.topic == topic and field.role in NUMBERS}


def scale_topics(reduction: Reduction) -> None:
    """Lower capacities with their demands, and instants with durations, so that ratios survive."""
    start_at_zero(reduction)
    for topic in dict.fromkeys(s.topic for s in reduction.fields if s.role in NUMBERS):
        while True:
            numbers = numbers_of(reduction, topic)
            values = sorted({field.value for field in numbers.values()})
            for scale in _scales(values, topic):
                if reduction.edit({at: scale(field.value) for at, field in numbers.items()}):
                    break
            else:
                if not _lower_together(reduction, numbers):
                    break


def _lower_together(reduction: Reduction, numbers: dict[int, Editable]) -> bool:
    base, values = reduction.best, {at: s.value for at, s in numbers.items() if s.value > 1}

    def lowered(step: int) -> Workload:
        return edited(base, {at: max(1, value - step) for at, value in values.items()})

    return reduction.gallop(lowered, max(values.values(), default=1) - 1) > 0


def start_at_zero(reduction: Reduction) -> None:
    instants = {at: s.value for at, s in enumerate(reduction.fields) if s.role is Role.INSTANT}
    if first := min(instants.values(), default=0):
        reduction.edit({at: value - first for at, value in instants.items()})


def _scales(values: list[int], topic: str) -> Iterator[Callable[[int], int]]:
    """Ways to lower these values together, boldest first."""
    if not values or (values[-1] <= 1 and values[0] >= -1):
        return
    positive = [value for value in values if value > 0]
    negative = [value for value in reversed(values) if value < 0]
    ranks = {0: 0, **{v: n for n, v in enumerate(positive, 1)}}
    yield (ranks | {v: -n for n, v in enumerate(negative, 1)}).__getitem__
    units = [*positive[:1], gcd(*values), 1 << values[-1].bit_length() // 2, 2]
    for unit in sorted({unit for unit in units if unit > 1}, reverse=True):
        yield partial(_divided_up, unit)
        if topic != TIME:
            yield partial(_divided_down, unit)


def _divided_up(unit: int, value: int) -> int:
    return -(-value // unit)


def _divided_down(unit: int, value: int) -> int:
    return value // unit or min(value, 1)


def lower_numbers(reduction: Reduction) -> None:
    """Afterwards no number, alone or with its equals, works one step nearer to its plainest."""
    for together in (True, False):
        crowds = reduction.crowds([_like(field) for field in reduction.fields])
        for at in filter(crowds.is_worth_trying, range(len(reduction.fields))):
            before, fields = reduction.best, reduction.fields
            if (
                at < len(fields)
                and (field := fields[at]).role in NUMBERS
                and field.value != field.plainest
            ):
                alike = numbers_of(reduction, field.topic).items()
                equals = [other for other, s in alike if s.value == field.value]
                if together and (len(equals) == 1 or at != equals[0]):
                    continue
                if crowds.holds(at) and not reduction.affords(_CHECKS_TO_LOWER):
                    crowds.note(at, worked=False)
                    continue
                _lower(reduction, equals if together else [at])
                crowds.note(at, reduction.best is not before)


def _lower(reduction: Reduction, positions: list[int]) -> None:
    base = reduction.best
    _, _, value, plainest = reduction.fields[positions[0]]

    def works(new: int) -> bool:
        return reduction.offer(edited(base, dict.fromkeys(positions, new)))

    # Failures are seldom monotonic among the smallest values, so each of those is tried.
    for new in sorted(range(min(0, value), 5) if value >= -1 else range(-1, 3), key=abs):
        if distance(new, plainest) < distance(value, plainest) and works(new):
            return
    sign, low, high = (1 if value > 0 else -1), 4, abs(value)
    if high > low + 1 and works(sign * (high - 1)):
        high -= 1
        while low + 1 < high:
            middle = min(2 * low, (low + high) // 2)
            low, high = (low, middle) if works(sign * middle) else (middle, high)
