import ast
from pathlib import Path

import geofair_db

# A module may import from its own part and from those on later lines.
LAYERS = [
    ["__main__", "cli", "study", "engines"],
    ["__init__"],
    ["onecall"],
    ["database"],
    ["verbs"],
    ["report", "warehouse"],
    ["reranking"],
    ["metrics"],
    ["policies"],
    ["ingest", "recommenders"],
    ["store"],
    ["solver"],
    ["rank_weights"],
    ["options", "results", "result_frame"],
    ["console", "files", "forks", "progress", "text"],
    ["errors", "limits", "unlabelled", "version"],
    ["option_help"],
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def part(module):
    return max((part for part in DEPTH if module.startswith(part)), key=len, default="__init__")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("geofair_db"):
            yield from (f"{node.module}.{name.name}".removeprefix("geofair_db.") for name in node.names)


def test_imports_run_one_way():
    root = Path(geofair_db.__file__).parent
    modules = {".".join(path.relative_to(root).parts): path for path in root.rglob("*.py")}
    pairs = {(part(module), part(imported)) for module, path in modules.items() for imported in imports(path)}
    assert len(pairs) > 40
    assert [pair for pair in pairs if DEPTH[pair[1]] < DEPTH[pair[0]]] == []
    assert [(a, b) for a, b in pairs if a < b and (b, a) in pairs] == []
