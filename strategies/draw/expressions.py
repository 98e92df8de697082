"""`select` expressions: the kind that people write, and the kind that only a grammar allows."""

from strategies.draw.cluster import HOST_TYPES, Site
from xce.model.resources import MEM, SLOTS, Host
from xce.model.resreq import Defined, Expr, Name, Number, Op, Text

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")
LIKELY = (">=", ">=", "<=", "==", ">", "<")
FACTS = ("ssd", "type", "load")
NUMERIC = (SLOTS, "gpu", "load", "ssd", "ncpus", "maxslots", "absent")
NAMES = (*NUMERIC, "type", "hname", MEM, "maxmem", "lic")
NUMBERS = (0, 1, 1, 2, 2, 3, 4, 0.5, 1.5, 0.1, 65)


def only_host(host: Host) -> Expr:
    return Op("==", (Name("hname"), Text(host.name)))


def draw_select(site: Site, host: Host) -> Expr:
    """An expression that this host is likely to satisfy."""
    dice = site.dice
    if dice.chance(0.5):
        conditions = [draw_condition(site, host) for _ in range(dice.pick((1, 1, 2, 2, 3)))]
        return chain(dice.pick(("&&", "||")), conditions) if conditions[1:] else conditions[0]
    puzzle = draw_term(site, 2)
    if not dice.chance(0.15):
        puzzle = chain(dice.pick(COMPARISONS), [puzzle, draw_term(site, 0)])
    # There is no telling which hosts satisfy it, and a job that never runs tests little else.
    return chain("||", [puzzle, only_host(host)]) if dice.chance(0.7) else puzzle


def draw_condition(site: Site, host: Host) -> Expr:
    dice = site.dice
    reported = dict(host.attributes)
    match dice.below(6):
        case 0:
            name = dice.pick(("ssd", "ssd", "type"))
            return Name(name) if reported.get(name) else Op("!", (Name(name),))
        case 1:
            named = dice.pick((*site.hosts, host)) if dice.chance(0.3) else host
            return only_host(host) if named == host else Op("!", (only_host(named),))
        case 2:
            other = dice.pick((*site.hosts, host)).name
            operators = ("<=", ">=") if other == host.name else ("!=",)
            return Op(dice.pick(operators), (Name("hname"), Text(other)))
        case 3:
            if dice.chance(0.2):  # a string is never equal to a number
                return Op("!=", (Name(dice.pick(("type", "hname"))), Number(dice.below(2))))
            kind = dice.pick((str(reported.get("type", "")), "any"))
            return Op(dice.pick(("==", "==", "==", "!=", "<=")), (Name("type"), Text(kind)))
        case 4:
            name = dice.pick(NAMES)
            lacking = name in ("absent", "lic") or (name in FACTS and name not in reported)
            return Op("!", (Defined(name),)) if lacking else Defined(name)
        case _:
            total = reported.get(MEM)
            bound = Number(total if type(total) is int else 0)
            return Op(dice.pick(LIKELY), (Name(dice.pick((MEM, "maxmem"))), bound))


def draw_term(site: Site, depth: int) -> Expr:
    dice = site.dice
    match dice.below(16 if depth else 6):
        case 0 | 1 | 2:
            return Number(dice.pick(NUMBERS))
        case 3 | 4:
            return Name(dice.pick(NUMERIC))
        case 5:
            return Text(dice.pick(HOST_TYPES)) if dice.chance(0.5) else Name(dice.pick(NAMES))
        case 6 | 7:
            return Op(dice.pick("-~-!+"), (draw_term(site, depth - 1),))
        case 8:
            return Op("?:", tuple(draw_term(site, depth - 1) for _ in range(3)))
        case 9:
            operators: tuple[str, ...] = (*COMPARISONS, "&&", "||", "&&", "||")
        case _:
            operators = ARITHMETIC
    operands = [draw_term(site, depth - 1) for _ in range(dice.pick((2, 2, 2, 3)))]
    return chain(dice.pick(operators), operands)


def chain(operator: str, operands: list[Expr]) -> Op:
    """The operation as it would be parsed from text."""
    first, *rest = operands
    if isinstance(first, Op) and first.operator == operator and len(first.operands) > 1:
        return Op(operator, (*first.operands, *rest))
    return Op(operator, (first, *rest))
