"""What the build files of Java, Ruby, PHP, C and .NET say: the checks, the set-up, and which parts are protected."""

import pytest
from checkouts import commit, setup_of
from hypothesis import given
from hypothesis import strategies as st

from goalward.evidence import markers
from goalward.evidence.protection.names import kind_of
from goalward.evidence.runners import trx
from goalward.languages import files
from goalward.languages.c import C
from goalward.languages.dotnet import DotNet
from goalward.languages.java import Java
from goalward.languages.php import Php
from goalward.languages.ruby import Ruby
from goalward.policy.checks.testids import lives_in
from goalward.projects import propose_checks
from goalward.projects.tree import ProjectTree

PROGRAMS = "java mvn gradle ruby bundle rake rspec composer phpunit cmake ctest dotnet"
CMAKE = "project(Calc)\ninclude(CTest)\n"
THEN_TEST = " && cmake --build build -j 4 && ctest --test-dir build --output-on-failure"


def proposed(language, texts, folder, programs):
    for program in programs.split():
        (folder / program).touch(0o755)
    tree = ProjectTree({path: text.encode() for path, text in texts.items()}, list(texts), str(folder))
    return language.checks(tree).tests


@pytest.mark.parametrize(
    ("language", "texts", "checks"),
    [
        (Java(), {"pom.xml": "", "mvnw": "", "a/pom.xml": ""}, ["./mvnw -B test"]),
        (Java(), {"settings.gradle.kts": "", "gradlew": "", "a/build.gradle.kts": ""}, ["./gradlew test"]),
        (Java(), {"build.gradle.kts": "", "src/commonTest/kotlin/A.kt": ""}, ["gradle check"]),
        (
            Java(),
            {"api/pom.xml": "", "api/src/test/A.java": "", "android/build.gradle": ""},
            ["(cd ./api && mvn -B test)"],
        ),
        (Ruby(), {"Gemfile": "gem 'jekyll'", "Rakefile": "task :site"}, []),
        (Ruby(), {"Gemfile": "gem 'rails'", "bin/rails": "", "test/a_test.rb": ""}, ["bundle exec rails test"]),
        (Ruby(), {"Rakefile": "Rake::TestTask.new(:spec) do", "spec/a_spec.rb": ""}, ["rake spec"]),
        (Ruby(), {"Rakefile": "Rake::TestTask.new do |t|", "test/a_test.rb": ""}, ["rake test"]),
        (Ruby(), {".rspec": "", "Rakefile": "task test: :spec", "spec/a/b_spec.rb": ""}, ["rspec"]),
        (Php(), {"composer.json": '{"name": "a/b"}'}, []),
        (Php(), {"composer.json": '{"require-dev": {"pestphp/pest": "*"}}'}, ["vendor/bin/pest"]),
        (Php(), {"composer.json": '{"scripts": {"test": "atoum"}}'}, ["composer test"]),
        (Php(), {"composer.json": "{}", "tests/a/BTest.php": ""}, ["phpunit tests"]),
        (C(), {"CMakeLists.txt": "project(a)\n# enable_testing()"}, []),
        (
            C(),
            {"CMakeLists.txt": CMAKE + 'option(${PROJECT_NAME}_BUILD_TESTS "")\noption(CALC_CUDA_TEST "" OFF)'},
            [f"cmake -S . -B build -DCalc_BUILD_TESTS=ON{THEN_TEST}"],
        ),
        (
            C(),
            {"CMakeLists.txt": CMAKE, "core/CMakeLists.txt": 'option(core_build_tests "" OFF)'},
            [f"cmake -S . -B build -Dcore_build_tests=ON{THEN_TEST}"],
        ),
        (DotNet(), {"A.Samples.sln": "", "A.sln": "", "test/A/A.csproj": ""}, ["dotnet test ./A.sln"]),
        (DotNet(), {"A.sln": "", "src/A.csproj": ""}, []),
    ],
)
def test_the_checks_that_are_proposed_where_they_can_run(language, texts, checks, tmp_path):
    assert proposed(language, texts, tmp_path, "") == []
    assert proposed(language, texts, tmp_path, PROGRAMS) == checks


def workflow(*commands):
    steps = "".join(f"    - run: {command}\n" for command in commands)
    return {".github/workflows/ci.yml": f"on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"}


PARTED = "project(a)\nadd_subdirectory(test)\n"


