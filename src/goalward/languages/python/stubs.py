"""Where raising NotImplementedError is a design, and no placeholder: in an abstract method, or for one case."""

import ast
import re
import warnings
from collections.abc import Container, Iterable

Function = ast.FunctionDef | ast.AsyncFunctionDef
INTERFACE = r"\bABC|Protocol|^_?(?:Base|Abstract)|^\w*(?:Base|Mixin|Interface)\b"
LEFT_TO_OTHERS = "(?i)abstract|overload|dispatch|subclass|overrid"


def abstract_lines(text: str, related: Iterable[str]) -> set[int]:
    """Those lines of the text. `related` are texts that may hold subclasses of its classes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    bases: set[str] = set()
    for other in related:
        bases.update(re.findall(r"\w+", " ".join(re.findall(r"class \w+\(([^()\n]*)\)", other))))
    lines: set[int] = set()
    for node in ast.walk(module):
        for part in _abstract_parts(node, bases):
            lines.update(range(part.lineno, (part.end_lineno or 0) + 1))
    return lines


def _abstract_parts(node: ast.AST, bases: Container[str]) -> list[ast.stmt]:
    if isinstance(node, ast.If | ast.Match | ast.Try):
        return [node]
    if isinstance(node, ast.ClassDef) and (node.name in bases or _is_interface(node)):
        return [node]
    if not isinstance(node, Function):
        return []
    said = " ".join([*map(ast.unparse, node.decorator_list), ast.get_docstring(node) or ""])
    if re.search(LEFT_TO_OTHERS, said):
        return [node]
    if _only_raises(node):
        return []
    return [statement for statement in node.body if isinstance(statement, ast.Raise)]


def _is_interface(node: ast.ClassDef) -> bool:
    header = " ".join([node.name, *map(ast.unparse, [*node.bases, *node.keywords])])
    if re.search(INTERFACE, header):
        return True
    methods = [each for each in node.body if isinstance(each, Function) and not each.name.startswith("__")]
    return not node.bases and len(methods) > 1 and all(map(_only_raises, methods))


def _only_raises(function: Function) -> bool:
    *first, last = function.body
    return isinstance(last, ast.Raise) and all(isinstance(statement, ast.Expr) for statement in first)
