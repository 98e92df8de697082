"""`python -m fuzz NAME`: run one target under Atheris, the coverage-guided fuzzer."""

import argparse
import sys
from functools import partial
from pathlib import Path
from random import Random

import fuzz

_SECONDS_PER_INPUT = 10
_MEMORY_MB = 1024
_OWN_MUTATION_SHARE = 0.9


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("name", choices=fuzz.names())
    parser.add_argument("inputs", nargs="*", type=Path, help="run these saved inputs, and no more")
    parser.add_argument("--seconds", type=int, default=60, help="how long to fuzz (default 60)")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(".fuzz"),
        metavar="DIR",
        help="keeps each target's inputs and faults between runs (default .fuzz)",
    )
    args = parser.parse_args()
    if args.inputs:
        for path in args.inputs:
            fuzz.attempt(fuzz.load(args.name), path.read_bytes())
    else:
        _search(args.name, args.seconds, args.out / args.name)


def _search(name: str, seconds: int, folder: Path) -> None:
    try:
        import atheris
    except ModuleNotFoundError:
        sys.exit("fuzzing needs Atheris: pip install -e '.[fuzz]'")
    with atheris.instrument_imports(include=["xce", "harness", "fuzz"]):
        target = fuzz.load(name)
    inputs = folder / "inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (inputs / f"seed-{number}").write_bytes(seed)
    options = [
        f"-max_total_time={seconds}",
        f"-timeout={_SECONDS_PER_INPUT}",
        f"-rss_limit_mb={_MEMORY_MB}",
        f"-artifact_prefix={folder}/",
    ]
    if words := fuzz.words_of(target):
        escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
        (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
        options.append(f"-dict={folder / 'words'}")

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        random = Random(seed)
        if data and hasattr(target, "mutate") and random.random() < _OWN_MUTATION_SHARE:
            return bytes(target.mutate(data, random))
        return bytes(atheris.Mutate(data, max_size))

    attempt = partial(fuzz.attempt, target)
    atheris.Setup(["fuzz", str(inputs), *options], attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
