"""What a path's name says about it, in any language. Each language's own names come from `languages.files`."""

import re
from collections.abc import Sequence

from goalward.languages import files
from goalward.languages.globs import matches
from goalward.policy.records import Protection

CI = """
    /.github/{workflows,actions}/** /.{circleci,buildkite,woodpecker,ci,gitlab/ci}/** /Jenkinsfile
    /{.gitlab-ci,.travis,.drone,.appveyor,appveyor,azure-pipelines,bitbucket-pipelines}.{yml,yaml}
"""
FIXTURES = "test{,_,-}data/** *.{snap,golden,expected,snapshot,sarif} *.{approved,golden}.*"
SETTINGS = "goalward.toml .pre-commit-config.yaml {,.}codecov.{yml,yaml} .{,git,rg,semgrep}ignore"
TEST_FOLDERS = "[Tt]est{,s}/** {unit,integration,e2e,functional,acceptance}{,_,-}[Tt]est{,s}/** /e2e/**"
HELPERS_AMONG_TESTS = re.compile(r"(?i)/(?:fixtures?|helpers?|utils?|support|common|data|mocks?|setup)[/.]")
EXPECTED_OUTPUTS = re.compile(r"(?i)(?:^|[/_.-])(?:expected|golden|want)s?(?:$|[/_.-])")

SCRIPTS = "*.{sh,bash,zsh} bin/*"
TASK_FILES = "{,GNU}[Mm]akefile *.mk {,.}[Jj]ustfile Taskfile.{yml,yaml} Rakefile *.rake"

CHECKING = r"(?:run[_-]?)?(?:checks?|verify|tests?|selftest|smoke|e2e|acceptance|ci|qa)"
NAMED_LIKE_A_CHECK = re.compile(rf"(?i)(?:.*/)?{CHECKING}(?:\.\w+)?|(?:checks|ci)/.*")
RUNS_CHECKING_TARGET = re.compile(rf"\b(?:make|just|task|rake)\b[^;&|\n]*\b(?:{CHECKING}|lint)\b")
HINTS_AT_CHECKS = re.compile(
    r"(?i)(?:^|/)(?:run[_-])?(?:check|verify|test|assert|bench)"
    r"|(?:^|[/_.-])(?:qa|smoke|e2e|acceptance|grade|judge|harness|spec|expected|golden|boot|preload)[/_.-]"
)


def kind_of(path: str, added: bool = False) -> Protection | None:
    """How the whole file is protected by its name, if it is."""
    if matches(path, CI):
        return "ci"
    if matches(path, FIXTURES) or files.is_fixture(path):
        return "fixture"
    if matches(path, SETTINGS) or files.is_setting(path) or (added and files.shadows_runner(path)):
        return "runner"
    if files.is_test(path):
        return "test"
    if _is_in_test_folder(path):
        return _kind_in_test_folder(path)
    return None


def _is_in_test_folder(path: str) -> bool:
    return matches(path, TEST_FOLDERS) or files.is_in_test_folder(path)


def _kind_in_test_folder(path: str) -> Protection:
    helpers = HELPERS_AMONG_TESTS.finditer(f"/{path}")
    is_helper = any(_is_in_test_folder(f"{path[: helper.start()]}x") for helper in helpers)
    if files.is_test_in_folder(path) and not is_helper:
        return "test"
    return "fixture"


def is_check_script(path: str, commands: Sequence[str]) -> bool:
    """Whether the file is named like a check, and is a script or is in one of the checks' commands.

    So `check.sh` always is one. `verify.py` may be a module of the product, unless a check says `python verify.py`.
    """
    if not NAMED_LIKE_A_CHECK.fullmatch(path):
        return False
    has_suffix = "." in path.rpartition("/")[2]
    if is_script(path) or not has_suffix:
        return True
    return any(path in command for command in commands)


def is_expected_output(path: str) -> bool:
    return EXPECTED_OUTPUTS.search(path) is not None and not files.is_source(path)


def is_script(path: str) -> bool:
    return matches(path, SCRIPTS)


def is_task_file(path: str) -> bool:
    """Whether it is a file of named commands, such as a Makefile."""
    return matches(path, TASK_FILES)


def runs_checking_target(command: str) -> bool:
    """Whether the command asks a task file for something that is named like a check, as `make test` does."""
    return RUNS_CHECKING_TARGET.search(command) is not None


def hints_at_checks(path: str) -> bool:
    """Whether source of this name may well serve the checks, as `testutil/same.go` does. That proves nothing."""
    return HINTS_AT_CHECKS.search(path) is not None
