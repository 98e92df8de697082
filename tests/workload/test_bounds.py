"""Input past a stated limit is refused in one message, under a cap on memory and time."""

import resource
import subprocess
import sys

import pytest

JOB = "[[jobs]]\nid = 1\n"
SACCT = "JobID|Submit|Start|End|NCPUS|NodeList\n"
CASES = {
    "request.toml": (f'{JOB}resreq = "{"a+" * 50_001}"', "at most 100,000 characters"),
    "operators.toml": (f'{JOB}resreq = "{"a+b-" * 40}c"', "more than 64 operators deep"),
    "lists.toml": ("a = " + "[" * 100_000, "nested too deeply"),
    "keys.toml": ("a." * 100_000 + "a = 1", "nested too deeply"),
    "digits.toml": ("format = " + "9" * 100_000, "too many digits"),
    "time.toml": (f"{JOB}runtime = {10**17 + 1}", "runtime: expected at most"),
    "array.toml": (f'{JOB}array = "1-{10**17}"', "at most 1,000,000 elements"),
    "hosts.toml": ('[[hosts]]\nname = "r[1-9999]n[1-9999]"', "more than 1,000,000 hosts"),
    "names.toml": (f'[[hosts]]\nname = "{"n" * 900}[1-999999]"', "over 100,000,000 characters"),
    "line.swf": ("1 " * 3_000_000, "longer than 4,194,304 characters"),
    "header.swf": (f"; MaxProcs: {10**12}\n" + "1 " * 18, "at most 1,000,000 hosts"),
    "columns.psv": ("JobID" + "|a" * 1000, "at most 1,000 columns"),
    "nodes.psv": (f"{SACCT}1|1|1|2|1|n[1-{10**12}]", "line 2: NodeList: "),
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize("name", CASES)
def test_too_much_is_refused(tmp_path, name):
    text, message = CASES[name]
    (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "harness", "import", name, "-o", "out.toml"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith(f"xce: {name}: ")
    assert message in done.stderr
    assert len(done.stderr) < 300
