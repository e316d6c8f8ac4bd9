"""Names of files that play a special part in a project's checks."""

from goalward.languages.globs import matches

DEPENDENCIES = """
    pyproject.toml setup.{cfg,py} requirements*.txt {uv,poetry,pdm}.lock Pipfile{,.lock}
    package{,-lock}.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock{,b} go.{mod,sum,work} Cargo.{toml,lock}
"""


def holds_fixtures(path: str) -> bool:
    """Whether the file is a runner's setting that also holds the tests' fixtures."""
    return matches(path, "conftest.py")


def lists_dependencies(path: str) -> bool:
    return matches(path, DEPENDENCIES)
