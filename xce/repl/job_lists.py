"""Jobs as users select them: `12`, `12[3]`, `12[1-9:2]`, `20-29`, in lists of any length."""

import re
from collections.abc import Sequence

from xce.core.jobs import Job
from xce.core.table import JobTable
from xce.model.errors import InputError, quoted
from xce.model.formatting import first_of
from xce.model.jobs import MAX_INDEX, MAX_NUMBER, JobId, JobSpec, index_of, job_id, number_of
from xce.model.recordings import RecordedRound
from xce.workload.notation import ranges_in

_TERM = re.compile(r"(?:[^\s,\[\]]++|\[[^\[\]]*+\]|[\[\]])++")
_FORMS = "a job such as 12, 12[3], 12[1-9:2] or 20-29"


class JobSelection:
    """A number without an index selects a plain job, or every element of an array."""

    def __init__(self, words: Sequence[str]) -> None:
        self.terms: list[str] = _TERM.findall(" ".join(words))
        self._whole: set[int] = set()
        self._spans: list[range] = []
        self._elements: set[JobId] = set()
        self._slices: dict[int, list[range]] = {}
        if not self.terms:
            raise InputError(f"expected {_FORMS}")
        for term in self.terms:
            self._add(term)
        self._numbers = {*self._whole, *self._slices, *map(number_of, self._elements)}

    def __contains__(self, job: JobId) -> bool:
        number, index = number_of(job), index_of(job)
        if number in self._whole or job in self._elements:
            return True
        if index is not None and any(index in each for each in self._slices.get(number, ())):
            return True
        return any(number in span for span in self._spans)

    def overlaps(self, named: JobId) -> bool:
        """Whether an event for this job, or whole array, reaches a selected job."""
        return named in self or (index_of(named) is None and number_of(named) in self._numbers)

    def only(self) -> JobId | None:
        """The id, if just one was given."""
        listed = self.listed()
        return listed[0] if len(listed) == 1 and not (self._spans or self._slices) else None

    def live(self, table: JobTable) -> list[Job]:
        """The selected jobs that the table has, by id."""
        if self._spans:
            found = list(table.jobs.values())
        else:
            found = [job for number in self._numbers for job in table.named(job_id(number))]
        return sorted((job for job in found if job.id in self), key=lambda job: job.id)

    def text(self) -> str:
        return f"job {' '.join(first_of(self.terms, len(self.terms), 10))}"

    def listed(self) -> list[JobId]:
        """The ids that were given one by one, as opposed to in a range."""
        return sorted({*map(job_id, self._whole), *self._elements})

    def _add(self, term: str) -> None:
        match = re.fullmatch(r"([0-9]{1,18})\[([^\[\]]*)\]", term)
        if match:
            number = _checked(range(int(match[1]), int(match[1]) + 1), MAX_NUMBER, term)[0]
            for indexes, _ in ranges_in(match[2], "indexes such as 3 or 1-9:2"):
                if len(_checked(indexes, MAX_INDEX, term)) == 1:
                    self._elements.add(job_id(number, indexes[0]))
                else:
                    self._slices.setdefault(number, []).append(indexes)
        else:
            for numbers, _ in ranges_in(term, _FORMS):
                if len(_checked(numbers, MAX_NUMBER, term)) == 1:
                    self._whole.add(numbers[0])
                else:
                    self._spans.append(numbers)


class Watchlist:
    """A selection's live jobs from round to round, at a cost that follows them and not the rest."""

    def __init__(self, selection: JobSelection) -> None:
        self.selection = selection
        self._ids: list[JobId] = []
        self._ready_for: tuple[JobTable, int] | None = None

    def expect(self, table: JobTable, upcoming: RecordedRound) -> bool:
        """Call it before each round. Without a job to look for there, it returns false."""
        if self._ready_for == (table, upcoming.round):
            self._ids = [job for job in self._ids if job in table.jobs]
        else:
            self._ids = [job.id for job in self.selection.live(table)]
        for event in upcoming.events:
            if isinstance(event, JobSpec):
                self._ids += (job for job in event.ids() if job in self.selection)
        self._ready_for = table, upcoming.round + 1
        return bool(self._ids)

    def live(self, table: JobTable) -> list[Job]:
        return [table.jobs[job] for job in dict.fromkeys(self._ids) if job in table.jobs]


def _checked(numbers: range, most: int, term: str) -> range:
    if numbers[-1] > most:
        raise InputError(f"{quoted(term)} goes past {most}, the highest that there can be")
    return numbers
