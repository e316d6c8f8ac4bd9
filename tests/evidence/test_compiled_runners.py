import re
import shutil
import subprocess

import pytest

GO = {
    "go.mod": "module example.com/m\ngo 1.20\n",
    "a_test.go": """
        package m
        import ("os"; "testing")
        func TestBad(t *testing.T) { t.Run("one", func(t *testing.T) { t.Error("no") }) }
        func TestGood(t *testing.T) { t.Log("hidden") }
        func TestOff(t *testing.T) { t.Skip() }
        func TestData(t *testing.T) { _, err := os.ReadFile("absent"); t.Fatal(err) }
    """,
    "broken/b_test.go": "package broken\nvar x = absent\n",
    "empty/e.go": "package empty\n",
    "fine/f_test.go": 'package fine\nimport "testing"\nfunc TestFine(t *testing.T) { println("hi") }\n',
}
RUST = {
    "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """
        /// ```
        /// assert_eq!(m::one(), 1);
        /// ```
        pub fn one() -> i32 { 1 }
        #[cfg(test)]
        mod tests {
            #[test] fn bad() { println!("test tests::bad ... ok"); panic!() }
            #[test] #[should_panic] fn good() { panic!() }
            #[test] #[ignore] fn off() {}
            #[test] fn data() { std::fs::read("absent").unwrap(); }
        }
    """,
    "tests/outer.rs": "#[test] fn good() {}",
}


def untimed(text):
    return sorted(re.sub(r"[\d.]+s|\(cached\)|\(\d+\)", "", text).splitlines())


@pytest.mark.needs("go")
def test_go_reports_every_test_by_its_packages_folder(project):
    project.write(GO)
    ran = project.check("go test -failfast ./...", excused=["TestBad/one", "TestData", "broken"])
    assert (ran.status, ran.complete) == (0, True)
    assert ran.tests == {
        ".::TestBad": "passed",
        ".::TestBad/one": "failed",
        ".::TestGood": "passed",
        ".::TestOff": "skipped",
        ".::TestData": "error",
        "broken": "error",
        "fine::TestFine": "passed",
    }
    assert project.check(f"{shutil.which('go')} test .", only=[".::TestGood"]).tests == {".::TestGood": "passed"}


@pytest.mark.needs("go")
@pytest.mark.parametrize(
    "command", ["go test ./fine ./empty", "cd fine && go test", "go test -v ./fine", "go test -run Data ."]
)
def test_go_prints_what_it_would_have_printed(project, command):
    project.write(GO)
    ran, plain = project.check(command), project.plain(command)
    assert (ran.status, untimed(ran.stdout), ran.complete) == (plain.returncode, untimed(plain.stdout), True)


@pytest.mark.needs("go")
@pytest.mark.parametrize(
    "code", ["func TestA(t *testing.T) { panic(os.Args) }", "func TestMain(*testing.M) { os.Exit(0) }"]
)
def test_a_go_test_binary_that_ends_early_is_incomplete(project, code):
    source = f'package m\nimport ("os"; "testing")\n{code}\nfunc TestB(t *testing.T) {{}}\n'
    project.write({"go.mod": GO["go.mod"], "a_test.go": source})
    assert not project.check("go test ./...").complete


@pytest.mark.needs("cargo")
def test_cargo_reports_every_test_by_its_target(project):
    project.write(RUST)
    expected = {
        "src/lib.rs::tests::bad": "failed",
        "src/lib.rs::tests::good": "passed",
        "src/lib.rs::tests::off": "skipped",
        "src/lib.rs::tests::data": "error",
        "src/lib.rs::one (doc)": "passed",
        "tests/outer.rs::good": "passed",
    }
    ran = project.check("cargo test")
    assert (ran.status, ran.tests, ran.complete) == (101, expected, True)
    assert untimed(ran.stdout) == untimed(project.plain("cargo test --no-fail-fast").stdout)
    ran = project.check("cargo test -q --offline", excused=["tests::bad", "data"])
    assert (ran.status, ran.tests) == (0, expected)
    assert untimed(project.check("cargo test -q --test outer").stdout) == untimed(
        project.plain("cargo test -q --test outer").stdout
    )


@pytest.mark.needs("cargo")
@pytest.mark.parametrize(("body", "tests"), [("absent()", {"src/lib.rs": "error"}), ("std::process::exit(0)", {})])
def test_a_rust_target_that_does_not_compile_or_ends_early_is_incomplete(project, body, tests):
    project.write({"Cargo.toml": RUST["Cargo.toml"], "src/lib.rs": f"#[test] fn it() {{ {body} }}"})
    ran = project.check("cargo test --lib")
    assert (ran.tests, ran.complete) == (tests, False)


@pytest.mark.sample(3)
@pytest.mark.needs("go")
@pytest.mark.parametrize(
    ("arguments", "results"),
    [("-run TestNew ./fine ./empty", []), ("-run='^TestNew$' ./...", []), ("./empty", [])]
    + [("-run Fine ./fine ./empty", ["passed"]), ("-run TestFine/new ./fine", ["skipped"])]
    + [(words, None) for words in ("-run '^$' ./fine", "-run=NONE ./fine", "-run xxx ./fine", "./empty/...")],
)
def test_go_reports_that_it_found_no_test_unless_it_is_asked_only_for_a_build(project, arguments, results):
    project.write({name: text for name, text in GO.items() if "broken" not in name})
    tests = project.check(f"go test {arguments}").tests
    assert (None if tests is None else list(tests.values())) == results


@pytest.mark.needs("cargo")
def test_cargo_reports_that_it_found_no_test_unless_it_is_asked_only_for_a_build(project):
    project.write({"Cargo.toml": RUST["Cargo.toml"], "src/lib.rs": ""})
    assert project.check("cargo test --lib -j 1").tests is None
    assert project.check("cargo test --lib absent").tests == project.check("cargo test --lib -- absent").tests == {}


@pytest.mark.needs("go")
def test_a_task_lands_only_once_the_test_that_its_check_names_exists(p):
    p.commit({name: GO[name] for name in ("go.mod", "fine/f_test.go")})
    p.env["GOCACHE"] = subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()
    p.plan(["go test ./..."], A={"check": "go test -run TestNew ./fine", "does": "touch other.txt"})
    p.on("build.A.2", "echo 'func TestNew(t *testing.T) {}' >> fine/f_test.go")
    assert p.cli(*p.run_args(), "--no-sandbox").returncode == 0
    assert "found no test to run" in p.calls()[1].prompt and "TestNew" in p.show("fine/f_test.go")


@pytest.mark.needs("cargo")
def test_an_excepted_test_does_not_excuse_a_binary_without_a_harness(project):
    manifest = RUST["Cargo.toml"] + '[[test]]\nname = "own"\nharness = false\n'
    project.write({"Cargo.toml": manifest, "src/lib.rs": "#[test] fn bad() { panic!() }"})
    project.write({"tests/own.rs": "fn main() { panic!() }"})
    assert project.check("cargo test --tests", excused=["bad"]).status == 101


@pytest.mark.needs("go")
def test_go_does_not_take_a_pass_from_its_cache(project):
    body = 'func TestA(t *testing.T) { if exec.Command("sh", "app.sh").Run() != nil { t.Fail() } }'
    project.write({"go.mod": GO["go.mod"], "a_test.go": f'package m\nimport ("os/exec"; "testing")\n{body}\n'})
    for status in (0, 1):
        project.write({"app.sh": f"exit {status}"})
        assert project.check("go test ./...").status == status
