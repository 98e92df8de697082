"""`select` expressions: the kind that people write, and the kind that only a grammar allows."""

import re

from strategies.draw.cluster import Context
from strategies.features import Feature
from xce.model.resources import MEM, SLOTS, Host
from xce.model.resreq import Defined, Expr, Name, Number, Op, Text
from xce.workload.request_text import WORD

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")
LIKELY = (">=", ">=", "<=", "==", ">", "<")
NUMERIC = ("load", "rack", SLOTS, "gpu", "ssd", "ncpus", "maxslots", "absent")
NAMES = (*NUMERIC, "type", "hname", MEM, "maxmem")
FACTS = ("ssd", "type", "load", "rack")
NUMBERS = (0, 1, 1, 2, 2, 3, 4, 0.5, 1.5, 0.1, 65)


def _text(value: str) -> Text:
    """As much of a name or fact of the user's own as can stand in quotes."""
    return Text((value.replace('"', "") if "'" in value else value).replace("\n", ""))


def only_host(host: Host) -> Expr:
    return Op("==", (Name("hname"), _text(host.name)))


def draw_select(context: Context, host: Host) -> Expr:
    """An expression that this host is likely to satisfy."""
    source = context.source
    if source.chance(0.45):
        conditions = [draw_condition(context, host) for _ in range(source.pick((1, 1, 2, 2, 3)))]
        return (
            chain(source.pick(("&&", "||", "||")), conditions) if conditions[1:] else conditions[0]
        )
    puzzle = draw_operation(context, source.pick((1, 1, 2)))
    if source.chance(0.25):  # two things that hosts report, against each other
        names = source.some(source.pick((NUMERIC[:2], NUMERIC[:2], NUMERIC)), 2)
        puzzle = chain(source.pick(COMPARISONS), [*map(Name, names)])
    elif not source.chance(0.3):
        puzzle = chain(source.pick(COMPARISONS), [puzzle, draw_term(context, 0)])
    # There is no telling which hosts satisfy it, and a job that never runs tests little else.
    return chain("||", [puzzle, only_host(host)]) if source.chance(0.6) else puzzle


def draw_condition(context: Context, host: Host) -> Expr:
    source = context.source
    reported = dict(host.attributes)
    if context.shared and context.uses(Feature.SELECT_SHARED, 0.15):
        name, total = source.pick(context.shared)  # a reconfiguration can turn this either way
        bound = Op(source.pick(LIKELY), (Name(name), Number(total)))
        forms: list[Expr] = [bound, bound, bound, Name(name), Defined(name)]
        return source.pick(forms)
    if context.uses(Feature.SELECT_SYNONYMS, 0.1):
        return draw_synonym(context, host)
    if source.chance(0.55):
        return draw_comparison(context, host)
    match source.below(6):
        case 0:
            name = source.pick((*context.flags, *context.flags, "type"))
            return Name(name) if reported.get(name) else Op("!", (Name(name),))
        case 1:
            named = source.pick((*context.hosts, host)) if source.chance(0.3) else host
            return only_host(host) if named == host else Op("!", (only_host(named),))
        case 2:
            other = source.pick((*context.hosts, host)).name
            operators = ("<=", ">=") if other == host.name else ("!=",)
            return Op(source.pick(operators), (Name("hname"), _text(other)))
        case 3:
            if source.chance(0.2):  # a string is never equal to a number
                return Op("!=", (Name(source.pick(("type", "hname"))), Number(source.below(2))))
            kind = source.pick((str(reported.get("type", "")), "any"))
            return Op(source.pick(("==", "==", "==", "!=", "<=")), (Name("type"), _text(kind)))
        case 4:
            name = source.pick(NAMES)
            lacking = name == "absent" or (name in FACTS and name not in reported)
            return Op("!", (Defined(name),)) if lacking else Defined(name)
        case _:
            mem = reported.get(MEM)
            least = Number(mem if type(mem) is int else 0)
            return Op(source.pick(LIKELY), (Name(source.pick((MEM, "maxmem"))), least))


def draw_comparison(context: Context, host: Host) -> Expr:
    """Something that a host reports, against a value that one has, or one that looks like it."""
    source = context.source
    other = source.pick((host, context.some_host()))
    name, value = source.pick((*other.attributes, ("hname", other.name)))
    if source.chance(0.5) or not re.fullmatch(WORD, name):
        name, value = source.pick(NUMERIC[:2]), source.pick([*context.fact_values, 0])
    if context.names.odd:
        value = context.names.like_value(value, may_count=True)
    constant = _text(value) if isinstance(value, str) else Number(abs(value))
    # A bare word to the right of `==` would be read as a string.
    operator = source.pick((*COMPARISONS, ">=", "<="))
    is_turned = operator not in ("==", "!=") and source.chance(0.25)
    return Op(operator, (constant, Name(name)) if is_turned else (Name(name), constant))


def draw_synonym(context: Context, host: Host) -> Expr:
    """A word that means more than it spells, or one that only looks like it."""
    source = context.source
    if source.chance(0.5):
        name, word = source.pick(("type", "model")), source.pick(("local", "any"))
        return Op(source.pick(("==", "==", "==", "!=")), (Name(name), Text(word)))
    swap = Defined("swap") if source.chance(0.3) else Name("swap")
    if source.chance(0.4):
        return Op(source.pick(LIKELY), (Name(source.pick(("swp", "swap"))), Number(1)))
    return swap if {"swp", "swap"} & {*dict(host.attributes)} else Op("!", (swap,))


def draw_term(context: Context, depth: int) -> Expr:
    """Mostly what differs from host to host, so that one expression meets several values."""
    source = context.source
    if depth and source.chance(0.6):
        return draw_operation(context, depth)
    match source.below(8):
        case 0 | 1:
            number = source.pick(NUMBERS)
            return Number(float(number) if context.names.odd and source.chance(0.3) else number)
        case 2 if context.shared and context.uses(Feature.SELECT_SHARED, 0.3):
            return Name(source.pick(context.shared)[0])
        case 2 | 3:
            return Name(source.pick(NUMERIC))
        case 4:
            name = source.pick(NAMES)
            leaves: list[Expr] = [Text(source.pick(context.host_types)), Name(name), Defined(name)]
            return source.pick(leaves)
    return Name(source.pick(NUMERIC[:2]))


def draw_operation(context: Context, depth: int) -> Op:
    source = context.source
    match source.below(9):
        case 0:
            return Op(source.pick("-~-!+"), (draw_term(context, depth - 1),))
        case 1:
            return Op("?:", tuple(draw_term(context, depth - 1) for _ in range(3)))
        case 2:
            operators: tuple[str, ...] = (*COMPARISONS, "&&", "||", "&&", "||")
        case _:
            operators = ARITHMETIC
    operands = [draw_term(context, depth - 1) for _ in range(source.pick((2, 2, 2, 3)))]
    return chain(source.pick(operators), operands)


def chain(operator: str, operands: list[Expr]) -> Op:
    """The operation as it would be parsed from text."""
    first, *rest = operands
    if isinstance(first, Op) and first.operator == operator and len(first.operands) > 1:
        return Op(operator, (*first.operands, *rest))
    return Op(operator, (first, *rest))
