"""Go."""

import posixpath
import re
from collections.abc import Mapping

from goalward.languages.commands import UNKNOWN, WORD, Command
from goalward.languages.go.dependencies import GoDependencies
from goalward.languages.go.grammar import GoGrammar
from goalward.languages.jobs import INSTALLED, Cache, JobFacts, Marks, Tools
from goalward.languages.language import Language, Names
from goalward.languages.shims import through_shim
from goalward.languages.tree import ProposedChecks, Tree, inside

# The options of `go test` that only report.
FOR_CI = re.compile(r" --?(?:v|json|race|cover|cover(?:profile|mode|pkg)[= ]\S+)(?!\S)")
GRAMMARS = {".go": GoGrammar()}


class Go(Language):
    grammars = GRAMMARS
    names = Names(
        source="*.go",
        dependencies="go.{mod,sum,work}",
        tests="*_test.go",
        fixtures="testdata/**",
        settings=".golangci.* staticcheck.conf",
        generated="*.pb.go *.sum",
    )
    check_settings = ("go.mod", "go.work")
    package_files = ("go.mod", "go.work")
    test_heading = r"^func ((?:Test|Example|Fuzz)\w*)\("
    dependencies = GoDependencies()
    tools = Tools(
        runners="go",
        tests="go test",
        linters="go vet, golangci-lint run, staticcheck",
        formatters="go fmt, gofmt -w, goimports -w, gofumpt -w",
        narrows=r" --?(?:run|bench|fuzz|c|exec)\b",
        toolchains="go",
        caches=(
            Cache("go", "GOCACHE", "{cache}/go-build"),
            Cache("go", "GOPATH", "{home}/go", "pkg"),
            Cache("go", "GOMODCACHE", ""),
            Cache("golangci-lint", "GOLANGCI_LINT_CACHE", "{cache}/golangci-lint"),
        ),
        redirects="GOWORK",
        search_paths="GOBIN",
        cannot_run=("no Go files in", "matched no packages", r"go\.mod file not found", "does not contain main module"),
        may_only_build=r"go test(?!.* --?(?:bench|fuzz|run|c)\b)",
    )
    marks = Marks(
        stubs=(r"""panic\(["`](?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?["`]\)""",),
        senses_tests=(r"testing\.Testing\(\)", r'flag\.Lookup\("test\.'),
        file_suppressions=("//lint:file-ignore",),
        line_suppressions=("/[/*] ?(?:nolint|lint:ignore|#nosec)",),
    )

    def checks(self, tree: Tree) -> ProposedChecks:
        modules = tree.folders("go.mod")
        tests = [inside(folder, "go test ./...") for folder in modules]
        lints = [inside(folder, "go vet ./...") for folder in modules]
        return ProposedChecks(tests, lints)

    def plainly(self, command: Command) -> tuple[str, ...]:
        if command.named("gotestsum, richgo test"):
            return ("go", "test", UNKNOWN)  # one more way of running the suite, and none to propose
        if not command.named("go test"):
            return command.words
        return tuple(re.findall(WORD, FOR_CI.sub("", command.text)))

    def environment(self, job: JobFacts) -> dict[str, str]:
        """`go install . && app` must run this tree's program, and not one that another tree installed."""
        has_own_folder = job.variables.get("GOBIN", "").startswith(f"{job.workspace}/")
        if has_own_folder or not job.checkout_tree.folders("go.mod"):
            return {}
        return {"GOBIN": f"{job.workspace}/{INSTALLED}/bin"}

    def keep_hooks(self, word: str, rest: str) -> str:
        return through_shim("go", word, rest)

    def holds_test(self, path: str, place: str, name: str) -> bool | None:
        """A test's place is the folder of its package."""
        if not path.endswith(".go"):
            return None
        return path.endswith("_test.go") and place == self.place_of_tests(path)

    def place_of_tests(self, path: str) -> str:
        return posixpath.dirname(path) or "."

    def import_name(self, path: str) -> str:
        return posixpath.basename(posixpath.dirname(path))

    def test_title(self, name: str) -> str:
        return re.split("[/ ]", name)[0]

    def reports_test(self, place: str, name: str) -> bool:
        is_package = not re.search(r"\.[a-z]{2,3}$", place)
        return is_package and re.match(r"(?:Test|Example|Fuzz)\w*(?:/|$)", name) is not None

    def related_tests(self, path: str, tests: Mapping[str, str]) -> list[str]:
        """Those of its package or, if that has none, those that import the package."""
        folder = posixpath.dirname(path)
        in_go = [test for test in tests if test.endswith("_test.go")]
        beside = [test for test in in_go if posixpath.dirname(test) == folder]
        return beside or [test for test in in_go if f'/{posixpath.basename(folder)}"' in tests[test]]

    def did_not_compile(self, place: str, output: str) -> bool:
        """`go test` heads the complaints of vet with `# [package]`, and then runs no test of the package."""
        return re.search(r"(?m)^# \[\S+\]$", output) is not None
