"""The syntax trees of JavaScript and TypeScript, with JSX."""

from __future__ import annotations

import re
from functools import lru_cache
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

DECLARATIONS = frozenset(["function_declaration", "generator_function_declaration", "method_definition"])
FUNCTIONS = DECLARATIONS | {"function_expression", "generator_function", "arrow_function"}
CLASSES = frozenset(["class", "class_declaration", "abstract_class_declaration"])
# Nodes that give a name to a value, and the role of the child that holds the name.
BINDINGS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
}
WRAPPERS = frozenset(["parenthesized_expression", "as_expression", "satisfies_expression"])
ZEROS = {
    '""': "string template_string .join .replace .trim .toUpperCase .toLowerCase .toFixed .stringify",
    "0": "number",
    "false": "boolean true false",
    "[]": "array array_type Array ReadonlyArray .map .filter .split .sort",
    "{}": "object Record",
    "new Map()": "Map",
    "new Set()": "Set",
    "null": "jsx_element jsx_self_closing_element",
}
# By the name of a type, of a method or of a node.
ZERO_OF = {kind: zero for zero, kinds in ZEROS.items() for kind in kinds.split()}
NOTHING = re.compile(r"""(?:return\s*)?\(?(?:undefined|null|false|0|""|''|\[\]|\{\})?\)?;?""")
EXPORTS = re.compile(r"(?:module\.)?exports\b")
# It compiles the text as a script and as a module, and runs neither.
ASKS_NODE = """
const vm = require("vm"), text = require("fs").readFileSync(0, "utf8").replace(/^\\uFEFF?#!/, "//");
try { vm.compileFunction(text) } catch { new vm.SourceTextModule(text) }
"""
ASKS_TYPESCRIPT = """
const ts = require("typescript"), name = process.argv[1];
const [error] = ts.createSourceFile(name, require("fs").readFileSync(name, "utf8"), 99).parseDiagnostics;
if (error) throw new SyntaxError(ts.flattenDiagnosticMessageText(error.messageText, " "));
"""
# A file that does not parse and has JSX, a decorator or a type may be meant for a compiler that knows more than Node.
FOR_A_COMPILER = re.compile(rb"</\w*>|/>|(?m:^\s*@\w)|\b(?:import|export) type\b")


