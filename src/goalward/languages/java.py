"""Java and Kotlin, with Maven or Gradle. Both leave JUnit XML in their build folders."""

import posixpath
import re
from collections.abc import Sequence

from goalward.languages.globs import matches
from goalward.languages.jobs import HOOK_PROGRAM, Cache, JobFacts, Marks, Tools
from goalward.languages.language import BuildFolder, Language, Names, Part
from goalward.languages.regions import blocks, matching, runner_part
from goalward.languages.tree import ProposedChecks, Tree, inside, outermost, paths_in

GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
BUILD_TOOLS = ("mvn", "mvnw", "gradle", "gradlew")
GOALS = ("test", "verify", "package", "check", "build")  # each of which runs the tests
TESTS = "{,**/}src/{test,*Test}/**"

CHECKING_PLUGINS = "surefire|failsafe|jacoco|checkstyle|pmd|spotbugs|spotless"
IN_PLUGIN = r"(?:(?!</?plugin>).)*"
POM_SETTINGS = matching(
    rf"(?s)<plugin>(?={IN_PLUGIN}<artifactId>[\w-]*(?:{CHECKING_PLUGINS})){IN_PLUGIN}</plugin>"
    r"|<(skip(?:Tests|ITs|Exec)?|test|testSourceDirectory|(?:excludedG|g)roups|maven\.test\.[\w.]+"
    rf"|(?:{CHECKING_PLUGINS})\.(?!(?:plugin\.)?version)[\w.]+)>[^<]*</\1>"
)
GRADLE_SETTINGS = blocks(
    r"""(?:\b(?:test|testing|testOptions|jacoco\w*|checkstyle|detekt)|["']test["'](?:, *Test)?\)"""
    r"""|[(<]Test(?:::class|\.class)?[)>](?:\(\)|\(["']\w+["']\))?)(?:\.configure(?:Each)?)?\s*\{""",
    r"""//[^\n]*|(?s:/\*.*?\*/)|"(?>(?:[^"\\\n]|\\.)*)"|'(?>(?:[^'\\\n]|\\.)*)'|[{}]""",
)
# A daemon outlives its job, and serves the next one from inside the first one's sandbox.
# The build cache is shared, and would answer for tests that never ran on this tree.
GRADLE_OPTIONS = (
    "-Dorg.gradle.daemon=false -Dorg.gradle.caching=false"
    " -Dorg.gradle.project.kotlin.compiler.execution.strategy=in-process"
)


class Java(Language):
    names = Names(
        source="*.{java,kt}",
        test_folders="androidTest/** src/*Test/** src/testFixtures/**",
        settings=".mvn/{maven.config,jvm.config,extensions.xml} {mvnw,gradlew} testng.xml junit-platform.properties"
        " checkstyle{,-*}.xml detekt.yml",
        caches=".gradle .kotlin",
        cache_marks="tmp/compileJava tmp/compileTestJava kotlin/compileKotlin",
        builds="target .gradle",
    )
    build_folder = BuildFolder("target", "pom.xml")
    check_settings = ("pom.xml", *GRADLE_FILES)
    tools = Tools(
        runners="mvn gradle",
        tests=", ".join(f"{tool} {first}{goal}" for tool in BUILD_TOOLS for first in ("", "clean ") for goal in GOALS),
        # What goes further than `test` often signs, uploads or needs Docker, so CI's way is not taken then either.
        narrows=r"(?i)skip|[:$]| (?:-Dtest|-pl|-P|-x|--tests|--scan|verify|package|check|build)",
        toolchains="java mvn gradle",
        caches=(
            Cache(
                "java",
                "GRADLE_USER_HOME",
                "{home}/.gradle",
                "caches wrapper daemon native jdks notifications workers .tmp",
            ),
            Cache("java", "MAVEN_USER_HOME", "{home}/.m2", "repository wrapper"),
        ),
        redirects="MAVEN_BASEDIR",
        search_paths="CLASSPATH",
        cannot_run=(
            "there is no POM in this directory",
            "No tests (?:were executed|matching pattern|found for given includes)",
            "does not contain a Gradle build",
            "Task '.*' not found in",
        ),
    )
    marks = Marks(
        stubs=(
            r'throw (?:new )?\w+Exception\("(?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?"\)',
            r'(?<![\w.])TODO\((?:"[^"\n]*")?\)',
        ),
        file_suppressions=(r"@file:Suppress\(",),
        line_suppressions=(r"@Suppress(?:FB)?(?:Warnings)?\(", "// ?NOPMD"),
        lasting_suppressions=("// ?CHECKSTYLE[: ]?OFF",),
    )

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if matches(path, "pom.xml"):
            return runner_part(POM_SETTINGS)
        if matches(path, "*.gradle{,.kts}"):
            return runner_part(GRADLE_SETTINGS)
        return None

    def checks(self, tree: Tree) -> ProposedChecks:
        """One for each outermost build, which runs its modules. A build in a folder counts only if it has tests."""
        tests = []
        for folder in outermost(tree.folders(*self.check_settings)):
            paths = paths_in(tree, folder)
            command = _test_command(tree, folder, paths)
            if command and (not folder or any(matches(path, TESTS) for path in paths)):
                tests.append(inside(folder, command))
        return ProposedChecks(tests)

    def environment(self, job: JobFacts) -> dict[str, str]:
        return {"GRADLE_OPTS": f"{job.variables.get('GRADLE_OPTS', '')} {GRADLE_OPTIONS}".lstrip()}

    def keep_hooks(self, word: str, rest: str) -> str:
        """Wrappers are named by their paths, so no shim stands before them."""
        if re.fullmatch(r"[\w./~$-]*/mvnw?", word):
            return f"{HOOK_PROGRAM} maven {word}"
        if re.fullmatch(r"(?:[\w./~$-]*/)?gradlew?", word):
            return f'{word} --init-script "$GOALWARD_HOOKS/gradle/init.gradle"'
        return word

    def holds_test(self, path: str, place: str, name: str) -> bool | None:
        """A test's place is its class. A Kotlin file need not be in the folders of its package."""
        if not path.endswith(".kt"):
            return None
        return posixpath.basename(path).removesuffix(".kt") in re.split("[.$]", place)


def _test_command(tree: Tree, folder: str, paths: Sequence[str]) -> str:
    """The project's own wrapper if it has one, since that pins the version. Empty if nothing here can build it."""
    is_maven = tree.has(folder, "pom.xml")
    is_gradle = any(tree.has(folder, name) for name in GRADLE_FILES)
    has_java = tree.has_program("java")
    choices = {
        "./mvnw -B test": is_maven and has_java and "mvnw" in paths,
        "mvn -B test": is_maven and tree.has_program("mvn"),
        "./gradlew test": is_gradle and has_java and "gradlew" in paths,
        "gradle test": is_gradle and tree.has_program("gradle"),
    }
    command = next((command for command, can_run in choices.items() if can_run), "")
    is_multiplatform = any(matches(path, "src/{common,jvm}Test/**") for path in paths)  # which has no task named `test`
    return command.replace(" test", " check") if is_multiplatform and "gradle" in command else command
