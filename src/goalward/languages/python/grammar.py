"""Python's syntax trees."""

from __future__ import annotations

import re
import warnings
from typing import TYPE_CHECKING

from goalward.languages.grammar import (
    Grammar,
    agreed,
    ancestors,
    body_of,
    descendants,
    field,
    has_token,
    insertion,
    line_of,
    parts,
    text,
)
from goalward.languages.source import Edit, Exemption, Import, Visibility

if TYPE_CHECKING:
    from tree_sitter import Node

SCOPES = frozenset(["function_definition", "lambda", "class_definition"])
ZEROS = {
    '""': "str string concatenated_string .join .format .strip .lower .upper .getvalue .dumps",
    'b""': "bytes",
    "0": "int integer len sum",
    "0.0": "float",
    "False": "bool true false comparison_operator not_operator any all isinstance",
    "[]": "list List list_comprehension sorted Sequence Collection Iterable .split .splitlines",
    "{}": "dict Dict dictionary dictionary_comprehension Mapping",
    "set()": "set Set set_comprehension",
    "iter(())": "Iterator generator_expression",
}
# By the name of a type, of a built-in function, of a method, or of a node.
ZERO_OF = {kind: zero for zero, kinds in ZEROS.items() for kind in kinds.split()}
NOTHING = re.compile(r"""pass|\.\.\.|return\s*(?:None|False|0|0\.0|b?""|b?''|\[\]|\{\}|\(\)|set\(\))?""")
# Decorators that leave a function to be called by its name. Any other may hand it to a framework.
PLAIN_DECORATOR = re.compile(r"@(?:\w+\.)?(?:\w*property|staticmethod|classmethod|\w*cache|\w*contextmanager)\b")
FOR_DEBUGGING = re.compile(r"__(?:repr|rich_repr|dir|sizeof|del)__|_repr_\w+_")


class PythonGrammar(Grammar):
    loader = "tree_sitter_python:language"
    private_modules = "_[^_]*.py"
    functions = frozenset(["function_definition"])
    imports = frozenset(["import_statement", "import_from_statement"])
    literals = frozenset(["string_content", "format_specifier"])
    syntax_check = """python3 -I -c 'import sys; compile(sys.stdin.buffer.read(), "file", "exec")' <"$file" """
    rejection = r"(?m)^(?:Syntax|Indentation|Tab)Error"

    def error_line(self, root: Node, data: bytes) -> int | None:
        """Our own Python is asked, since tree-sitter lets much pass, such as bad indentation."""
        if error := _own_pythons_error(data):
            return error.lineno or 1
        return None

    def may_be_beyond_tool(self, root: Node, data: bytes) -> bool:
        return not root.has_error and not isinstance(_own_pythons_error(data), IndentationError)

    def imported(self, node: Node) -> list[Import]:
        if node.type == "import_from_statement":
            names = [field(node, "module_name")]
        else:
            names = [field(each, "name") or text(each) for each in node.children_by_field_name("name")]
        is_optional = any(map(_guards_imports, ancestors(node)))
        return [Import(name, line_of(node), is_optional) for name in names]

    def scope(self, node: Node) -> str:
        if node.type == "class_definition":
            return field(node, "name")
        return ""

    def visibility(self, function: Node) -> Visibility:
        name = field(function, "name")
        if name == "main" or (name.startswith("_") and name.endswith("_")):
            return "indirect"
        if not name.startswith("_"):
            if any(self.scope(around).startswith("_") for around in ancestors(function)):
                return "indirect"
            return "public"
        is_registered = not all(PLAIN_DECORATOR.match(decorator) for decorator in _decorators(function))
        if is_registered or _bases(function):
            return "indirect"
        return "private"

    def exemption(self, function: Node) -> Exemption | None:
        name = field(function, "name")
        if FOR_DEBUGGING.fullmatch(name):
            return "for debugging"
        if self._is_abstract(function):
            return "abstract"
        return None

    def _is_abstract(self, function: Node) -> bool:
        if any(re.match(r"@(?:\w+\.)?(?:abstract|overload)", decorator) for decorator in _decorators(function)):
            return True
        if re.search(r"\bProtocol\b", _bases(function)):
            return True
        if any("TYPE_CHECKING" in field(around, "condition") for around in ancestors(function)):
            return True
        kinds = [statement.type for statement in self.statements(function)]
        return kinds == ["raise_statement"] and _class_of(function) is not None

    def statements(self, function: Node) -> list[Node]:
        statements = parts(body_of(function))
        if statements and _is_docstring(statements[0]):
            return statements[1:]
        return statements

    def does_nothing(self, function: Node) -> bool:
        return all(NOTHING.fullmatch(text(statement)) for statement in self.statements(function))

    def has_own_input(self, function: Node) -> bool:
        return _takes_arguments(function) and not _bases(function)

    def blank(self, function: Node) -> Edit:
        nodes = list(descendants(self.statements(function), SCOPES))
        if not any(node.type == "yield" for node in nodes):
            return self._start_with(function, [f"return {_zero(function, nodes)}"])
        is_context = any(re.search("contextmanager|fixture", decorator) for decorator in _decorators(function))
        if is_context:
            return self._start_with(function, ["yield", "return"])
        return self._start_with(function, ["return"])

    def trap(self, function: Node) -> Edit:
        return self._start_with(function, ['raise RuntimeError("goalward: reached")'])

    def _start_with(self, function: Node, code: list[str]) -> Edit:
        """The docstring stays, since it may hold tests. So does the old body, or a linter would find unused imports."""
        statements = self.statements(function)
        first = (statements or parts(body_of(function)) or [body_of(function)])[0]
        before = (function.text or b"")[: first.start_byte - function.start_byte].rpartition(b"\n")[2]
        separator = "; "
        if before.isspace():
            separator = f"\n{before.decode()}"
        if not statements:
            return insertion(first.end_byte, separator + separator.join(code))
        return insertion(first.start_byte, separator.join(code) + separator)


