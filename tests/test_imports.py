from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("seqstudio", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # The sorter raises an error that names the circle.
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
