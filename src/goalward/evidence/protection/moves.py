"""Letting old tests follow code that the plan has renamed or moved. What they demand of it stays as it was."""

import posixpath
import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from goalward.evidence.protection.names import CODE, could_be_script, kind_of, module_of
from goalward.evidence.protection.sorting import text_of
from goalward.system.git import Change, Git
from goalward.system.listing import SUBMODULE

DEFINITION = re.compile(
    r"(?m)(?:\b(?:def|class|function|fn|struct|enum|trait|interface) |^func (?:\([^)\n]*\) )?|\bexports\."
    r"|^(?:export |pub )?(?:const|let|var|type) |^(?=\w+ ?(?:=|\(\)))"
    r"|^[ \t]+(?:async |static )*(?=\w+\([^()\n]*\) \{))(\w+)"
)
IMPORT = re.compile(
    r"(?:from \S+ )?import (?:\([^()]*\)|[\w, ]*\{[^{}]*\})?.*\n"
    r"|const (?:\w+|\{[^{}]*\}) = require\(.*\n|use [\w:{},*\s]{1,999};\n"
)
TITLE = re.compile(r"""[ \t]*(?:test|it|describe)\(['"`].*?['"`],""")
PIECE = re.compile(rf"{IMPORT.pattern}|{TITLE.pattern}|.*\n|.+")


class Edit(Struct, frozen=True):
    path: str
    old: str
    new: str


async def follow_moves(git: Git, tree: str, changes: Sequence[Change], asked: str) -> str:
    """The tree, with those lines of its tests changed that only use the new names. `asked` is the plan's text."""
    edits = [
        Edit(change.path, await text_of(git, change.old), await text_of(git, change.new))
        for change in changes
        if CODE.search(change.path) and change.mode != SUBMODULE
    ]
    left, came = _names([edit for edit in edits if not kind_of(edit.path)], set(re.findall(r"\w+", asked)))
    if not left:
        return tree
    written = {_blanked(piece, came): piece for edit in edits for piece in _only_in(edit.new, edit.old)}
    followed = {
        edit.path: _followed(edit, left, came, written).encode(errors="surrogateescape")
        for edit in edits
        if edit.old and (kind_of(edit.path) or could_be_script(edit.path) or edit.path.endswith(".rs"))
    }
    return await git.edit(tree, followed)


def _names(product: Sequence[Edit], asked: Collection[str]) -> tuple[set[str], set[str]]:
    """The names and modules that code has left, and those it has come to. A copy leaves nothing."""
    before = {edit.path: set(DEFINITION.findall(edit.old)) for edit in product}
    after = {edit.path: set(DEFINITION.findall(edit.new)) for edit in product}
    was, now = set[str]().union(*before.values()), set[str]().union(*after.values())
    left, came = was - now, {name for name in now - was if name in asked}
    for edit in product:
        words = re.findall(r"\w+", posixpath.splitext(edit.path)[0])
        if not edit.new or (before[edit.path] - after[edit.path]) & now:
            left.update(words)
        takes_in = not edit.old or (after[edit.path] - before[edit.path]) & was
        if takes_in and all(word in asked for word in re.findall(r"\w+", module_of(edit.path))):
            came.update(words)
    return left, came


def _followed(edit: Edit, left: set[str], came: set[str], written: dict[str, str]) -> str:
    lost = set(_only_in(edit.old, edit.new))
    # Where nothing has come, imports may only shrink.
    known = set(re.findall(r"\w+", edit.old))
    gained = filter(IMPORT.match, _only_in(edit.new, edit.old))
    imports = "".join(piece for piece in gained if came or known.issuperset(re.findall(r"\w+", piece)))
    pieces = []
    for piece in PIECE.findall(edit.old):
        blanked = _blanked(piece, left)
        names_a_test = TITLE.match(piece) or (left & set(DEFINITION.findall(piece)) and not IMPORT.match(piece))
        if piece not in lost or blanked == piece or names_a_test:
            pieces.append(piece)
        elif IMPORT.match(piece) and edit.new:  # imports get sorted, split and joined
            pieces.append(imports)
            imports = ""
        else:
            pieces.append(written.get(blanked, piece))
    return "".join(pieces)


def _only_in(text: str, other: str) -> list[str]:
    known = set(PIECE.findall(other))
    return [piece for piece in PIECE.findall(text) if piece not in known]


def _blanked(piece: str, names: Collection[str]) -> str:
    """With one mark for each of the names, or for a path of them."""
    marked = re.sub(r"\w+", lambda word: "\0" if word[0] in names else word[0], piece)
    return re.sub(r"\0(?:[./:-]+\0)+", "\0", marked)
