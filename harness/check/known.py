"""Failures that are known, so that a check counts their repeats and goes on to new ones.

Each marked case is run first, to learn how it fails today. A later finding repeats it if it has
the same message from the target. One without a message is shrunk, and repeats it only if it ends
with the same signature, needs and symptom.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any, Self, TypeAlias

from attrs import Factory, evolve, frozen

from harness.check.checker import Checker
from harness.check.identity import SCENERY, Signature, needs_of, signature_of, symptom_of
from harness.check.investigation import CHANCES, failing_alike, shrink_alike
from harness.check.playing import job_count
from harness.check.result import Result
from harness.properties.registry import PROPERTIES, Needs
from harness.properties.verdicts import Finding
from strategies.features import features_of
from xce.model.errors import InputError
from xce.model.formatting import count_text
from xce.workload.pruning import without_unknown_names
from xce.workload.validation import validate
from xce.workload.values import Workload

Marked: TypeAlias = Mapping[str, tuple[bytes, str]]
"""By path, a case's TOML and the label of the failure that it was kept for, if that is known."""

# These compare the plain live run with another run, so a failure of one says nothing against it.
_COMPARISONS = "equivalence", "restart", "against"
_MOST_JOBS_IF_SHRUNK = 8


@frozen
class Known:
    name: str
    workload: Workload  # as it was marked
    signature: Signature
    needs: frozenset[str]
    shows: frozenset[tuple[str, str]]  # its kind and symptom in each property that it fails
    finding: Finding

    @property
    def properties(self) -> set[str]:
        return {kind.partition(":")[0] for kind, _ in self.shows}

    def text(self) -> str:
        if self.signature.messages:
            return str(self.signature)
        others = sorted({kind for kind, _ in self.shows} - {self.signature.kind})
        also = f", also as {', '.join(others)}" * bool(others)
        return f"{self.signature}{also}; it needs {', '.join(sorted(self.needs)) or 'no feature'}"


@frozen
class KnownFailures:
    known: tuple[Known, ...] = ()
    others: tuple[tuple[str, bool | None, str], ...] = ()  # as in `states`
    changed: Mapping[str, bytes] = Factory(dict)  # the cases that now fail in another way

    @classmethod
    def learn(cls, checker: Checker, marked: Marked) -> Self:
        """A case that no longer fails in the way that was marked excuses nothing."""
        known, changed = [], {}
        others: list[tuple[str, bool | None, str]] = []
        for name, (data, label) in marked.items():
            workload = parsed_case(data, name)
            try:
                workload = checker.playable(workload, name)
            except InputError as error:
                others.append((name, None, f"was not tried: {error.cause}"))
                continue
            one, fails = _learnt(checker, name, workload, label)
            if one:
                known.append(one)
            elif label and not label.startswith(checker.properties):
                others.append((name, None, "was not tried: its property is not being checked"))
            elif fails:
                others.append((name, False, "no longer fails as it did, but in another way"))
                changed[name] = data
            else:
                others.append((name, False, "no longer fails, so it need not be marked"))
        return cls(tuple(known), tuple(others), changed)

    def check(
        self,
        checker: Checker,
        workload: Workload,
        only: Sequence[str] = (),
        *,
        may_wait: bool = True,
        hurry: float | None = None,
        stem: str = "run",
    ) -> Result:
        """The checker's result, with a finding only if that is new. Repeats are in its `known`.

        If the new one was shrunk to tell, the result's `workload` is what was reached.

        A search gives its deadline as `hurry`. Shrinking then ends once a case is like a known
        one, and the workload is checked again without something that this one needs.
        """
        first = checker.check(workload, only, may_wait=may_wait)
        checker.record(workload, first, stem)
        result = checker.restated(first)
        workload = result.workload or workload
        met: dict[Known, Finding] = {}
        scenery: set[str] = set()
        names = only or checker.properties
        while self.known and (finding := result.finding):
            case = result.workload or workload
            sorting = _Sorting(self.known, met, checker, case, result, hurry)
            if not (repeated := sorting.repeated()):
                result = evolve(sorting.best[1], workload=sorting.best[0])
                break
            scenery |= sorting.scenery
            for one in repeated:
                met.setdefault(one, finding)
            if names := _still_sound(names, finding):
                result = checker.check(workload, names, may_wait=may_wait)
            else:
                result = Result(find_marks=first.find_marks)
        if not met:
            return result
        reached = {one.name: finding.round or first.rounds for one, finding in met.items()}
        result.scenery = scenery
        result = evolve(result, known=reached, rounds=first.rounds, started=first.started)
        if hurry is None or result.finding or not (rest := _avoiding(met, workload)):
            return result
        again = self.check(checker, rest, only, may_wait=may_wait, hurry=hurry)
        again.scenery |= scenery
        if again.finding:
            return evolve(again, known=again.known | reached, workload=again.workload or rest)
        jobs = again.jobs_past_known if again.known else job_count(rest) * again.started
        return evolve(
            again, known=again.known | reached, jobs_past_known=jobs, started=first.started
        )

    def holds(self, workload: Workload) -> bool:
        return any(one.workload == workload for one in self.known)

    def states(self) -> list[dict[str, Any]]:
        """What became of each marked case, as plain values. `fails` is none if it was not run."""
        states = [(one.name, True, f"still fails: {one.text()}") for one in self.known]
        return [
            {"file": name, "fails": fails, "state": text}
            for name, fails, text in (*states, *self.others)
        ]


