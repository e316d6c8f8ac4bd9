"""Results test by test from the real runners of Ruby, PHP, C, Java and .NET."""

from dataclasses import replace

import pytest
from samples import MAVEN, MINITEST, PHPUNIT, QUICK, RSPEC, SLOW, TEST_UNIT, has_plugins, variables


def write(project, sample, is_broken=False):
    project.write(sample.files)
    if is_broken:
        project.write({sample.source: sample.files[sample.source].replace(" + ", " * ")})
    project.env |= variables(project.base) | {"GRADLE_OPTS": "-Dorg.gradle.daemon=false"}
    assert project.plain(f"git init -q && git add -A && {sample.first_use}").returncode == 0
    if "composer.json" in sample.files:
        project.plain("composer dump-autoload")
    project.committed.clear()  # modules build in their own folders


@pytest.mark.parametrize("sample", QUICK + SLOW[:2])
def test_a_runner_exits_0_when_only_an_excepted_test_fails(project, sample):
    write(project, sample, is_broken=True)
    failed = project.check(sample.check)
    assert failed.status and failed.complete
    assert failed.tests == {sample.adds: "failed", sample.adds.replace("adds", "zero"): "passed"}
    excused = project.check(sample.check, excused=[sample.adds])
    assert excused.status == 0 and excused.tests == failed.tests


@pytest.mark.parametrize(
    ("sample", "statement"),
    [
        pytest.param(RSPEC, "exit!(0)", marks=pytest.mark.needs("rspec", "bundle")),
        pytest.param(MINITEST, "exit(0)", marks=pytest.mark.needs("rake")),
        pytest.param(TEST_UNIT, "exit!(0)", marks=pytest.mark.needs("ruby")),
        pytest.param(PHPUNIT, "exit(0)", marks=pytest.mark.needs("phpunit", "composer")),
        pytest.param(MAVEN, "System.exit(0)", marks=[pytest.mark.needs("mvn"), pytest.mark.soak, has_plugins]),
    ],
)
def test_a_run_that_the_code_ends_early_is_incomplete(project, sample, statement):
    lines = sample.files[sample.source].split("\n")
    exits = [f"{statement}; {line}" if " + " in line else line for line in lines]
    write(project, replace(sample, files=sample.files | {sample.source: "\n".join(exits)}))
    assert not project.check(sample.check, excused=["other"]).complete


@pytest.mark.needs("rspec")
def test_rspec_has_the_same_ids_in_any_order_and_goes_on_after_a_file_that_does_not_load(project):
    project.write({
        "spec/a_spec.rb": 'require "absent"',
        "spec/b_spec.rb": """
            RSpec.shared_examples("a thing") { it("exists") {} }
            RSpec.describe "é \\"quoted\\"" do
              it("twin") { raise "no" }
              it("twin") {}
              it { expect(rand).to be < 1 + rand }
              it("of #{Object.new}") { pending; raise "later" }
              it("reads") { File.read("absent") }
              it("starts another") { system("rspec spec/a_spec.rb") }
              it_behaves_like "a thing"
            end
        """,
    })  # fmt: skip
    group = 'spec/b_spec.rb::é "quoted" > '
    for seed in (1, 2):
        run = project.check(f"rspec --fail-fast --seed {seed}")
        assert run.status and run.complete
        assert run.tests == {
            "spec/a_spec.rb": "error",
            f"{group}twin": "failed",
            f"{group}twin #2": "passed",
            f"{group}it {{ expect(rand).to be < 1 + rand }}": "passed",
            f"{group}of #<Object:…>": "skipped",
            f"{group}reads": "error",
            f"{group}starts another": "passed",
            f"{group}behaves like a thing > exists": "passed",
        }
    assert set(project.check("rspec --dry-run spec/b_spec.rb").tests.values()) == {"skipped"}
    assert project.check("rspec --version").tests is None


@pytest.mark.needs("ruby")
def test_a_new_minitest_spec_renames_no_other(project):
    spec = 'require "minitest/autorun"\ndescribe("sum") do\n%s\nit("adds") {}\nend'
    project.write({"a_test.rb": spec % 'it("is new") { skip }'})
    assert project.check("ruby a_test.rb").tests == {
        "a_test.rb::sum::adds": "passed",
        "a_test.rb::sum::is new": "skipped",
    }


@pytest.mark.needs("ruby")
def test_a_path_that_was_made_into_a_name_is_the_same_in_every_workspace(project):
    project.write({"a_test.rb": 'require "minitest/autorun"\ndescribe("sum") { it(__dir__.tr("/ ", "_")) {} }'})
    assert project.check("ruby a_test.rb").tests == {"a_test.rb::sum::…": "passed"}


@pytest.mark.needs("phpunit")
def test_phpunit_names_data_sets_and_takes_a_risky_test_for_passed(project):
    project.write({
        "tests/ATest.php": """<?php
            class ATest extends PHPUnit\\Framework\\TestCase {
                function test_risky() {}
                /** @runInSeparateProcess */
                function test_apart() { $this->assertFalse(getenv('GOALWARD_TESTS')); }
                /** @dataProvider cases */
                function test_true($value) { $this->assertTrue($value); }
                static function cases() { return [[true], 'no' => [false]]; }
            }
        """,
    })  # fmt: skip
    expected = {"test_risky": "passed", "test_apart": "passed", "test_true[0]": "passed", "test_true[no]": "failed"}
    for command in ("phpunit tests", "phpunit --log-junit own.xml tests; test -s own.xml"):
        run = project.check(command)
        assert run.complete and run.tests == {f"tests/ATest.php::{name}": each for name, each in expected.items()}
    assert project.check("phpunit --version").tests is None


@pytest.mark.needs("ctest")
def test_ctest_tells_a_missing_program_from_a_skipped_test(project):
    project.write({
        "CTestTestfile.cmake": """
            add_test(absent ./absent)
            add_test(skips sh -c "exit 77")
            set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
        """,
    })  # fmt: skip
    assert project.check("ctest").tests == {"ctest::absent": "error", "ctest::skips": "skipped"}
    assert project.check("ctest -R nothing").tests == {}
    assert project.check("ctest -N").tests is None
    assert project.check("ctest", excused=["skips"]).status


@pytest.mark.soak
@pytest.mark.needs("mvn")
@has_plugins
def test_maven_never_takes_a_module_that_another_tree_installed(project):
    write(project, MAVEN)
    assert project.plain("mvn -B install").returncode == 0
    write(project, MAVEN, is_broken=True)
    assert project.plain("mvn -B -pl app test").returncode == 0  # on the installed module
    project.plain("rm -rf */target")
    assert project.check("mvn -B -pl app test").status
    assert project.check("mvn -B install -DskipTests && mvn -B -pl app test").tests[MAVEN.adds] == "failed"
    assert project.plain("mvn -B -pl app test").returncode == 0  # the check installed nothing there


def test_the_wrappers_of_maven_and_gradle_are_hooked_too(project):
    project.write({"mvnw": '#!/bin/sh\necho "$@"', "gradlew": '#!/bin/sh\ntest -f "$2" && echo "$1 $3"'})
    project.plain("chmod +x mvnw gradlew")
    run = project.check("./mvnw test && (./gradlew test)", excused=["a"])
    assert run.stdout == "test --fail-at-end -Dmaven.test.failure.ignore=true\n--init-script test\n"
