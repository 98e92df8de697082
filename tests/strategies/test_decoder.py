import re
import subprocess
import sys
from random import Random

import pytest

from harness.check.playing import job_count
from harness.reference.model import class_of
from strategies.decoder import BLOCK_SIZE, decode_workload, seeded_block, seeded_workload
from strategies.draw.source import ByteSource
from strategies.features import ALL_FEATURES, ONLY_DRAWN, Feature, features_of
from tests.running import live, workload
from xce.model.resreq import Op, choices_of, members_of
from xce.model.tuning import Tuning
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.validation import validate

SAMPLE = [seeded_workload(0, index) for index in range(300)]


def test_workloads_are_valid_and_survive_toml():
    for each in SAMPLE:
        validate(each)
    for each in SAMPLE[:100]:
        assert parse_workload(workload_text(each), "generated") == each


@pytest.mark.parametrize("size", [0, 1, 40, BLOCK_SIZE, 1000 * BLOCK_SIZE])
def test_any_block_decodes(size):
    for byte in range(0, 256, 5):
        validate(decode_workload(bytes([byte]) * size))


def test_a_seed_and_an_index_name_one_workload():
    assert seeded_workload(0, 7) == SAMPLE[7] != seeded_workload(1, 7)
    assert len(set(SAMPLE)) == len(SAMPLE)


def test_every_feature_is_reached():
    assert frozenset().union(*map(features_of, SAMPLE[:200])) == ALL_FEATURES - ONLY_DRAWN


def test_every_operator_is_reached():
    def operators(expression):
        if isinstance(expression, Op):
            yield expression.operator, min(len(expression.operands), 2)
            for operand in expression.operands:
                yield from operators(operand)

    reached = {
        operator
        for each in SAMPLE
        for job in each.jobs
        for choice in choices_of(job.spec.request)
        for _, primary in members_of(choice, 1)
        for operator in operators(primary.select)
    }
    others = "+ - * / % & | ^ << >> == != < <= > >= && || ?:"
    assert reached == {(each, 1) for each in "!-+~"} | {(each, 2) for each in others.split()}


@pytest.mark.parametrize("feature", Feature)
def test_generation_keeps_to_the_features_given(feature):
    random = Random(feature.value)
    for index in range(8):
        some = frozenset(random.sample(list(Feature), random.randrange(len(Feature))))
        for features in (frozenset([feature]), ALL_FEATURES - {feature}, some):
            drawn = seeded_workload(random.randrange(1000), index, features)
            assert features_of(drawn) <= features
            validate(drawn)
    large = seeded_workload(0, len(feature), ALL_FEATURES - {feature}, size=16)
    assert feature not in features_of(large)


@pytest.mark.parametrize(("size", "count"), [(16, 40), (64, 40), (256, 12), (1024, 4)])
def test_large_workloads_are_valid_and_pass_their_size(size, count):
    drawn = [seeded_workload(0, index, size=size) for index in range(count)]
    for each in drawn:
        validate(each)
    assert parse_workload(workload_text(drawn[0]), "generated") == drawn[0]
    assert any(len(each.hosts) > size < job_count(each) for each in drawn)


def test_three_turns_of_a_size_pass_it_in_hosts_jobs_classes_and_rounds():
    wide, varied, long = (decode_workload(seeded_block(0, n), size=64, turn=n) for n in range(3))
    assert len(wide.hosts) > 64 < job_count(wide)
    assert len({class_of(job.spec) for job in varied.jobs}) > 64
    assert len(live(workload_text(long).partition("\n")[2])[0]) > 64


def test_only_a_target_that_takes_odd_names_or_tuning_gets_them():
    def names(each):
        return {job.spec.user for job in each.jobs} | {host.name for host in each.hosts}

    tame = [seeded_workload(0, index, ALL_FEATURES - ONLY_DRAWN) for index in range(100)]
    assert all(re.fullmatch("ann|bob|cat|n[0-9]+", name) for each in tame for name in names(each))
    assert {each.tuning for each in tame} == {Tuning()}
    assert any({"ann", "Ann"} <= names(each) or {"ann", "ANN"} <= names(each) for each in SAMPLE)
    assert not all(name.isascii() for each in SAMPLE for name in names(each))


@pytest.mark.parametrize(
    ("fields", "features"),
    [
        ("runtime = 1", set()),
        ("tasks = [1, 2]", {"no-runtime", "parallel", "task-range"}),
        ('runtime = 0, resreq = "rusage[lic=1/task]"', {"zero-runtime", "rusage", "rusage-per"}),
        (
            'runtime = 1, resreq = "{select[x]} || {1*{span[ptile=1]}}"',
            {"select", "alternative", "compound", "span-ptile"},
        ),
        ('runtime = 1, array = "1-2%1", run_limit = 1', {"arrays", "throttle", "run-limit"}),
        ('runtime = 1, resreq = "select[x || type==local]"', {"select", "select-synonyms"}),
        ("runtime = 1, submit = 2147483648, repeat = 0", {"large-numbers", "repeats"}),
    ],
)
def test_features_of_a_job(fields, features):
    assert features_of(workload(f"jobs = [{{ id = 1, {fields} }}]")) == features


def test_a_source_covers_its_range_and_is_never_spent():
    source = ByteSource(bytes(range(256)) * 2)
    assert [source.between(3, 6) for _ in range(256)] == sorted([3, 4, 5, 6] * 64)
    assert sum(source.chance(0.25) for _ in range(256)) == 64
    assert {source.below(300) for _ in range(5000)} == set(range(300))


def test_the_decoder_loads_without_hypothesis():
    code = "import sys, strategies.decoder; sys.exit('hypothesis' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
