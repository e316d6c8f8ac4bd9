"""Which imports a project's manifests account for."""

import json

import pytest

from goalward.languages import LANGUAGES
from goalward.projects.tree import ProjectTree

PROJECT = '[project]\nname = "shop"\n'
YAML = ("shop/app.py", "yaml.loader", "PyYAML")
DASH = ("web/src/app.ts", "@x/dash/fp", "@x/dash")


def lacking(files, path, imported, provider):
    """The manifest that has to declare the import, or ""."""
    for language in LANGUAGES:
        if package := language.dependencies.package_of(path, imported):
            tree = ProjectTree({name: text.encode() for name, text in files.items()}, [*files, path])
            return language.dependencies.manifest_lacking(tree, path, files.get(path, ""), [package, provider])
    return ""


@pytest.mark.parametrize(
    ("files", "use"),
    [
        ({"pyproject.toml": PROJECT + "dependencies = [\"pyyaml>=6; os_name == 'posix'\"]"}, YAML),
        ({"pyproject.toml": PROJECT + 'optional-dependencies.all = ["PyYAML[c]"]'}, YAML),
        ({"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pyyaml"]'}, YAML),
        ({"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nPyYAML = "^6"'}, YAML),
        ({"pyproject.toml": PROJECT, "requirements/test.txt": "pyyaml==6\n"}, YAML),
        ({"requirements.txt": "-e git+https://example.com/y.git#egg=PyYAML\n"}, YAML),
        ({"setup.py": "setup(install_requires=['PyYAML'])"}, YAML),
        ({"setup.cfg": "[options]\ninstall_requires =\n    PyYAML\n"}, YAML),
        ({"Pipfile": '[packages]\npyyaml = "*"\n'}, YAML),
        ({"environment.yml": "dependencies:\n  - pyyaml=6\n"}, YAML),
        ({"pyproject.toml": PROJECT, "shop/app.py": '# /// script\n# dependencies = ["pyyaml"]\n# ///\n'}, YAML),
        ({"pyproject.toml": PROJECT, "shop/yaml.py": ""}, YAML),
        ({"pyproject.toml": "[tool.ruff]\n", "docs/requirements.txt": "sphinx\n"}, YAML),
        ({}, YAML),
        ({"requirements.txt": "psycopg2-binary\n"}, ("app.py", "psycopg2", "psycopg2")),
        ({"pyproject.toml": PROJECT}, ("tests/test_app.py", "pytest", "pytest")),
        ({"pyproject.toml": PROJECT}, ("app.py", "os.path", "")),
        ({"package.json": json.dumps({"devDependencies": {"@x/dash": "1"}}), "web/package.json": "{}"}, DASH),
        ({"package.json": json.dumps({"devDependencies": {"@types/x__dash": "1"}})}, DASH),
        ({"package.json": "{}", "dash/package.json": '{"name": "@x/dash"}'}, DASH),
        ({"package.json": "{}", "tsconfig.json": '{"paths": {"@x/dash/*": ["lib/*"]}}'}, DASH),
        ({"package.json": "{}"}, ("app.js", "node:fs", "")),
        ({"package.json": "{}"}, ("app.js", "./dash", "")),
        ({}, DASH),
    ],
)
def test_an_import_that_is_accounted_for(files, use):
    assert not lacking(files, *use)


@pytest.mark.parametrize(
    ("files", "use", "manifest"),
    [
        ({"pyproject.toml": PROJECT + '[tool.mypy]\noverrides = [{module = "yaml"}]'}, YAML, "pyproject.toml"),
        ({"requirements.txt": "# pyyaml\ntypes-PyYAML\n"}, YAML, "requirements.txt"),
        ({"pyproject.toml": PROJECT, "shop/__init__.py": "", "shop/yaml.py": ""}, YAML, "pyproject.toml"),
        (
            {"shop/pyproject.toml": PROJECT, "other/setup.py": "setup(install_requires=['PyYAML'])"},
            YAML,
            "shop/pyproject.toml",
        ),
        (
            {"web/package.json": "{}", "api/package.json": json.dumps({"dependencies": {"@x/dash": "1"}})},
            DASH,
            "web/package.json",
        ),
    ],
)
def test_an_import_that_a_manifest_lacks(files, use, manifest):
    assert lacking(files, *use) == manifest
