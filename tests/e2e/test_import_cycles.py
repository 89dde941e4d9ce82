"""The package's files import each other in one direction only."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_in_a_cycle():
    """Unlike the `lint-imports` contracts, this counts imports under TYPE_CHECKING. Both count those in functions."""
    graph = grimp.build_graph("studio", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "studio.app.studio" in imports["studio"]  # which is under TYPE_CHECKING
    TopologicalSorter(imports).prepare()  # its CycleError lists the modules
