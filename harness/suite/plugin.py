"""The pytest plugin. Every pytest run loads it, so only the `xce` fixture imports the rest."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from harness.options import add_search_options, add_subject_options, new_seed

if TYPE_CHECKING:
    from harness.suite.gathering import Gathered
    from harness.suite.session import Session

PREFIX = "xce-"
LONG_EXAMPLES = 50_000


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("xce", "the XCE equivalence harness").addoption
    add_search_options(add, PREFIX)
    add(f"--{PREFIX}long", action="store_true", help=f"check {LONG_EXAMPLES:,} workloads")
    add_subject_options(add, PREFIX)


def pytest_configure(config: pytest.Config) -> None:
    if from_controller := getattr(config, "workerinput", None):
        config.option.xce_seed = from_controller.get("xce_seed", config.option.xce_seed)
        return
    if config.option.xce_seed is None:
        config.option.xce_seed = new_seed()
    config.pluginmanager.register(_Controller(config))


@pytest.fixture(scope="session")
def xce(pytestconfig: pytest.Config) -> Iterator[Session]:
    """Checks workloads, files and Hypothesis strategies, as the --xce-* options say."""
    from harness.suite.session import open_session

    with open_session(pytestconfig) as session:
        yield session


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """A report's own attributes travel from a worker, on whichever machine."""
    report = yield
    if parcel := item.config.stash.get(PARCEL, None):
        vars(report)["xce"] = dict(parcel)
        parcel.clear()
    return report


PARCEL = pytest.StashKey[dict[str, Any]]()
"""What the running test has to send: plain values only."""


class _Controller:
    """In the process that the user started."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._gathered: Gathered | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["xce_seed"] = self._config.option.xce_seed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if parcel := vars(report).pop("xce", None):
            from harness.suite.gathering import Gathered

            self._gathered = self._gathered or Gathered(self._config)
            self._gathered.take(report, parcel)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._gathered and (lines := self._gathered.summary()):
            terminalreporter.section("xce")
            for line in lines:
                terminalreporter.line(line)
