"""The grammar of requests, and what to say about text that is outside it."""

import re
from functools import cache
from typing import cast

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from xce.model.errors import InputError, quoted, suggestion
from xce.model.formatting import printable
from xce.model.resreq import Request
from xce.workload.request_text import LEVELS, RESOURCE, WORD, check_request
from xce.workload.resreq_builder import RequestBuilder, error_at

_BINARY = "|".join(map(re.escape, sorted((*LEVELS, "="), key=len, reverse=True))).replace(
    "/", r"\/"
)

# The builder applies precedence. A rule for each level makes the parser much slower to build.
_GRAMMAR = rf"""
?start: primary | alternative
alternative: choice ("||" choice)*
?choice: "{{" primary "}}" | "{{" compound "}}" | compound
compound: member ("+" member)*
member: COUNT primary "}}"
primary: "-" | bare_select section* | section+

bare_select: condition
?section: SELECT condition "]" -> select
    | RUSAGE amount ((","|":") amount)* "]" -> rusage
    | SPAN SPAN_BODY "]" -> span
amount: RESOURCE "=" QUANTITY ["/" WORD]

?condition: operation | operation QUESTION condition ":" condition -> ternary
?operation: operand (BINARY operand)*
?operand: atom | unary_sign operand -> unary
!unary_sign: "!" | "-" | "+" | "~"
?atom: NUMBER -> number
    | STRING -> string
    | WORD -> word
    | DASHED_HOST -> dashed_host
    | _DEFINED WORD ")" -> defined
    | "(" condition ")" -> parenthesised

COUNT.2: /[0-9]+\s*\*\s*\{{/
SELECT.2: /select\s*\[/
RUSAGE.2: /rusage\s*\[/
SPAN.2: /span\s*\[/
_DEFINED.2: /defined\s*\(/
DASHED_HOST.2: /hname\s*[!=]?=\s*{WORD}-\w[\w.-]*/
SPAN_BODY: /[^\]\s][^\]]*/
RESOURCE: /{RESOURCE}/
WORD: /{WORD}/
NUMBER: /\.?[0-9][\w.]*/
QUANTITY: /-?\.?[0-9][\w.]*( +[KMGTkmgt][Bb]?\b)?/
STRING: /'[^'\n]*'|"[^"\n]*"/
BINARY: /{_BINARY}/
QUESTION: "?"
%ignore /\s+/
"""

_SECTIONS = ("select", "rusage", "span")
_LSF_SECTIONS = ("order", "same", "cu", "affinity")
_EXPECTED = {
    "RSQB": "']'",
    "RPAR": "')'",
    "RBRACE": "'}'",
    "LBRACE": "'{'",
    "COUNT": "a member such as 2*{...}",
    "RESOURCE": "a resource",
    "QUANTITY": "an amount",
    "WORD": "a name",
    "NUMBER": "a number",
    "SPAN_BODY": "hosts=1, ptile=N or block=N",
    "SELECT": "a section such as rusage[...]",
    "QUESTION": "an operator",
}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=RequestBuilder())


def parse(text: str) -> Request:
    try:
        request = cast(Request, _parser().parse(text))
    except UnexpectedCharacters as error:
        raise _explained(text, error.pos_in_stream or 0, error.allowed) from None
    except UnexpectedToken as error:
        at = len(text) if error.token.type == "$END" else error.token.start_pos or 0
        raise _explained(text, at, error.accepts) from None
    check_request(request)
    return request


def _explained(text: str, at: int, expected: set[str]) -> InputError:
    for stray in re.finditer(r"\b(select|rusage|span)\s*+([=:])\s*+(\[[^\]]{0,200}\]?)", text):
        if stray.start() <= at <= stray.start(3):
            cause = f"no '{stray[2]}' goes between a section's name and its '['"
            return error_at(stray.start(2), f"{cause}; write {printable(stray[1] + stray[3])}")
    before, after = text[:at], text[at:]
    # A word directly before the error may be the name of a section.
    word = re.match(r"\w*", before.rstrip().removesuffix("=").rstrip()[::-1])
    assert word
    if section := re.match(r"(\w+)\s*\[", after):
        name = section[1]
    elif after.startswith("[") and word[0]:
        name = word[0][::-1]
        at = before.rindex(name) if name not in _SECTIONS else at
    else:
        name = ""
    if name in _LSF_SECTIONS:
        return error_at(at, f"{name}[...] is not supported")
    if name and name not in _SECTIONS:
        hint = suggestion(name, _SECTIONS) or "; there are select, rusage and span"
        return error_at(at, f"unknown section {quoted(name)}{hint}")
    if cause := _known_mistake(before, after, expected):
        return error_at(at, cause)
    wanted = [words for terminal, words in _EXPECTED.items() if terminal in expected]
    if "EQUAL" in expected and "QUESTION" not in expected:
        wanted.append("'='")
    if "COLON" in expected:
        wanted.append("','" if "COMMA" in expected else "':'")
    found = quoted(after.split(maxsplit=1)[0]) if after.strip() else "the end"
    return error_at(at, f"expected {' or '.join(wanted) or 'the end'}, not {found}")


def _known_mistake(before: str, after: str, expected: set[str]) -> str:
    section = re.match(r"[^\[\]]*\[\s*(\w+)", before[::-1])
    in_rusage = section and section[1][::-1] == "rusage"
    after_brace = before.rstrip().endswith("}")
    if in_rusage and after.startswith("||"):
        return "'||' inside rusage is not supported; write {rusage[a=1]} || {rusage[b=1]}"
    if in_rusage and after.startswith("("):
        return "a list of amounts in rusage (multi-phase reservation) is not supported"
    after_operand = re.search(r"""[\w.)'"]\s*$""", before[-100:])
    if after.startswith((":", ",")) and after_operand and not in_rusage:
        return f"'{after[0]}' between conditions (the old select syntax) is not supported; use &&"
    if after.startswith("||") and before.rstrip().endswith("]"):
        return "put each side of '||' in braces: {...} || {...}"
    if after.startswith("@") and after_brace:
        return "a delay ('@') on an alternative is not supported"
    if (after.startswith("+") and after_brace) or (after.startswith("{") and expected == {"COUNT"}):
        return "a compound member without a count is not supported; write N*{...}"
    if after.startswith(("'", '"')) and after[0] not in after[1:].partition("\n")[0]:
        return "this quote is never closed"
    return ""
