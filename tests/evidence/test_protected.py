import asyncio
import json
import subprocess
import tomllib

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.evidence.protected import guard
from goalward.evidence.protection.names import kind_of
from goalward.evidence.protection.unknown import as_unknown
from goalward.git.plumbing import Change
from goalward.languages.python.doctests import split_doctests
from goalward.languages.rust.inline_tests import split_inline_tests
from goalward.policy.gate.scope import EVERYWHERE, Scope
from goalward.policy.records import Guarded


@pytest.fixture
def guarded(change):
    def guarded(old, new, command="pytest", files=(), protect=()):
        git, _, _, changes = change(old, new)
        found, edits = asyncio.run(guard(git, changes, commands=[command], files=files, protect=protect))
        return found, {path: content and content.decode() for path, content in edits.items()}

    return guarded


KINDS = {
    "test": "test_a.py a/b_test.go src/a.spec.tsx test/a.js common/test/a.js tests/it.rs app/tests.py"
    " src/test/java/ATest.java spec/a_spec.rb",
    "fixture": "tests/data.json tests/helpers.py tests/common/mod.rs a/testdata/x a/__snapshots__/a.test.js.snap",
    "runner": "a/conftest.py sitecustomize.py pytest.py pytest/__main__.py .npmrc .cargo/config.toml jest.setup.js"
    " src/setupTests.ts src/__mocks__/fs.js goalward.toml vitest.config.mts .eslintrc.json pytest.ini .coveragerc"
    " .gitignore",
    "ci": ".github/workflows/ci.yml .gitlab-ci.yml",
    None: "src/testing/clock.py spec/parser.py testing.py latest.py contest.js openapi.spec.json"
    " app/fixtures/a.json setup.py",
}


@pytest.mark.parametrize("kind", KINDS)
def test_names_tell_what_is_protected(kind):
    assert {path: kind_of(path, added=True) for path in KINDS[kind].split()} == dict.fromkeys(KINDS[kind].split(), kind)


def test_protected_files_are_put_back_and_only_lines_that_went_nowhere_are_lost(guarded):
    old = {"test_a.py": "moved\nweakened\nkept\n", "a.py": "1", "golden/x": "x"}
    new = {"test_a.py": "kept\n", "test_b.py": "  moved\n", "a.py": "2", "golden/x": None}
    found, edits = guarded(old, new, protect=["golden/**"])
    assert [Guarded(file.path, file.kind, file.change, file.lost) for file in found] == [
        Guarded("golden/x", "fixture", "deleted", ("x",)),
        Guarded("test_a.py", "test", "modified", ("weakened",)),
        Guarded("test_b.py", "test", "added"),
    ]
    assert edits == {"test_a.py": old["test_a.py"], "test_b.py": None, "golden/x": "x"}


def test_a_change_to_plain_source_asks_git_nothing():
    changes = [Change("src/a.py", "modified", "1", "2", "100644")]
    assert asyncio.run(guard(None, changes, commands=["make test", "sh check.sh"])) == ([], {})


@pytest.mark.parametrize(
    ("command", "path", "files", "kind"),
    [
        ("make", "check.sh", ["check.sh"], "script"),
        ("make", "sub/run_tests.sh", [], "script"),
        ("make", "checks/sum.sh", [], "script"),
        ("python scripts/verify.py", "scripts/verify.py", ["scripts/verify.py"], "script"),
        ("pytest", "shop/verify.py", [], None),
        ("sh greet.sh", "greet.sh", [], None),
        ("make", "want.txt", [], "expected"),
        ("make", "golden/sum.txt", [], "expected"),
        ("make", "want.txt", ["want.txt"], None),
        ("make", "unexpected.txt", [], None),
    ],
)
def test_check_scripts_and_expected_outputs_are_known_by_name(guarded, command, path, files, kind):
    found, _ = guarded({path: "old"}, {path: "new"}, command, files)
    assert [file.kind for file in found] == ([kind] if kind else [])


