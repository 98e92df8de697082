"""The share of a search that comes from the corpus. An entry is read when it is first drawn."""

from functools import cache, lru_cache
from pathlib import Path

from harness.corpus.index import Entry, read_corpus
from strategies.features import ALL_FEATURES, Features
from strategies.variations import BLOCK_SIZE, Original
from xce.workload.values import Workload

# Most findings come within so many workloads, and should not wait for the request grammar to load.
_RECORDINGS_ONLY = 100

# A long recording is read a window at a time, so that it does not hold up a search.
_READ_WHOLE_BYTES = 1 << 19
_WINDOW_FRAMES = 1000
_INDEXES_PER_WINDOW = 1000


def varied_workload(
    block: bytes,
    seed: int,
    index: int,
    features: Features = ALL_FEATURES,
    folder: Path | None = None,
) -> tuple[str, Workload] | None:
    """An entry's name and a variation of it, unless what was drawn needs other features.

    The block makes the choices. `seed` and `index` say which window of a long recording is open.
    """
    root, recordings, workloads = _entries(folder)
    # A capture has many windows, and a shrunk case has one.
    wants_recording = index < _RECORDINGS_ONLY or block[-1] % 4
    entries = (recordings if wants_recording else workloads) or recordings or workloads
    if not entries:
        return None
    entry = entries[int.from_bytes(block[-4:-1]) % len(entries)]
    path, window = root / entry.file, None
    if entry.is_recording and path.stat().st_size > _READ_WHOLE_BYTES:
        window = seed + index // _INDEXES_PER_WINDOW
    workload = _original(path, window).varied(block[:BLOCK_SIZE], features)
    return (entry.name, workload) if workload.jobs else None


@cache
def _entries(folder: Path | None) -> tuple[Path, list[Entry], list[Entry]]:
    corpus = read_corpus(folder)
    root, entries = corpus.folder, corpus.entries
    return root, [e for e in entries if e.is_recording], [e for e in entries if not e.is_recording]


@lru_cache(maxsize=256)
def _original(path: Path, window: int | None) -> Original:
    # Most failures are found sooner than the importers load.
    from harness.importers.from_recording import window_of
    from harness.importers.loading import Source

    loaded = Source(path).load() if window is None else window_of(path, window, _WINDOW_FRAMES)
    return Original(loaded.workload)
