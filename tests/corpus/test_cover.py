import random
from itertools import combinations

from harness.corpus.minimizing import smallest_cover


def test_it_beats_taking_the_largest_set_first():
    sets = {"large": "abcd", "left": "abx", "right": "cdy"}
    assert smallest_cover(sets) == (["left", "right"], True)


def test_no_smaller_choice_holds_everything():
    dice = random.Random(1)
    for _ in range(100):
        sets = {str(n): dice.sample("abcdefghij", dice.randrange(5)) for n in range(8)}
        everything = set().union(*sets.values())
        chosen, _ = smallest_cover(sets)
        assert set().union(*(sets[name] for name in chosen)) == everything
        assert all(
            set().union(*fewer) != everything
            for fewer in combinations(sets.values(), len(chosen) - 1)
        )
