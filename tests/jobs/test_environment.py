import json
import zipfile
from pathlib import Path

import pytest
from checkouts import Copies, git, write

from goalward.jobs.environment import job_environment

BUILD = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
SHOW = """
import importlib, sys
for name in sys.argv[1:]:
    try:
        print(importlib.import_module(name).WHO)
    except ImportError:
        print("missing")
"""


def project(name="my-shop", more=""):
    return f'{BUILD}[project]\nname = "{name}"\nversion = "1"\n{more}'


def seen(copies, *modules):
    """What a script outside both copies imports, so that the working folder is no help."""
    script = copies.workspace.with_name("show.py")
    script.write_text(SHOW)
    return copies.job(f"python '{script}' {' '.join(modules)}").split()


@pytest.mark.parametrize(
    ("source", "install"),
    [
        ("src/", "-e ."),  # a .pth file
        ("", "-e ."),  # an import hook
        ("src/", "-e . --config-settings editable_mode=strict"),  # a tree of links
        ("src/", "."),
        ("", "."),
    ],
)
def test_a_job_imports_the_workspaces_code_however_the_user_installed_it(tmp_path, source, install):
    modules = {f"{source}{name}.py": "WHO = 'user'" for name in ("shop/__init__", "shop/cart", "shop/gone", "solo")}
    layout = "" if source else '[tool.setuptools]\npackages = ["shop"]\npy-modules = ["solo"]\n'
    copies = Copies(tmp_path, {"pyproject.toml": project(more=layout), **modules})
    copies.activate(copies.checkout / ".venv")
    copies.user(f"python -m pip install -q {install}")
    write(copies.workspace, {f"{source}shop/{name}.py": "WHO = 'job'" for name in ("__init__", "cart", "new")})
    git(copies.workspace, "rm", "-q", f"{source}shop/gone.py", f"{source}solo.py")
    assert seen(copies, "shop", "shop.cart", "shop.new", "shop.gone", "solo") == [*["job"] * 3, *["missing"] * 2]


def test_each_package_of_a_monorepo_comes_from_the_workspace_though_they_share_a_namespace(tmp_path):
    hook = '[tool.setuptools.packages.find]\ninclude = ["acme*"]\n'
    files = {"libs/a/src/acme/a/__init__.py": "", "libs/b/acme/b/__init__.py": "", "libs/c/lib/c.py": ""}
    manifests = {
        "libs/a/pyproject.toml": project("acme.a"),
        "libs/b/pyproject.toml": project("acme-b", hook),
        "libs/c/setup.py": "import setuptools\nsetuptools.setup(name='C', package_dir={'': 'lib'}, py_modules=['c'])",
    }
    copies = Copies(tmp_path, manifests | dict.fromkeys(files, "WHO = 'user'"))
    copies.activate(tmp_path / "env")
    copies.user("python -m pip install -q -e libs/a -e libs/b libs/c")
    write(copies.workspace, dict.fromkeys(files, "WHO = 'job'"))
    assert seen(copies, "acme.a", "acme.b", "c") == ["job"] * 3


def test_an_editable_install_of_another_clone_is_displaced_too(tmp_path):
    copies = Copies(tmp_path, {"pyproject.toml": project(), "src/shop.py": "WHO = 'user'"})
    git(tmp_path, "clone", "-q", copies.checkout, "other clone")
    copies.activate(tmp_path / "env")
    copies.user("python -m pip install -q -e '../other clone'")
    write(copies.workspace, {"src/shop.py": "WHO = 'job'"})
    assert seen(copies, "shop") == ["job"]


def test_a_hand_written_path_file_is_turned_to_the_workspace_even_through_a_link(tmp_path):
    copies = Copies(tmp_path, {"code/shop.py": "WHO = 'user'"})
    copies.activate(tmp_path / "env")
    (tmp_path / "link").symlink_to(copies.checkout)
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("shop.pth").write_text(f"{tmp_path}/link/code")
    write(copies.workspace, {"code/shop.py": "WHO = 'job'"})
    assert seen(copies, "shop") == ["job"]


def test_other_sitecustomize_modules_still_run(tmp_path):
    copies = Copies(tmp_path, {})
    write(tmp_path, {"hooks/sitecustomize.py": "print('theirs')"})
    copies.env["PYTHONPATH"] = str(tmp_path / "hooks")
    assert copies.job("python3 -c pass") == "theirs"


