"""Which names an anonymized entry loses, and what it has in their place.

Every user, project and host is replaced. Any other name is replaced, whole, if it has one of those
or a telling part of one in it: `alicelab` for the user `alice`, `gpu01` for `gpu01.acme.com`.
"""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain, groupby

from xce.core.selection import HNAME
from xce.model.jobs import JobSpec
from xce.model.resources import DEFAULT_QUEUE, JOBS, MEM, SLOTS


class Named(StrEnum):
    USER = "user"
    PROJECT = "project"
    HOST = "host"
    REASON = "reason"  # another scheduler's words, which may name anybody
    QUEUE = "queue"
    LIMIT = "limit"
    RESOURCE = "resource"  # or fact
    TEXT = "text"  # a fact's value, or what a `select` compares one with


_PRIVATE = Named.USER, Named.PROJECT, Named.HOST
# These mean something to the scheduler, and say nothing of a site.
_BUILT_IN = {
    Named.USER: {JobSpec(0).user},
    Named.PROJECT: {JobSpec(0).project},
    Named.QUEUE: {DEFAULT_QUEUE},
    Named.RESOURCE: {
        *(SLOTS, JOBS, MEM, HNAME),
        *("maxmem", "maxslots", "ncpus", "type", "model", "swp", "swap"),
    },
    Named.TEXT: {"", "any", "local"},
}
_TELLING_PART = re.compile(r"[^\W_]{4,}")
_SHORTEST_INSIDE_A_WORD = 3


class Pseudonyms:
    """Show it every name with `of`, call `settle`, and from then on `of` gives the replacements."""

    def __init__(self) -> None:
        self._names: dict[Named, dict[str, str]] = {kind: {} for kind in Named}
        self._secrets: dict[str, str] = {}  # case-folded, each with what prose has in its place
        self._lengths: list[int] = []  # of the secrets, longest first
        self.counts: dict[Named, int] = {}  # of the names replaced

    def of(self, kind: Named, name: str) -> str:
        if name in _BUILT_IN.get(kind, ()):
            return name
        if kind is Named.TEXT and name in self._names[Named.HOST]:
            kind = Named.HOST
        return self._names[kind].setdefault(name, name)

    def settle(self) -> None:
        """New names sort as the old ones did, since order decides `<` and which cause is given."""
        for host in self._names[Named.HOST]:
            self._names[Named.TEXT].pop(host, None)
        for kind in *_PRIVATE, Named.REASON:
            names = self._names[kind]
            names.update(zip(sorted(names), _numbered(kind, len(names)), strict=True))
            self.counts[kind] = len(names)
        for kind in _PRIVATE:
            for old in self._names[kind]:
                self._secrets |= dict.fromkeys(_TELLING_PART.findall(old.casefold()), str(kind))
        for host, new in self._names[Named.HOST].items():
            self._secrets[host.casefold().partition(".")[0] or host.casefold()] = new
        for kind in reversed(_PRIVATE):
            self._secrets |= {old.casefold(): new for old, new in self._names[kind].items() if old}
        self._lengths = sorted(set(map(len, self._secrets)), reverse=True)
        for kind in Named.QUEUE, Named.LIMIT, Named.RESOURCE, Named.TEXT:
            self._replace_telling(kind)

    def scrub(self, text: str) -> str:
        """Free text, with each replaced name in it replaced. A very short one must be a word."""
        pieces, at = [], 0
        while at < len(text):
            end, new = next(self._matches(text, at), (at + 1, text[at]))
            pieces.append(new)
            at = end
        return "".join(pieces)

    def _matches(self, text: str, at: int) -> Iterator[tuple[int, str]]:
        for length in self._lengths:
            end = at + length
            if new := self._secrets.get(text[at:end].casefold()):
                is_word = not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum())
                if is_word or length >= _SHORTEST_INSIDE_A_WORD:
                    yield end, new

    def _tells(self, name: str) -> bool:
        folded = name.casefold()
        pieces = (folded[at : at + n] for n in self._lengths for at in range(len(folded)))
        return not self._secrets.keys().isdisjoint(pieces)

    def _replace_telling(self, kind: Named) -> None:
        names = self._names[kind]
        telling = set(filter(self._tells, names))
        self.counts[kind] = len(telling)
        taken, at = {*names, *_BUILT_IN.get(kind, ())}, 0
        ordered = sorted(taken if kind is Named.RESOURCE else names)
        for tells, group in groupby(ordered, telling.__contains__):
            run = list(group)
            before, after = ordered[at - 1 : at], ordered[at + len(run) : at + len(run) + 1]
            at += len(run)
            if tells:
                new = _in_place_of(kind, len(run), before, after, taken)
                names.update(zip(run, new, strict=True))
                taken.update(new)
        for old in sorted(telling):
            self._secrets.setdefault(old.casefold(), names[old])
        self._lengths = sorted(set(map(len, self._secrets)), reverse=True)


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number:0{len(str(count))}}" for number in range(1, count + 1)]


def _in_place_of(
    kind: Named, count: int, before: list[str], after: list[str], taken: set[str]
) -> list[str]:
    """Free names that, if they can, sort between the kept names `before` and `after`."""
    if kind is not Named.QUEUE:  # the order of queues' names decides nothing
        words = [name for name in before if name.isidentifier() or kind is not Named.RESOURCE]
        for stem in chain([kind], (name + end for name in words for end in "_0"), "azAZ"):
            new = _numbered(stem, count)
            row = [*before, *new, *after]
            if row == sorted(row) and taken.isdisjoint(new):
                return new
    spare = [name for name in _numbered(kind, count + len(taken)) if name not in taken]
    return spare[:count]
