"""The properties as a pytest suite: `pytest -n auto --pyargs harness.suite`."""
