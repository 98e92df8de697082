import shutil
import subprocess
from functools import cache

import pytest

from tests.docs import ROOT


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Builds the C example with some flags, and with one piece of its text replaced."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler: cc is not on the PATH")

    @cache
    def build(*flags, old="", new=""):
        source = (ROOT / "examples/scheduler.c").read_text()
        assert old in source
        program = tmp_path_factory.mktemp("c") / "scheduler"
        command = ["cc", "-std=c11", "-Wall", "-Wextra", *flags, "-xc", "-", "-o", program]
        done = subprocess.run(
            command, input=source.replace(old, new, 1), capture_output=True, text=True
        )
        if any("sanitize" in flag for flag in flags) and (
            done.returncode or subprocess.run(program, input=b"", capture_output=True).returncode
        ):
            pytest.skip("the C compiler has no working sanitizers")
        assert (done.returncode, done.stderr) == (0, "")
        return str(program)

    return build
