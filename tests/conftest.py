import gc
import os
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """As our commands do. Looking for garbage among the collected tests slows every one."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def shared_dir():
    """The folder of real logs and expected schedules, which we may not redistribute."""
    folder = Path(os.environ.get("XCE_LOGS", ROOT.parent / "shared"))
    if not (folder / "logs").is_dir():
        pytest.skip(f"no real logs in {folder}; set XCE_LOGS")
    return folder
