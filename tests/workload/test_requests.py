import re
from random import Random

import pytest

from tests.running import both, said
from xce.model.errors import InputError
from xce.model.resreq import (
    NO_REQUEST,
    Alternative,
    Compound,
    Defined,
    Member,
    Name,
    Number,
    Op,
    Per,
    Primary,
    Rusage,
    Span,
    SpanKind,
    Text,
)
from xce.workload.request_text import LEVELS, UNARY, check_request, parse_request, request_text
from xce.workload.toml_reader import parse_workload

A, B, C = map(Name, "abc")


def op(sign, *operands):
    return Op(sign, operands)


def refusal(text):
    with pytest.raises(InputError) as caught:
        parse_request(text)
    return caught.value


def test_requests_as_people_type_them(shared_dir):
    lines = (shared_dir / "cases/resreq.tsv").read_text().splitlines()
    cases = [line.split("\t") for line in lines if not line.startswith("#")][1:]
    assert {outcome for _, _, outcome in cases} == {"accept", "unsupported", "refuse"}
    for text, tasks, outcome in cases:
        if outcome == "accept":
            counts = f"tasks = {f'[{tasks}]' if ',' in tasks else tasks}" if tasks else ""
            [job] = parse_workload(f'[[jobs]]\nid = 1\nresreq = "{text}"\n{counts}', "w").jobs
            written = request_text(job.spec.request)
            assert parse_request(written) == job.spec.request
            # Nothing is silently dropped.
            assert {*re.findall(r"\b[a-zA-Z]\w*", text)} <= {*re.findall(r"\w+", written)}
            continue
        error = refusal(text)
        assert ("not supported" in error.cause) == (outcome == "unsupported"), text
        there = text[int(error.place.removeprefix("column ")) - 1 :]
        if outcome == "unsupported":
            assert re.match(r"\w+|\W\|?", there)[0] in error.cause, text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a", A),
        ("a || b && c", op("||", A, op("&&", B, C))),
        ("(a || b) && !c", op("&&", op("||", A, B), op("!", C))),
        ("a | b ^ c & 1", op("|", A, op("^", B, op("&", C, Number(1))))),
        ("a & 1 == 2 < 3", op("&", A, op("==", Number(1), op("<", Number(2), Number(3))))),
        ("a >= b << c + 1", op(">=", A, op("<<", B, op("+", C, Number(1))))),
        ("a - b % -c", op("-", A, op("%", B, op("-", C)))),
        ("a * b + c", op("+", op("*", A, B), C)),
        ("a - b - c", op("-", A, B, C)),
        ("a - b + c", op("+", op("-", A, B), C)),
        ("a - (b - c)", op("-", A, op("-", B, C))),
        ("a ? b : c ? 1 : 2", op("?:", A, B, op("?:", C, Number(1), Number(2)))),
        ("a = b", op("==", A, Text("b"))),
        ("a != (b)", op("!=", A, B)),
        ("a < b", op("<", A, B)),
        ("a == b + 1", op("==", A, op("+", B, Number(1)))),
        ("a == 'x-1 ]'", op("==", A, Text("x-1 ]"))),
        ("defined (a)", Defined("a")),
        ("a > 1.5G", op(">", A, Number(1536))),
        ("a > 0.1", op(">", A, Number(0.1))),
        ("0x1F", Number(31)),
    ],
)
def test_select_has_the_precedence_of_c(text, expected):
    assert parse_request(f"select[{text}]") == parse_request(text) == Primary(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" ", NO_REQUEST),
        ("{-}", NO_REQUEST),
        ("rusage[mem=1025KB]", Primary(rusage=(Rusage("mem", 2),))),
        ("rusage [ mem = 1 tb/host ]", Primary(rusage=(Rusage("mem", 1 << 20, Per.HOST),))),
        (
            "rusage[b=2/job:a=0/task]",
            Primary(rusage=(Rusage("a", 0, Per.TASK), Rusage("b", 2, Per.JOB))),
        ),
        ("span[ptile = 3]select[a]", Primary(A, span=Span(SpanKind.PTILE, 3))),
        ("a span[block=2]", Primary(A, span=Span(SpanKind.BLOCK, 2))),
        ("2*{a}+1 * {-}", Compound((Member(2, Primary(A)), Member(1, NO_REQUEST)))),
        ("{2*{a}} || {b}", Alternative((Compound((Member(2, Primary(A)),)), Primary(B)))),
    ],
)
def test_sections_compounds_and_alternatives(text, expected):
    assert parse_request(text) == expected


