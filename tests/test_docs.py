import re
import shutil
from importlib import import_module

import pytest

from tests.docs import PAGES, ROOT, blocks, run_examples

WITH_EXAMPLES = [page for page in PAGES if any(block.runs() for block in blocks(page))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_do_what_the_page_says(page, tmp_path):
    if "--target fluxion  # exit" in page.read_text() and not shutil.which("resource-query"):
        pytest.skip("Fluxion's resource-query is not on PATH")
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_public_names_exist():
    table = (ROOT / "docs/python.md").read_text().partition("## By module")[2]
    rows = re.findall(r"(?m)^\| `([\w.]+)` \| ([^|]+)", table)
    names = [(module, name) for module, cell in rows for name in re.findall(r"\w+", cell)]
    assert names
    assert [pair for pair in names if not hasattr(import_module(pair[0]), pair[1])] == []


def test_the_architecture_page_names_files_that_exist():
    named = re.findall(r"`([a-z_/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    packages = [ROOT / name for name in ("harness", "xce", "xce_entry")]
    files = [file for package in packages for file in package.rglob("*.py")]
    assert named
    assert [name for name in named if not any(file.match(name) for file in files)] == []
