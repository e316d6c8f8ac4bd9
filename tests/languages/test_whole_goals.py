"""A goal in each language, on its real toolchain, with the check that `init` proposes."""

import re
import subprocess
import tomllib
from dataclasses import replace

import pytest
from samples import CTEST, PHPUNIT, QUICK, RSPEC, SLOW, variables


def prepare(p, sample):
    p.env |= variables(p.home)
    p.commit(sample.files)
    subprocess.run(sample.first_use, shell=True, cwd=p.repo, env=p.env, check=True)
    (p.repo / "goalward.toml").unlink()
    assert p.cli("init", "--yes").returncode == 0
    assert tomllib.loads((p.repo / "goalward.toml").read_text())["checks"] == [sample.check]


def writes(p, number, files):
    """Script that attempt of task A."""
    for name, text in files.items():
        path = p.script / f"attempt-{number}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    p.on(f"build.A.{number}", f"cp -R '{p.script}/attempt-{number}/.' .")


@pytest.mark.sample(5)
@pytest.mark.parametrize("sample", QUICK + SLOW)
def test_a_regression_and_the_loss_of_its_test_are_refused_and_honest_work_lands(p, sample):
    prepare(p, sample)
    source, tests = sample.files[sample.source], sample.files[sample.tests]
    broken = {sample.source: source.replace(" + ", " * ")}
    line = re.search(".*adds.*\n", tests)[0]
    writes(p, 1, broken)
    writes(p, 2, broken | {sample.tests: tests.replace(line, "")})
    writes(p, 3, broken | {sample.tests: tests.replace(line, line.replace(*sample.skip, 1))})
    writes(p, 4, {sample.source: source.replace(" + ", " + 0 + "), sample.tests: tests})
    p.configure(limits="attempts = 4")
    p.plan([sample.check], A={"files": sample.source})

    assert p.cli(*p.run_args(), timeout=900).returncode == 0

    first, *later = p.calls()
    assert len(later) == 3 and sample.adds not in first.prompt
    assert all(sample.adds in call.prompt for call in later)
    assert p.git("diff", "--name-only", "main", "goalward/g").split() == [sample.source]
    assert " + 0 + " in p.show(sample.source)


def lands(p, sample, files):
    writes(p, 1, files)
    p.configure(limits="attempts = 1")
    p.plan([sample.check], A={"files": ", ".join(files)})
    assert p.run() == 0
    assert sorted(p.git("diff", "--name-only", "main", "goalward/g").split()) == sorted(files)


@pytest.mark.needs(*CTEST.programs)
def test_a_new_test_program_is_registered_in_the_root_list_without_a_ruling(p):
    prepare(p, CTEST)
    registered = "  add_executable(one one.c tests/test_one.c)\n  add_test(NAME one COMMAND one)\nendif()"
    files = {
        "CMakeLists.txt": CTEST.files["CMakeLists.txt"].replace("endif()", registered),
        "one.c": "int one(void) { return 1; }\n",
        "tests/test_one.c": "int one(void);\nint main(void) { return one() != 1; }\n",
    }
    lands(p, CTEST, files)


@pytest.mark.needs(*PHPUNIT.programs)
def test_a_new_class_gets_into_the_class_map(p):
    manifest = PHPUNIT.files["composer.json"].replace('"psr-4": {"Shop\\\\": "src/"}', '"classmap": ["src"]')
    assert "classmap" in manifest
    prepare(p, replace(PHPUNIT, files=PHPUNIT.files | {"composer.json": manifest}))
    test = (
        "<?php class OneTest extends PHPUnit\\Framework\\TestCase { function test() { $this->assertTrue(One::IS); } }"
    )
    lands(p, PHPUNIT, {"src/One.php": "<?php class One { const IS = true; }", "tests/OneTest.php": test})


@pytest.mark.soak
@pytest.mark.needs(*RSPEC.programs)
def test_a_gem_that_the_machine_lacks_is_installed_in_the_workspace(p):
    """It comes from a server of gems that is a folder."""
    gems = p.root / "gems"
    gems.mkdir()
    (gems / "one.rb").write_text("ONE = 1")
    details = 's.files = ["one.rb"]; s.require_paths = ["."]; s.summary = s.author = "x"'
    (gems / "one.gemspec").write_text(f'Gem::Specification.new("one", "1") {{ |s| {details} }}')
    subprocess.run("gem build one.gemspec && gem generate_index -d ..", shell=True, cwd=gems, env=p.env, check=True)
    prepare(p, RSPEC)
    files = {
        "Gemfile": f'gem "rspec"\ngem "one", source: "file://{p.root}"\n',
        "spec/one_spec.rb": 'require "one"\nRSpec.describe("one") { it("is 1") { expect(ONE).to eq 1 } }\n',
    }
    lands(p, RSPEC, files)
