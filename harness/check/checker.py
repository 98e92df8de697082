"""Checking one workload: whole and in memory while it fits the budget, and otherwise streamed."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Self

from attrs import evolve

from harness.check import budget
from harness.check.playing import job_count, played
from harness.check.result import OUT_OF_MEMORY, Result, may_have_started
from harness.check.side_by_side import Check, SideBySide
from harness.check.streaming import StreamedCheck
from harness.check.tracking import marks_of
from harness.faults.planting import Build
from harness.ledger.rules import check_waivers
from harness.properties.auditor import ACCOUNTING, LEGALITY, PROGRESS, Auditor
from harness.properties.drain import Drain
from harness.properties.registry import PROPERTIES, Needs
from harness.properties.repeating import Repeat
from harness.properties.trial import LIVE, Trial, up_to_round
from harness.properties.verdicts import Finding
from harness.targets.pair import AGAINST, RESTART, Targets
from harness.targets.replay_options import REPLAY_PROPERTIES
from harness.targets.seam import LONG_TIMEOUT_FACTOR, SLOW_ROUND_SECONDS, LiveRound, Timeout
from harness.targets.subject import Subject
from harness.targets.watchdog import Watchdog
from strategies.features import ALL_FEATURES, Feature, features_of, resources_of
from xce.controller.controller import initial_snapshot
from xce.model.errors import InputError
from xce.model.fields import amended
from xce.workload.textfiles import collector_paused
from xce.workload.values import Workload

_TRIES = 3
_HANG_SECONDS = 2
_HANG_SECONDS_PER_ITEM = 0.0005  # one round may submit, or snapshot, everything
_TIMEOUT_FACTORS = {Timeout.SHORT: 1 / 20, Timeout.USUAL: 1, Timeout.LONG: LONG_TIMEOUT_FACTOR}


class Checker:
    """Holds the targets, so keep one for many workloads, and close it."""

    def __init__(
        self,
        subject: Subject = Subject(),  # noqa: B008
        build: Build | None = None,
        *,
        in_threads: bool = True,
    ) -> None:
        """The runs of a slow target are made `in_threads`, by checkers that are not."""
        self.subject = subject
        self.build = build
        self.targets = Targets(subject, build)
        try:
            self.properties = properties_for(subject, self.targets)
            for target in self.targets.all:
                check_waivers(target.waives, target.name)
        except InputError:
            self.targets.close()
            raise
        self.side_by_side: SideBySide | None = None
        if in_threads and any(target.is_slow for target in self.targets.all):
            # Many start at once, so even their first hello lines may be late.
            patient = evolve(subject, timeout=subject.timeout or SLOW_ROUND_SECONDS)
            self.side_by_side = SideBySide(lambda: Checker(patient, build, in_threads=False))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.side_by_side:
            self.side_by_side.close()
        self.targets.close()

    def check(
        self,
        workload: Workload,
        only: Sequence[str] = (),
        *,
        may_wait: bool = True,
        short_timeout: bool = False,
    ) -> Result:
        """Without `may_wait` no second process is used. A `short_timeout` is for shrinking a hang.

        Slow is not hung: after an overrun the workload is tried again with ten times as long.
        """
        if self.side_by_side:
            return self.side_by_side.result(Check(workload, tuple(only), short_timeout))
        names = only or self.properties
        timeout = Timeout.SHORT if short_timeout else Timeout.USUAL
        result = self._owned(workload, names, may_wait, timeout)
        if (overrun := result.finding) and overrun.is_hang and not short_timeout:
            result = self._owned(workload, names, may_wait, Timeout.LONG)
            if not result.finding:
                result.notes.append(f"slow, but it passed when given longer: {overrun.summary}")
        return result

    def record(self, workload: Workload, result: Result, stem: str) -> None:
        """Keep the run, if that was asked for. One too large to hold is played again."""
        if not (self.subject.record and result.rounds):
            return
        from harness.check.capturing import write_capture  # slow to load

        live = self.targets.live
        with open(os.devnull, "wb") as unwanted, closing(played(live, workload, unwanted)) as again:
            write_capture(Path(self.subject.record), stem, live, workload, result.live or again)

    def like(self, workload: Workload, like: Finding, short_timeout: bool = False) -> Result | None:
        """This workload's result, if it fails in the same way. Only that property runs."""
        if self.lacks(workload):
            return None
        result = self.check(workload, (like.property_name,), short_timeout=short_timeout)
        return result if result.finding and result.finding.kind == like.kind else None

    def restated(self, result: Result) -> Result:
        """A finding in the drain as one of a workload that holds the drain's jobs, if it can be.

        That one shrinks to a case which shows all that it needs.
        """
        longer = result.finding and result.finding.restated
        if not longer or self.lacks(longer):
            return result
        other = self.check(longer)
        if not other.finding or other.finding.restated:
            return result
        other.workload = longer
        return other

    def playable(self, workload: Workload, name: str) -> Workload:
        """A given workload without the probes that the targets lack. Any other lack is an error."""
        if Feature.SNAPSHOTS not in self.targets.features:
            workload = amended(workload, probes=amended(workload.probes, snapshots=()))
        elif not workload.probes.snapshots and self._replays_outside_from_snapshots:
            workload = budget.with_snapshots(workload)
        if Feature.RESTART not in self.targets.features:
            workload = amended(workload, probes=amended(workload.probes, restarts=()))
        if lacking := self.lacks(workload):
            cause = f"it needs features that the target does not declare: {', '.join(lacking)}"
            raise InputError(cause, name)
        return workload

    @property
    def _replays_outside_from_snapshots(self) -> bool:
        """Only our own sim driver can take a snapshot that the live run was not asked for."""
        return bool(self.subject.replay and {"snapshot", "degradation"} & {*self.properties})

    def lacks(self, workload: Workload) -> list[str]:
        """The features and resources that this workload needs and the targets do not have."""
        features, resources = self.targets.features, self.targets.resources
        lacking = [] if features == ALL_FEATURES else sorted(features_of(workload) - features)
        unlisted = [] if resources is None else sorted(resources_of(workload) - resources)
        return [*lacking, *(f"the resource {name}" for name in unlisted)]

    def round_seconds(self, items: int, timeout: Timeout = Timeout.LONG) -> float:
        """The CPU time that one round may take, with this many jobs and hosts."""
        usual = self.subject.timeout or _HANG_SECONDS + int(items * _HANG_SECONDS_PER_ITEM)
        return usual * _TIMEOUT_FACTORS[timeout]

    def _owned(
        self, workload: Workload, names: Sequence[str], may_wait: bool, timeout: Timeout
    ) -> Result:
        """A target may say that a run proves nothing. It gets a few tries."""
        for _ in range(_TRIES):
            result = self._repeated(workload, names, may_wait, timeout)
            result.finding = result.finding and self._attributed(result.finding)
            if not ((finding := result.finding) and finding.is_disowned):
                return result
        return Result(gaps=[finding.summary] if finding else [], rounds=result.rounds)

    def _attributed(self, finding: Finding) -> Finding:
        """Of two schedulers, say whose it is. One that has no replay mode has no normal driver."""
        targets, summary = self.targets, finding.summary
        if not targets.replay:
            summary = summary.replace(f"the {LIVE}", "the target", 1)
        if targets.other and finding.property_name != AGAINST:
            summary = f"in {targets.live.name}, {summary}"
        return finding._replace(summary=summary)

    def _repeated(
        self, workload: Workload, names: Sequence[str], may_wait: bool, timeout: Timeout
    ) -> Result:
        for target in self.targets.all:
            target.timeout = timeout
        seconds = self.round_seconds(job_count(workload) + len(workload.hosts), timeout)
        try:
            with self.targets.build.planted, Watchdog(seconds) as watchdog:
                for turn in range(self.subject.repeat):
                    if self.targets.second:
                        self.targets.second.turn = turn
                    with collector_paused():  # nearly all that it makes lives to its end
                        whole = self._whole(workload, names, watchdog, may_wait)
                    result = whole or self._large(workload, names, watchdog)
                    if result.finding:
                        break
        except MemoryError:
            return Result(gaps=[OUT_OF_MEMORY])
        return result

    def _whole(
        self, workload: Workload, names: Sequence[str], watchdog: Watchdog, may_wait: bool
    ) -> Result | None:
        """`None` if the run does not fit the budget."""
        if budget.least_steps(workload) > budget.WHOLE_STEPS:
            return None
        steps = budget.state_steps(len(workload.hosts), job_count(workload))

        def while_affordable(rounds: Iterable[LiveRound], auditor: Auditor) -> Iterator[LiveRound]:
            nonlocal steps
            for one in rounds:
                steps += 0 if auditor.is_draining else budget.round_steps(one)
                if steps > budget.WHOLE_STEPS:
                    return
                yield one

        def play(targets: Targets, actor: str) -> Trial:
            # A restarted run must equal the first, so only its drain can tell anything new.
            is_copy = targets.live.restarts and not targets.live.places_freely
            wanted = {*audited} - {ACCOUNTING, LEGALITY} if is_copy else audited
            stream, auditor = BytesIO(), Auditor(initial, targets, wanted, workload)
            repeat = Repeat(auditor, *passed[0]) if is_copy and passed else None
            drain = repeat or auditor.drain
            with closing(played(targets.live, workload, stream, drain)) as rounds:
                own = (repeat or auditor).following(rounds)
                live = watchdog.run(actor, while_affordable(own, auditor) if actor == LIVE else own)
            if actor == LIVE and auditor.drain and auditor.has_passed and not live.failure:
                passed.append((live.done.copy(), auditor.drain))
            recording = stream.getvalue()
            if drain and drain.after is not None:
                del live.done[drain.after :]
                drained.append(recording)
                recording = (
                    up_to_round(recording, drain.after) if targets.live.native else recording
                )
            trial = Trial(targets, watchdog, names, workload.probes, initial, live, recording)
            trial.auditor, trial.workload = auditor, workload
            return trial

        initial = initial_snapshot(workload)
        drained: list[bytes] = []  # the recordings with the drain's rounds
        passed: list[tuple[list[LiveRound], Drain]] = []  # the first run, if its audit did
        # A second run may fail where the first does not, so both are followed alike.
        audited = {*names, *self._of_one_run} if {RESTART, AGAINST} & {*names} else names
        trial = play(self.targets, LIVE)
        if steps > budget.WHOLE_STEPS:
            return None
        live, trial.may_wait, trial.play = trial.live, may_wait, play
        if not self.subject.thorough:
            trial.model_effort.budget = budget.WHOLE_MODEL_STEPS
        result = Result(
            rounds=len(live.done),
            recording=trial.recording,
            live=live if self.subject.record else None,
            started=any(may_have_started(seen) for _, seen in live.done),
            find_marks=lambda: marks_of(workload, live.done, trial.model_effort.marks),
        )
        if trial.auditor and trial.auditor.comes_first(live.failure):  # there may be no recording
            result.judge(trial, trial.auditor.suspects())
        elif live.done or live.failure:
            result.judge(trial, names)
        if result.finding and result.finding.property_name == PROGRESS and drained:
            result.recording = drained[0]
        for name, (comparison, second) in trial.reruns.items():
            own, first = Result(), Result()
            if second.auditor and not result.finding:
                own.judge(second, second.auditor.verdicts)
            if own.finding:
                first.judge(trial, [own.finding.property_name])
            result.take_rerun(name, comparison, own, first)
        if trial.policy_rounds is not None and not result.finding:
            rest = self._streamed(workload, ["policy"], watchdog, trial.policy_rounds)
            if rest.finding:
                return rest
            result.sampled = rest.sampled
            result.inconclusive |= rest.inconclusive
        return result

    def _streamed(
        self, workload: Workload, names: Sequence[str], watchdog: Watchdog, checked: int = 0
    ) -> Result:
        thorough = self.subject.thorough
        streamed = StreamedCheck(self.targets, watchdog, names, workload, thorough, checked)
        result = streamed.run()
        for name, comparison in streamed.parted.items():
            second = self.targets.rerun(name, workload.probes).targets
            own, first = Result(), Result()
            if self._of_one_run:
                own = StreamedCheck(second, watchdog, self._of_one_run, workload, thorough).run()
            if own.finding:
                first = self._streamed(workload, [own.finding.property_name], watchdog)
            result.take_rerun(name, comparison, own, first)
        return result

    def _large(self, workload: Workload, names: Sequence[str], watchdog: Watchdog) -> Result:
        """Windows cannot be cut from an outside recording, so varied replays see its start."""
        varied = [name for name in names if self.subject.replay and name in REPLAY_PROPERTIES]
        if not varied:
            return self._streamed(workload, names, watchdog)
        others = [name for name in names if name not in varied]
        result = self._streamed(workload, others, watchdog) if others else Result()
        for part in () if result.finding else budget.beginnings(workload):
            if begun := self._whole(part, varied, watchdog, may_wait=False):
                if begun.finding or not others:
                    begun.notes.append(f"only the first {len(part.jobs):,} jobs were played")
                    return evolve(begun, workload=part)
                result.sampled |= dict.fromkeys(varied, min(begun.rounds, result.rounds))
                result.inconclusive |= begun.inconclusive
                limit = f"{', '.join(varied)} saw the first {len(part.jobs):,} jobs"
                result.notes.append(f"{limit}, which --thorough cannot change for this target")
                return result
        result.gaps += [f"it is too large for {', '.join(varied)}"] * (not result.finding)
        return result

    @property
    def _of_one_run(self) -> list[str]:
        return [name for name in self.properties if PROPERTIES[name].needs is Needs.ONE_RUN]


def properties_for(subject: Subject, targets: Targets) -> tuple[str, ...]:
    """Those that were asked for, or else all that suit the targets."""
    lacks = {
        Needs.REPLAY: not targets.replay and "needs a replay mode, which the target lacks",
        Needs.RESTART: Feature.RESTART not in targets.features
        and "needs the feature restart, which the target does not declare",
        Needs.OTHER_TARGET: not targets.other and "needs --against TARGET",
        Needs.OUR_SIM: subject.replay and "can be checked only of our own sim driver",
        Needs.OURS: (subject.live or subject.replay) and "can be checked only of our own drivers",
    }
    chosen = []
    for name in PROPERTIES:
        needs = PROPERTIES[name].needs
        lack = lacks.get(needs)
        if lack and name in REPLAY_PROPERTIES:
            is_declared = targets.replay and name in targets.replay.replay_properties
            lack = not is_declared and 'needs a target that lists it in "replay_properties"'
        if name in subject.properties and lack:
            raise InputError(f"{name} {lack}", "--property")
        usual = not lack and (needs is not Needs.OUR_POLICY or not subject.live)
        if name in subject.properties or (usual and not subject.properties):
            chosen.append(name)
    return tuple(chosen)