class JavaScriptGrammar(Grammar):
    loader = "tree_sitter_javascript:language"
    functions = FUNCTIONS
    imports = frozenset(["import_statement", "import_require_clause", "export_statement", "call_expression"])
    syntax_check = f"""node --experimental-vm-modules --no-warnings -e '{ASKS_NODE}' <"$file" """
    rejection = r"(?m)^SyntaxError"
    # Casts that keep a type checker from minding the inserted code.
    as_never = ""
    as_unknown = ""

    def error_line(self, root: Node, data: bytes) -> int | None:
        if b"@flow" in data:  # another language, in files of the same name
            return None
        return super().error_line(root, data)

    def may_be_beyond_tool(self, root: Node, data: bytes) -> bool:
        return FOR_A_COMPILER.search(data) is not None

    def imported(self, node: Node) -> list[Import]:
        source = node.child_by_field_name("source")
        if field(node, "function") in ("require", "import"):
            source = next(iter(parts(node.child_by_field_name("arguments"))), None)
        if source is None or source.type != "string":
            return []
        is_optional = has_token(node, "type") or any(around.type == "try_statement" for around in ancestors(node))
        return [Import(text(source)[1:-1], line_of(node), is_optional)]

    def uses_no_name(self, node: Node) -> bool:
        """A private function may be exported for its tests' sake."""
        if node.type == "assignment_expression" and EXPORTS.match(text(node)):
            return not any(part.type in FUNCTIONS | {"call_expression"} for part in descendants([node]))
        return node.type in ("comment", "export_clause")

    def name(self, function: Node) -> str | None:
        """A callback is named after its call, as in `app.get("/")`, unless it wraps a module."""
        if function.type in DECLARATIONS:
            return field(function, "name").strip("'\"")
        if name := _bound_name(function):
            return name
        holder = _holder(function)
        if holder.type != "arguments" or holder.parent is None or _declares_functions(function):
            return None
        called = re.findall(r"[\w$]+", field(holder.parent, "function"))[-1:]
        labels = [text(argument) for argument in parts(holder)[:1] if argument.type == "string"]
        return f"{''.join(called)}({''.join(labels)})"

    def definition(self, function: Node) -> Node:
        return _member(function)

    def scope(self, node: Node) -> str:
        if node.type in CLASSES or node.type == "internal_module":
            return field(node, "name") or _bound_name(node)
        if node.type == "object" and not EXPORTS.fullmatch(field(_holder(node), "left")):
            return _bound_name(node)
        return ""

    def visibility(self, function: Node) -> Visibility:
        name = self.name(function) or ""
        if re.search(r"(?:[)\]]|\b(?:constructor|toString|main))$", name) or has_token(_member(function), "decorator"):
            return "indirect"
        if marked := _marked_visibility(function, name):
            return marked
        *inner, root = [function, *ancestors(function)]
        if any(around.type in FUNCTIONS or around.type == "arguments" for around in inner[1:]):
            return "indirect"
        outermost = next(filter(None, map(self.scope, reversed(inner))), name)
        if _is_exported(inner[-1], outermost, root):
            return "public"
        is_in_module = re.search(r"\b(?:import|exports?|require)\b", text(root))
        if is_in_module and _is_variable(function):
            return "private"
        return "indirect"

    def exemption(self, function: Node) -> Exemption | None:
        name = self.name(function) or ""
        if re.search(r"\[.*(?:inspect|toStringTag)", name):
            return "for debugging"
        if any("import.meta.vitest" in field(around, "condition") for around in ancestors(function)):
            return "test"
        kinds = [statement.type for statement in self.statements(function)]
        if function.type == "method_definition" and kinds == ["throw_statement"]:
            return "abstract"
        return None

    def statements(self, function: Node) -> list[Node]:
        body = body_of(function)
        if body.type != "statement_block":
            return [body]
        return parts(body)

    def does_nothing(self, function: Node) -> bool:
        return all(_calls_super(each) or NOTHING.fullmatch(text(each)) for each in self.statements(function))

    def has_own_input(self, function: Node) -> bool:
        if self.visibility(function) == "indirect" or _holder(function).type == "pair":
            return False
        return _takes_arguments(function) and not _is_in_subclass(function)

    def blank(self, function: Node) -> Edit:
        if field(function, "name") == "constructor" or has_token(function, "set"):
            return self._start_with(function, "return;")
        zero = "undefined"
        if not has_token(function, "*"):
            zero = self._zero(function)
        if field(function, "return_type").lstrip(": ").startswith("Promise<") and not has_token(function, "async"):
            zero = f"Promise.resolve({zero})"
        return self._start_with(function, f"return {zero}{self.as_never};")

    def trap(self, function: Node) -> Edit:
        return self._start_with(function, 'throw new Error("goalward: reached");')

    def _start_with(self, function: Node, statement: str) -> Edit:
        """The old body stays, behind a condition that a compiler cannot fold, so that nothing becomes unused."""
        code = f" if (Date{self.as_unknown}) {{ {statement} }} "
        body = body_of(function)
        if body.type != "statement_block":
            return Edit(body.start_byte, body.end_byte, f"{{{code}return {text(body)}; }}")
        for each in filter(_calls_super, parts(body)):
            return insertion(each.end_byte, f";{code}")
        return insertion(body.start_byte + 1, code)

    def _zero(self, function: Node) -> str:
        """The zero of the declared type. Without one, that of the returned values, if they show one type."""
        for declared in parts(function.child_by_field_name("return_type")):
            if field(declared, "name") == "Promise":
                declared = parts(declared.child_by_field_name("type_arguments"))[0]
            return ZERO_OF.get(field(declared, "name") or text(declared)) or ZERO_OF.get(declared.type, "undefined")
        body = body_of(function)
        nodes = list(descendants([body], FUNCTIONS))
        returned = [body, *(value for node in nodes if node.type == "return_statement" for value in parts(node))]
        names = {text(value) for value in returned}
        variables = [node for node in nodes if node.type == "variable_declarator" and field(node, "name") in names]
        assigned = [parts(variable)[-1] for variable in variables]
        return agreed([ZERO_OF.get(_kind(_unwrapped(value))) for value in [*returned, *assigned]], "undefined")


