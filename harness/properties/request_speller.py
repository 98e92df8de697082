"""A request in any way that docs/workloads.md allows, by no logic of our parser or writer."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import assert_never

from harness.properties.chance import Chance
from xce.model.resreq import (
    Alternative,
    Compound,
    Defined,
    Expr,
    Name,
    Number,
    Op,
    Primary,
    Request,
    Rusage,
    Text,
)

_PRECEDENCE = {
    sign: level
    for level, signs in enumerate("?:,||,&&,|,^,&,== !=,< <= > >=,<< >>,+ -,* / %".split(","))  # noqa: SIM905
    for sign in signs.split()
}
_UNARY = max(_PRECEDENCE.values()) + 1
_OTHER_SECTIONS = (
    "order[-slots:r15s]",
    "same[type]",
    "cu[type=rack:pref=config]",
    "affinity[core(1)]",
)
_OTHER_SPANS = (
    *("stripe", "stripe=2", "gtile=2", "hosts=-1", "hosts = 2", "hosts=12"),
    *("ptile='!'", "ptile=!", "ptile=LINUX:4"),
)


class RequestSpeller:
    """A `foreign` request also has parts that we do not model, and `left_out` names them."""

    def __init__(self, chance: Chance, foreign: bool = False) -> None:
        self.chance, self.foreign = chance, foreign
        self.left_out: set[str] = set()

    def request(self, request: Request) -> str:
        if isinstance(request, Alternative):
            return self._joined("||", [self._choice(each) for each in request.choices])
        if self.chance.one_in(8):
            return self._choice(request)
        if isinstance(request, Compound):
            return self._compound(request)
        text = self._primary(request)
        if request.select is None and "select" not in text and self._adds("select with ':'", 2):
            return f"linux:mem>4 {text}"
        return self._spaced(text or self.chance.pick(("", "-")))

    def _adds(self, part: str, one_in: int) -> bool:
        if adds := self.foreign and self.chance.one_in(one_in):
            self.left_out.add(part)
        return adds

    def _spaced(self, text: str) -> str:
        return self.chance.gap() + text + self.chance.gap()

    def _joined(self, sign: str, texts: list[str]) -> str:
        return self._spaced(sign).join(texts)

    def _choice(self, choice: Primary | Compound) -> str:
        if isinstance(choice, Primary):
            text = self._braced(choice)
        elif self.chance.one_in(2):
            return self._compound(choice)
        else:
            text = "{" + self._spaced(self._compound(choice)) + "}"
        return text + self._spaced("@") + "30" if self._adds("@", 4) else text

    def _compound(self, compound: Compound) -> str:
        members = [
            self.chance.digits(tasks) + self._spaced("*") + self._braced(primary)
            for tasks, primary in compound.members
        ]
        return self._joined("+", members)

    def _braced(self, primary: Primary) -> str:
        return "{" + self._spaced(self._primary(primary) or "-") + "}"

    def _primary(self, primary: Primary) -> str:
        chance, leading, sections = self.chance, "", []
        if primary.select is None:
            sections += [("select", "linux:mem>4")] * self._adds("select with ':'", 8)
        elif chance.one_in(2):
            leading = self._expression(primary.select, 0) + " "
        else:
            sections.append(("select", self._expression(primary.select, 0)))
        if body := self._rusage(primary.rusage):
            sections.append(("rusage", body))
        if span := primary.span:
            sections.append(("span", span.kind + self._spaced("=") + chance.digits(span.size)))
        elif self._adds(f"span[{(body := chance.pick(_OTHER_SPANS))}]", 3):
            sections.append(("span", body))
        name, _, body = chance.pick(_OTHER_SECTIONS)[:-1].partition("[")
        sections += [(name, body)] * self._adds(name, 3)
        texts = (f"{name}{chance.gap()}[{self._spaced(body)}]" for name, body in sections)
        return leading + chance.gap().join(chance.shuffled(list(texts)))

    def _rusage(self, amounts: Sequence[Rusage]) -> str:
        chance, parts = self.chance, []
        for name, amount, per in amounts:
            if name == "mem":
                text = chance.size(amount, chance.pick(("", "", " ")))
            elif 0 < amount < 10**9 and self._adds("fractions in rusage", 3):
                text = f"{amount - 1 or chance.pick(('0', ''))}.{chance.pick(('5', '05', '250'))}"
            else:
                text = chance.digits(amount) + chance.pick(("", "", "", ".", ".0", ".00"))
            if self._adds("later phases of rusage", 6):
                text = f"({text.replace(' ', '')} 7 9)"
            parts.append(name + self._spaced("=") + text + (self._spaced("/") + per) * bool(per))
        name = chance.pick(("duration", "decay", "threshold", "slots"))
        parts += [f"{name}=1"] * self._adds(name, 4)
        text = self._joined(chance.pick(",:"), chance.shuffled(parts))
        if text and self._adds("'||' in rusage", 5):
            text += self._spaced("||") + chance.pick(("other=1", "a=1:b=2 || c=3"))
        return text

    def _expression(self, expr: Expr, loosest: int, is_compared: bool = False) -> str:
        """`is_compared`: to the right of `==` or `!=`, where a bare word is a string."""
        chance = self.chance
        if chance.one_in(10):
            return f"({self._spaced(self._expression(expr, 0))})"
        match expr:
            case Number(value):
                return self._number(value)
            case Text(value):
                if is_compared and re.fullmatch(r"[^\W\d][\w.]*", value) and not chance.one_in(3):
                    return value
                quote = chance.pick([each for each in "'\"" if each not in value])
                return quote + value + quote
            case Name(name):
                return f"({name})" if is_compared else name
            case Defined(name):
                return f"defined{chance.gap()}({self._spaced(name)})"
            case Op(sign, (only,)):
                return sign + chance.gap() + self._expression(only, _UNARY)
            case Op(sign):
                text = self._operation(expr)
                return f"({text})" if _PRECEDENCE[sign] < loosest else text
            case _:
                assert_never(expr)

    def _operation(self, expr: Op) -> str:
        chance, sign, (first, *rest) = self.chance, expr.operator, expr.operands
        level = _PRECEDENCE[sign]
        if sign == "?:":
            yes, no = (self._expression(each, level) for each in rest)
            return self._joined("?", [self._expression(first, 1), self._joined(":", [yes, no])])
        text = self._expression(first, level)
        for at, operand in enumerate(rest):
            if 0 < at < 4 and chance.one_in(4):  # a chain applies from the left anyway
                text = f"({text})"
            if sign == "-" and not isinstance(first, Number):
                text += " "  # `hname==n-1` is refused as a likely mistake
            text += self._spaced("=" if sign == "==" and chance.one_in(3) else sign)
            text += self._expression(operand, level + 1, sign in ("==", "!="))
        return text

    def _number(self, value: float) -> str:
        chance = self.chance
        if isinstance(value, float):
            whole, _, fraction = format(Decimal(str(value)), "f").partition(".")
            fraction = fraction.rstrip("0") + chance.pick(("", "0", "00"))
            return f"{'' if whole == '0' and fraction and chance.one_in(2) else whole}.{fraction}"
        if chance.one_in(3):
            return chance.size(value, bare=False)
        if chance.one_in(4):
            return chance.pick(("0x{:x}", "0X{:X}", "0x{:04X}")).format(value)
        return chance.digits(value)
