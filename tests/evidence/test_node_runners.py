import json
import re
import shutil
from pathlib import Path

import pytest

BODY = """
describe("group", () => {
  test("bad", () => { throw new Error("no"); });
  test("good", () => {});
  test("good", () => {});
});
test.skip("off", () => {});
test.todo("later");
test("data", () => { require("fs").readFileSync("absent.json"); });
"""
RESULTS = {
    "a.test.js::group > bad": "failed",
    "a.test.js::group > good": "passed",
    "a.test.js::group > good #2": "passed",
    "a.test.js::off": "skipped",
    "a.test.js::later": "skipped",
    "a.test.js::data": "error",
    "broken.test.js": "error",
    "c.test.js::other": "passed",
}
NODE = 'const { describe, test } = require("node:test");\n'
RUNNERS = [
    pytest.param("jest --bail", "", marks=pytest.mark.needs("jest"), id="jest"),
    pytest.param("vitest run --globals --bail=1", "", marks=pytest.mark.needs("vitest"), id="vitest"),
    pytest.param("node --test", NODE, marks=pytest.mark.needs("node"), id="node"),
]


def suite(project, command, header):
    project.write({"package.json": json.dumps({"scripts": {"test": f"NODE_OPTIONS=--no-warnings {command}"}})})
    project.write({"a.test.js": header + BODY, "broken.test.js": header + 'require("./absent");'})
    project.write({"c.test.js": header + 'test("other", () => {});'})


@pytest.mark.parametrize(("command", "header"), RUNNERS)
def test_every_test_is_reported_behind_npm_and_excused_ones_do_not_fail_the_check(project, command, header):
    suite(project, command, header)
    ran = project.check("npm test", excused=["group bad", "data", "broken.test.js"])
    assert (ran.status, ran.tests, ran.complete) == (0, RESULTS, True)


@pytest.mark.parametrize(("command", "header"), RUNNERS)
def test_only_narrows_the_run_to_files(project, command, header):
    suite(project, command, header)
    ran = project.check(command, only=["a.test.js"], excused=["data"])
    assert (ran.status, ran.tests) == (1, {id: result for id, result in RESULTS.items() if id.startswith("a.")})


BY_TITLE = ["jest", "mocha", "vitest run --globals"]


@pytest.mark.parametrize("command", [pytest.param(each, marks=pytest.mark.needs(each.split()[0])) for each in BY_TITLE])
def test_only_narrows_the_run_to_titles(project, command):
    group = 'describe("g", () => { it("a (1)", () => {}); it("b", () => {}); it.skip("c", () => {}); });'
    project.write({"package.json": "{}", "test/a.test.js": group, "test/b.test.js": group})
    ran = project.check(command, only=["test/a.test.js::a (1)", "test/a.test.js::g > c"])
    assert (ran.status, ran.tests) == (0, {"test/a.test.js::g > a (1)": "passed", "test/a.test.js::g > c": "skipped"})


@pytest.mark.parametrize(("command", "header"), RUNNERS)
def test_exiting_half_way_is_no_pass(project, command, header):
    project.write({"package.json": "{}", "a.test.js": header + 'test("quits", () => { process.exit(0); });'})
    ran = project.check(command)
    assert not ran.complete or ran.tests == {"a.test.js::quits": "failed"}


@pytest.mark.parametrize(("command", "header"), RUNNERS[:2])
def test_no_snapshot_is_written_and_tests_beside_only_are_skipped(project, command, header):
    body = 'test.only("snap", () => { expect(1).toMatchSnapshot(); });\ntest("rest", () => {});'
    project.write({"package.json": "{}", "a.test.js": body})
    ran = project.check(f"{command} -u")
    assert ran.status == 1 and ran.tests["a.test.js::rest"] == "skipped"
    assert not list(project.root.rglob("*.snap"))


@pytest.mark.needs("node")
@pytest.mark.parametrize("flags", ["", "--test-reporter=dot"])
def test_node_prints_what_it_would_have_printed(project, flags):
    project.write({"a.test.js": NODE + 'test("a", async (t) => { await t.test("b", () => {}); });'})
    ran, plain = project.check(f"node --test {flags} a.test.js"), project.plain(f"node --test {flags} a.test.js")
    assert re.sub(r"[\d.]+", "", ran.stdout + ran.stderr) == re.sub(r"[\d.]+", "", plain.stdout + plain.stderr)
    assert ran.tests == {"a.test.js::a": "passed", "a.test.js::a > b": "passed"}