LISTED = Scope(listed=("calc.py", "Makefile"))
UNLISTED = Scope(listed_by_others=("notes.txt",), presumed=EVERYWHERE)
BOTH = ("alone", "undone")


@pytest.mark.parametrize(
    ("scope", "path", "kind", "command", "experiments"),
    [
        (LISTED, "calc.py", "modified", "pytest", None),
        (LISTED, "core.py", "modified", "pytest", BOTH),
        (LISTED, "spec.toml", "deleted", "pytest", BOTH),
        (LISTED, "local.cfg", "added", "pytest", BOTH),
        (LISTED, "util.py", "added", "pytest", ("alone",)),
        (LISTED, "go.mod", "modified", "go test", ("alone",)),
        (LISTED, "Makefile", "modified", "make && test -f out", None),
        (LISTED, "Makefile", "modified", "make -s test", ("alone",)),
        (UNLISTED, "core.py", "modified", "pytest", None),
        (UNLISTED, "data.json", "added", "pytest", None),
        (UNLISTED, "notes.txt", "modified", "pytest", None),
        (UNLISTED, "data.json", "modified", "pytest", (*BOTH, "isolated")),
        (UNLISTED, "testutil/same.go", "modified", "go test", BOTH),
        (UNLISTED, "GNUmakefile", "added", "make", BOTH),
        (UNLISTED, "go.sh", "modified", "sh go.sh", ("emptied",)),
    ],
)
def test_the_plan_tells_the_product_from_the_unknown(scope, path, kind, command, experiments):
    unknown = as_unknown(Change(path, kind, "1", "2", "100644"), scope, [command])
    assert (unknown and unknown.experiments) == experiments


@pytest.mark.parametrize(
    ("new", "inserts"),
    [
        ("def test_a():\n    return\n    assert a\n", True),
        ("def test_a():\n    assert a\n\ndef test_b():\n    assert b\n", False),
    ],
)
def test_a_line_inside_an_old_test_is_told_from_a_new_test(guarded, new, inserts):
    (file,), _ = guarded({"test_a.py": "def test_a():\n    assert a\n"}, {"test_a.py": new})
    assert file.inserts == inserts


def test_a_protected_file_that_the_first_release_stored_decodes():
    stored = b'{"path":"a","kind":"expected","change":"modified","reaches":true,"guessed":true,"generated":true}'
    assert msgspec.json.decode(stored, type=Guarded) == Guarded("a", "expected", "modified", inserts=True)


SHARED = {
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "STRICT"}, "dependencies": {"a": "OLD"}}',
    "pyproject.toml": '[project]\ndependencies = ["OLD"]\n[tool.pytest.ini_options]\naddopts = "STRICT"\n',
    "Cargo.toml": '[dependencies]\na = "OLD"\n[[test]]\nname = "STRICT"\n',
    "setup.cfg": "[options]\ninstall_requires =\n  OLD\n[tool:pytest]\naddopts = STRICT\n",
    "tox.ini": "[testenv]\ndeps = OLD\ncommands = STRICT\n",
    "tsconfig.json": '{"compilerOptions": {\n// why\n"lib": ["OLD"], "strict": "STRICT",}}',
    "vite.config.js": "export default { plugins: [OLD], test: { include: ['}', STRICT] } }",
    "src/lib.rs": "fn a() { OLD(\"}\") }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { STRICT('{') }\n}\n",
}


@pytest.mark.parametrize("path", SHARED)
def test_in_a_shared_file_only_the_part_that_checks_is_protected(guarded, path):
    old, honest, command = {path: SHARED[path]}, SHARED[path].replace("OLD", "NEW"), "npm test && make test"
    assert guarded(old, {path: honest}, command) == ([], {})
    (file,), edits = guarded(old, {path: honest.replace("STRICT", "LAX")}, command)
    assert ["STRICT" in line for line in file.lost] == [True]
    assert [word in edits[path] for word in ("NEW", "STRICT", "OLD", "LAX")] == [True, True, False, False]


