"""`xce corpus accept`: after an intended change of policy, expect what the replay now decides."""

from pathlib import Path

from attrs import evolve

from harness.check.checker import Checker
from harness.check.files import FileCheck
from harness.corpus.checking import EntryCheck, expect_of
from harness.corpus.editing import locked, save
from harness.corpus.index import Expect
from harness.importers.loading import Source
from harness.properties.verdicts import Finding
from harness.report.text import finding_lines
from xce.command import Exit
from xce.model.errors import InputError
from xce.model.formatting import count_text, printable
from xce.sim.driver import Replayed
from xce.workload.notes import cuts_in


def accept(checker: Checker, folder: Path, name: str, reason: str) -> Exit:
    with locked(folder) as corpus:
        entry = corpus.named(name)
        if not entry.is_recording:
            raise InputError("a workload holds no decisions to accept: it must pass", name)
        accepted, expectation = (
            folder / entry.expected_file,
            EntryCheck(corpus, entry).expectation(),
        )
        changes: list[Finding] = []

        def judge(replayed: Replayed) -> Finding | None:
            change = expectation.change_in(replayed)
            if change and not change.crashed:
                changes.append(change)
                return None
            return change

        result = FileCheck(checker, shrinks=False, judge=judge).file(Source(corpus.path(entry)))
        if result.error:
            raise result.error
        verdict = expect_of(result)
        if entry.expect is not Expect.INCONCLUSIVE and (cuts := cuts_in(result.missing)):
            raise InputError(f"{cuts[0]}; restore the whole file", str(corpus.path(entry)))
        if result.finding:
            refusal = "Only a change of decisions can be accepted, and this is more."
            print(*finding_lines(result.finding), "", refusal, sep="\n")
            return result.status
        result.missing = []  # the index will expect it
        if result.status is not Exit.AGREE:
            print(*map(printable, result.lines()), "Nothing was accepted.", sep="\n")
            return result.status
        for line in result.sample_lines():
            print(line)
        if not changes and verdict is entry.expect:
            print(f"{name} is as expected, so there is nothing to accept")
            return Exit.AGREE
        for change in changes:
            print(f"round {change.round} (time {change.time}): {change.summary}")
            print(*finding_lines(change)[2:], "", sep="\n", flush=True)
        new = evolve(entry, expect=verdict, accepted=(*entry.accepted, reason))
        corpus = evolve(corpus, entries=tuple(new if e is entry else e for e in corpus.entries))
        save(corpus, {entry.expected_file: expectation.content()} if expectation.seen else {})
        if not expectation.seen:
            accepted.unlink(missing_ok=True)
    changed, unlike = count_text(len(changes), "round"), count_text(len(expectation.seen), "round")
    print(f"accepted the changes in {changed}; {name} now differs from its recording in {unlike}")
    return Exit.AGREE
