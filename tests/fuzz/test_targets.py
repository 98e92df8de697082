"""Each fuzz target on seeded mutations of its seeds, without the fuzzer."""

from random import Random

import pytest

import fuzz

MUTATIONS = 300
EDGES = [b"\0", b"\xff", b"\n", b" ", b"-", b"0", b"9" * 30, b"\xff" * 8, "é".encode()]


def mutated(random, seeds, words):
    data = bytearray(random.choice(seeds))
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randint(0, len(data))
        donor = random.choice(seeds)
        start = random.randint(0, len(donor))
        piece = random.choice(
            [random.randbytes(1), random.choice(words), donor[start : start + 16], b""]
        )
        removed = random.choice([len(piece), len(piece), 0, random.randint(1, 16)])
        data[at : at + removed] = piece
    return bytes(data)


@pytest.mark.parametrize("name", fuzz.names())
def test_seeds_are_accepted_and_their_mutations_at_worst_refused(name):
    target = fuzz.load(name)
    assert target.SEEDS
    for seed in target.SEEDS:
        target.check(seed)
    random = Random(name)
    for _ in range(MUTATIONS):
        if hasattr(target, "mutate"):
            data = target.mutate(random.choice(target.SEEDS), random)
        else:
            data = mutated(random, target.SEEDS, EDGES + fuzz.words_of(target))
        try:
            fuzz.attempt(target, data)
        except Exception as error:
            error.add_note(f"input: {data!r}")
            raise
