import pytest

from xce.core.selection import Selector, holds
from xce.model.hostsets import indexes_of
from xce.workload.request_text import parse_request

REPORTS = [
    {"hname": "a", "slots": 2, "mem": 4096, "os": "lin", "ssd": True, "load": 0.1},
    {"hname": "b", "slots": 7, "mem": 1024, "os": "7"},
    {"hname": "c", "slots": 7, "mem": 1024, "os": "7"},
]


@pytest.mark.parametrize(
    ("expression", "hosts"),
    [
        ("mem>=4G", "a"),
        ("maxmem<2000 && ncpus=7", "bc"),
        ("os==lin", "a"),
        ("os==7", ""),
        ("os!=7", "abc"),
        ("ssd", "a"),
        ("!ssd", "bc"),
        ("defined(load)", "a"),
        ("gpu==0 && rack==''", "abc"),
        ("type==any", "abc"),
        ("load+0.2==0.3", "a"),
        ("slots/2>3", "bc"),
        ("slots/gpu==0", "abc"),
        ("-slots%4==-3", "bc"),
        ("1+2*slots==15", "bc"),
        ("hname!=b && hname!='z'", "ac"),
        ("!(hname==a || hname==z) && (ssd || hname!=c)", "b"),
        ("hname>'b'", "c"),
        ("ssd ? slots==2 : hname==c", "ac"),
    ],
)
def test_select(expression, hosts):
    expr = parse_request(f"select[{expression}]").select
    assert "".join("abc"[index] for index in indexes_of(Selector(REPORTS).hosts(expr))) == hosts


@pytest.mark.parametrize("symbol", ["==", "!=", "<", "<=", ">", ">="])
def test_all_hosts_at_once_get_the_verdicts_of_each_alone(symbol):
    values = [3, "b", 0, True, 2.5, "", 7, "a", False, -1, 1, 3, "3", 0.1]
    reports = [{}, *({"x": value} for value in values)]
    selector = Selector(reports)
    constants = "0", "1", "2.5", "3", "-1", "9", "1/10", "''", "'a'", "'aa'", "'z'"
    forms = [form for c in constants for form in (f"x{symbol}{c}", f"{c}{symbol}x")]
    for form in "x", "defined(x)", *forms:
        expr = parse_request(f"select[{form}]").select
        alone = [at for at, report in enumerate(reports) if holds(expr, report)]
        assert indexes_of(selector.hosts(expr)) == alone, form
