"""`select` expressions: the kind that people write, and the kind that only a grammar allows."""

from strategies.site import HOST_TYPES, Site
from xce.model.resources import MEM, SLOTS
from xce.model.resreq import Defined, Expr, Name, Number, Op, Text

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")
NUMERIC = (SLOTS, "gpu", "load", "ssd", "ncpus", "maxslots", "absent")
NAMES = (*NUMERIC, "type", "hname", MEM, "maxmem", "lic")
NUMBERS = (0, 1, 1, 2, 2, 3, 4, 0.5, 1.5, 0.1, 65)


def draw_select(site: Site) -> Expr:
    dice = site.dice
    if not dice.chance(0.4):
        return draw_condition(site)
    conditions = [draw_condition(site) for _ in range(dice.pick((2, 2, 3)))]
    return chain(dice.pick(("||", "||", "&&")), conditions)


def draw_condition(site: Site) -> Expr:
    dice = site.dice
    match dice.below(12):
        case 0:
            fact = Name(dice.pick(("ssd", "ssd", "type")))
            return Op("!", (fact,)) if dice.chance(0.3) else fact
        case 1 | 2:
            host = dice.pick(site.hosts).name if site.hosts else "n1"
            return Op(dice.pick(("!=", "!=", "==", ">=")), (Name("hname"), Text(host)))
        case 3:
            kind = Text(dice.pick((*HOST_TYPES, "any")))
            return Op(dice.pick(("==", "==", "!=", "<")), (Name("type"), kind))
        case 4:
            defined = Defined(dice.pick(NAMES))
            return Op("!", (defined,)) if dice.chance(0.3) else defined
        case 5:
            total = Number(max(dice.pick(site.totals.get(MEM, [1])), 0))
            return Op(dice.pick(COMPARISONS), (Name(dice.pick((MEM, "maxmem"))), total))
        case 6:
            return draw_term(site, 2)
        case _:
            return chain(dice.pick(COMPARISONS), [draw_term(site, 2), draw_term(site, 0)])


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
    if operator in ("==", "!="):
        rest = [Op("+", (each,)) if isinstance(each, Name) else each for each in rest]
    if isinstance(first, Op) and first.operator == operator and len(first.operands) > 1:
        return Op(operator, (*first.operands, *rest))
    return Op(operator, (first, *rest))
