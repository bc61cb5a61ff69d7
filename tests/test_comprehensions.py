"""Python 3.12.1 and 3.12.3 miscompile one use of comprehensions (CPython's gh-118513).

If one comprehension binds a name, and another in the same function reads a global of that name, the second
raises UnboundLocalError. Ubuntu 24.04 ships 3.12.3, so this looks for the pattern on any version of Python.
"""

import ast
from pathlib import Path

import geofair_db

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def names(node, context):
    return {
        each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context)
    }


def assigned(nodes):
    """Return the names that these nodes assign to or take as parameters."""
    found = set()
    for node in nodes:
        if isinstance(node, ast.arg):
            found.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.add(node.id)
    return found


def outermost_comprehensions(node):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, COMPREHENSIONS):
            yield child
        else:
            yield from outermost_comprehensions(child)


def clashes(source):
    """Yield each function and name where a comprehension binds a global's name that another one reads."""
    module = ast.parse(source)
    for function in ast.walk(module):
        if not isinstance(function, ast.FunctionDef):
            continue
        bound, read, inside = set(), set(), set()
        for comprehension in outermost_comprehensions(function):
            bound |= names(comprehension, ast.Store)
            read |= names(comprehension, ast.Load) - assigned(ast.walk(comprehension))
            inside |= set(ast.walk(comprehension))
        local = assigned(set(ast.walk(function)) - inside)
        for name in sorted(bound & read - local):
            yield function.name, name


def test_the_pattern_is_found():
    source = """
def countries(rows):
    steps = {shade: 1 for shade in "ab"}
    return [shade(row) for row in rows]

def harmless(rows, shade):
    return [shade for shade in "ab"], [shade(row) for row in rows]
"""
    assert list(clashes(source)) == [("countries", "shade")]


def test_no_comprehension_hides_a_global_that_another_reads():
    paths = Path(geofair_db.__file__).parent.rglob("*.py")
    found = [(path.name, *clash) for path in paths for clash in clashes(path.read_text(encoding="utf-8"))]
    assert found == []
