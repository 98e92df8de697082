"""Workloads that are written and read but never run, so their values can be any that a file allows.

A workload that is drawn for contention has few names, small numbers and short conditions. These
have what strains a notation: padded and stepped names, every operator, quotes, and the bounds of
"Limits on size" in docs/workloads.md. They are built without the checks that they are to pass.
"""

from itertools import product
from typing import Any

from harness.properties.chance import Chance
from harness.properties.toml_speller import packed_probes
from xce.model.events import (
    AddHost,
    Finish,
    Kill,
    Modify,
    Reconfigure,
    RemoveHost,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.fields import unchecked
from xce.model.jobs import JobId, JobSpec
from xce.model.resources import Amounts, Attributes, Host, Limit, Queue
from xce.model.resreq import (
    Alternative,
    Compound,
    Defined,
    Expr,
    Member,
    Name,
    Number,
    Op,
    Per,
    Primary,
    Request,
    Rusage,
    Span,
    SpanKind,
    Text,
)
from xce.model.tuning import Tuning
from xce.workload.values import Action, Force, Job, Placement, Probes, Quirks, Timed, Workload

_LARGEST, _LAST_TIME, _LAST_NUMBER, _LAST_INDEX = 2**63 - 1, 10**17, 2**39 - 1, 2**24 - 2
_AMOUNTS = 0, 1, 1, 2, 3, 10, 100, 1000, 1023, 1024, 1025, 1536, 3072, 2**20, 2**53 + 1, _LARGEST
_DECIMALS = 0.0, 0.5, 0.1, 1.0, 2.25, 100.0, 1e-7, 1e16, 1.5e22, 0.123456789012345
_STRINGS = (
    *("", "linux", "Linux", "x86_64", "rhel7.9", "7", "1G", "true", "any", "node-7", "a b", " a"),
    *("it's", '"q"', "a\\b", "a\tb", "é", "名", "\x1b[0m", "\x7f", "\u2028", "\U000e0001", "😀"),
    *("a:b", "a:b[1]", "a?b", "x]", "order[x]", "{ }", "}@1", "a||b", "#", "a/b=c", "a,b"),
)
_NAMES = (*filter(None, _STRINGS), "a\nb", "'\"", "user", "default", "ALL", "x~y", "n" * 1000)
_WORDS = "mem", "slots", "ncpus", "hname", "os", "ssd", "a.b", "_x", "gpu2", "é", "selected", "span"
_RESOURCES = "mem", "mem", "gpu", "GPU", "tmp", "a-b", "a.b@c", "mem2", "é"
_STEMS = "n", "n", "N", "", "gpu-", "r1n", "a.b_", "é", "x" * 970
_SIGNS = "|| && | ^ & == == == != != < <= > >= << >> + - - * / %".split()  # noqa: SIM905
_ANY_TYPE = Op("==", (Name("type"), Text("any")))
_NEW = (  # what needs format 2
    *("run_limit", "exclusive", "throttle", "after", "preempts", "remove_host", "probes"),
    *("tuning", "shared", "swap", "type", "model"),
)


class Specimen:
    """Half of them have at most one thing that needs format 2, so that each decides the format."""

    def __init__(self, chance: Chance) -> None:
        self.chance, self.pick = chance, chance.pick
        self.new = _NEW if chance.one_in(2) else (chance.pick((*_NEW, "")),)
        self.hosts: list[str] = []
        self.queues = ["normal"]
        self.shared = ["lic"] * chance.one_in(2)

    def workload(self) -> Workload:
        chance, queues = self.chance, list[Queue]()
        shared = self._amounts(self.shared)
        hosts = [*self._hosts(), *(self._hosts() if chance.one_in(2) else ())]
        priority = self.pick((-_LARGEST - 1, -2, -1, 0, 1))
        for name in dict.fromkeys(self.pick(("normal", self._name())) for _ in range(2)):
            lower = [queue.name for queue in reversed(queues)] * self._has("preempts")
            queues.append(unchecked(Queue)(name, priority, chance.one_in(4), tuple(lower)))
            self.queues += [name] * (name != "normal")
            priority += self.pick((1, _LARGEST - 1))
        events = [each for _ in range(3) for each in self._events()]
        events += self._new_selection()
        numbers = chance.sample((0, 1, 2, 9, 10, 2**24, 2**32, _LAST_NUMBER), 3)
        jobs = [self._job(number, numbers[:at]) for at, number in enumerate(numbers)]
        probes = Probes(snapshots=(3, 1), script=(self._name(),)) if chance.one_in(4) else Probes()
        if self._has("probes"):
            others: Any = [{"restarts": (2,)}, {"alter_how": "moved"}, {"alter_other": 9}]
            probes = Probes(**self.pick([*others, {"alter_recording": "no-pends"}]))
            if chance.one_in(2):
                probes = packed_probes(chance.randrange(1, 24))
        return unchecked(Workload)(
            tuple(hosts),
            tuple(chance.shuffled(jobs)),
            tuple(chance.shuffled(queues)),
            self._limits(),
            shared,
            tuple(events),
            probes,
            Tuning(**{self.pick(Tuning.__match_args__): 2} if self._has("tuning") else {}),
        )

    def host_names(self) -> list[str]:
        """New ones, numbered at one place or two."""
        stem, tail = self.pick(_STEMS), self.pick(("", "", "", "-ib", ".x"))
        racks = [f"{each}-" for each in self._numbers(2)] if self.chance.one_in(3) else [""]
        names = (stem + "".join(each) + tail for each in product(racks, self._numbers(4)))
        odd = stem or "n", f"{stem}{10**19}", f"{stem}{10**18 - 1}", "x" * 999 + "1", "a1b2c3"
        every = [*names, self.pick(odd)] if self.chance.one_in(3) else names
        fresh = [name for name in dict.fromkeys(every) if name not in self.hosts]
        return fresh or [f"login{len(self.hosts)}x"]

    def request(self, tasks: int) -> Request:
        choices = [
            self._compound(tasks) if self.chance.one_in(3) else self._primary(tasks)
            for _ in range(self.pick((1, 1, 1, 1, 2, 3)))
        ]
        return Alternative(tuple(choices)) if choices[1:] else choices[0]

    def _has(self, feature: str) -> bool:
        return feature in self.new and (len(self.new) == 1 or self.chance.one_in(3))

    def _new_selection(self) -> list[Timed]:
        """Events whose `select` means more than it did in format 1."""
        terms: dict[str, Expr] = {
            "shared": Name("late") if self.chance.one_in(2) else Defined("late"),
            "swap": Name("swap") if self.chance.one_in(2) else Defined("swap"),
            "type": Op("==", (Name("type"), Text("local"))),
            "model": Op("==", (Name("model"), Text("any"))),
        }
        if self.new[1:] or not (term := terms.get(self.new[0])):
            return []
        primary = Primary(self.pick((term, Op("&&", (Name("ssd"), Op("!", (term,)))))))
        compound = Compound((Member(1, Primary()), Member(1, primary)))
        requests: list[Request] = [primary, compound, Alternative((Primary(), compound))]
        change = Modify(JobId(2**24), request=self.pick(requests))
        return [Timed(1, change), Timed(2, Reconfigure(shared=(("late", 1),)))]

    def _name(self) -> str:
        return self.pick(_NAMES)

    def _time(self) -> int:
        return self.pick((0, 0, 1, 60, 2**32, _LAST_TIME))

    def _run(self, first: int, most: int) -> list[int]:
        """Ascending numbers, in one stride or two."""
        numbers = [first]
        for _ in range(self.pick((1, 1, 2))):
            step = self.pick((1, 1, 1, 2, 3, 10))
            for _ in range(int(self.chance.random() * (most + 1))):
                numbers.append(numbers[-1] + step)
        return numbers

    def _numbers(self, most: int) -> list[str]:
        width = self.pick((0, 0, 2, 3))
        texts = [f"{n:0{width}}" for n in self._run(self.pick((0, 1, 1, 8, 9, 98, 999)), most)]
        if self.chance.one_in(5):  # the next number, padded otherwise
            texts.append(f"{int(texts[-1]) + 1:0{self.pick((0, 4))}}")
        return texts[::-1] if self.chance.one_in(8) else texts

    def _amounts(self, names: list[str]) -> Amounts:
        return tuple((name, self.pick(_AMOUNTS)) for name in sorted(set(names)))

    def _resources(self) -> list[str]:
        return [self.pick(_RESOURCES) for _ in range(self.pick((0, 1, 1, 2, 3)))]

    def _attributes(self) -> Attributes:
        facts: Any = self.pick((_NAMES, _DECIMALS, (True, False, -1.5, "")))
        pairs = [(self.pick(("os", "a b", "x.y", "名", "2", "Mem2")), self.pick(facts))]
        return tuple(sorted([*self._amounts(["slots", *self._resources()]), *pairs]))

    def _hosts(self) -> list[Host]:
        names, attributes, closed = self.host_names(), self._attributes(), self.chance.one_in(4)
        self.hosts += names
        hosts = [unchecked(Host)(name, attributes, closed) for name in names]
        if self.chance.one_in(3):  # the last is unlike the rest, if only in a value's kind
            twins = tuple((k, float(v) if type(v) is bool else v) for k, v in attributes)
            hosts[-1] = unchecked(Host)(
                names[-1], *self.pick([(twins, closed), (attributes, not closed)])
            )
        return hosts

    def _some(self, names: list[str]) -> list[str]:
        start = self.chance.randrange(len(names))
        return names[start : start + self.pick((1, 2, 3, 5))]

    def _list(self, names: list[str]) -> tuple[str, ...]:
        some = self._some(names)
        others = [f"~{name}" for name in self._some(names) if name != some[0]]
        return tuple(self.pick((some, ["all", *others], [*others, "all"], some + others)))

    def _limits(self) -> tuple[Limit, ...]:
        lists = {"per_host": self._list(self.hosts)} if self.chance.random() < 0.6 else {}
        noun = self.pick(("user", "queue", "project"))
        names = self.queues if noun == "queue" else [self._name(), "ann", "n[1-2]"]
        lists[self.pick((f"{noun}s", f"per_{noun}"))] = self._list(names)
        capped = [self.pick(("slots", "jobs")), *self._resources()]
        capped += self.shared * ("per_host" not in lists)
        return (unchecked(Limit)(self._name(), self._amounts(capped), **lists),)

    def _job(self, number: int, earlier: list[int]) -> Job:
        chance, tasks = self.chance, self.pick((1, 1, 2, 4, 6, 12, 100, _LARGEST))
        fields: dict[str, Any] = {
            "submit": self._time(),
            "user": self._name(),
            "queue": self.pick(self.queues),
            "project": self._name(),
            "priority": self.pick((-1, 1, _LARGEST, -_LARGEST - 1)),
            "min_tasks": self.pick((1, tasks)),
        }
        fields = {name: value for name, value in fields.items() if chance.one_in(3)}
        if not earlier:  # requests cost the most
            fields["request"] = self.request(tasks)
        if chance.one_in(2):
            array = self._run(self.pick((0, 1, 1, 5, 9, 98)), 4) + [_LAST_INDEX] * chance.one_in(8)
            fields["array"] = tuple(array)
            fields["throttle"] = self.pick((1, 2, 10, 105)) if self._has("throttle") else None
        fields["run_limit"] = self._time() or 1 if self._has("run_limit") else None
        fields["after"] = tuple(sorted(earlier)) if self._has("after") else ()
        spec = unchecked(JobSpec)(number, tasks=tasks, exclusive=self._has("exclusive"), **fields)
        quirks = self._time(), self.pick((0, 2)), self._time(), *self._delivery()
        runtime = self.pick((None, self._time()))
        return unchecked(Job)(spec, runtime, unchecked(Quirks)(*quirks if chance.one_in(3) else ()))

    def _delivery(self) -> tuple[int | None, bool]:
        return self.pick((None, None, 0, 3)), self.chance.one_in(4)

    def _events(self) -> list[Timed]:
        at, delivery = self._time(), self._delivery()
        return [unchecked(Timed)(at, action, *delivery) for action in self._actions()]

    def _actions(self) -> list[Action]:
        chance, hosts, closed = self.chance, self._some(self.hosts), self.chance.one_in(2)
        element = self.pick((0, 0, 1, 2, 11, _LAST_INDEX + 1))
        job = JobId(self.pick((0, 1, 12, _LAST_NUMBER)) * 2**24 + element)
        match chance.randrange(10):
            case 0:
                return [Kill(job), Finish(job), Requeue(job)]
            case 1:
                return [unchecked(Tick)(job, self._amounts(self._resources()))]
            case 2:
                request = self.pick((Primary(), self._primary(2)))
                changes: Any = [
                    self.pick((0, -1)),
                    self.pick(self.queues),
                    self._name(),
                    2,
                    request,
                ]
                return [Modify(job, *(self.pick((None, each)) for each in changes))]
            case 3:
                held = self.pick((1, 2, _LARGEST)), self._amounts(self._resources())
                places = [unchecked(Placement)(name, *held) for name in hosts]
                return [unchecked(Force)(job, tuple(places), self._amounts(self.shared))]
            case 4:
                return [*map(AddHost, self._hosts())]
            case 5:
                attributes = self._attributes()[closed:]
                return [unchecked(UpdateHost)(name, attributes) for name in hosts]
            case 6:
                return [SetHostClosed(name, closed) for name in hosts]
            case 7 if "remove_host" in self.new:
                again = [AddHost(Host(hosts[0], (("slots", 7),)))] * closed
                return [*map(RemoveHost, hosts), *again]
            case 8:
                self.shared = ["lic", "lic2"] if closed else self.shared
                shared = self._amounts(self.shared) if closed else self.pick((None, ()))
                return [unchecked(Reconfigure)(self.pick((None, (), self._limits())), shared)]
        return [SetQueueClosed(self.pick(self.queues), closed)]

    def _compound(self, tasks: int) -> Compound:
        counts = self.pick(([tasks], [1, tasks - 1], [tasks - tasks // 2 - 1, tasks // 2, 1]))
        return Compound(tuple(Member(n, self._primary(n, 2)) for n in counts if n))

    def _primary(self, tasks: int, rarity: int = 1) -> Primary:
        chance, select, span = self.chance, None, None
        if chance.random() * rarity < 0.8:
            select = self._expression(self.pick((1, 2, 2, 3)) // rarity)
        if rarity == 1 and chance.one_in(150):
            select = Name("ssd")
            for depth in range(64):
                select = (
                    Op("!", (select,)) if depth % 2 else Op("+", (select, Number(1), Number(2)))
                )
        rusage = [Rusage(*pair, self.pick([*Per])) for pair in self._amounts(self._resources())]
        if chance.one_in(2 * rarity):
            spans = (SpanKind.HOSTS, 1), (SpanKind.PTILE, 10), (SpanKind.PTILE, 1)
            span = Span(*self.pick((*spans, (SpanKind.BLOCK, 1), (SpanKind.BLOCK, tasks))))
        return Primary(select, tuple(rusage[: 4 // rarity**2]), span)

    def _expression(self, depth: int, outer: str = "") -> Expr:
        """An operator is often the `outer` one again, where grouping is easiest to lose."""
        if not depth:
            return self._term()
        chance, count = self.chance, self.pick((1, 2, 2, 2, 2, 2, 3, 3))
        signs = "!!-+~" if count == 1 else ["?:"] if count == 3 and chance.one_in(2) else _SIGNS
        sign = outer if outer in [*signs] and chance.one_in(2) else self.pick(signs)
        depths = (self.pick((0, depth - 1, depth - 1)) for _ in range(count))
        first, *rest = (self._expression(each, sign) for each in depths)
        if sign == "==" and chance.one_in(6):
            first = _ANY_TYPE
        elif (
            rest and isinstance(first, Op) and first.operator == sign != "?:" and first.operands[1:]
        ):
            first = Op(self.pick("!-"), (first,))  # or it would be part of the chain
        return Op(sign, (first, *rest))

    def _term(self) -> Expr:
        match self.chance.randrange(10):
            case 0 | 1:
                return Number(self.pick(_AMOUNTS))
            case 2:
                return Number(self.pick(_DECIMALS))
            case 3 | 4:
                return Text(self.pick(self.pick((_STRINGS, _STRINGS, _WORDS, ("it's", '"q"')))))
            case 5:
                return Defined(self.pick(_WORDS))
            case 6:
                return Name("lic") if "shared" in self.new else _ANY_TYPE
            case 7:  # without its spaces, this would look like a host's name
                return Op("==", (Name("hname"), Op("-", (Name("n"), Number(1)))))
        return Name(self.pick(_WORDS))
