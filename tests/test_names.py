"""One name for each idea, and a word on what each public function does."""

import ast
from collections import defaultdict

from tests.support.documents import ROOT

MODULES = {
    str(path.relative_to(ROOT)): ast.parse(path.read_text("utf-8"))
    for package in ("scoring", "dashboard", "scoredeck")
    for path in (ROOT / package).rglob("*.py")
}


def public(tree, kinds):
    return [node for node in tree.body if isinstance(node, kinds) and not node.name.startswith("_")]


def test_no_two_public_classes_have_one_name():
    places = defaultdict(list)
    for path, tree in MODULES.items():
        for node in public(tree, ast.ClassDef):
            places[node.name].append(path)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_every_public_function_has_a_docstring():
    functions = ast.FunctionDef, ast.AsyncFunctionDef
    bare = [
        f"{path}: {f.name}"
        for path, tree in MODULES.items()
        for f in public(tree, functions)
        if not ast.get_docstring(f)
    ]
    assert bare == []
