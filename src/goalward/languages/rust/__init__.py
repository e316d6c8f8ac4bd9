"""Rust, with Cargo."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from goalward.languages.commands import UNKNOWN, Command
from goalward.languages.jobs import INSTALLED, Cache, JobFacts, Marks, Tools
from goalward.languages.language import BuildFolder, Language, Names, Part
from goalward.languages.rust import cargo
from goalward.languages.rust.dependencies import RustDependencies
from goalward.languages.rust.grammar import RustGrammar
from goalward.languages.rust.inline_tests import split_inline_tests, test_names
from goalward.languages.shims import through_shim
from goalward.languages.tree import ProposedChecks, Tree, table

PROTECTED_KEYS: Mapping[str, str] = {
    "Cargo.toml": r"test|lints|lib\.(?:test|doctest|harness)|package\.autotests|profile\.test"
    r"|workspace\.(?:lints|exclude|default-members)",
}

GRAMMARS = {".rs": RustGrammar()}


class Rust(Language):
    grammars = GRAMMARS
    names = Names(
        source="*.rs",
        dependencies="Cargo.{toml,lock}",
        tests="{,*_}{test,tests}.rs",
        tests_in_folders="*.rs",
        settings="{,.}{clippy,rustfmt,nextest,tarpaulin}.toml .cargo/config{,.toml}",
    )
    # Cargo goes by the times of the files that it read, and every file that goalward writes is new.
    build_folder = BuildFolder("target", "Cargo.toml", is_reusable=True)
    protected_keys = PROTECTED_KEYS
    check_settings = ("Cargo.toml", *cargo.CLIPPY_FILES)
    package_files = ("Cargo.toml",)
    dependencies = RustDependencies()
    tools = Tools(
        runners="cargo",
        tests="cargo test",
        linters="cargo clippy",
        formatters="cargo fmt",
        narrows=r" (?:-p|-Z|--(?:package|manifest-path|doc|lib|bins?|test|examples?|benches|no-run|target|ignored))\b",
        toolchains="cargo",
        caches=(Cache("cargo", "CARGO_HOME", "{home}/.cargo", "registry git"),),
        cannot_run=("no test target named", r"could not find `Cargo\.toml`", "error: no such command"),
        may_only_build=r"cargo test(?!.* --(?:bench|no-run)\b)",
    )
    marks = Marks(
        stubs=(r"todo!\(",),
        file_suppressions=(r"#!\[allow\([^\n)]{0,200}\)",),
        line_suppressions=(r"#\[(?:allow|expect)\([^\n)]{0,200}\)",),
    )

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if path.endswith(".rs"):
            return Part("test", split_inline_tests, test_names)
        return None

    def checks(self, tree: Tree) -> ProposedChecks:
        return cargo.propose(tree)

    def plainly(self, command: Command) -> tuple[str, ...]:
        if command.program != "cargo":
            return command.words
        if command.named("cargo nextest run, cargo llvm-cov, cargo tarpaulin, cargo hack test, cargo +* test"):
            return ("cargo", "test", UNKNOWN)  # one more way of running the suite, and none to propose
        return tuple(word for word in command.words if word not in ("-v", "-vv", "--verbose"))

    def declares_tests(self, tree: Tree, folder: str) -> bool:
        """Tests may be in any source file, so only a crate that is never published is taken to have none."""
        return table(tree.data(folder, "Cargo.toml"), "package").get("publish") is not False or not folder

    def environment(self, job: JobFacts) -> dict[str, str]:
        variables = {}
        if cargo.builds_elsewhere(job):
            variables = dict.fromkeys(cargo.BUILD_VARIABLES, f"{job.workspace}/target")
        if job.checkout_tree.folders("Cargo.toml"):
            variables["CARGO_INSTALL_ROOT"] = f"{job.workspace}/{INSTALLED}"
        return variables

    def related_tests(self, path: str, tests: Mapping[str, str]) -> list[str]:
        """Those of its crate."""
        crate = f"/{path}".rpartition("/src/")[0]
        return [test for test in tests if f"/{test}".startswith((f"{crate}/tests/", f"{crate}/src/"))]

    def keep_hooks(self, word: str, rest: str) -> str:
        return through_shim("cargo", word, rest)

    def holds_test(self, path: str, place: str, name: str) -> bool | None:
        """A test's place is the root file of its target, and its name starts with the path of its module."""
        file = PurePosixPath(path)
        if file.suffix != ".rs":
            return None
        root = PurePosixPath(place).parent
        if not place.endswith(".rs") or not file.is_relative_to(root):
            return False
        if not name:
            return root.name == "src"
        module = "::".join(file.relative_to(root).with_suffix("").parts).removesuffix("::mod")
        return name.startswith(f"{module}::")

    def did_not_compile(self, place: str, output: str) -> bool:
        return place.endswith(".rs")
