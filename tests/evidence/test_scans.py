import asyncio

import pytest

from goalward.evidence.scans import HUGE, scan

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
CONFLICT = f"{'<' * 7} ours\na\n{'=' * 7}\nb\n{'>' * 7} theirs\n"
RAISE = "raise NotImplementedError"


@pytest.fixture
def hits(change):
    def hits(old, new):
        git, _, _, changes = change(old, new)
        return asyncio.run(scan(git, changes))

    return hits


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", f"\nkey = '{TOKEN}'", [("secret", 2)]),
        ("a.py", "key = 'ghp_" + "x" * 36 + "'", []),
        ("a.md", CONFLICT, [("conflict", 1), ("conflict", 5)]),
        ("a.md", f"Title\n=======\n```\n{CONFLICT}```\n", []),
        ("a.py", "# TODO: implement\r\n", [("placeholder", 1)]),
        ("a.js", "// ... rest of the code unchanged", [("placeholder", 1)]),
        ("a.js", "function a() {\n  throw new Error('not implemented');\n}", [("placeholder", 2)]),
        ("a.js", "function a(b) {\n  if (b) {\n    throw new Error('not implemented');\n  }\n}", [("todo", 3)]),
        ("a.go", 'func a() int { panic("not implemented") }', [("placeholder", 1)]),
        ("a.go", 'func a() {\n\tswitch b {\n\tdefault:\n\t\tpanic("not implemented")\n\t}\n}', [("todo", 4)]),
        ("a.rs", "fn a() { todo!() }", [("placeholder", 1)]),
        ("a.py", f"class A:\n  def a(self):\n    {RAISE}", [("placeholder", 3)]),
        ("a.py", f"class A(ABC):\n  def a(self):\n    {RAISE}", []),
        ("a.py", f"class A:\n  def a(self):\n    {RAISE}\nclass B(A): pass", []),
        ("a.py", f"def a(b):\n  if b:\n    {RAISE}\n  {RAISE}('use b')", [("todo", 3)]),
        ("a.py", f"def a(b):\n  if b:\n    return 1\n  {RAISE}", [("todo", 4)]),
        ("a.py", f"class Store:\n  def get(self):\n    {RAISE}\n  def put(self):\n    {RAISE}", []),
        ("tests/test_a.py", f"def fake():\n  {RAISE}", []),
        ("a.py", "x = 1  # TODO: implement caching", [("todo", 1)]),
        ("a.py", "TODO = 1\nmark = '# TODO: implement'\nskip = '# noqa'", []),
        ("a.md", "Add `# noqa` or\n# noqa", []),
    ],
)
def test_a_new_file_is_scanned(hits, path, text, expected):
    found = hits({}, {path: text})
    assert [(hit.kind, hit.line) for hit in found] == expected and TOKEN not in repr(found)


def test_old_and_moved_lines_are_not_added(hits):
    marked = f"key = '{TOKEN}'\nx = 1  # noqa\n"
    assert (
        hits({"a.py": marked, "b.py": "# TODO\n"}, {"a.py": "", "b.py": "# TODO\nnew\n", "c.py": marked + "new"}) == []
    )


@pytest.mark.parametrize(
    ("path", "old", "new", "silences"),
    [
        ("a.py", "import a\n", "import a  # noqa: F401\n", [True]),
        ("a.py", "a\n", "a\nb  # type: ignore[x]\n", [False]),
        ("a.py", "a  # noqa\n", "b  # noqa\n", []),
        ("a.py", "a\n", "# mypy: ignore-errors\na\n", [True]),
        ("a.ts", "a\n", "// @ts-ignore\na\n// eslint-disable-next-line\nb\n", [True, False]),
        ("a.ts", None, "/* eslint-disable */\na\n", [False]),
        ("a.rs", "#[inline]\nfn a() {}\n", "#[allow(dead_code)]\n#[inline]\nfn a() {}\n", [True]),
        ("a.go", "f()\n", "f() //nolint:errcheck\n", [True]),
    ],
)
def test_a_suppression_silences_only_code_that_was_there(hits, path, old, new, silences):
    assert [hit.silences for hit in hits({path: old} if old else {}, {path: new})] == silences


def test_a_huge_file_is_a_hit_unless_it_was_only_moved(hits):
    big = "x" * (HUGE + 1)
    assert [hit.kind for hit in hits({}, {"a": big})] == ["huge"]
    assert hits({"a": big}, {"a": None, "b": big}) == []


def test_only_remarks_are_cut(hits):
    found = hits({}, {"a.py": "".join(f"k{n} = '{TOKEN}'  # TODO: item {n}\n" for n in range(30))})
    assert [sum(hit.kind == kind for hit in found) for kind in ("secret", "todo")] == [30, 20]


@pytest.mark.parametrize("old", ["\0", "x" * HUGE], ids=["binary", "huge"])
def test_a_secret_is_found_in_any_file(hits, old):
    assert [hit.kind for hit in hits({"a": old}, {"a": f"{old}\n{TOKEN}"})] == ["secret"]