def _own_pythons_error(data: bytes) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "file", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except ValueError as error:  # a null byte
        return SyntaxError(error)
    except (RecursionError, MemoryError):
        pass
    return None


def _zero(function: Node, nodes: list[Node]) -> str:
    """The zero of the declared type. Without one, that of the returned values, if they show one type."""
    if declared := field(function, "return_type").strip("'\""):
        if re.search(r"\|\s*None$", declared):
            return "None"
        return ZERO_OF.get(declared.partition("[")[0].rpartition(".")[2], "None")
    returned = [value for node in nodes if node.type == "return_statement" for value in parts(node)]
    names = {text(value) for value in returned}
    assignments = [node for node in nodes if node.type == "assignment" and field(node, "left") in names]
    assigned = [parts(assignment)[-1] for assignment in assignments]
    return agreed([ZERO_OF.get(_kind(value)) for value in [*returned, *assigned]], "None")


def _kind(value: Node) -> str:
    """A key of `ZERO_OF`, if the expression shows its type."""
    if re.match(r"""(?i)r?br?['"]""", text(value)):
        return "bytes"
    called = value.child_by_field_name("function")
    if called is None:
        return value.type
    if called.type == "attribute":
        return f".{field(called, 'attribute')}"
    return text(called)


def _is_docstring(statement: Node) -> bool:
    kinds = [part.type for part in parts(statement)]
    return statement.type == "expression_statement" and kinds in (["string"], ["concatenated_string"])


def _guards_imports(node: Node) -> bool:
    """Whether the imports in this statement are not always needed."""
    if node.type == "try_statement":
        return has_token(node, "except_clause")
    if node.type == "with_statement":
        return "suppress(" in text(node).partition("\n")[0]
    return node.type == "if_statement" and "TYPE_CHECKING" in field(node, "condition")


def _decorators(function: Node) -> list[str]:
    return [text(node) for node in parts(function.parent) if node.type == "decorator"]


def _class_of(function: Node) -> Node | None:
    return next((around for around in ancestors(function) if around.type == "class_definition"), None)


def _bases(function: Node) -> str:
    """The base classes of a method's class, as they are written."""
    owner = _class_of(function)
    if owner is None:
        return ""
    return field(owner, "superclasses").strip("()")


def _takes_arguments(function: Node) -> bool:
    parameters = parts(function.child_by_field_name("parameters"))
    return any(text(parameter) not in ("self", "cls") for parameter in parameters)