@pytest.mark.needs("node")
def test_several_runners_in_one_command_make_one_report(project):
    project.write({"web/a.test.js": NODE + 'test("a", () => {});', "test_b.py": "def test_b(): pass"})
    ran = project.check("pytest && node -e 0 && cd web && node --test")
    assert ran.tests == {"test_b.py::test_b": "passed", "web/a.test.js::a": "passed"}


@pytest.mark.needs("tape")
def test_tape_reports_every_test_by_its_file_whatever_its_output_is_piped_to(project):
    project.env["NODE_PATH"] = str(Path(shutil.which("tape")).parent.parent)
    body = """const test = require("tape");
        test("group", (t) => { t.test("bad", (s) => { s.equal(1, 2); s.end(); }); t.end(); });
        test.skip("off", () => {});
        test("good", (t) => { t.plan(1); setTimeout(() => t.pass(), 1); });"""
    project.write({"a.js": body, "b.js": 'require("tape")("quits", () => process.exit(0));'})
    ran = project.check("tape a.js | cat")
    expected = {"a.js::group": "passed", "a.js::group > bad": "failed", "a.js::off": "skipped", "a.js::good": "passed"}
    assert (ran.tests, ran.complete) == (expected, True)
    assert not project.check("node b.js").complete


@pytest.mark.needs("mocha")
@pytest.mark.parametrize("flags", ["--bail", "--parallel -j 2"])
def test_mocha_reports_every_test_by_its_file(project, flags):
    hooked = 'describe("db", () => { before(() => { throw new Error("no"); }); it("reads", () => {}); });'
    project.write({"a.test.js": BODY.replace("test.todo", "it").replace("test", "it"), "c.test.js": hooked})
    ran = project.check(f"mocha {flags} *.test.js")
    expected = {test: result for test, result in RESULTS.items() if test.startswith("a.")}
    assert (ran.tests, ran.complete) == (expected | {"c.test.js::db > reads": "failed"}, True)


@pytest.mark.needs("mocha")
@pytest.mark.parametrize("flags", ["", "--parallel -j 2"])
def test_mocha_exits_0_if_only_excepted_tests_fail(project, flags):
    project.write({"a.js": 'it("bad", () => { throw 1; });', "b.js": 'it("ok", () => {}); after(() => { throw 1; });'})
    assert project.check(f"mocha {flags} a.js", excused=["bad"]).status == 0
    assert project.check(f"mocha {flags} a.js b.js", excused=["bad"]).status != 0


@pytest.mark.needs("tape")
def test_a_tape_test_that_throws_has_failed_and_the_rest_were_not_reached(project):
    project.env["NODE_PATH"] = str(Path(shutil.which("tape")).parent.parent)
    body = """const test = require("tape");
test("good", (t) => t.end());
test("throws", (t) => t.equal(undefined.length, 0));
test("later", (t) => t.end());"""
    project.write({"a.js": body})
    ran = project.check("tape a.js")
    assert ran.tests == {"a.js::good": "passed", "a.js::throws": "failed"}
    assert not ran.complete


@pytest.mark.needs("tape")
def test_tape_exits_0_if_only_excepted_tests_fail(project):
    project.env["NODE_PATH"] = str(Path(shutil.which("tape")).parent.parent)
    project.write({"a.js": 'require("tape")("bad", (t) => { t.fail(); t.end(); });'})
    ran = project.check("tape a.js", excused=["bad"])
    assert (ran.status, ran.tests) == (0, {"a.js::bad": "failed"})
    assert project.check("tape a.js", excused=["other"]).status == 1


@pytest.mark.needs("jest")
@pytest.mark.parametrize(("functions", "status"), [(0, 0), (100, 1)])
def test_jest_excuses_a_test_but_no_missed_coverage_threshold(project, functions, status):
    settings = {"jest": {"coverageThreshold": {"global": {"functions": functions}}}}
    test = 'require("./a.js"); test("bad", () => { throw 1; });'
    project.write({"package.json": json.dumps(settings), "a.js": "exports.f = () => 1;", "a.test.js": test})
    assert project.check("jest --coverage", excused=["bad"]).status == status
