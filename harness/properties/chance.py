"""A property's many small choices, such as how to spell a number, seeded by a workload's probes.

So a failure is saved with them. A corpus case that rests on a choice must be found again whenever
the choices before it change.
"""

from collections.abc import Sequence
from random import Random
from typing import Self, TypeVar

from xce.workload.values import Probes

_T = TypeVar("_T")

_KILOBYTES = {"K": 1, "M": 1024, "G": 1024**2, "T": 1024**3}


class Chance(Random):
    @classmethod
    def of(cls, probes: Probes) -> Self:
        return cls(probes.alter_other << 64 | probes.alter_decision)

    def pick(self, options: Sequence[_T]) -> _T:
        return options[int(self.random() * len(options))]

    def one_in(self, count: int) -> bool:
        return self.random() * count < 1

    def shuffled(self, items: Sequence[_T]) -> list[_T]:
        return sorted(items, key=lambda _: self.random())

    def gap(self) -> str:
        return self.pick(("", "", "", "", " ", " ", " ", "  ", "\t", "\n"))

    def digits(self, number: int) -> str:
        return "0" * (number < 10**9) * self.pick((0, 0, 0, 0, 1, 2)) + str(number)

    def size(self, megabytes: int, gap: str = "", bare: bool = True) -> str:
        """Any size that rounds up to this. A `bare` one may lack its unit."""
        unit = self.pick("KMMGGT")
        kilobytes = max(0, megabytes * 1024 - self.pick((0, 0, 0, 1, 512, 1023)))
        for places in self.pick((0, 0, 1, 3)), 4, 7, 12:
            scaled = kilobytes * 10**places // _KILOBYTES[unit]
            if scaled * _KILOBYTES[unit] > (megabytes - 1) * 1024 * 10**places:
                break
        else:
            unit, scaled, places = "M", megabytes, 0
        whole, fraction = divmod(scaled, 10**places)
        text = f"{whole or self.pick(('0', ''))}.{fraction:0{places}}" if places else str(whole)
        if bare and unit == "M" and self.one_in(2):
            return text
        return text + gap + self.pick((unit, unit, unit.lower())) + self.pick(("", "", "B", "b"))
