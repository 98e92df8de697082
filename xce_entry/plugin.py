"""What every pytest run loads, in any project. It brings in `harness.suite.plugin` unnoticed."""

import argparse
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from importlib.machinery import PathFinder
from typing import Any

import pytest

from xce_entry.names import PACKAGES, ROOT, own_packages

_SUITE = "harness.suite"
_OUR_FOLDER = ROOT / "harness"
_RESOLVING = pytest.StashKey[ExitStack]()


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Our options are added after the project's own, which keep their names if they clash."""
    # pytest has marked our packages for assertion rewriting, by names that may be the project's.
    marked: set[str] = getattr(early_config.pluginmanager.rewrite_hook, "_must_rewrite", set())
    marked -= PACKAGES
    with own_packages():
        from harness.suite import plugin

        options: dict[str, dict[str, Any]] = {}
        plugin.add_options(lambda name, **settings: options.update({name: settings}))
        early_config.pluginmanager.register(plugin)

    # So far, the value of one of our options has been taken for a folder to search for conftests.
    lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name, settings in options.items():
        if settings.get("action") != "store_true":
            lenient.add_argument(name, nargs="?")
    if (others := lenient.parse_known_args(args)[1]) != args:
        early_config.known_args_namespace.file_or_dir = parser.parse_known_args(others).file_or_dir

    yield

    known, unknown = parser.parse_known_and_unknown_args(args)
    given = {word.partition("=")[0] for word in unknown}
    group = parser.getgroup("xce", "the XCE equivalence harness")
    for name, settings in options.items():
        action = argparse.ArgumentParser().add_argument(name, **settings)
        if hasattr(known, action.dest):
            early_config.stash.setdefault(plugin.TAKEN, set()).add(action.dest)
        elif name in given or known.help:
            group.addoption(name, **settings)
        else:  # a conftest deeper down may yet add it
            setattr(early_config.option, action.dest, action.default)


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """pytest imports what `--pyargs` names before it collects anything."""
    config = session.config
    with config.stash.setdefault(_RESOLVING, ExitStack()) as resolving:
        named = any(arg.startswith(_SUITE) for arg in config.args)
        if named and config.option.pyargs and not _project_has_suite():
            resolving.enter_context(own_packages())
        return (yield)


def pytest_collectstart(collector: pytest.Collector) -> None:
    if resolving := collector.config.stash.get(_RESOLVING, None):
        resolving.close()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, object, object]:
    with _packages_for(collector):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    with _packages_for(item):
        return (yield)


def _packages_for(node: pytest.Item | pytest.Collector) -> AbstractContextManager[None]:
    return own_packages() if node.path.is_relative_to(_OUR_FOLDER) else nullcontext()


def _project_has_suite() -> bool:
    package = PathFinder.find_spec("harness")
    folders = (package and package.submodule_search_locations) or []
    return str(ROOT / "harness") not in folders and bool(PathFinder.find_spec(_SUITE, folders))