@pytest.mark.parametrize(
    ("text", "column", "construct"),
    [
        ("a order[-slots]", 3, "order[...]"),
        ("same[type]", 1, "same[...]"),
        ("2*{cu[balance]}", 4, "cu[...]"),
        ("span[hosts=1] affinity[core(2)]", 15, "affinity[...]"),
        ("rusage[a=1,decay=1]", 12, "'decay'"),
        ("rusage[a=1||b=1]", 11, "'||' inside rusage"),
        ("rusage[mem=(1 2)]", 12, "multi-phase"),
        ("a=1:b=2", 4, "old select syntax"),
        ("span[ptile='!',x:2]", 6, "ptile='!'"),
        ("span[ptile=big:4]", 6, "each host type"),
        ("span[hosts=-1]", 6, "hosts=-1"),
        ("span[stripe]", 6, "span[stripe]"),
        ("{a} || {b}@5", 11, "'@'"),
        ("2*{a} + {b}", 9, "without a count"),
    ],
)
def test_what_only_lsf_has_is_refused_by_name(text, column, construct):
    error = refusal(text)
    assert error.place == f"column {column}"
    assert construct in error.cause
    assert "not supported" in error.cause


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("select[a", 9, "expected ']', not the end"),
        ("select[a &&]", 12, "expected a name or a number"),
        ("select[(a]", 10, "expected ')'"),
        ("select[a=='b]", 11, "never closed"),
        ("select[hname!=node-7]", 15, "write 'node-7'"),
        ("select[model==8xl]", 15, "needs quotes"),
        ("select[a] select[b]", 11, "only one select"),
        ("selct[a]", 1, "did you mean 'select'"),
        ("rusage=[mem=20MB]", 7, "; write rusage[mem=20MB]"),
        ("rusage[a=1] span = [hosts=1]", 18, "; write span[hosts=1]"),
        ("select:[a>1]", 7, "no ':' goes between a section's name and its '['; write select[a>1]"),
        ("rusage[a]", 9, "expected '='"),
        ("rusage[a=1,a=2]", 12, "twice"),
        ("rusage[a=-1]", 10, "negative"),
        ("rusage[a=1.5]", 10, "whole number"),
        ("rusage[a=1G]", 10, "only mem takes a unit"),
        ("rusage[mem=1X]", 12, "expected a size"),
        ("rusage[a=9223372036854775808]", 10, "too large"),
        ("rusage[slots=1]", 8, "each task takes one slot"),
        ("rusage[a=1/core]", 12, "/task, /host or /job"),
        ("rusage[a=1] || rusage[b=1]", 13, "braces"),
        ("span[ptile=0]", 6, "at least 1"),
        ("span[blok=2]", 6, "did you mean 'block'"),
        ("0*{a}", 1, "at least 1 task"),
    ],
)
def test_a_malformed_request_is_refused_at_its_column(text, column, cause):
    error = refusal(text)
    assert error.place == f"column {column}"
    assert cause in error.cause


def test_choices_must_agree_on_the_task_count():
    assert "3 tasks, not 2" in refusal("{2*{a}} || {3*{b}}").cause


def expression(random, depth):
    if not depth or random.random() < 0.2:
        return random.choice([A, Defined("b"), Number(7), Number(1e-7), Text("x"), Text("it's")])
    sign = random.choice([*LEVELS, *UNARY, "?:"])
    count = 3 if sign == "?:" else random.choice([2, 3] * (sign in LEVELS) + [1] * (sign in UNARY))
    operands = [expression(random, depth - 1) for _ in range(count)]
    first = operands[0]
    if count > 1 and sign != "?:" and isinstance(first, Op) and first.operator == sign:
        operands[0] = A
    return op(sign, *operands)


def test_any_expression_comes_back_from_its_text():
    random = Random(1)
    for _ in range(300):
        request = Primary(expression(random, 3))
        check_request(request)
        assert parse_request(request_text(request)) == request


def test_hundreds_of_terms_and_the_deepest_nesting_pass_through_both_drivers():
    excluded = " && ".join(f"hname!='node-{number}'" for number in range(2, 900))
    seen = both(f"""
        hosts = [{{ name = "node-[1,2,899,900]", slots = 1 }}]
        jobs = [
            {{ id = 1, tasks = 2, resreq = "select[{excluded}]" }},
            {{ id = 2, resreq = "{"!" * 64}slots" }},
        ]""")
    assert said(seen[0]) == [
        "1 DISPATCH node-1 node-900(slots=1)",
        "2 DISPATCH node-2(slots=1)",
    ]
    assert "more than 64 operators deep" in refusal("!" * 65 + "slots").cause
