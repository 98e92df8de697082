"""The transcript in docs/debugger.md is what the debugger says."""

import re

from tests.docs import ROOT, blocks
from tests.repl.driving import opened, tell
from xce.repl.commands import COMMANDS, TOPICS
from xce.repl.terminal import PROMPT

PAGE = "docs/debugger.md"


def test_the_transcript():
    (site,) = (block.text for block in blocks(PAGE) if block.title == "site.toml")
    (transcript,) = (block.text for block in blocks(PAGE) if block.text.startswith(PROMPT))
    debugger = opened(site.removeprefix("format = 1"))
    said = []
    for command in re.findall(f"(?m)^{re.escape(PROMPT)}(.*)", transcript):
        said += PROMPT + command, *tell(debugger, command)
    assert said == transcript.splitlines()


def test_every_command_is_in_the_manual():
    text = (ROOT / PAGE).read_text()
    for name in *COMMANDS, *(f"info {topic.removesuffix('s')}" for topic in TOPICS):
        assert f"`{name}" in text
