"""One ledger that follows a live run as it is played, for three properties at once."""

from collections.abc import Collection, Iterable, Iterator

from harness.ledger.fitting import Habits
from harness.ledger.ledger import Ledger
from harness.ledger.rules import ACCOUNTING_RULES, ALL_RULES, Rule, Rules
from harness.properties.accounting import UsageCheck, accounting_finding
from harness.properties.drain import Drain
from harness.properties.legality import legality_finding
from harness.properties.progress import Backlog
from harness.properties.verdicts import Finding, Inconclusive, Verdict, crash_finding
from harness.targets.builtin import BuiltinLive
from harness.targets.pair import Targets
from harness.targets.seam import NEVER_ENDS, LiveRound, TargetFailure
from xce.model.plain import PlainObservation
from xce.model.recordings import Snapshot
from xce.workload.values import Workload

ACCOUNTING, LEGALITY, PROGRESS = AUDITED = "accounting", "legality", "progress"

_ROUNDS_AFTER_VAIN_PREEMPTION = 64  # each brings another round, so it may go on for ever


class Auditor:
    """`verdicts` are on the rounds so far. What goes wrong in the drain belongs to `progress`."""

    def __init__(
        self,
        initial: Snapshot,
        targets: Targets,
        names: Collection[str],
        workload: Workload | None = None,
    ) -> None:
        """Only a run of a whole `workload` can be drained."""
        target = targets.live
        is_ours = isinstance(target, BuiltinLive)
        self.ledger = ledger = Ledger(initial, is_ours or "policy" in names)
        self.verdicts: dict[str, Verdict] = {name: None for name in AUDITED if name in names}
        self.has_finding = False
        self._rounds_left: int | None = None
        rules = ALL_RULES.difference(target.waives)
        only_accounts = self.verdicts.keys() <= {ACCOUNTING}
        self._rules = Rules(ledger, rules & ACCOUNTING_RULES if only_accounts else rules)
        self._judges_workload = ACCOUNTING in names or LEGALITY in names
        self._usage = UsageCheck(ledger, target)
        self._habits = Habits(False, is_ours or target.work_conserving, 2 * is_ours)
        self._learns = PROGRESS in names and not is_ours
        conserves = PROGRESS in names and target.work_conserving
        self._backlog = Backlog(ledger, self._habits) if conserves else None
        self.drain = None
        if workload and PROGRESS in names:
            self.drain = Drain(workload, ledger, self._habits, targets.features, rules)

    @property
    def is_draining(self) -> bool:
        return self.drain is not None and self.drain.after is not None

    @property
    def has_passed(self) -> bool:
        """Once the run is over."""
        return not (any(self.verdicts.values()) or (self.drain and self.drain.finding))

    def following(self, rounds: Iterable[LiveRound]) -> Iterator[LiveRound]:
        for played in rounds:
            if self.verdicts:
                self.follow(played)
            yield played
            if self._rounds_left is not None:
                self._rounds_left -= 1
                if self._rounds_left < 0:
                    return

    def follow(self, played: LiveRound) -> None:
        events, seen = played
        ledger, rules = self.ledger, self._rules
        first = accounted = None
        judges = self._judges_workload or self.is_draining
        for dispatch in ledger.follow(
            events, seen.decisions or (), seen.reconstructed, seen.states
        ):
            if judges and (violation := rules.of_dispatch(dispatch)):
                first = first or violation
                accounted = accounted or (violation if violation.accounted else None)
            if self._learns:
                self._habits.learn(dispatch, ledger)
        of_round = rules.of_round(events) if judges else None
        for job, _ in seen.reserves if judges and isinstance(seen, PlainObservation) else ():
            first = first or rules.of_reserve(job)
        if first := first or of_round:
            is_first = LEGALITY in self.verdicts and self._rounds_left is None
            if is_first and first.rule is Rule.PREEMPTION:
                self._rounds_left = _ROUNDS_AFTER_VAIN_PREEMPTION
            self._take(LEGALITY, legality_finding(first, ledger), played)
        if accounted:
            self._take(ACCOUNTING, accounting_finding(accounted), played)
        elif seen.decisions is None or ledger.unaccounted:
            why = "a job ran on an unknown allocation"
            unsure = Inconclusive("decisions are unavailable" if seen.decisions is None else why)
            for name in self.verdicts:
                self._take(name, unsure, played)
        elif ACCOUNTING in self.verdicts or self.is_draining:
            self._take(ACCOUNTING, self._usage.verdict(seen), played)
        if self._backlog:
            self._take(PROGRESS, self._backlog.verdict(events), played)
        if self.drain:
            self.drain.follow(seen)

    @property
    def was_cut_off(self) -> bool:
        """Once the run is over: whether the target failed in the drain."""
        return self.drain is not None and self.drain.is_under_way

    def comes_first(self, failure: TargetFailure | None) -> bool:
        """Whether the run has no proper end, and no other property need be asked why."""
        was_stopped = self._rounds_left is not None and self._rounds_left < 0
        never_ends = failure is not None and failure.what.endswith(NEVER_ENDS)
        return self.was_cut_off or was_stopped or (never_ends and self.has_finding)

    def suspects(self) -> list[str]:
        """The properties with a finding or, if none has one, all that are checked."""
        failed = [name for name, verdict in self.verdicts.items() if isinstance(verdict, Finding)]
        return failed or list(self.verdicts)

    def verdict(self, name: str, failure: TargetFailure | None = None) -> Verdict:
        """`failure` ended the run. It is raised if nothing came before it, and it is this one's."""
        verdict, drain = self.verdicts[name], self.drain
        if isinstance(verdict, Finding):
            return verdict
        if name == PROGRESS and drain and drain.finding:
            return drain.finding
        if failure and not self.was_cut_off:
            raise failure
        if failure and drain and name == PROGRESS:
            return drain.explained(crash_finding(failure))
        return verdict

    def _take(self, name: str, verdict: Verdict, played: LiveRound) -> None:
        if verdict is None:
            return
        if isinstance(verdict, Finding):
            verdict = verdict._replace(round=played.seen.round, time=played.seen.time)
            if self.drain and self.is_draining:
                name, verdict = PROGRESS, self.drain.explained(verdict)
        if name in self.verdicts and not isinstance(self.verdicts[name], Finding):
            self.verdicts[name] = verdict
            self.has_finding |= isinstance(verdict, Finding)
            if self.drain:  # a scheduler that has gone wrong says nothing by how it drains
                self.drain.is_called_off |= self.has_finding