@pytest.mark.parametrize(
    ("texts", "checks"),
    [
        ({"pom.xml": "", "Makefile": "test:\n\tmvn -q test\n"}, ["make test"]),
        ({"pom.xml": "", **workflow("mvn -B verify -DskipTests")}, ["mvn -B test"]),
        (
            {"A.Tests/A.Tests.csproj": "", **workflow("dotnet test --no-build")},
            ["dotnet test ./A.Tests/A.Tests.csproj"],
        ),
        ({"CMakeLists.txt": PARTED, "test/CMakeLists.txt": "add_executable(a a.c)", **workflow("ctest")}, []),
        (
            {"CMakeLists.txt": PARTED, "test/CMakeLists.txt": "enable_testing()"},
            ["cmake -S . -B build" + THEN_TEST.replace("dir build", "dir build/test")],
        ),
        (
            {"Gemfile": "gemspec", "spec/a_spec.rb": "", **workflow("bundle exec rake spec", "bundle exec rubocop")},
            ["bundle exec rake spec", "bundle exec rubocop"],
        ),
        (
            {
                "composer.json": '{"require-dev": {"phpstan/phpstan": "*"},'
                ' "scripts": {"stan": ["@php vendor/bin/phpstan"]}}',
                "phpunit.xml": "<phpunit/>",
                **workflow("vendor/bin/phpunit --coverage-text", "composer stan"),
            },
            ["phpunit --bootstrap vendor/autoload.php", "composer stan"],
        ),
    ],
)
def test_what_the_project_runs_itself_is_taken_if_it_stands_alone(texts, checks, tmp_path, monkeypatch):
    for program in f"{PROGRAMS} make".split():
        (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    commit(tmp_path / "repo", texts)
    assert propose_checks(tmp_path / "repo") == checks


def test_only_a_project_in_the_language_is_set_up():
    assert not setup_of({"Gemfile": "gem 'cocoapods'", "composer.json": '{"name": "a/b"}'}).command
    assert "bundle install" in setup_of({"Gemfile": "gemspec"}).command
    assert setup_of({"composer.json": '{"autoload": {"classmap": ["src"]}}'}).compiled == "*.php"


SUREFIRE = "<plugin>\n<artifactId>maven-surefire-plugin</artifactId>\n%s</plugin>\n"
POM = "<project>\n<dependencies>\n%s</dependencies>\n<plugin><artifactId>jar</artifactId></plugin>\n%s</project>\n"
GRADLE = "dependencies {\n%s}\ntasks.withType<Test> {\n  // }\n  filter { all() }\n%s}\n"
LISTS = 'add_library(a\n%s)\nenable_testing()\nadd_test(NAME a COMMAND a ")")\n%s'
CSPROJ = "<Project>\n%s<PropertyGroup>\n%s</PropertyGroup>\n</Project>\n"


@pytest.mark.parametrize(
    ("path", "template", "work", "old", "new"),
    [
        ("pom.xml", POM, "<dependency/>\n", SUREFIRE % "", SUREFIRE % "<excludes/>\n"),
        ("a/pom.xml", POM, "<dependency/>\n", "", "<properties>\n<skipTests>true</skipTests>\n</properties>\n"),
        ("build.gradle.kts", GRADLE, 'testImplementation("a")\n', "", "  enabled = false\n"),
        ("CMakeLists.txt", LISTS, "b.c\n", "add_test(b b)\n", "add_test(b true)\n"),
        ("CMakeLists.txt", LISTS, "b.c\n", "", "set_tests_properties(a PROPERTIES WILL_FAIL ON)\n"),
        ("A.csproj", CSPROJ, "<PackageReference/>\n", "", "<IsTestProject>false</IsTestProject>\n"),
    ],
)
def test_only_the_test_settings_of_a_build_file_are_protected(path, template, work, old, new):
    split = files.protected_part(path, []).split
    assert split(template % ("", old), template % (work, old)) is None
    assert split(template % ("", old), template % (work, new)).restored == template % (work, old)


def test_anyone_may_register_a_new_test_with_ctest():
    split = files.protected_part("CMakeLists.txt", []).split
    assert split(LISTS % ("", ""), LISTS % ("", "add_test(b b)\n")) is None


LINES = st.lists(st.sampled_from(["a()\n", "b()\n", "test {\n x\n}\n", "test { y }\n", "\n"])).map("".join)


@given(LINES, LINES)
def test_a_restored_build_file_has_the_old_test_settings(old, new):
    split = files.protected_part("build.gradle", []).split
    if found := split(old, new):
        assert split(old, found.restored) is None


def test_names_tell_what_is_protected():
    kinds = {
        "test": "a/src/jvmTest/kotlin/ATest.kt A.UnitTests/BTests.cs tests/ATest.php tests/a.cpp a_unittest.cc",
        "runner": ".mvn/maven.config gradlew .rspec phpunit.dist.xml a.runsettings",
        None: "src/main/java/LoadTest.java src/Latest/A.cs lib/spec.rb pom.xml",
    }
    for kind, paths in kinds.items():
        assert {path: kind_of(path) for path in paths.split()} == dict.fromkeys(paths.split(), kind)


@pytest.mark.parametrize(
    ("test", "home", "other"),
    [
        ("shop.CalcTest$Sums::adds", "src/test/kotlin/CalcTest.kt", "src/test/kotlin/CartTest.kt"),
        ("Shop.Tests.CalcTests::Adds", "test/Unit/CalcTests.cs", "test/Unit/CartTests.cs"),
        ("ctest::CalcTest.Adds", "tests/calc_test.cc", "tests/cart_test.cc"),
    ],
)
def test_a_test_is_traced_to_its_file(test, home, other):
    assert lives_in(test, home) and not lives_in(test, other)


def test_stubs_are_found_but_an_abstract_method_in_ruby_is_none():
    stubs = ["fun f() = TODO()", "throw new NotImplementedException();", 'raise "not implemented"']
    assert [hit.line for hit in markers.stubs("a", "\n".join([*stubs, "context.TODO()"]))] == [1, 2, 3]
    assert Ruby().intended_stubs("a.rb", "def f\n  raise NotImplementedError\nend", []) == {2}


def test_a_report_of_dotnet_that_was_aborted_or_cut_off_is_incomplete(tmp_path):
    note = "<RunInfo><Text>The active test run was aborted. Reason: Test host process crashed</Text></RunInfo>"
    for text in (f'<TestRun xmlns="urn:a">{note}</TestRun>', "<TestRun><Results>"):
        (tmp_path / "a.trx").write_text(text)
        assert trx.read(tmp_path / "a.trx") == ([], False)
