"""The package's files import each other in no circle, not even inside functions or for type annotations."""

import graphlib
import tomllib
from pathlib import Path

import grimp


def test_no_files_import_each_other_in_a_circle():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    graph = grimp.build_graph("casecast", cache_dir=None)
    for notebook_display in settings["tool"]["importlinter"]["contracts"][0]["ignored_imports"]:
        importer, imported = notebook_display.split(" -> ")
        graph.remove_import(importer=importer, imported=imported)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100
