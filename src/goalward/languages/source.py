"""What the parser in `syntax.py` finds in a source file: its syntax error, its imports and its functions."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

# A public function is offered to other code. A private one can be reached only by its name, from nearby.
# An indirect one is neither: a framework, an interface or the language calls it, as it does `main`.
Visibility = Literal["public", "private", "indirect"]

# Why a function has no behaviour to test.
Exemption = Literal["test", "abstract", "empty", "for debugging"]


class Edit(Struct, frozen=True):
    """Text that takes the place of a range of a file's bytes."""

    start: int
    end: int
    text: str


class Function(Struct, frozen=True):
    """A function or method. One that is nested in another is a part of that one."""

    name: str  # with the classes or modules around it: `Cart.total`
    line: int
    last_line: int
    start: int  # with `end`, the bytes of its definition, with its name
    end: int
    visibility: Visibility
    digest: str  # of the body, without comments, formatting and docstrings
    exemption: Exemption | None = None
    blank: Edit | None = None  # makes it return its type's zero value at once; None if it is exempt
    trap: Edit | None = None  # makes it fail when called, which compiles for every type; None if it is exempt
    # It takes arguments, and already does what a blank would. So its `blank` is its `trap`,
    # and a test that fails has only reached it.
    is_stub: bool = False

    @property
    def is_public(self) -> bool:
        return self.visibility == "public"

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Import(Struct, frozen=True):
    name: str  # as it is written: `os.path`, `..models`, `@scope/package/file`, `net/http`, `serde`
    line: int
    is_optional: bool = False  # it is only tried, or only for a type checker


class ParsedFile(Struct, frozen=True):
    # Where the parser first lost its way. A parser may be older than the project's language, so this is a suspicion.
    error_line: int | None = None
    imports: tuple[Import, ...] = ()
    functions: tuple[Function, ...] = ()


class ChangedFunction(Struct, frozen=True):
    path: str
    function: Function
    is_new: bool  # otherwise it was altered


def edited(data: bytes, *edits: Edit) -> bytes:
    """The file with these edits, which must not overlap."""
    for edit in sorted(edits, key=lambda edit: edit.start, reverse=True):
        data = data[: edit.start] + edit.text.encode(errors="surrogateescape") + data[edit.end :]
    return data


def changed_functions(before: Mapping[str, ParsedFile], after: Mapping[str, ParsedFile]) -> list[ChangedFunction]:
    """The functions that a change adds or alters, exempt ones too. Both arguments hold its files, by path.

    A function that was only moved or renamed is neither. One that was moved and edited, under its name, is altered.
    """
    old_places = _places(before)
    old_bodies = _bodies(before)
    vacated_bodies = {digest for _, _, digest in old_bodies - _bodies(after)}
    vacated_places = old_places - _places(after)
    vacated_names = {function.short_name for path, function in _all(before) if (path, function.name) in vacated_places}

    changes = []
    for path, function in _all(after):
        if (path, function.name, function.digest) in old_bodies:
            continue
        if (path, function.name) in old_places:
            changes.append(ChangedFunction(path, function, is_new=False))
        elif function.digest not in vacated_bodies:
            changes.append(ChangedFunction(path, function, is_new=function.short_name not in vacated_names))
    return changes


def _all(files: Mapping[str, ParsedFile]) -> list[tuple[str, Function]]:
    """Each function, with its file's path."""
    return [(path, function) for path, file in files.items() for function in file.functions]


def _places(files: Mapping[str, ParsedFile]) -> set[tuple[str, str]]:
    return {(path, function.name) for path, function in _all(files)}


def _bodies(files: Mapping[str, ParsedFile]) -> set[tuple[str, str, str]]:
    return {(path, function.name, function.digest) for path, function in _all(files)}