def test_a_dependency_that_a_task_adds_reaches_every_way_of_running_the_users_python(tmp_path):
    copies = Copies(tmp_path, {"pyproject.toml": project(), "src/shop.py": "WHO = 'user'"})
    copies.activate(venv := tmp_path / "env")
    write(venv, {"bin/pytest": f"#!{venv}/bin/python\nimport pytest\nraise SystemExit(pytest.main())"})
    (venv / "bin/pytest").chmod(0o755)
    for version in "12":
        with zipfile.ZipFile(tmp_path / f"helper-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("helper.py", f"VERSION = {version}")
            wheel.writestr(
                f"helper-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: helper\nVersion: {version}"
            )
            wheel.writestr(f"helper-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"helper-{version}.dist-info/RECORD", "")
    copies.env["PIP_FIND_LINKS"] = str(tmp_path)
    copies.user("python -m pip install -q helper==1 -e .")
    test = "import helper, shop\ndef test_it(): assert (helper.VERSION, shop.WHO) == (2, 'job')"
    manifest = project(more='dependencies = ["helper>=2"]')
    write(copies.workspace, {"pyproject.toml": manifest, "src/shop.py": "WHO = 'job'", "tests/test_it.py": test})
    before = git(copies.workspace, "status", "--porcelain")
    copies.set_up()
    for command in ("pytest", "python -m pytest", f"{venv}/bin/python -m pytest", ".venv/bin/pytest"):
        assert "1 passed" in copies.job(f"{command} -q -p no:cacheprovider")
    assert copies.user("python -c 'import helper; print(helper.VERSION)'") == "1"
    assert git(copies.workspace, "status", "--porcelain") == before


@pytest.mark.parametrize("python", ["python -I", "python -E", "PYTHONPATH=elsewhere python"])
def test_a_python_that_ignores_our_search_path_still_imports_the_workspaces_code(tmp_path, python):
    manifest = project(more='dependencies = ["pytest"]')
    copies = Copies(tmp_path, {"pyproject.toml": manifest, "src/shop.py": "WHO = 'user'"})
    copies.activate(tmp_path / "env")
    copies.user("python -m pip install -q -e .")
    write(copies.workspace, {"src/shop.py": "WHO = 'job'"})
    copies.set_up()
    assert copies.job(f"{python} -c 'import shop; print(shop.WHO)'") == "job"


def test_a_projects_own_command_runs_the_workspaces_code(tmp_path):
    manifest = project(more='[project.scripts]\nshop = "shop:main"')
    copies = Copies(tmp_path, {"pyproject.toml": manifest, "src/shop.py": "def main(): print('user')"})
    copies.activate(tmp_path / "env")
    copies.set_up()
    write(copies.workspace, {"src/shop.py": "def main(): print('job')"})
    assert copies.job("shop") == "job"


@pytest.mark.needs("npm")
@pytest.mark.parametrize("locked", [False, True])
def test_npm_installs_a_new_dependency_and_leaves_lock_files_alone(tmp_path, locked):
    library = {"vendor/lib/package.json": '{"name": "lib", "version": "1.0.0"}', "vendor/lib/index.js": "exports.n = 7"}
    lock = {"package-lock.json": '{"lockfileVersion": 3, "packages": {"": {}}}'} if locked else {}
    manifest = json.dumps({"dependencies": {"lib": "file:vendor/lib"}})
    copies = Copies(tmp_path, {"package.json": manifest, **library, **lock})
    copies.env["npm_config_offline"] = "true"
    copies.set_up()
    assert copies.job("node -p 'require(\"lib\").n'") == "7"
    assert git(copies.workspace, "status", "--porcelain") == ""


def test_search_paths_turn_to_the_workspace_but_keep_the_users_tools(tmp_path):
    checkout, workspace = tmp_path / "repo", Path("/workspace")
    write(checkout, {"env/pyvenv.cfg": ""})
    base = {
        "PATH": f"{checkout}/bin:{checkout}/env/bin:{checkout}-two/bin:/usr/bin",
        "PYTHONPATH": f"{checkout}/src:lib",
        "NODE_PATH": str(checkout),
    }
    env = job_environment(base, checkout, workspace)
    path = env["PATH"].split(":")
    assert path[:2] == ["/workspace/.venv/bin", "/workspace/node_modules/.bin"]
    assert path[-5:] == [
        "/workspace/bin",
        "/workspace/env/bin",
        f"{checkout}/env/bin",
        f"{checkout}-two/bin",
        "/usr/bin",
    ]
    assert env["PYTHONPATH"].endswith(":/workspace/src:lib")
    assert env["NODE_PATH"] == env["PWD"] == "/workspace"


def test_redirections_and_host_markers_are_dropped_and_logins_are_kept(tmp_path):
    dropped = ["GIT_DIR", "GIT_INDEX_FILE", "CLAUDECODE", "CODEX_SANDBOX", "UV_PROJECT_ENVIRONMENT"]
    kept = ["GIT_SSL_CAINFO", "GIT_AUTHOR_NAME", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_HOME"]
    env = job_environment(dict.fromkeys([*dropped, *kept, "PAGER"], "x"), tmp_path, Path("/workspace"))
    assert [name for name, value in env.items() if value == "x"] == kept
    assert env["GIT_TERMINAL_PROMPT"] == "0"


def test_goalward_is_runnable_without_being_on_the_path_and_the_workspace_cannot_replace_it(tmp_path):
    copies = Copies(tmp_path, {"goalward/__init__.py": "raise SystemExit('the workspace ran')"})
    copies.env["PATH"] = "/usr/bin:/bin"
    assert copies.job("goalward --version").startswith("goalward, version")
