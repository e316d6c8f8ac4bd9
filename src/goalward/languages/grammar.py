"""How a language describes its syntax trees to `syntax.py`, which walks them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from goalward.languages.source import Edit, Exemption, Import, Visibility

if TYPE_CHECKING:
    from tree_sitter import Node


class Grammar:
    """One tree-sitter grammar. The sets hold types of nodes, and the methods are given nodes of those types."""

    loader = ""  # `module:function` of the grammar's wheel, which is imported only when a file is parsed
    private_modules = ""  # globs for the files whose functions are not offered to other code, whatever their names
    functions: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()
    literals: frozenset[str] = frozenset()  # nodes whose children leave out some of their text

    # A shell command that asks the project's own tool about "$file". It exits 0 if the file is valid, and otherwise
    # prints something that `rejection` matches. Any other failure, as of a missing tool, says nothing about the file.
    syntax_check = ""
    rejection = ""

    def error_line(self, root: Node, data: bytes) -> int | None:
        """The first line that does not parse."""
        if not root.has_error:
            return None
        node = root
        while broken := [child for child in node.children if child.has_error]:
            node = broken[0]
        return line_of(node)

    def may_be_beyond_tool(self, root: Node, data: bytes) -> bool:
        """Whether a file that `syntax_check` rejects may still be valid, for a newer or another compiler."""
        return False

    def imported(self, node: Node) -> list[Import]:
        return []

    def uses_no_name(self, node: Node) -> bool:
        """Whether the product does not use a function by naming it in this node, which may be of any type."""
        return node.type.endswith("comment")

    def name(self, function: Node) -> str | None:
        """The function's own name. None if it only wraps other code, whose functions then count one by one."""
        return field(function, "name")

    def definition(self, function: Node) -> Node:
        """The node that holds both the function and its name."""
        return function

    def scope(self, node: Node) -> str:
        """What any node adds to the names of the functions in it, as a class does."""
        return ""

    def visibility(self, function: Node) -> Visibility:
        return "indirect"

    def exemption(self, function: Node) -> Exemption | None:
        """Why the function has no behaviour to test, apart from being empty."""
        return None

    def statements(self, function: Node) -> list[Node]:
        """What the body does: its statements, without comments and docstring."""
        return parts(function.child_by_field_name("body"))

    def does_nothing(self, function: Node) -> bool:
        """Whether blanking the function would change nothing."""
        return not self.statements(function)

    def has_own_input(self, function: Node) -> bool:
        """Whether it takes arguments that it was not obliged to take, by an interface or a base class."""
        return False

    def blank(self, function: Node) -> Edit:
        raise NotImplementedError

    def trap(self, function: Node) -> Edit:
        raise NotImplementedError


def text(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="surrogateescape")


def field(node: Node, name: str) -> str:
    """The text of the child in this role, if there is one."""
    return text(node.child_by_field_name(name))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def parts(node: Node | None) -> list[Node]:
    """The children, without punctuation and comments."""
    if node is None:
        return []
    return [child for child in node.named_children if not child.is_extra]


def has_token(node: Node, token: str) -> bool:
    return any(child.type == token for child in node.children)


def ancestors(node: Node) -> Iterator[Node]:
    """The nodes around this one, from the inside out."""
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def descendants(nodes: list[Node], closed: frozenset[str] = frozenset()) -> Iterator[Node]:
    """These nodes and all in them, in the order of the text. Nodes of the `closed` types are not entered."""
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        yield node
        if node.type not in closed:
            pending += node.children[::-1]


def body_of(function: Node) -> Node:
    body = function.child_by_field_name("body")
    assert body is not None, "the walk leaves out functions without a body"
    return body


def agreed(zeros: Iterable[str | None], otherwise: str) -> str:
    """The zero of a function's returned values, if all whose type is known have the same."""
    known = {zero for zero in zeros if zero}
    if len(known) == 1:
        return known.pop()
    return otherwise


def insertion(offset: int, code: str) -> Edit:
    return Edit(offset, offset, code)
