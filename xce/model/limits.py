"""Limits as configured."""

from typing import NamedTuple

from xce.model.resources import Amounts


class Limit(NamedTuple):
    """Lists hold names, `all` and `~name`. An empty one was not given, and restricts nothing."""

    name: str
    max: Amounts
    users: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    per_user: tuple[str, ...] = ()
    per_queue: tuple[str, ...] = ()
    per_project: tuple[str, ...] = ()
    per_host: tuple[str, ...] = ()