class TypeScriptGrammar(JavaScriptGrammar):
    loader = "tree_sitter_typescript:language_typescript"
    syntax_check = f"""cd "$(dirname "$file")" && node -e '{ASKS_TYPESCRIPT}' "./$(basename "$file")" """
    as_never = " as never"
    as_unknown = " as unknown"

    def may_be_beyond_tool(self, root: Node, data: bytes) -> bool:
        return False


class TsxGrammar(TypeScriptGrammar):
    loader = "tree_sitter_typescript:language_tsx"


def _holder(node: Node) -> Node:
    """The node that this value is a part of, past any brackets and casts."""
    return next((around for around in ancestors(node) if around.type not in WRAPPERS), node)


def _unwrapped(value: Node) -> Node:
    while value.type in WRAPPERS and parts(value):
        value = parts(value)[0]
    return value


def _member(function: Node) -> Node:
    """The node that carries a method's modifiers."""
    if function.type in DECLARATIONS:
        return function
    return _holder(function)


def _is_variable(function: Node) -> bool:
    """Whether it is no member of a class or an object."""
    return function.type.endswith("_declaration") or _holder(function).type == "variable_declarator"


def _marked_visibility(function: Node, name: str) -> Visibility | None:
    """What a modifier or the start of its name says. A base class may call a method such as `_read`."""
    modifiers = [text(child) for child in _member(function).children if child.type == "accessibility_modifier"]
    if name.startswith("#") or "private" in modifiers:
        return "private"
    if "protected" in modifiers or "._" in name:
        return "indirect"
    if not name.startswith("_"):
        return None
    if _is_in_subclass(function) or any(around.type == "arguments" for around in ancestors(function)):
        return "indirect"
    return "private"


def _is_in_subclass(function: Node) -> bool:
    return any(has_token(around, "class_heritage") for around in ancestors(function))


def _kind(value: Node) -> str:
    """A key of `ZERO_OF`, if the expression shows its type."""
    called = value.child_by_field_name("function")
    if called is not None:
        return f".{field(called, 'property')}"
    return field(value, "constructor") or value.type


def _bound_name(value: Node) -> str:
    """The name that a function, class or object is assigned to: `Cart.total` for `Cart.prototype.total = ...`."""
    holder = _holder(value)
    if holder.type == "export_statement":
        return field(value, "name") or "default"
    if holder.type not in BINDINGS:
        return ""
    name = field(holder, BINDINGS[holder.type]).strip("'\"")
    if EXPORTS.fullmatch(name):
        return field(value, "name") or "default"
    return re.sub(r"^(?:module\.)?exports\.|\.prototype\b", "", name)


def _declares_functions(function: Node) -> bool:
    return any(statement.type in DECLARATIONS | CLASSES for statement in parts(body_of(function)))


def _is_exported(statement: Node, name: str, root: Node) -> bool:
    """Whether the file's top-level statement is an export, or an export elsewhere names what it declares."""
    if statement.type == "export_statement" or EXPORTS.match(text(statement)):
        return True
    return name.partition(".")[0] in _exported_names(root)


@lru_cache(maxsize=1)
def _exported_names(root: Node) -> set[str]:
    exports = []
    for statement in parts(root):
        is_list = statement.type == "export_statement" and not field(statement, "declaration")
        if is_list or EXPORTS.match(text(statement)):
            exports.append(statement)
    nodes = descendants(exports, FUNCTIONS | CLASSES)
    return {text(node) for node in nodes if node.type in ("identifier", "shorthand_property_identifier")}


def _takes_arguments(function: Node) -> bool:
    return bool(field(function, "parameter") or parts(function.child_by_field_name("parameters")))


def _calls_super(statement: Node) -> bool:
    return any(field(part, "function") == "super" for part in parts(statement))
