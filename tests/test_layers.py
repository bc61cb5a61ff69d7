import ast
from pathlib import Path

import geofair_db

# A module may import from its own part and from those on later lines.
LAYERS = [
    ["__main__", "cli", "study"],
    ["__init__"],
    ["database"],
    ["verbs"],
    ["report", "engines", "labelling"],
    ["countries"],
    ["reading"],
    ["store"],
    ["rerank", "recommenders"],
    ["files", "text"],
    ["errors", "limits", "version"],
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("geofair_db"):
            yield from node.module.split(".")[1:2] or [
                name.name if name.name in DEPTH else "__init__" for name in node.names
            ]


def test_imports_run_one_way():
    root = Path(geofair_db.__file__).parent
    upward = {
        (str(path.relative_to(root)), part)
        for path in root.rglob("*.py")
        for part in imported_parts(path)
        if DEPTH[part] < DEPTH[path.relative_to(root).parts[0].removesuffix(".py")]
    }
    assert upward == set()
