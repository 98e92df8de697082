"""What an import skips or cannot represent, counted by cause."""

from collections import Counter

from xce.model.formatting import count_text

_EXAMPLES = 3


class Omissions:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], list[str]] = {}

    def add(self, wording: str, noun: str, example: str = "", count: int = 1) -> None:
        """`wording` has `{}` where the count and the noun go."""
        self._counts[wording, noun] += count
        examples = self._examples.setdefault((wording, noun), [])
        if example and len(examples) <= _EXAMPLES and example not in examples:
            examples.append(example)

    def notes(self) -> tuple[str, ...]:
        notes = []
        for (wording, noun), count in sorted(self._counts.items()):
            note = wording.replace("{}", count_text(count, noun), 1)
            if examples := self._examples[wording, noun]:
                more = ["..."] * (len(examples) > _EXAMPLES)
                note += f" ({', '.join(examples[:_EXAMPLES] + more)})"
            notes.append(note)
        return tuple(notes)