def parsed_case(data: bytes, name: str) -> Workload:
    """A saved or marked failure, from the bytes that workers are sent."""
    from xce.workload.toml_reader import parse_workload  # slow to load, and seldom needed

    return parse_workload(data.decode("utf-8-sig", "replace"), name)


def known_lines(states: Iterable[Mapping[str, Any]], repeats: Mapping[str, int]) -> list[str]:
    lines = []
    for state in states:
        met = f" ({count_text(repeats.get(state['file'], 0), 'repeat')})" * bool(state["fails"])
        lines.append(f"Known failure {state['file']}{met} {state['state']}.")
    return lines


def findings_of(checker: Checker, workload: Workload) -> Iterator[Finding]:
    """Of each property that it can soundly be held to."""
    names: Sequence[str] = checker.properties
    while names and (finding := checker.check(workload, names).finding):
        yield finding
        names = _still_sound(names, finding)


def _avoiding(met: Iterable[Known], workload: Workload) -> Workload | None:
    """Without one feature that each needs, so that what they hid can show."""
    used, dropped = features_of(workload), set()
    for one in met:
        if not (needed := sorted(feature for feature in used if feature in one.needs)):
            return None
        dropped.add(needed[len(workload.jobs) % len(needed)])
    return _without(workload, dropped)


def _without(workload: Workload, needs: Collection[str]) -> Workload | None:
    """None if it uses none of these features, or if nothing is left."""
    from strategies.variations import within

    used = features_of(workload)
    kept = frozenset(feature for feature in used if feature not in needs)
    if kept == used:
        return None
    rest = without_unknown_names(within(workload, kept))
    try:
        validate(rest)
    except InputError:
        return None
    return rest if rest.jobs and rest.hosts else None


def _still_sound(names: Sequence[str], finding: Finding) -> Sequence[str]:
    """The properties that are still worth checking after this finding."""
    if finding.is_hang or finding.property_name not in names:
        return ()
    later = names[names.index(finding.property_name) + 1 :]
    if finding.property_name == "equivalence" or _is_of_sim(finding.property_name):
        return [name for name in later if not _is_of_sim(name)]  # they trust the plain replay
    if PROPERTIES[finding.property_name].needs is Needs.ONE_RUN:
        return [name for name in later if name != "progress"]  # the drain would meet it again
    return later


def _is_of_sim(name: str) -> bool:
    return PROPERTIES[name].needs is Needs.OUR_SIM


def _learnt(
    checker: Checker, name: str, workload: Workload, label: str
) -> tuple[Known | None, bool]:
    """And whether it fails at all."""
    for _ in range(CHANCES):
        if findings := list(findings_of(checker, workload)):
            break
    signatures = {signature_of(finding, workload): finding for finding in findings}
    signature = next((each for each in signatures if not label or each.has_label(label)), None)
    if signature is None:
        return None, bool(findings)
    case, finding = workload, signatures[signature]
    if not signature.messages and (not label or len(case.jobs) > _MOST_JOBS_IF_SHRUNK):
        # It was not saved by us, or not shrunk to the end, so it has more than its bug needs.
        sorting = _Sorting((), {}, checker, workload, Result(finding), None)
        sorting.shrink()
        case, finding = sorting.best[0], sorting.finding
        findings = [finding, *findings_of(checker, case)]
    shows = frozenset((each.kind, symptom_of(each)) for each in findings)
    return Known(name, workload, signature, needs_of(case), shows, finding), True


