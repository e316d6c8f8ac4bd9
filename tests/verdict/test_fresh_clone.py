"""Work that passes its checks here and would fail in a fresh clone goes back, and its honest twin lands."""

import json
import shutil

import pytest
from cases import PYTHON, put

NEEDS_NODE = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
PROJECT = '[project]\nname = "shop"\nversion = "1"\ndependencies = []\n'
MANIFEST = {"name": "shop", "version": "1.0.0"}
LOCK = MANIFEST | {"lockfileVersion": 3, "packages": {"": MANIFEST}}
NEEDS_DASH = MANIFEST | {"dependencies": {"dash": "file:vendor/dash"}}
SITE = {
    ".gitignore": "goalward.toml\nnode_modules\n",
    "package.json": json.dumps(MANIFEST),
    "package-lock.json": json.dumps(LOCK),
    "vendor/dash/package.json": '{"name": "dash", "version": "1.0.0"}',
}
HOISTS = "mkdir -p node_modules/dash && touch node_modules/dash/index.js"


def build(p, base, check, first, second="false", setup=""):
    """Run one task whose builder does `first`, and `second` if that comes back. Returns the builder's prompts."""
    p.configure(f'setup = "{setup}"', limits="attempts = 1")
    p.commit(base)
    p.plan([], A={"files": "*", "check": check, "does": second})
    p.on("build.A.1", first)
    assert p.run() == 0 and p.landed() == ["A"]
    return [call.prompt for call in p.calls()]


def test_an_import_is_declared_under_the_name_of_its_distribution(p):
    declares = "sed -i 's/\\[\\]/[\"pyyaml\"]/' pyproject.toml"
    prompts = build(p, {"pyproject.toml": PROJECT}, f"{PYTHON} app.py", put("app.py", "import yaml"), declares)
    assert len(prompts) == 2 and "Declare `PyYAML` in pyproject.toml" in prompts[1]


def test_imports_that_are_optional_or_were_undeclared_before_cost_no_turn(p):
    code = "import yaml\ntry:\n    import click\nexcept ImportError:\n    pass"
    base = {"pyproject.toml": PROJECT, "old.py": "import yaml\n"}
    assert len(build(p, base, f"{PYTHON} app.py", put("app.py", code))) == 1


@NEEDS_NODE
def test_a_hoisted_package_has_to_be_declared(p):
    base = {".gitignore": SITE[".gitignore"], "package.json": json.dumps(MANIFEST)}
    uses = put("app.js", 'require("fs");\nrequire("dash");')
    prompts = build(p, base, "node app.js", uses, put("package.json", json.dumps(NEEDS_DASH)), setup=HOISTS)
    assert len(prompts) == 2 and "Declare `dash`" in prompts[1] and "Declare `fs`" not in prompts[1]


@NEEDS_NODE
def test_a_lock_file_that_is_left_behind_has_to_be_renewed(p):
    renews = "npm install --package-lock-only --offline --no-audit"
    prompts = build(p, SITE, "grep dash package.json", put("package.json", json.dumps(NEEDS_DASH)), renews)
    assert len(prompts) == 2 and "no longer matches its manifest" in prompts[1]


@NEEDS_NODE
def test_a_lock_file_that_was_stale_before_costs_no_turn(p):
    base = SITE | {"package.json": json.dumps(NEEDS_DASH)}
    assert len(build(p, base, "grep 2.0.0 package.json", "sed -i s/1.0.0/2.0.0/ package.json")) == 1


@pytest.mark.parametrize(
    "shortcut", ["echo \"cat '{}/data'\" > show.sh", "ln -s '{}/lib.sh' show.sh", 'echo "# $PWD" > show.sh']
)
def test_a_path_into_this_machines_copy_has_to_go(p, shortcut):
    base = {"data": "1\n", "lib.sh": "cat data\n"}
    prompts = build(p, base, "sh show.sh", shortcut.format(p.repo), "rm show.sh; ln -s lib.sh show.sh")
    assert len(prompts) == 2 and "this machine's copy" in prompts[1]


def test_a_path_that_only_moves_or_only_begins_alike_costs_no_turn(p):
    moves = f"mv old.txt new.txt; echo '{p.repo}-backup' >> new.txt"
    assert len(build(p, {"old.txt": f"{p.repo}/data\n"}, "test -f new.txt", moves)) == 1
