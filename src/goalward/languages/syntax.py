"""Parses source files with tree-sitter. The walk is the same for every language, which only gives its `Grammar`."""

import hashlib
import importlib
from collections.abc import Iterator
from functools import cache

import tree_sitter
from msgspec.structs import replace
from tree_sitter import Node

from goalward.languages import LANGUAGES, files, globs
from goalward.languages.grammar import Grammar, ancestors, descendants, line_of
from goalward.languages.source import Exemption, Function, ParsedFile

LARGEST = 1_000_000  # bytes; nobody writes a larger file by hand
# What formatters add, drop or swap.
LAYOUT = frozenset([",", ";", "(", ")", "'", '"', "parenthesized_expression", "string_start", "string_end"])


def grammar_of(path: str) -> Grammar | None:
    for language in LANGUAGES:
        if grammar := language.grammar(path):
            return grammar
    return None


def read(path: str, data: bytes) -> ParsedFile | None:
    """What is in a file with this name and content. None if no parser knows its language, or if it is huge."""
    grammar = grammar_of(path)
    if grammar is None or len(data) > LARGEST:
        return None
    root = _parse(grammar, data)
    imports = []
    for node in descendants([root]):
        if node.is_named and node.type in grammar.imports:
            imports += grammar.imported(node)
    functions = [_function(grammar, node, name, path) for node, name in _outermost(grammar, root)]
    return ParsedFile(grammar.error_line(root, data), tuple(imports), tuple(functions))


def error_line(path: str, data: bytes) -> int | None:
    """The `error_line` that `read` would give, at a fraction of the cost."""
    grammar = grammar_of(path)
    if grammar is None:
        return None
    return grammar.error_line(_parse(grammar, data), data)


def may_be_beyond_tool(grammar: Grammar, data: bytes) -> bool:
    """Whether a file that the language's own tool rejects may still be valid, for a newer or another compiler."""
    return grammar.may_be_beyond_tool(_parse(grammar, data), data)


def uses_of_names(path: str, data: bytes, besides: Function | None = None) -> str:
    """The text in which the product may use a function: no comments, tests or export lists, and not that function.

    All of it counts if no parser knows the file's language.
    """
    grammar = grammar_of(path)
    code = bytearray(data)
    if grammar and len(data) <= LARGEST:
        for node in filter(grammar.uses_no_name, descendants([_parse(grammar, data)])):
            code[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
    if besides:
        del code[besides.start : besides.end]
    return code.decode(errors="replace")


def _parse(grammar: Grammar, data: bytes) -> Node:
    return tree_sitter.Parser(_load(grammar.loader)).parse(data).root_node


@cache
def _load(loader: str) -> tree_sitter.Language:
    module, function = loader.split(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


def _outermost(grammar: Grammar, root: Node) -> Iterator[tuple[Node, str]]:
    """The functions that are in no other function, with their own names."""
    pending = [root]
    while pending:
        node = pending.pop()
        is_function = node.type in grammar.functions and node.child_by_field_name("body") is not None
        if is_function and (name := grammar.name(node)):
            yield node, name
        else:
            pending += node.named_children[::-1]


def _function(grammar: Grammar, node: Node, name: str, path: str) -> Function:
    scopes = [grammar.scope(around) for around in ancestors(node)]
    function = Function(
        name=".".join([*filter(None, reversed(scopes)), name]),
        line=line_of(node),
        last_line=node.end_point[0] + 1,
        start=grammar.definition(node).start_byte,
        end=node.end_byte,
        visibility=grammar.visibility(node),
        digest=_digest(grammar, node),
    )
    if function.is_public and globs.matches(path, grammar.private_modules):
        function = replace(function, visibility="indirect")
    if files.is_test(path):
        return replace(function, exemption="test")
    if exemption := _exemption(grammar, node):
        return replace(function, exemption=exemption)
    trap = grammar.trap(node)
    if grammar.does_nothing(node):
        return replace(function, blank=trap, trap=trap, is_stub=True)
    return replace(function, blank=grammar.blank(node), trap=trap)


def _exemption(grammar: Grammar, node: Node) -> Exemption | None:
    """A function that does nothing is exempt, unless it ignores input of its own: `def parse(text): return []`."""
    if exemption := grammar.exemption(node):
        return exemption
    if grammar.does_nothing(node) and not grammar.has_own_input(node):
        return "empty"
    return None


def _digest(grammar: Grammar, function: Node) -> str:
    """A hash of the body's tree. The end of each node is marked, since indentation alone may say where it is."""
    digest = hashlib.sha256()
    pending: list[Node | None] = [*reversed(grammar.statements(function))]
    while pending:
        node = pending.pop()
        if node is None:
            digest.update(b"\1")
        elif node.is_extra and not node.is_error:
            continue
        elif node.type in LAYOUT:
            pending += node.children[::-1]
        elif node.type in grammar.literals or not node.children:
            digest.update((node.text or b"") + b"\0")
        else:
            digest.update(node.type.encode() + b"\0")
            pending += [None, *reversed(node.children)]
    return digest.hexdigest()[:16]
