"""Names and values: tame ones, or twins that careless code takes for one another."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

from strategies.draw.source import ByteSource
from xce.model.resources import Value

# Each is a word that a request can hold.
_WORDS = (
    ("{0}", "{1}", "{2}"),  # letter case
    ("{0}", "{1}", "{2}"),
    ("{0}", "{0}a", "{0}ab"),  # one begins or ends another
    ("{0}", "a{0}", "{0}{0}"),
    ("{0}1", "{0}10", "{0}9"),  # in another order as numbers than as text
    ("{0}1", "{0}01", "{0}001"),
    ("{0}é", "{0}e", "{0}è"),
    ("{0}ß", "{0}ss", "{0}漢"),
    ("{0}_a", "{0}.a", "{0}"),
    ("{0}{3}a", "{0}{3}b", "{0}{3}"),  # alike up to any likely buffer's end
)
_HOST_NAMES = (
    *_WORDS,
    ("{0}-a", "{0}_a", "{0}a"),
    ("{0}é", "{0}e\u0301", "{0}É"),
    ("1", "01", "1.0"),
)
_TEXTS = (
    *_HOST_NAMES,
    ("All", "allen", "{0}~"),  # nearly the words of a limit's list
    ("{0} a", "{0}/a", "{0},a"),
    ("{0}'s", '{0}"s', "{0}\\s"),
)

_ONES: tuple[Value, ...] = (True, 1.0, "1", 1)
_ZEROS: tuple[Value, ...] = (False, 0.0, "0", 0)


class Names:
    """Draws the names of one workload. Only if it is `odd` are any of them twins."""

    def __init__(self, source: ByteSource, odd: bool) -> None:
        self.source = source
        self.odd = odd

    def words(self, *tame: str) -> Sequence[str]:
        """For resources and facts: these, or as many twins of the first."""
        return self._drawn(_WORDS, tame)

    def texts(self, *tame: str) -> Sequence[str]:
        """For users, queues, projects and limits."""
        return self._drawn(_TEXTS, tame)

    def hosts(self, wanted: int) -> list[str]:
        if not self._wants_twins():
            return [f"n{number}" for number in range(1, wanted + 1)]
        source = self.source
        twins = self._twins(_HOST_NAMES, "n")
        width, run = source.pick((0, 0, 2, 4)), max(2, wanted // source.between(1, 5))

        def numbered() -> Iterator[str]:
            """Each stem in turn gets the same run of numbers."""
            for first in count(source.pick((1, 0, 8)), run):
                for stem in twins:
                    yield from (f"{stem}{n:0{width}}" for n in range(first, first + run))

        names = dict.fromkeys(twins if wanted < 8 and source.chance(0.6) else ())
        for name in numbered():
            if len(names) >= wanted:
                break
            names[name] = None
        return list(islice(names, wanted))

    def like_host(self, name: str) -> str:
        return self.source.pick(self._twins(_WORDS, name[:8]))

    def like_value(self, value: Value, may_count: bool) -> Value:
        """`true`, `1.0`, `"1"` and `1` look alike. Only the last is an amount."""
        alike = _ONES if value in _ONES else _ZEROS if value in _ZEROS else None
        return self.source.pick(alike[: 3 + may_count]) if alike else value

    def _wants_twins(self) -> bool:
        return self.odd and self.source.chance(0.7)

    def _drawn(self, families: Sequence[Sequence[str]], tame: Sequence[str]) -> Sequence[str]:
        if not self._wants_twins():
            return tame
        return [*self._twins(families, tame[0]), *tame[3:]][: len(tame)]

    def _twins(self, families: Sequence[Sequence[str]], stem: str) -> list[str]:
        source = self.source
        padding = "x" * source.pick((16, 32, 64, 256))
        forms = stem, stem.capitalize(), stem.upper() + "X" * (len(stem) == 1), padding
        return [form.format(*forms) for form in source.some(source.pick(families), 3)]
