from pathlib import Path

import pytest

from tests.report.pages import SITE


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Work in an empty folder that has site.toml."""
    monkeypatch.chdir(tmp_path)
    Path("site.toml").write_text(SITE)
