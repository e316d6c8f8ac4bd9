"""Rust's syntax trees."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from goalward.languages.grammar import Grammar, ancestors, body_of, field, insertion, line_of, parts, text
from goalward.languages.rust.inline_tests import TEST_ATTRIBUTE
from goalward.languages.source import Edit, Exemption, Import, Visibility

if TYPE_CHECKING:
    from tree_sitter import Node

NOTHING = re.compile(
    r"""(?:return )?(?:Ok\()?(?:\(\)|None|false|0|0\.0|""|vec!\[\]|(?:Vec|String|\w+Map|\w+Set)::new\(\)"""
    r"|Default::default\(\))\)?;?"
)
# Attributes that leave a function to be called by its name. Any other may hand it to a framework or a linker.
PLAIN_ATTRIBUTE = re.compile(r"#\[(?:inline|cold|must_use|allow|expect|doc|cfg|track_caller|deprecated)\b")


class RustGrammar(Grammar):
    loader = "tree_sitter_rust:language"
    functions = frozenset(["function_item"])
    imports = frozenset(["use_declaration", "extern_crate_declaration"])
    syntax_check = " || ".join(f'rustfmt --edition {year} <"$file" >/dev/null' for year in (2021, 2024, 2015))
    rejection = r"<stdin>:\d+"

    def imported(self, node: Node) -> list[Import]:
        path = field(node, "argument") or field(node, "name")
        return [Import(crate, line_of(node)) for crate in re.findall(r"^(?:::)?(\w+)", path)]

    def uses_no_name(self, node: Node) -> bool:
        return super().uses_no_name(node) or _is_for_tests(node)

    def scope(self, node: Node) -> str:
        if node.type in ("mod_item", "trait_item"):
            return field(node, "name")
        if node.type != "impl_item":
            return ""
        owner = field(node, "type").partition("<")[0]
        if trait := field(node, "trait"):
            return f"<{owner} as {trait}>"
        return owner

    def visibility(self, function: Node) -> Visibility:
        if _is_pub(function) and not _is_of_private_type(function):
            return "public"
        is_registered = not all(PLAIN_ATTRIBUTE.match(attribute) for attribute in _attributes(function))
        if is_registered or _trait(function) or field(function, "name") == "main":
            return "indirect"
        return "private"

    def exemption(self, function: Node) -> Exemption | None:
        if any(map(_is_for_tests, [function, *ancestors(function)])):
            return "test"
        if _trait(function).endswith("Debug"):
            return "for debugging"
        if _trait(function).endswith("Default"):
            return "empty"  # it is the zero value
        return None

    def statements(self, function: Node) -> list[Node]:
        return [part for part in parts(body_of(function)) if part.type != "inner_attribute_item"]

    def does_nothing(self, function: Node) -> bool:
        return all(NOTHING.fullmatch(text(statement)) for statement in self.statements(function))

    def has_own_input(self, function: Node) -> bool:
        parameters = parts(function.child_by_field_name("parameters"))
        return any(parameter.type == "parameter" for parameter in parameters) and not _trait(function)

    def blank(self, function: Node) -> Edit:
        return self._start_with(function, f"return {_zero(function.child_by_field_name('return_type'))};")

    def trap(self, function: Node) -> Edit:
        return self._start_with(function, 'panic!("goalward: reached");')

    def _start_with(self, function: Node, statement: str) -> Edit:
        """The old body stays, so that nothing becomes unused or unreachable where warnings are errors."""
        statements = self.statements(function)
        offset = body_of(function).end_byte - 1
        if statements:
            offset = statements[0].start_byte
        return insertion(offset, f"if true {{ {statement} }} ")


def _zero(returned: Node | None) -> str:
    """Literals where there are any, since a `const fn` cannot call `default`."""
    if returned is None or returned.type == "unit_type":
        return "()"
    name = text(returned).partition("<")[0].rpartition("::")[2]
    if name.endswith("Result"):
        arguments = parts(returned.child_by_field_name("type_arguments"))
        types = [argument for argument in arguments if argument.type != "lifetime"]
        if not types:
            return "Ok(Default::default())"
        return f"Ok({_zero(types[0])})"
    if re.fullmatch(r"[iu](?:\d+|size)", name):
        return "0"
    if re.fullmatch(r"&(?:'\w+ )?str", name):
        return '""'
    return {"Option": "None", "bool": "false", "f32": "0.0", "f64": "0.0"}.get(name, "Default::default()")


def _is_pub(item: Node) -> bool:
    return any(part.type == "visibility_modifier" and text(part) == "pub" for part in parts(item))


def _is_of_private_type(function: Node) -> bool:
    """Whether it is a method of a type that is declared beside it without `pub`."""
    for block in ancestors(function):
        if block.type == "impl_item":
            name = field(block, "type").partition("<")[0]
            types = [item for item in parts(block.parent) if item.type in ("struct_item", "enum_item")]
            return any(field(item, "name") == name and not _is_pub(item) for item in types)
    return False


def _is_for_tests(node: Node) -> bool:
    is_item = node.type.endswith(("_item", "_declaration"))
    return is_item and any(re.match(TEST_ATTRIBUTE, attribute) for attribute in _attributes(node))


def _attributes(item: Node) -> list[str]:
    attributes = []
    before = item.prev_named_sibling
    while before is not None and (before.is_extra or before.type == "attribute_item"):
        if not before.is_extra:
            attributes.append(text(before))
        before = before.prev_named_sibling
    return attributes


def _trait(function: Node) -> str:
    """The trait that declares this method, or for which it is written."""
    for around in ancestors(function):
        if around.type == "trait_item":
            return field(around, "name")
        if around.type == "impl_item":
            return field(around, "trait")
    return ""
