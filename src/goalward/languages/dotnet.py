""".NET, with `dotnet test`, which restores its own packages."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

from goalward.languages.globs import matches
from goalward.languages.jobs import Cache, JobFacts, Marks, Tools
from goalward.languages.language import Language, Names, Part
from goalward.languages.regions import matching, runner_part
from goalward.languages.tree import ProposedChecks, Tree

TEST_PROJECTS = "*{Test,Tests,Spec,Specs}.{cs,fs,vb}proj [Tt]est{,s}/**.{cs,fs,vb}proj"
TEST_SETTINGS = matching(
    r"<(IsTestProject|VSTest\w+|RunSettingsFilePath|NoWarn|TreatWarningsAsErrors|Threshold)\b[^<>]*>[^<]*</\1>"
)
# Each of these servers outlives its job, and would build for the next one from inside the first one's sandbox.
NO_SERVERS = {"MSBUILDDISABLENODEREUSE": "1", "DOTNET_CLI_USE_MSBUILD_SERVER": "0", "UseSharedCompilation": "false"}


class DotNet(Language):
    names = Names(
        source="*.{cs,fs,vb}",
        test_folders="*.{,Unit,Integration,Functional}{Test,Tests}/**",
        settings="*.{runsettings,ruleset,globalconfig} xunit.runner.json",
        dependencies="packages.lock.json Directory.Packages.props",
        caches="TestResults",
        cache_marks="project.assets.json",
        builds="obj",
    )
    tools = Tools(
        runners="dotnet",
        tests="dotnet test",
        formatters="dotnet format",
        narrows=r" (?:--no-build|--no-restore|--filter|--framework|-f|--logger|-l|--collect)\b|[/-]p:",
        toolchains="dotnet",
        caches=(
            Cache("dotnet", "NUGET_PACKAGES", "{home}/.nuget/packages"),
            Cache("dotnet", "", "{data}/NuGet"),
        ),
        redirects="ArtifactsPath BaseOutputPath BaseIntermediateOutputPath",
        cannot_run=("error MSB100[39]", "No test matches the given testcase filter"),
    )
    marks = Marks(
        stubs=(r"throw new (?:System\.)?NotImplementedException\(\)",),
        line_suppressions=(r"\[(?:assembly: ?)?(?:SuppressMessage\(|ExcludeFromCodeCoverage)",),
        lasting_suppressions=("# ?pragma warning disable", "#nullable disable"),
    )

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if matches(path, "*.{cs,fs,vb}proj Directory.Build.{props,targets}"):
            return runner_part(TEST_SETTINGS)
        return None

    def checks(self, tree: Tree) -> ProposedChecks:
        """The outermost solution, with the shortest name if there are several. Without one, each project of tests."""
        projects = [path for path in tree.paths if matches(path, TEST_PROJECTS)]
        if not projects or not tree.has_program("dotnet"):
            return ProposedChecks()
        solutions = [path for path in tree.paths if matches(path, "/{,*/}*.{sln,slnx}")]
        solutions.sort(key=lambda path: (path.count("/"), len(path)))
        return ProposedChecks([f"dotnet test {shlex.quote(f'./{path}')}" for path in solutions[:1] or projects])

    def environment(self, job: JobFacts) -> dict[str, str]:
        return NO_SERVERS

    def hook_environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """MSBuild takes variables for properties. With this one, each project leaves a report in TestResults/."""
        return {"VSTestLogger": "trx"}

    def holds_test(self, path: str, place: str, name: str) -> bool | None:
        """A test's place is its class, and a namespace need not follow the folders."""
        if not matches(path, self.names.source):
            return None
        return posixpath.basename(path).partition(".")[0] in re.split("[.+`]", place)
