"""What `lint-imports` cannot tell."""

import tomllib

import grimp

from tests.docs import ROOT


def test_the_imports_that_are_excused_as_annotations_do_not_happen_at_run_time():
    linter = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    excused = [
        line.split(" -> ")
        for contract in linter["contracts"]
        if contract.get("containers") == ["xce.core"]
        for line in contract["ignore_imports"]
    ]
    graph = grimp.build_graph("xce", exclude_type_checking_imports=True, cache_dir=None)
    assert excused
    assert [
        (importer, imported)
        for importer, imported in excused
        if graph.direct_import_exists(importer=importer, imported=imported)
    ] == []
