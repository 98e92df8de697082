import os
import subprocess
import sys

import pexpect
import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from tests.repl.driving import QUEUE, opened, tell
from tests.running import live
from xce.repl.terminal import CommandCompleter

READY = "\x1b[?2004h"  # the line editor turns on bracketed paste once it has the keyboard


def test_a_user_at_a_terminal(tmp_path):
    path = tmp_path / "run.replay"
    path.write_bytes(live(QUEUE)[1])
    with spawned(path) as child:

        def press(keys, expected):
            child.expect_exact(READY)
            child.send(keys)
            child.expect_exact(expected)

        press("step\r", "round 1 (time 0)")
        press("\r", "round 2 (time 1)")
        press("nonsense\r", "unknown command")
        press("half a line\x03", "")
        press("info wor\t\r", "slots=1 used=1")
        press("\x1b[A\r", "slots=1 used=1")
        press("\r", "")  # which repeats no step now
        press("info round\r", "before round 3")
        press("\x04", "")
        child.expect(pexpect.EOF)
    assert child.exitstatus == 0


def test_ctrl_c_stops_a_run_and_not_the_debugger(tmp_path):
    # It says far more than a terminal can buffer, so it cannot end before the key is pressed.
    jobs = ", ".join(f"{{ id = {n}, runtime = 1 }}" for n in range(1, 200))
    path = tmp_path / "run.replay"
    path.write_bytes(live(f'hosts = [{{ name = "n1", slots = 1 }}]\njobs = [{jobs}]')[1])
    with spawned(path) as child:
        child.expect_exact(READY)
        child.send("trace on\r")
        child.expect_exact(READY)
        child.send("continue\r")
        child.expect_exact("round 1 (time 0): ")
        child.sendintr()
        child.expect(r"interrupted\s+before round")
        child.expect_exact(READY)
        child.send("quit\r")
        child.expect(pexpect.EOF)
    assert child.exitstatus == 0


def spawned(path):
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    words = ["-m", "xce.cli", "-i", "-s", str(path)]
    return pexpect.spawn(sys.executable, words, env=env, encoding="utf-8", timeout=120)


def test_a_pipe_needs_no_line_editor():
    code = "import sys, xce.repl.main; sys.exit('prompt_toolkit' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("s", ["step", "set"]),
        ("i q", ["queues"]),
        ("why ", ["1", "2"]),
        ("b job 2 d", ["dispatch"]),
        ("trace on f", ["full", "file"]),
        ("info worker ", ["n1"]),
        ("set units g", ["gb"]),
        ("nonsense ", []),
    ],
)
def test_completion(typed, offered):
    debugger = opened(QUEUE)
    tell(debugger, "step 2")
    found = CommandCompleter(debugger).get_completions(Document(typed), CompleteEvent())
    assert [completion.text for completion in found] == offered
