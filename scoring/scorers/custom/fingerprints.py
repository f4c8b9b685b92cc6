"""Tells whether two custom scorers of one name measure the same thing."""

import ast
import json

from mlflow.genai.scorers import Scorer as MlflowScorer

from scoring.core.identity import digest


def fingerprint(scorer: MlflowScorer, code: str) -> str:
    """Hash a scorer's settings and code."""
    names = [name for name in type(scorer).model_fields if name not in MlflowScorer.model_fields]
    # MLflow's `make_judge` keeps these two out of its fields.
    options = {name: getattr(scorer, name, None) for name in (*names, "instructions", "model")}
    described = json.dumps(options, skipkeys=True, default=lambda value: type(value).__name__)
    return f"{digest((described, code)):016x}"[:10]


def code_behind(name: str, source: bytes) -> str:
    """Strip a file of its comments, its layout, and the functions and classes that `name` cannot reach."""
    statements = ast.parse(source).body
    unreached = {s: s.name for s in statements if isinstance(s, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}
    while True:
        kept = [statement for statement in statements if statement not in unreached]
        used = {name, *(node.id for statement in kept for node in ast.walk(statement) if isinstance(node, ast.Name))}
        if used.isdisjoint(unreached.values()):
            return "\n".join(map(ast.unparse, kept))
        unreached = {statement: defined for statement, defined in unreached.items() if defined not in used}
