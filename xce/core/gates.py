"""What keeps a job from being tried at all: the jobs that it waits for, and its throttle."""

from collections.abc import Callable

from xce.core.jobs import Gate, JobClass
from xce.core.plugins import Picker
from xce.model.jobs import JobSpec


class Gates:
    """A gate watches one job at a time, so a dependency costs the same however many there are."""

    def __init__(self, picker: Picker, is_gone: Callable[[int], bool]) -> None:
        self.by_number: dict[int, Gate] = {}
        self.watching: dict[int, list[Gate]] = {}  # by the number that they wait for
        self._picker = picker
        self._is_gone = is_gone

    def attach(self, job_class: JobClass, spec: JobSpec) -> None:
        """Put a new class behind its job's gate."""
        gate = self.by_number.get(spec.number)
        if gate is None:
            gate = self.by_number[spec.number] = Gate(spec)
            self._advance(gate)
        job_class.gate = gate
        if gate.awaited:
            job_class.held = True
            gate.held.append(job_class)

    def job_gone(self, number: int) -> None:
        """The job is gone, with all its elements."""
        self.by_number.pop(number, None)
        for gate in self.watching.pop(number, ()):
            self._advance(gate)

    def _advance(self, gate: Gate) -> None:
        awaited = gate.awaited
        while awaited and self._is_gone(awaited[-1]):
            awaited.pop()
        if awaited:
            self.watching.setdefault(awaited[-1], []).append(gate)
        else:
            while gate.held:
                self._picker.release(gate.held.pop())
