"""Replacing the names of users, projects and hosts, the same way wherever they appear."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from attrs import evolve

from xce.core.selection import HNAME
from xce.model import events, resreq
from xce.model.decisions import Cause, CauseKind, Decision, Reason
from xce.model.jobs import JobSpec
from xce.model.recordings import RecordedRound, Snapshot
from xce.model.resources import Host, Limit, Value
from xce.workload.values import Force, Workload

_T = TypeVar("_T")

USER, PROJECT, HOST, REASON = "user", "project", "host", "reason"
_DEFAULTS = {(USER, JobSpec(0).user), (PROJECT, JobSpec(0).project)}
_INSTANCE_PART = re.compile(r"/([up])=([^/]*)")
_WORD = re.compile(r"[^\W_]+")


class Renaming:
    """Pass everything through once, call `settle`, and pass it through again for the result."""

    def __init__(self) -> None:
        self.names: dict[str, dict[str, str]] = {USER: {}, PROJECT: {}, HOST: {}, REASON: {}}
        self._kept: set[str] = set()
        self._requests: dict[resreq.Request, resreq.Request] = {}
        self._reasons: dict[Reason, Reason] = {}

    def settle(self) -> None:
        """New names sort as the old ones did, so that `select[hname < x]` keeps its meaning."""
        for kind, names in self.names.items():
            width = len(str(len(names)))
            for number, name in enumerate(sorted(names), 1):
                names[name] = f"{kind}{number:0{width}}"
        self._kept.clear()
        self._requests.clear()
        self._reasons.clear()

    def leftovers(self) -> list[str]:
        """Names of other things, such as queues and limits, that have a replaced name in them."""
        old = [name for kind in (USER, PROJECT, HOST) for name in self.names[kind]]
        spellings = {tuple(_WORD.findall(name.casefold())) for name in old}
        lengths = set(map(len, spellings)) - {0}

        def tells(text: str) -> bool:
            words = tuple(_WORD.findall(text.casefold()))
            return any(words[at : at + n] in spellings for n in lengths for at in range(len(words)))

        return sorted(filter(tells, self._kept))

    def workload(self, old: Workload) -> Workload:
        self._keep([*old.queues, *old.shared])
        return old._replace(
            hosts=tuple(map(self._host, old.hosts)),
            jobs=tuple(job._replace(spec=self._spec(job.spec)) for job in old.jobs),
            limits=tuple(map(self._limit, old.limits)),
            events=tuple(each._replace(action=self._event(each.action)) for each in old.events),
            probes=old.probes._replace(script=tuple(map(self._command, old.probes.script))),
        )

    def snapshot(self, old: Snapshot) -> Snapshot:
        self._keep([*old.queues, *old.shared])
        return old._replace(
            hosts=tuple(map(self._host, old.hosts)),
            limits=tuple(map(self._limit, old.limits)),
            jobs=tuple(job._replace(spec=self._spec(job.spec)) for job in old.jobs),
        )

    def round(self, old: RecordedRound) -> RecordedRound:
        """Its digest is still the old one."""
        arrived = [self._event(event) for event in old.events]
        return old._replace(events=arrived, decisions=self.decisions(old.decisions))

    def decisions(self, old: list[Decision]) -> list[Decision]:
        return [(job, self._reason(to) if isinstance(to, Reason) else to) for job, to in old]

    def _name(self, kind: str, name: str) -> str:
        return name if (kind, name) in _DEFAULTS else self.names[kind].setdefault(name, name)

    def _text(self, text: str) -> str:
        """A fact, or what one is compared with, may be a host's name."""
        if text not in self.names[HOST]:
            self._kept.add(text)
        return self.names[HOST].get(text, text)

    def _keep(self, named: Iterable[Any]) -> None:
        self._kept.update(each[0] for each in named)

    def _command(self, command: str) -> str:
        known = self.names[USER] | self.names[PROJECT] | self.names[HOST]
        verb, *words = command.split(" ")
        return " ".join([verb, *(known.get(word, word) for word in words)])

    def _host(self, old: Host) -> Host:
        return Host(self._name(HOST, old.name), self._facts(old.attributes), old.closed)

    def _facts(self, old: tuple[tuple[str, Value], ...]) -> tuple[tuple[str, Value], ...]:
        self._keep(old)
        return tuple((name, self._text(v) if isinstance(v, str) else v) for name, v in old)

    def _limit(self, old: Limit) -> Limit:
        def listed(kind: str, entries: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(
                each if each == "all" else "~" * (each[0] == "~") + self._name(kind, name)
                for each in entries
                for name in [each.removeprefix("~")]
            )

        self._keep([old])
        return old._replace(
            users=listed(USER, old.users),
            per_user=listed(USER, old.per_user),
            projects=listed(PROJECT, old.projects),
            per_project=listed(PROJECT, old.per_project),
            per_host=listed(HOST, old.per_host),
        )

    def _spec(self, old: JobSpec) -> JobSpec:
        user, project = self._name(USER, old.user), self._name(PROJECT, old.project)
        return old._replace(user=user, project=project, request=self._request(old.request))

    def _request(self, old: resreq.Request) -> Any:
        if old not in self._requests:
            match old:
                case resreq.Alternative(choices):
                    new: resreq.Request = resreq.Alternative(tuple(map(self._request, choices)))
                case resreq.Compound(members):
                    renamed = (
                        each._replace(request=self._request(each.request)) for each in members
                    )
                    new = resreq.Compound(tuple(renamed))
                case resreq.Primary(select, rusage):
                    self._keep(rusage)
                    new = evolve(old, select=select and self._expr(select))
            self._requests[old] = new
        return self._requests[old]

    def _expr(self, old: resreq.Expr, is_host: bool = False) -> resreq.Expr:
        match old:
            case resreq.Text(text) if text:
                return resreq.Text(self._name(HOST, text) if is_host else self._text(text))
            case resreq.Op(operator, operands):
                is_host = resreq.Name(HNAME) in operands
                return resreq.Op(operator, tuple(self._expr(each, is_host) for each in operands))
            case resreq.Name(name) | resreq.Defined(name):
                self._kept.add(name)
        return old

    def _event(self, old: _T) -> _T:
        new: Any = old
        match old:
            case JobSpec():
                new = self._spec(old)
            case events.Modify(project=project, request=request):
                project = project and self._name(PROJECT, project)
                new = evolve(new, project=project, request=request and self._request(request))
            case events.AddHost(host):
                new = events.AddHost(self._host(host))
            case events.UpdateHost(name, attributes):
                new = events.UpdateHost(self._name(HOST, name), self._facts(attributes))
            case events.SetHostClosed(name, closed):
                new = events.SetHostClosed(self._name(HOST, name), closed)
            case events.Reconfigure(limits, shared):
                self._keep(shared or ())
                new = events.Reconfigure(limits and tuple(map(self._limit, limits)), shared)
            case Force(job, placements, shared):
                moved = (each._replace(host=self._name(HOST, each.host)) for each in placements)
                new = Force(job, tuple(moved), shared)
        return new  # type: ignore[no-any-return]

    def _reason(self, old: Reason) -> Reason:
        if old not in self._reasons:
            causes = sorted(map(self._cause, old.causes), key=lambda c: (c.choice, c.kind, c.name))
            self._reasons[old] = Reason(tuple(causes))
        return self._reasons[old]

    def _cause(self, old: Cause) -> Cause:
        if old.kind is CauseKind.FOREIGN:
            # Another scheduler's words may name anybody.
            return old._replace(name=self._name(REASON, old.name))
        if old.kind in (CauseKind.LIMIT, CauseKind.HOST_LIMIT):
            return old._replace(name=_INSTANCE_PART.sub(self._instance_part, old.name))
        return old

    def _instance_part(self, part: re.Match[str]) -> str:
        return f"/{part[1]}={self._name(USER if part[1] == 'u' else PROJECT, part[2])}"