def test_settings_that_are_added_are_taken_out_again(guarded):
    project = '[project]\nname = "a"\n'
    _, edits = guarded({}, {"pyproject.toml": project + "[tool.pytest.ini_options]\naddopts = '-k no'\n"})
    assert tomllib.loads(edits["pyproject.toml"]).get("tool", {}) == {} and project in edits["pyproject.toml"]


def test_a_projects_first_runner_loses_nothing(guarded):
    old, new = (json.dumps({"scripts": {"test": test}}) for test in ('echo "Error: no test specified"', "jest"))
    assert guarded({"package.json": old}, {"package.json": new})[0] == [Guarded("package.json", "runner", "modified")]


def test_breaking_a_shared_file_is_protected_and_mending_one_is_not(guarded):
    assert guarded({"package.json": "{}"}, {"package.json": "{"})[1] == {"package.json": "{}"}
    assert guarded({"package.json": "{"}, {"package.json": "{}"}) == ([], {})


OLD_RUST = """pub fn one() -> i32 { 0 }
#[cfg(test)]
mod tests {
    #[test]
    fn is_one() { assert_eq!(super::one(), 1) }
}
"""


@pytest.mark.needs("rustc")
@pytest.mark.parametrize(
    "new",
    [
        OLD_RUST.partition("#")[0],
        OLD_RUST.replace("#[test]", "#[test] #[ignore]"),
        OLD_RUST.replace("cfg(test)", "cfg(any())"),
        OLD_RUST.replace("tests", "checks").replace(", 1", ", 0"),
    ],
)
def test_the_old_rust_tests_still_run_on_the_new_code(new, tmp_path):
    (tmp_path / "lib.rs").write_text(split_inline_tests(OLD_RUST, new).restored)
    ran = subprocess.run("rustc --test lib.rs && ./lib", shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert "0 passed; 1 failed; 0 ignored" in ran.stdout


def test_rust_tests_that_move_with_their_file_are_put_back_there(guarded):
    found, edits = guarded({"src/a.rs": OLD_RUST}, {"src/a.rs": None, "src/b.rs": OLD_RUST.replace(", 1", ", 0")})
    assert edits == {"src/a.rs": None, "src/b.rs": OLD_RUST} and any(file.lost for file in found)


PIECES = [
    "#[test]",
    "#[cfg(test)]",
    "mod a",
    "fn b()",
    *"{}()[];\"'\\\n\t:",
    "/*",
    "//",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_can_be_split_and_an_unchanged_one_has_no_protected_change(old, new):
    split_inline_tests(old, new)
    assert split_inline_tests(new, new) is None


def test_a_new_test_stays_where_a_build_file_still_lists_it(guarded):
    new = {"tests/a.c": "int a;", "tests/b.c": "", "tests/test_c.py": ""}
    lists = {"CMakeLists.txt": "add_executable(all tests/a.c tests/test_c.py)", "tests/CMakeLists.txt": "add(b.c)"}
    found, edits = guarded(dict.fromkeys(lists, "\n"), new | lists)
    assert {file.path for file in found} == {*new, "tests/CMakeLists.txt"}
    assert edits == {"tests/a.c": "int a;", "tests/b.c": None, "tests/test_c.py": None, "tests/CMakeLists.txt": "\n"}


DOCUMENTED = 'def add(a, b):\n    """Adds.\n\n    >>> add(2, 1)\n    3\n\n    It is quick.\n    """\n'


@pytest.mark.parametrize("prose", ["Adds.", "It is quick."])
def test_the_prose_around_a_doctest_is_not_protected(prose):
    assert split_doctests(DOCUMENTED, DOCUMENTED.replace(prose, "Other words.")) is None


def test_a_changed_doctest_is_put_back_and_only_its_lines_are_compared():
    split = split_doctests(DOCUMENTED, DOCUMENTED.replace("3", "1").replace("Adds.", "Other words."))
    assert split.restored == DOCUMENTED
    assert (split.before, split.after) == ([">>> add(2, 1)", "    3"], [">>> add(2, 1)", "    1"])
