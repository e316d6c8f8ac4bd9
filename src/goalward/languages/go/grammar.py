"""Go's syntax trees."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from goalward.languages.grammar import Grammar, body_of, field, insertion, line_of, parts, text
from goalward.languages.source import Edit, Exemption, Import, Visibility

if TYPE_CHECKING:
    from tree_sitter import Node

NOTHING = re.compile(r"""return(?:[\s,]+(?:nil|false|0|""|[\w.\[\]]+\{\}))*""")
# The standard library calls these methods on any value that has them.
CALLED_BY_LIBRARY = ("String", "Error", "Unwrap")


class GoGrammar(Grammar):
    loader = "tree_sitter_go:language"
    functions = frozenset(["function_declaration", "method_declaration"])
    imports = frozenset(["import_spec"])
    syntax_check = '"$(go env GOROOT)/bin/gofmt" <"$file" >/dev/null'
    rejection = r"(?m)^<standard input>:\d+"

    def imported(self, node: Node) -> list[Import]:
        return [Import(field(node, "path")[1:-1], line_of(node))]

    def name(self, function: Node) -> str:
        if receiver := _receiver(function):
            return f"{receiver}.{field(function, 'name')}"
        return field(function, "name")

    def visibility(self, function: Node) -> Visibility:
        name = field(function, "name")
        receiver = _receiver(function)
        if name in ("_", "main", "init") or text(function.prev_sibling).startswith(("//export", "//go:")):
            return "indirect"
        if not name[:1].isupper():
            return "private"
        if receiver and (name in CALLED_BY_LIBRARY or not receiver[0].isupper()):
            return "indirect"
        return "public"

    def exemption(self, function: Node) -> Exemption | None:
        if field(function, "name") == "GoString":
            return "for debugging"
        return None

    def statements(self, function: Node) -> list[Node]:
        return [statement for statements in parts(body_of(function)) for statement in parts(statements)]

    def does_nothing(self, function: Node) -> bool:
        return all(NOTHING.fullmatch(text(statement)) for statement in self.statements(function))

    def has_own_input(self, function: Node) -> bool:
        parameters = parts(function.child_by_field_name("parameters"))
        if _receiver(function):
            has_names = any(field(parameter, "name") not in ("", "_") for parameter in parameters)
            return has_names and self.visibility(function) == "public"
        return bool(parameters)

    def blank(self, function: Node) -> Edit:
        """Results get the name `_`, so that a bare `return` gives their zeros. The old body keeps its imports used."""
        start = body_of(function).start_byte + 1
        code = " if true { return }; "
        result = function.child_by_field_name("result")
        if result is None or any(field(each, "name") for each in parts(result) if result.type == "parameter_list"):
            return insertion(start, code)
        types = [result]
        if result.type == "parameter_list":
            types = parts(result)
        named = ", ".join(f"_ {text(each)}" for each in types)
        lines = "\n" * (text(result).count("\n") - named.count("\n"))
        return Edit(result.start_byte, start, f"({lines}{named}) {{{code}")

    def trap(self, function: Node) -> Edit:
        return insertion(body_of(function).start_byte + 1, ' if true { panic("goalward: reached") }; ')


def _receiver(function: Node) -> str:
    """The name of a method's type."""
    for parameter in parts(function.child_by_field_name("receiver")):
        return field(parameter, "type").lstrip("*( ").partition("[")[0]
    return ""