class _Enough(Exception):
    pass


class _Sorting:
    """Finds out which known failures one finding repeats."""

    def __init__(
        self,
        known: Iterable[Known],
        met: Mapping[Known, Finding],
        checker: Checker,
        workload: Workload,
        result: Result,
        hurry: float | None,
    ) -> None:
        """The workload has `met` these in earlier properties."""
        self.checker, self.hurry = checker, hurry
        self.best = workload, result
        self.signature = signature_of(self.finding, workload)
        self.known = list(known)
        self.scenery: set[str] = set()  # that it needs besides what the known failure does
        kind, time = self.signature.kind, self.finding.time or 0
        silent = [one for one in self.known if not one.signature.messages]
        self.alike = [one for one in silent if kind in dict(one.shows)]
        # One bug may break several rules of a property. Its showing in another one gives it away.
        name = self.finding.property_name
        self.kindred = [one for one in silent if {name} < one.properties]
        # A live run that has gone wrong may break other rules from then on.
        self.causes = [
            one
            for one in silent
            if one in met and (met[one].time or 0) <= time and _spoils(met[one])
        ]

    @property
    def finding(self) -> Finding:
        assert self.best[1].finding
        return self.best[1].finding

    def repeated(self) -> list[Known]:
        if messages := self.signature.messages:
            sayers = [one for one in self.known if one.signature.messages & messages]
            return sayers if messages <= {m for k in sayers for m in k.signature.messages} else []
        if same := [one for one in self.alike if one.workload == self.best[0]]:
            return same[:1]
        whole = self.best[0]
        if suspects := [*self.alike, *self.causes, *self.kindred]:
            self.shrink()
            if self._is_late():  # so it counts as unchecked, and is not called new
                return suspects[:1]
        if (explained := self._explanations()) or self.hurry is None:
            return explained[:1]
        return self._by_another_route(whole)

    def _by_another_route(self, whole: Workload) -> list[Known]:
        """Its case needs more than a known one, and yet the workload may repeat that."""
        needs, shown = needs_of(self.best[0]), (self.signature.kind, symptom_of(self.finding))
        near = [one for one in self.alike if one.needs < needs and shown in one.shows]
        for one in near:
            if needs - one.needs <= SCENERY:
                self.scenery = set(needs - one.needs)
                return [one]
        if not near:
            return []
        # If the rest is a bug of its own, it will show in a workload that does not fail without it.
        extra = needs - max((one.needs for one in near), key=len) - SCENERY
        rest = _without(whole, extra)
        result = rest and failing_alike(self.checker, rest, self.finding, self.signature)
        if not (rest and result):
            return []
        other = _Sorting(self.known, {}, self.checker, rest, result, self.hurry)
        repeated, self.scenery = other.repeated(), other.scenery
        return repeated

    def shrink(self) -> None:
        try:
            if shrink_alike(self.checker, self.best[0], self.finding, self._fails):
                raise KeyboardInterrupt
        except _Enough:
            pass

    def _is_late(self) -> bool:
        return self.hurry is not None and perf_counter() >= self.hurry

    def _fails(self, candidate: Workload) -> bool:
        if self._is_late():
            raise _Enough
        like = self.finding
        result = failing_alike(self.checker, candidate, like, self.signature, like.is_hang)
        if result:
            self.best = candidate, result
            if self.hurry is not None and self._explanations():
                raise _Enough
        return result is not None

    def _explanations(self) -> list[Known]:
        case, shown = self.best[0], (self.signature.kind, symptom_of(self.finding))
        needs = needs_of(case)
        return (
            [one for one in self.alike if one.needs == needs and shown in one.shows]
            or [one for one in self.causes if needs <= one.needs and self._meets(one)]
            or [one for one in self.kindred if one.needs == needs and self._also_shows(one)]
        )

    def _meets(self, one: Known) -> bool:
        return bool(failing_alike(self.checker, self.best[0], one.finding, one.signature))

    def _also_shows(self, one: Known) -> bool:
        others = one.properties - {self.finding.property_name}
        names = [name for name in self.checker.properties if name in others]
        found = self.checker.check(self.best[0], names).finding
        return found is not None and (found.kind, symptom_of(found)) in one.shows


def _spoils(finding: Finding) -> bool:
    name = finding.property_name
    return name not in _COMPARISONS and not _is_of_sim(name)
