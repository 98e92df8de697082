"""Each corpus entry as a test of its own."""

from pathlib import Path

import pytest

from harness.corpus.checking import EntryCheck
from harness.corpus.index import Corpus, Entry, read_corpus
from harness.suite.session import Session
from harness.suite.session import input_errors_as_failures as input_errors_as_failures


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    folder = metafunc.config.option.xce_corpus
    with input_errors_as_failures():
        corpus = read_corpus(None if folder is None else Path(folder))
    cases = [pytest.param(corpus, entry, id=entry.name) for entry in corpus.entries]
    metafunc.parametrize(("corpus", "entry"), cases)


def test_entry(xce: Session, corpus: Corpus, entry: Entry) -> None:
    with input_errors_as_failures():
        check = EntryCheck(corpus, entry)
        checked = check.check(xce.checker)
    if checked.skipped:
        pytest.skip(checked.remark)
    if checked.status:
        pytest.fail("\n".join(check.lines(xce.checker, checked)), pytrace=False)
