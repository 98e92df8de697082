from hypothesis import given, settings
from hypothesis import strategies as st

from xce.core.gauges import HostGauge
from xce.core.jobs import RangeSet
from xce.core.planes import add, at_least, first_units, remaining, take, total_of
from xce.model.hostsets import amount_on, groups_of, host_set, indexes_of, planes_of

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
amounts = st.lists(st.integers(0, 9) | st.integers(0, 2**40), min_size=1, max_size=40)


def sliced(values):
    return planes_of((value, 1 << index) for index, value in enumerate(values))


@quick
@given(amounts, st.integers(1, 2**41), st.integers(1))
def test_adding_and_subtracting_act_on_each_host(values, amount, hosts):
    hosts = hosts % (1 << len(values)) or 1
    raised = [value + amount * (hosts >> index & 1) for index, value in enumerate(values)]
    assert add(sliced(values), amount, hosts) == sliced(raised)
    assert take(sliced(raised), amount, hosts) == sliced(values)
    least = min(values[index] for index in indexes_of(hosts))
    assert take(sliced(values), least + 1, hosts) is None


@quick
@given(amounts, amounts, st.integers(1, 12))
def test_nothing_is_free_where_usage_exceeds_the_total(totals, used, wanted):
    free = remaining(sliced(totals), sliced(used))
    expected = [max(0, has - uses) for has, uses in zip(totals, used + [0] * 40, strict=False)]
    assert [amount_on(free, index) for index in range(len(totals))] == expected
    assert total_of(free) == sum(expected)
    assert indexes_of(at_least(free, wanted)) == [i for i, n in enumerate(expected) if n >= wanted]


@quick
@given(amounts.filter(any), st.integers(0))
def test_first_units_empties_hosts_in_order(values, count):
    count = left = count % sum(values) + 1
    taken = []
    for value in values:
        taken.append(min(value, left))
        left -= taken[-1]
    assert first_units(sliced(values), count) == groups_of(sliced(taken))


@quick
@given(st.sets(st.integers(0, 300)))
def test_a_host_set_gives_back_its_members(members):
    assert indexes_of(host_set(members)) == sorted(members)


def test_a_gauge_remembers_usage_beyond_its_total():
    gauge = HostGauge(sliced([2, 4]))
    gauge.charge(3, 0b11)
    assert (gauge.used, gauge.free) == (sliced([3, 3]), sliced([0, 1]))
    gauge.resize(0b10, -2)
    gauge.charge(-2, 0b01)
    assert (gauge.used, gauge.free) == (sliced([1, 3]), sliced([1, 0]))
    gauge.charge(-3, 0b10)
    gauge.charge(1, 0b10)
    assert (gauge.used, gauge.free) == (sliced([1, 1]), sliced([1, 1]))


def test_a_range_set_joins_its_neighbours():
    numbers = RangeSet([(1, 3)])
    assert [numbers.add(n) for n in (2, 5, 4, 9, 3, 0, 5)] == [0, 1, 1, 1, 1, 1, 0]
    assert numbers.ranges() == ((0, 6), (9, 10))
