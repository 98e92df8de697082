"""Each corpus entry as a test of its own."""

from pathlib import Path

import pytest
from attrs import evolve

from harness.corpus.checking import UNINDEXED, EntryCheck
from harness.corpus.folders import unindexed_files
from harness.corpus.index import Corpus, Entry, read_corpus
from harness.suite.fixture import Fixture
from harness.suite.fixture import input_errors_as_failures as input_errors_as_failures
from xce.command import Exit
from xce.model.formatting import printable


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    folder = metafunc.config.option.xce_corpus
    with input_errors_as_failures():
        corpus = read_corpus(None if folder is None else Path(folder))
    cases = [pytest.param(corpus, entry, id=entry.name) for entry in corpus.entries]
    for path in unindexed_files(corpus):
        cases.append(pytest.param(corpus, path, id=str(path.relative_to(corpus.folder))))
    metafunc.parametrize(("corpus", "entry"), cases or [pytest.param(corpus, None, id="none")])


def test_entry(xce: Fixture, corpus: Corpus, entry: Entry | Path | None) -> None:
    if not isinstance(entry, Entry):
        why = f"{entry}: {UNINDEXED}" if entry else f"{corpus.folder} has no entries"
        pytest.fail(printable(f"inconclusive: {why}"), pytrace=False)
    check = EntryCheck(corpus, entry)
    result = check.check(xce.checker, xce.plan.known)
    if check.skipped:
        pytest.skip(check.remark)
    xce.tell(entry.name, evolve(result, notes=[]))  # those were told when it was added
    if result.status is not Exit.AGREE:
        lines = check.lines(xce.checker, result) or [printable(str(result.error))]
        pytest.fail("\n".join(lines), pytrace=False)
    if result.known:
        pytest.xfail(printable("; ".join(result.known_lines())))
