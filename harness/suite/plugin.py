"""The pytest plugin. Every pytest run loads it, so only the `xce` fixture imports the rest.

The project under test may have a `harness` of its own, so whatever imports ours does so inside
`own_packages`.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.options import (
    add_known_option,
    add_search_options,
    add_subject_options,
    marked_failures,
    new_seed,
    saved_failures,
)
from xce_entry.names import own_packages

if TYPE_CHECKING:
    from harness.suite.fixture import Fixture
    from harness.suite.gathering import Gathered

PREFIX = "xce-"
LONG_EXAMPLES = 50_000


TAKEN = pytest.StashKey[set[str]]()
"""The options, such as `xce_seed`, that the project defines itself."""


def add_options(add: Callable[..., object]) -> None:
    add_search_options(add, PREFIX)
    add(f"--{PREFIX}long", action="store_true", help=f"check {LONG_EXAMPLES:,} workloads")
    add_known_option(add, PREFIX)
    add_subject_options(add, PREFIX)


def pytest_configure(config: pytest.Config) -> None:
    owns_seed = "xce_seed" not in config.stash.get(TAKEN, set[str]())
    if from_controller := getattr(config, "workerinput", None):
        config.option.xce_seed = from_controller.get("xce_seed", config.option.xce_seed)
        return
    if owns_seed and config.option.xce_seed is None:
        given = str(config.getoption("hypothesis_seed", ""))
        config.option.xce_seed = int(given) if given.isdecimal() else new_seed()
    config.pluginmanager.register(_Controller(config))


@pytest.fixture(scope="session")
def xce(pytestconfig: pytest.Config) -> Iterator[Fixture]:
    """Checks workloads, files and Hypothesis strategies, as the --xce-* options say."""
    with own_packages():
        from harness.suite.fixture import open_fixture

        held = ExitStack()
        fixture = held.enter_context(open_fixture(pytestconfig))
    for name, method in vars(type(fixture)).items():
        if callable(method) and not name.startswith("_"):
            setattr(fixture, name, own_packages()(getattr(fixture, name)))
    yield fixture
    with own_packages():
        held.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """A report's own attributes travel from a worker, on whichever machine."""
    report = yield
    if payload := item.config.stash.get(PAYLOAD, None):
        vars(report)["xce"] = dict(payload)
        payload.clear()
    return report


PAYLOAD = pytest.StashKey[dict[str, Any]]()
"""What the running test has to send: plain values only."""


def saved_for(config: pytest.Config) -> dict[str, bytes]:
    """The failures that earlier runs saved where pytest was started, which a worker cannot see."""
    if "xce_out" in config.stash.get(TAKEN, set[str]()):
        return {}
    sent: dict[str, bytes] | None = getattr(config, "workerinput", {}).get("xce_saved")
    out = Path(config.option.xce_out)
    return saved_failures(out, config.invocation_params.dir) if sent is None else sent


def marked_for(config: pytest.Config) -> dict[str, tuple[bytes, str]]:
    """The known failures, likewise."""
    if {"xce_known", "xce_corpus"} & config.stash.get(TAKEN, set[str]()):
        return {}
    sent: dict[str, tuple[bytes, str]] | None = getattr(config, "workerinput", {}).get("xce_marked")
    return (
        marked_failures(config.option, PREFIX, config.invocation_params.dir)
        if sent is None
        else sent
    )


class _Controller:
    """In the process that the user started."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._gathered: Gathered | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["xce_seed"] = self._config.option.xce_seed
        node.workerinput["xce_saved"] = saved_for(self._config)
        # Where they cannot be read, each worker's own attempt fails its tests with the reason.
        with own_packages(), suppress(Exception):
            node.workerinput["xce_marked"] = marked_for(self._config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if payload := vars(report).pop("xce", None):
            with own_packages():
                from harness.suite.gathering import Gathered

                self._gathered = self._gathered or Gathered(self._config)
                self._gathered.take(report, payload)

    @own_packages()
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._gathered and (lines := self._gathered.summary()):
            terminalreporter.section("xce")
            for line in lines:
                terminalreporter.line(line)
