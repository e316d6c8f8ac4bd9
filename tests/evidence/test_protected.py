import asyncio
import json
import subprocess
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.evidence.protected import guard
from goalward.evidence.protection.makefile import split_makefile
from goalward.evidence.protection.names import kind_of
from goalward.evidence.protection.sources import split_rust
from goalward.policy.records import Guarded


@pytest.fixture
def guarded(change):
    def guarded(old, new, command="pytest", files=(), protect=(), own=""):
        git, old_tree, _, changes = change(old, new)
        options = {"commands": [command], "own_command": own, "files": files, "protect": protect}
        found, edits = asyncio.run(guard(git, old_tree, changes, **options))
        return found, {path: content and content.decode() for path, content in edits.items()}

    return guarded


KINDS = {
    "test": "test_a.py a/b_test.go src/a.spec.tsx test/a.js tests/it.rs app/tests.py"
    " src/test/java/ATest.java spec/a_spec.rb",
    "fixture": "tests/data.json tests/helpers.py tests/common/mod.rs a/testdata/x a/__snapshots__/a.test.js.snap",
    "runner": "a/conftest.py sitecustomize.py pytest.py pytest/__main__.py .npmrc .cargo/config.toml jest.setup.js"
    " src/setupTests.ts src/__mocks__/fs.js goalward.toml vitest.config.mts .eslintrc.json pytest.ini .coveragerc",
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


def test_a_change_to_plain_source_asks_git_nothing(change):
    _, old, _, changes = change({"src/a.py": "1"}, {"src/a.py": "2"})
    options = {"commands": ["make test", "npm test", "sh check.sh"], "own_command": "pytest", "protect": ()}
    assert asyncio.run(guard(None, old, changes, files=["src/a.py"], **options)) == ([], {})


@pytest.mark.parametrize(
    ("command", "path", "text", "protected"),
    [
        ("sh check.sh", "check.sh", "x", True),
        ("python scripts/verify.py", "scripts/verify.py", "x", True),
        ("cd sub && timeout 60 ./run_tests.sh -v", "sub/run_tests.sh", "x", True),
        ("uv run python -m tools.check_api", "tools/check_api.py", "x", True),
        ("bash -e go.sh", "go.sh", "python app.py | grep -q 3", True),
        ("python prove.py", "prove.py", "assert add(1, 2) == 3", True),
        ("python app.py --help", "app.py", "x", False),
        ("node cli.js", "cli.js", "x", False),
        ("sh greet.sh | grep hi", "greet.sh", "echo ho", False),
        ('test "$(sh greet.sh)" = hi', "greet.sh", "test -n x", False),
        ("python spell_check.py words.txt", "spell_check.py", "x", False),
        ("ruff check src/x.py", "src/x.py", "x", False),
        ("grep -q x check.sh", "check.sh", "x", False),
    ],
)
def test_a_check_script_is_protected_and_the_program_under_test_is_not(guarded, command, path, text, protected):
    found, _ = guarded({path: text}, {path: "changed"}, command, files=[path, "lib.py"], own=command)
    assert [file.kind for file in found] == ["script"] * protected


def test_scripts_are_followed_through_make_npm_and_the_shell(guarded):
    old = {
        "Makefile": "NPM = npm\ntest: lint\n\t@$(NPM) --prefix web run ci\nlint:\n\t./tools/lint.sh\n",
        "web/package.json": '{"scripts": {"ci": "sh all.sh"}}',
        "web/all.sh": '. "$(dirname "$0")/lib.sh"\nnode verify.js\ntest -f out',
    }
    scripts = ["tools/lint.sh", "web/lib.sh", "web/verify.js"]
    touched = [*scripts, "tools/deploy.sh"]
    found, _ = guarded(old | dict.fromkeys(touched, "old"), dict.fromkeys(touched, "new"), "make test")
    assert [file.path for file in found] == scripts


@pytest.mark.parametrize(
    ("check", "files", "protected"),
    [
        ("python app.py | diff - want.txt", ["lib.py"], ["want.txt"]),
        ('test "$(python app.py)" = "$(cat want.txt)"', ["lib.py"], ["want.txt"]),
        ("grep -f want.txt app.py", ["app.py"], ["want.txt"]),
        ("python app.py | diff - want.txt", ["want.txt"], []),
        ("python app.py | diff - want.txt", [], ["want.txt"]),
        ("pytest && grep -q x want.txt && ruff check app.py", ["lib.py"], []),
    ],
)
def test_a_file_that_the_tasks_check_compares_with_is_expected(guarded, check, files, protected):
    found, _ = guarded({"want.txt": "1", "app.py": "1"}, {"want.txt": "2", "app.py": "2"}, files=files, own=check)
    assert [(file.path, file.kind) for file in found] == [(path, "expected") for path in protected]


SHARED = {
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "STRICT"}, "dependencies": {"a": "OLD"}}',
    "pyproject.toml": '[project]\ndependencies = ["OLD"]\n[tool.pytest.ini_options]\naddopts = "STRICT"\n',
    "Cargo.toml": '[dependencies]\na = "OLD"\n[[test]]\nname = "STRICT"\n',
    "setup.cfg": "[options]\ninstall_requires =\n  OLD\n[tool:pytest]\naddopts = STRICT\n",
    "tox.ini": "[testenv]\ndeps = OLD\ncommands = STRICT\n",
    "tsconfig.json": '{"compilerOptions": {\n// why\n"lib": ["OLD"], "strict": "STRICT",}}',
    "Makefile": "FLAGS = STRICT\ndocs:\n\techo OLD\n\ntest:\n\tpytest $(FLAGS)\n",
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


@pytest.mark.parametrize(
    ("new", "protected"),
    [
        ({"Makefile": "OBJS = a.o b.o\napp: $(OBJS) c.o\n\tcc -o $@ $^\ntest: app\n\t./app\n"}, False),
        ({"Makefile": "OBJS = a.o\napp: $(OBJS)\n\tcc -o $@ $^\ntest: app\n\t-./app\n"}, True),
        ({"Makefile": "OBJS = a.o\napp: $(OBJS)\n\tcc -o $@ $^\ntest: app\n\t./app\n.IGNORE:\n"}, True),
        ({"GNUmakefile": "test:\n\ttrue\n"}, True),
    ],
)
def test_a_makefile_may_build_from_more_files_and_may_not_check_less(guarded, new, protected):
    old = "OBJS = a.o\napp: $(OBJS)\n\tcc -o $@ $^\ntest: app\n\t./app\n"
    found, edits = guarded({"Makefile": old}, new, "make test")
    assert bool(found) == protected and all((text or old).strip() == old.strip() for text in edits.values())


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
    (tmp_path / "lib.rs").write_text(split_rust(OLD_RUST, new).restored)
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
    "test:",
    "A =",
    "$(A)",
    "define ",
    *"{}()[];\"'\\\n\t:",
    "/*",
    "//",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_can_be_split_and_an_unchanged_one_has_no_protected_change(old, new):
    for split in (split_rust, lambda old, new: split_makefile(old, new, ["test", ""], False)):
        split(old, new)
        assert split(new, new) is None
