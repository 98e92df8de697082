import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_dir():
    """The folder of real logs and expected schedules, which we may not redistribute."""
    folder = Path(os.environ.get("XCE_LOGS", ROOT.parent / "shared"))
    if not (folder / "logs").is_dir():
        pytest.skip(f"no real logs in {folder}; set XCE_LOGS")
    return folder
