import pytest

from tests.running import both, live, said
from xce.core.core import Core, make_core, standard_plugins
from xce.core.plugins import Plugin

TWO_JOBS = """
hosts = [{ name = "n1", slots = 2 }]
limits = [{ name = "cap", max = { slots = 2 } }]
jobs = [{ id = 1 }, { id = 2 }]
"""


def with_plugins(*extra):
    return lambda snapshot: Core(snapshot, [*standard_plugins(), *extra])


def failing_once(hook):
    def factory(snapshot):
        failures = [ValueError("boom")]

        def fail(self, *arguments):
            if failures:
                raise failures.pop()

        return with_plugins(type("Failing", (Plugin,), {hook: fail})())(snapshot)

    return factory


def test_hooks_run_in_registration_order():
    calls = []
    hooks = "begin_round", "elect", "prepare", "commit", "end_round"

    def logging(name):
        methods = {hook: lambda *_, hook=hook: calls.append((hook, name)) for hook in hooks}
        return type("Logging", (Plugin,), methods)()

    live(
        'hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 1 }]',
        with_plugins(logging("first"), logging("second")),
    )
    assert calls == [(hook, name) for hook in hooks for name in ("first", "second")]


@pytest.mark.parametrize("hook", ["elect", "prepare", "commit", "charge"])
def test_an_error_costs_only_that_job_its_decision(hook):
    (seen,) = both(TWO_JOBS, failing_once(hook))
    assert said(seen) == ["2 DISPATCH n1(slots=1)"]
    assert list(seen.errors) == ["job 1: plugin error: ValueError: boom"]
    assert seen.res_in_use == {"n1": {"slots": 1}}
    assert seen.limits == {"limit=cap": {"jobs": 1, "slots": 1}}


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("request_text", ["1*{-} + 1*{-}", "2*{-}"])
def test_a_release_happens_everywhere_whatever_a_plugin_says(first, request_text):
    class Clinging(Plugin):
        def charge(self, job_class, allocation, sign):
            if sign < 0:
                raise ValueError("boom")

    def factory(snapshot):
        plugins = standard_plugins()
        plugins.insert(0 if first else len(plugins), Clinging())
        return Core(snapshot, plugins)

    jobs = f'jobs = [{{ id = 1, runtime = 1, resreq = "{request_text}" }}]'
    seen = both(TWO_JOBS.partition("jobs =")[0] + jobs, factory)[-1]
    assert len(seen.errors) == 1
    assert seen.res_in_use == {}
    assert not any(seen.limits.values())


def test_an_error_in_begin_round_costs_the_round_its_decisions():
    (seen,) = both(TWO_JOBS, failing_once("begin_round"))
    assert said(seen) == []
    assert list(seen.errors) == ["begin round: plugin error: ValueError: boom"]


def test_the_cache_changes_no_decision():
    class Forgetful(dict):
        def __setitem__(self, cache_key, failure):
            pass

    def uncached(snapshot):
        core = make_core(snapshot)
        core.unsatisfiable = Forgetful()
        return core

    jobs = [f"{{ id = {n}, tasks = {n % 4 + 1}, submit = {n}, runtime = 7 }}" for n in range(1, 20)]
    text = f'hosts = [{{ name = "n[1-2]", slots = 2 }}]\njobs = [{", ".join(jobs)}]'
    assert both(text, uncached) == both(text)
