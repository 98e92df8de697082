"""A Python class as a program that speaks the protocol of outside targets."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from harness.jsonl import FORMAT
from xce_entry.names import ROOT, give_way

_DECLARATIONS = (
    *("features", "observations", "policy", "recording"),
    *("waives", "placement", "resources", "requests", "restarts", "replay_properties", "slow"),
    "max_size",
)


def serve_named(name: str) -> None:
    """Serve `module:Class` or `file.py:Class`."""
    streams = _take_streams()
    # The class may have a `harness` or `strategies` of its own, which ours must not hide.
    give_way()
    sys.path.sort(key=str(ROOT).__eq__)
    source, _, class_name = name.rpartition(":")
    folder = Path.cwd()
    if source.endswith(".py"):
        path = Path(source).absolute()
        if not path.is_file():
            sys.exit(f"there is no file {source}")
        folder, source = path.parent, path.stem
        sys.modules.pop(source, None)  # it may share its name with a module that we have loaded
    sys.path.insert(0, str(folder))
    try:
        module = import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise  # one that the target itself imports, where the traceback helps
        sys.exit(f"there is no module {source}")
    if not hasattr(module, class_name):
        sys.exit(f"{source} has no class {class_name}")
    _serve(getattr(module, class_name), *streams)


def serve(scheduler: Callable[[], Any], hello: Mapping[str, Any] | None = None) -> None:
    """Answer on standard output until standard input ends. Each run has a new instance.

    `hello` has keys to put over the class's. Anything but a class must give `drivers` there.
    """
    _serve(scheduler, *_take_streams(), hello)


def _take_streams() -> tuple[TextIO, TextIO]:
    """From now on, whatever the class or its C libraries print goes to stderr."""
    requests, answers = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return open(requests, encoding="utf-8"), open(answers, "w", encoding="utf-8")


def _serve(
    scheduler: Callable[[], Any],
    requests: TextIO,
    answers: TextIO,
    given: Mapping[str, Any] | None = None,
) -> None:
    encode = json.JSONEncoder(separators=(",", ":"), default=_listed).encode

    def say(message: dict[str, Any]) -> None:
        answers.write(encode(message) + "\n")
        if message.get("type") not in ("dispatch", "pend", "preempt", "reserve"):
            answers.flush()

    say({"type": "hello", "format": FORMAT, **_declared(scheduler), **(given or {})})
    messages = map(json.loads, requests)
    for opening in messages:
        recording = Path(opening["recording"])
        if opening["type"] == "replay":
            options = {key: opening[key] for key in opening.keys() - {"type", "recording"}}
            for message in scheduler().replay(recording, **options):
                say(message)
        else:
            run = _through_end(messages)
            for message in scheduler().live(run, recording):
                say(message)
            if any(message["type"] == "round" for message in run):
                sys.exit("live() returned before the end line")
        say({"type": "end"})


def _declared(scheduler: object) -> dict[str, Any]:
    """A method or property that happens to have a key's name declares nothing."""
    values = {key: getattr(scheduler, key, None) for key in _DECLARATIONS}
    hello = {
        key: value for key, value in values.items() if isinstance(value, int | str | Collection)
    }
    drivers = [driver for driver in ("live", "replay") if getattr(scheduler, driver, None)]
    hello["drivers"] = getattr(scheduler, "drivers", drivers)
    return hello | {"reusable": getattr(scheduler, "reusable", True)}


def _through_end(messages: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for message in messages:
        yield message
        if message["type"] == "end":
            return


def _listed(value: object) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
