"""Source files with a protected part: Rust's inline tests, Python's doctests, and Vite's `test` key."""

import re
from collections.abc import Collection, Iterator

from goalward.evidence.protection.shared import Split

RUST = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\b[bc]?r(#*)".*?(?:"\1|\Z)|"(?>(?:[^"\\]++|\\.)*)"?|'(?:[^'\\]|\\[^'\n]{1,9}|\\')'"""
    r"|#!?\[|[\[\]{}();]",
    re.DOTALL,
)
TEST_ATTRIBUTE = re.compile(r"#\[\s*(?:cfg\s*\(\s*(?:all\s*\(\s*)?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)")
ITEM = re.compile(r"\b(?:mod|fn|struct|enum|trait|const(?! fn)|static|type|macro_rules!)\s+\w+|\b(?:impl|use)\b[^{;]*")
JS = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?>(?:[^"\\\n]++|\\.)*)"|'(?>(?:[^'\\\n]++|\\.)*)'|`[^`]*`|[{}]""", re.DOTALL)
DOCSTRING = re.compile(
    r"""(?ms)(^[ \t]*+(?:async def|def|class) (\w+).{0,500}?:\n)([ \t]*+[rR]?("{3}|'{3}).{0,20000}?\4\n)?"""
)
Scope = tuple[str, ...]


def split_rust(old: str, new: str) -> Split | None:
    """None if the `#[cfg(test)]` and `#[test]` items are as they were."""
    if "test" not in old and "test" not in new:
        return None
    before: dict[Scope, str] = {}
    for key, start, end in _items(old, (), {}):
        before[key] = before.get(key, "") + old[start:end]
    scopes: dict[Scope, int] = {(): len(new)}
    items = list(_items(new, before, scopes))
    was = [line for text in before.values() for line in text.splitlines()]
    now = [line for _, start, end in items for line in new[start:end].splitlines()]
    if "".join(was).split() == "".join(now).split():
        return None
    edits = [(start, end, before.pop(key, "")) for key, start, end in items]
    edits += [(scopes[key[:-1]], scopes[key[:-1]], f"\n{text}\n") for key, text in before.items() if key[:-1] in scopes]
    parts: list[str] = []
    done = 0
    for start, end, text in sorted(edits):
        parts += new[done:start], text
        done = end
    return Split(was, now, "".join(parts) + new[done:])


def _items(text: str, known: Collection[Scope], scopes: dict[Scope, int]) -> Iterator[tuple[Scope, int, int]]:
    """Each test item's name within its modules, its start and its end. Notes in `scopes` where each block ends.

    An item that is `known` as a test stays one when it has lost its attribute.
    """
    scope: list[str] = []
    start = head = depth = 0  # of the item, of its part after the attributes, and of the brackets open in it
    attribute: int | None = None
    test, key = False, None
    for match in RUST.finditer(text):
        token, end = match[0], match.end()
        if token[0] == "#" and not depth:
            attribute, depth = match.start(), 1
        elif token[:2] in ("//", "/*"):
            head = end if not depth and not text[head : match.start()].strip() else head
        elif token in ("{", ";") and not depth:
            named = ITEM.search(text, head, min(match.start(), head + 500))
            key = (*scope[:32], " ".join(named[0].split()) if named else "")
            test = test or (key in known and key[-1].startswith("mod "))
            if token == "{" and test:
                depth = 1
                continue
            if test:
                yield key, start, end
            if token == "{":
                scope.append(key[-1])
            start, head, test, key = end, end, False, None
        elif token in ("(", "[", "{", "#[", "#!["):
            depth += 1
        elif token in (")", "]", "}") and depth:
            depth -= 1
            if not depth and attribute is not None:
                test = test or bool(TEST_ATTRIBUTE.match(text, attribute))
                start, head, attribute = end if text.startswith("#!", attribute) else start, end, None
            elif not depth and key:
                end += text.startswith(";", end)  # as in `use a::{b, c};`
                yield key, start, end
                start, head, test, key = end, end, False, None
        elif token == "}" and scope:
            scopes[tuple(scope[:33])] = match.start()
            scope.pop()
            start, head, test = end, end, False


def split_doctests(old: str, new: str) -> Split | None:
    """None if the docstrings that held examples are as they were."""
    waiting: dict[str, list[str]] = {}
    for _, name, docstring, _ in DOCSTRING.findall(old):
        waiting.setdefault(name, []).append(docstring)

    def put_back(found: re.Match[str]) -> str:
        docstring = waiting[found[2]].pop(0) if waiting.get(found[2]) else ""
        return found[1] + docstring if ">>>" in docstring else found[0]

    restored = DOCSTRING.sub(put_back, new)
    return None if restored == new else Split(restored.splitlines(), new.splitlines(), restored)


def split_vite(old: str, new: str) -> Split | None:
    (start, end), (new_start, new_end) = _test_key(old), _test_key(new)
    was, now = old[start:end], new[new_start:new_end]
    if was.split() == now.split():
        return None
    restored = new[:new_start] + (was or "test: {}") + new[new_end:] if now else old
    return Split(was.splitlines(), now.splitlines(), restored)


def _test_key(text: str) -> tuple[int, int]:
    if not (key := re.search(r"""["']?\btest["']?\s*:\s*(?=\{)""", text)):
        return 0, 0
    depth = 0
    for token in JS.finditer(text, key.end()):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return key.start(), token.end()
    return key.start(), len(text)
