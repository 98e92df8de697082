import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """A socket's path must be short, so it is relative."""
    monkeypatch.chdir(tmp_path)
