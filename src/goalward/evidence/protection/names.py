"""What a path's name alone says about it."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from goalward.policy.records import Protection

JS = r"\.[cm]?[jt]sx?"
CODE = re.compile(rf"(?:{JS}|\.(?:py|go|rs|rb|php|java|kt|swift|cs|[ch](?:pp)?|cc|lua|pl|sh))$")

CI = re.compile(
    r"\.github/(?:workflows|actions)/|\.(?:circleci|buildkite|woodpecker|ci|gitlab/ci)/"
    r"|(?:\.gitlab-ci|\.travis|\.drone|\.?appveyor|azure-pipelines|bitbucket-pipelines)\.ya?ml$|Jenkinsfile$"
)
RUNNER_FILE = re.compile(
    r"(?:conftest|sitecustomize|usercustomize|noxfile)\.py|\.?(?:pytest|mypy)\.ini|\.?(?:pytest|ruff|tox|ty)\.toml"
    r"|goalward\.toml|\.coveragerc(?:\.toml)?|\.flake8|\.?pylintrc(?:\.toml)?|pyrightconfig\.json|\.bandit|\.isort\.cfg"
    r"|(?:jest|vitest|eslint|playwright|cypress|babel|ava|karma|prettier|stylelint|nyc)(?:\.[\w-]+)?"
    r"\.(?:conf|config|setup|workspace|projects)(?:\.[\w.]+)"
    rf"|(?:setup-?[Tt]ests?|(?:tests?|jest|vitest)[.-]?[Ss]etup|setup[.-](?:jest|vitest)|global-?(?:[Ss]etup|[Tt]eardown)){JS}"
    r"|\.(?:eslint|mocha|babel|nyc|c8|prettier|stylelint|tap|npm|yarn|swc|shellcheck)rc(?:\.\w+)?|node\.config\.json"
    r"|\.(?:eslint|prettier|semgrep)ignore|biome\.jsonc?|\.oxlintrc\.json|bunfig\.toml|\.golangci\.\w+|staticcheck\.conf"
    r"|\.?(?:clippy|rustfmt|nextest|tarpaulin)\.toml|\.rspec|\.rubocop(?:_todo)?\.yml|phpunit\.xml(?:\.dist)?"
    r"|phpstan[\w.-]*\.neon|\.?codecov\.ya?ml|\.pre-commit-config\.yaml"
)
RUNNER_PATH = re.compile(
    r"/(?:__mocks__|sitecustomize)/|/\.cargo/config(?:\.toml)?$|-info/entry_points\.txt$|/node_modules/\.bin/"
)
# `python -m pytest` looks in the current folder first.
SHADOW = re.compile(
    r"(?:[^/]+/)?(?:pytest|unittest)\.pyc?|(?:src/)?(?:_?pytest|unittest|pluggy|xdist|goalward_hooks|doctest)"
    r"(?:\.pyc?|/__(?:init|main)__\.pyc?)|(?:ruff|mypy|flake8|pylint)(?:\.py|/__main__\.py)"
)
TEST_FILE = re.compile(
    rf"test_.*\.(?:py|sh|c|cc|cpp|rb|lua)|tests?\.(?:py|rs)|.*_(?:test\.(?:py|go|sh|c|cc|cpp|rb|exs|dart)|tests?\.rs|spec\.rb)"
    rf"|(?:.*[._-]test|.*\.(?:spec|cy|test-d)|test|test-.*){JS}|.*\.(?:bats|feature)"
)
# These names say "test" only in a folder of tests.
TEST_IN_FOLDER = re.compile(rf"test.*\.py|.*(?:Tests?|Spec|IT)\.\w+|Test[A-Z].*|.*\.t|.*(?:{JS}|\.rs|\.sh)")
TEST_FOLDER = re.compile(
    r"/(?:[Tt]ests?|__tests__|(?:unit|integration|e2e|functional|acceptance)[_-]?[Tt]ests?|androidTest|[\w.]+\.Tests?)/"
    r"|^/(?:e2e|cypress|\w+Tests)/|^/spec/(?:support/|helpers/|fixtures/|factories/|.*\.rb$)"
)
HELPER = re.compile(r"(?i)/(?:fixtures?|helpers?|utils?|support|common|data|mocks?|setup)[/.]")
FIXTURE = re.compile(
    r"/(?:testdata|test[_-]data|__snapshots__|__fixtures__|__image_snapshots__)/"
    r"|\.(?:snap|ambr|golden|expected|snapshot|sarif|(?:approved|golden)\.\w+)$"
)
# These only hint at a script or a helper of the checks, and `judges` has the last word.
JUDGE = r"(?:run[_-]?)?(?:checks?|verify|tests?|selftest|smoke|e2e|acceptance|ci)"
NAMED_JUDGE = re.compile(rf"(?i)(?:.*/)?{JUDGE}(?:\.\w+)?|(?:checks|ci)/.*")
PARTLY_NAMED = re.compile(rf"(?i)(?:^|[/_.-]){JUDGE}(?:[_.-][^/]*)?$")
MEASURES = re.compile(
    r"(?i)(?:^|[/_.-])(?:validate|lint|compare|bench\w*|gate|grade|judge|eval|assert\w*)(?:[_.-][^/]*)?$"
)
CHECKING_TARGET = re.compile(
    r"(?i)^$|check|[tj]est|lint|verif|valid|type|tsc|cov|spec|mocha|audit|fmt|format|bench|smoke|e2e|accept|\b(?:qa|ci)\b"
)
TOOLS = re.compile(r"(?:^|/)(?:scripts?|tools|hack)/")
SHELL_FILE = re.compile(r"(?:^|/)[^./]+$|\.(?:ba|z)?sh$")
FOR_TESTS = re.compile(r"(?i)(?:^|[/_.-])test[_-]?(?:utils?|helpers?|support|lib|kit)[/_.-]")


def kind_of(path: str, added: bool = False) -> Protection | None:
    """How the whole file is protected by default, if it is."""
    rooted, name = f"/{path}", path.rpartition("/")[2]
    if CI.match(path):
        return "ci"
    if FIXTURE.search(rooted):
        return "fixture"
    if RUNNER_FILE.fullmatch(name) or RUNNER_PATH.search(rooted) or (added and SHADOW.fullmatch(path)):
        return "runner"
    if TEST_FILE.fullmatch(name):
        return "test"
    if folder := TEST_FOLDER.search(rooted):
        return "test" if TEST_IN_FOLDER.fullmatch(name) and not HELPER.search(rooted, folder.start()) else "fixture"
    return None


def module_of(path: str) -> str:
    """The name by which other code imports the file."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index", "mod") or file.suffix == ".go" else file.stem


def has_doctests(path: str, commands: Iterable[str]) -> bool:
    """Whether one of the checks may run the examples in the file's docstrings."""
    return path.endswith(".py") and any("doctest" in command for command in commands)


def could_be_script(path: str) -> bool:
    """Whether a check may rely on this file even if it is new, or the task's `files` has it."""
    named = any(pattern.search(path) for pattern in (NAMED_JUDGE, PARTLY_NAMED, MEASURES, TOOLS, SHELL_FILE))
    return named or path.endswith((".mk", "package.json"))
