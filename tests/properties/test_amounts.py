"""The ledger's bit planes, against a plain list of amounts."""

from random import Random

from harness.ledger.amounts import above, shifted
from xce.model.hostsets import host_set, planes_of


def planes(amounts):
    return planes_of((amount, 1 << host) for host, amount in enumerate(amounts))


def test_adding_taking_and_comparing():
    random, amounts, held = Random(1), [0] * 6, ()
    for _ in range(500):
        hosts = random.sample(range(6), random.randint(1, 6))
        change = random.randint(-min(amounts[host] for host in hosts), 20)
        held = shifted(held, change, host_set(hosts))
        for host in hosts:
            amounts[host] += change
        assert held == planes(amounts)
        totals = [max(0, amount + random.randint(-9, 9)) for amount in amounts]
        over = host_set(host for host in hosts if amounts[host] > totals[host])
        assert above(held, planes(totals), host_set(hosts)) == over
