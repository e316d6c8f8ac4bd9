"""The `#[cfg(test)]` and `#[test]` items of a Rust file, which share it with the code that they test."""

import re
from collections.abc import Collection

from msgspec import Struct

from goalward.languages.language import Split

# Comments and literals are tokens too, so that the brackets in them are not counted.
TOKEN = "|".join(
    [
        r"(?s)//[^\n]*",
        r"/\*.*?(?:\*/|\Z)",
        r'\b[bc]?r(#*)".*?(?:"\1|\Z)',  # a raw string
        r'"(?>(?:[^"\\]++|\\.)*)"?',
        r"'(?:[^'\\]|\\[^'\n]{1,9}|\\')'",
        r"#!?\[",
        r"[\[\]{}();]",
    ]
)
TEST_ATTRIBUTE = r"#\[\s*(?:cfg\s*\(\s*(?:all\s*\(\s*)?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)"
ITEM_NAME = r"\b(?:mod|fn|struct|enum|trait|const(?! fn)|static|type|macro_rules!)\s+\w+|\b(?:impl|use)\b[^{;]*"
DEEPEST = 32  # enclosing blocks that count in an item's key, so that deep nesting costs no more

Key = tuple[str, ...]  # an item's name, after those of the blocks around it: ("mod calc", "fn adds")


class Item(Struct, frozen=True):
    """A test item, and where it is in the text."""

    key: Key
    start: int
    end: int


def test_names(text: str) -> set[str]:
    return set(re.findall(r"test\]\s*(?:async )?fn (\w+)", text))


def split_inline_tests(old: str, new: str) -> Split | None:
    """None if the test items are as they were."""
    if "test" not in old and "test" not in new:
        return None
    old_items: dict[Key, str] = {}
    for item in RustScanner(old, ()).items:
        old_items[item.key] = old_items.get(item.key, "") + old[item.start : item.end]
    scanned = RustScanner(new, old_items)
    before = [line for text in old_items.values() for line in text.splitlines()]
    after = [line for item in scanned.items for line in new[item.start : item.end].splitlines()]
    if "".join(before).split() == "".join(after).split():
        return None
    return Split(before, after, _restored(scanned, old_items))


def _restored(new: "RustScanner", old_items: dict[Key, str]) -> str:
    """The new text with the old test items. One that was removed goes back to the end of its block."""
    unplaced = dict(old_items)
    edits = [(item.start, item.end, unplaced.pop(item.key, "")) for item in new.items]
    for key, text in unplaced.items():
        block_end = new.block_ends.get(key[:-1])
        if block_end is not None:
            edits.append((block_end, block_end, f"\n{text}\n"))
    pieces = []
    copied = 0
    for start, end, text in sorted(edits):
        pieces += [new.text[copied:start], text]
        copied = end
    return "".join(pieces) + new.text[copied:]


class RustScanner:
    """Finds the test items of a text, and where each other block ends.

    A module whose key is in `known` stays a test item when it has lost its attribute.
    """

    def __init__(self, text: str, known: Collection[Key]) -> None:
        self.text = text
        self.items: list[Item] = []
        self.block_ends: dict[Key, int] = {(): len(text)}
        self._known = known
        self._blocks: list[str] = []  # the names of the open blocks that are no tests
        self._depth = 0  # of the brackets that are open in the current item
        self._attribute: int | None = None  # where the open attribute starts
        self._begin_item(0)
        for token in re.finditer(TOKEN, text):
            self._read(token)

    def _begin_item(self, at: int) -> None:
        self._start = at
        self._head = at  # where the item's attributes and comments end
        self._is_test = False
        self._test_key: Key | None = None  # set while the body of a test item is open

    def _read(self, token: re.Match[str]) -> None:
        if self._depth == 0:
            self._read_outside_brackets(token)
        elif token[0] in ("(", "[", "{", "#[", "#!["):
            self._depth += 1
        elif token[0] in (")", "]", "}"):
            self._depth -= 1
            if self._depth == 0:
                self._close_brackets(token.end())

    def _read_outside_brackets(self, token: re.Match[str]) -> None:
        if token[0].startswith("#"):
            self._attribute = token.start()
            self._depth = 1
        elif token[0].startswith(("//", "/*")):
            if not self.text[self._head : token.start()].strip():
                self._head = token.end()
        elif token[0] in ("{", ";"):
            self._end_head(token)
        elif token[0] in ("(", "["):
            self._depth = 1
        elif token[0] == "}" and self._blocks:
            self.block_ends[tuple(self._blocks[: DEEPEST + 1])] = token.start()
            self._blocks.pop()
            self._begin_item(token.end())

    def _end_head(self, token: re.Match[str]) -> None:
        """The item's body begins, or it ends without one."""
        found = re.search(ITEM_NAME, self.text[self._head : min(token.start(), self._head + 500)])
        name = " ".join(found[0].split()) if found else ""
        key = (*self._blocks[:DEEPEST], name)
        is_test = self._is_test or (key in self._known and name.startswith("mod "))
        has_body = token[0] == "{"
        if is_test and has_body:
            self._test_key = key
            self._depth = 1
            return
        if is_test:
            self.items.append(Item(key, self._start, token.end()))
        if has_body:
            self._blocks.append(name)
        self._begin_item(token.end())

    def _close_brackets(self, end: int) -> None:
        if self._attribute is not None:
            if re.compile(TEST_ATTRIBUTE).match(self.text, self._attribute):
                self._is_test = True
            if self.text.startswith("#!", self._attribute):  # it belongs to the block, and not to the next item
                self._start = end
            self._head = end
            self._attribute = None
        elif self._test_key:
            if self.text.startswith(";", end):  # as in `use a::{b, c};`
                end += 1
            self.items.append(Item(self._test_key, self._start, end))
            self._begin_item(end)
