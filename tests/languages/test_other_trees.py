"""No build folder, variable or link lets a check run another tree's code."""

import pytest
from checkouts import Copies, write

from goalward.evidence.runners import instrument
from goalward.jobs.environment import job_environment

CRATE = {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": ""}


def check(copies, command):
    """What the command prints as a check."""
    folder = copies.workspace.with_name("private")
    folder.mkdir()
    copies.env = instrument(job_environment(copies.env, copies.checkout, copies.workspace), folder, copies.workspace)
    copies.checkout = copies.workspace
    return copies.user(command)


@pytest.mark.needs("cargo")
@pytest.mark.parametrize(
    ("place", "key"),
    [
        ("cargo home/config.toml", "target-dir"),
        (".cargo/config.toml", "build-dir"),
        ("work space/.cargo/config.toml", "target-dir"),
        ("", "CARGO_BUILD_TARGET_DIR"),
    ],
)
def test_cargo_builds_in_the_workspace(tmp_path, place, key):
    copies = Copies(tmp_path, CRATE)
    copies.env["CARGO_HOME"] = str(tmp_path / "cargo home")
    if place:
        write(tmp_path, {place: f'[build]\n{key} = "{tmp_path}/shared"\n'})
    else:
        copies.env[key] = str(tmp_path / "shared")
    copies.job("cargo check --offline")
    assert (copies.workspace / "target/debug").is_dir() and not (tmp_path / "shared").exists()


@pytest.mark.needs("cargo")
def test_cargos_tests_are_built_in_the_workspace_whatever_the_check_says(tmp_path):
    check(Copies(tmp_path, CRATE), f"CARGO_TARGET_DIR={tmp_path}/shared cargo test --offline --lib")
    assert not (tmp_path / "shared").exists()


def test_any_variable_that_names_the_projects_files_names_the_workspaces(tmp_path):
    copies = Copies(tmp_path, {"include/a.h": "", "Gemfile": ""})
    write(copies.checkout, {"ignored.pem": ""})
    (tmp_path / "link").symlink_to(copies.checkout)
    turned = {"ROOT": "{}", "BUNDLE_GEMFILE": "{}/Gemfile", "CFLAGS": "-O2 -I{}/include -g", "CLASSPATH": "{}/out:/lib"}
    kept = {"KEY": f"{copies.checkout}/ignored.pem", "OTHER": f"{copies.checkout}-two"}
    base = {name: value.format(copies.checkout) for name, value in turned.items()}
    base |= kept | {"LINKED": f"{tmp_path}/link", "MIX_BUILD_PATH": "/shared", "PYTHONPYCACHEPREFIX": "/shared"}
    env = job_environment(base, copies.checkout, copies.workspace)
    expected = {name: value.format(copies.workspace) for name, value in (turned | {"LINKED": "{}"}).items()}
    assert {name: env[name] for name in base if name in env} == expected | kept


@pytest.mark.needs("node")
def test_a_linked_package_and_its_command_come_from_the_workspace(tmp_path):
    copies = Copies(tmp_path, {"index.js": "exports.who = 'user'", "cli": "#!/bin/sh\necho user"})
    write(copies.workspace, {"index.js": "exports.who = 'job'", "cli": "#!/bin/sh\necho job"})
    for root in (copies.checkout, copies.workspace):
        (root / "cli").chmod(0o755)
    (linked := tmp_path / "global").mkdir()
    (linked / "shop").symlink_to(copies.checkout)
    (linked / "shop-cli").symlink_to("shop/cli")
    copies.env |= {"NODE_PATH": str(linked), "PATH": f"{linked}:{copies.env['PATH']}"}
    assert check(copies, """shop-cli; node -p 'require("shop").who'""").split() == ["job", "job"]


def test_a_python_in_a_cleared_environment_imports_the_workspaces_code(tmp_path):
    copies = Copies(tmp_path, {"code/shop.py": "WHO = 'user'"})
    copies.activate(tmp_path / "env")
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("shop.pth").write_text(f"{copies.checkout}/code")
    write(copies.workspace, {"code/shop.py": "WHO = 'job'"})
    copies.job("python3 -m goalward_venv")
    assert copies.job("env -i .venv/bin/python -c 'import shop; print(shop.WHO)'") == "job"


def test_what_a_set_up_builds_is_built_again_for_other_sources(p):
    p.commit({"app.sh": "echo one\n", "Makefile": "all:\n\tmkdir -p out && cp app.sh out/\n"})
    p.configure("setup = 'make'\ncheck_jobs = 1", "attempts = 1")
    p.plan(["sh out/app.sh | grep one"], A={"files": "app.sh", "does": "echo 'echo two' > app.sh"})
    assert p.run() == 1 and not p.landed()
    assert "AC-1" in p.json("status")["tasks"][0]["reason"]
