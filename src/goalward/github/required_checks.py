"""The checks that a branch requires, by its protection and by rulesets. Both can be read without being an admin."""

from urllib.parse import quote

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.checks import RemoteCheck
from goalward.github.errors import Forbidden, NotFound

ANY_APP = (None, -1)


class RequiredCheck(Struct, frozen=True):
    """A check that has to be there. Branch protection calls its app `app_id`, and a ruleset `integration_id`."""

    context: str
    app_id: int | None = None
    integration_id: int | None = None

    def is_met_by(self, check: RemoteCheck) -> bool:
        """Whether this is the check that is meant. A commit status does not say which app set it."""
        app = self.app_id or self.integration_id
        return check.name == self.context and (app in ANY_APP or not check.app or check.app.id == app)


class StatusChecks(Struct, frozen=True):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[RequiredCheck] = []  # newer than `contexts`, which has the same names


class Protection(Struct, frozen=True):
    required_status_checks: StatusChecks | None = None


class Branch(Struct, frozen=True):
    protection: Protection | None = None


class RuleParameters(Struct, frozen=True):
    required_status_checks: list[RequiredCheck] = []


class BranchRule(Struct, frozen=True):
    parameters: RuleParameters | None = None


class About(Struct, frozen=True):
    default_branch: str = ""


def default_branch(repository: Repository) -> str:
    """The name of the default branch, or "" if GitHub does not say."""
    try:
        return repository.one("", About).default_branch
    except NotFound:
        return ""


def required_checks(repository: Repository, branch: str) -> list[RequiredCheck]:
    """What the branch requires. A branch that GitHub does not have requires nothing."""
    if not branch:
        return []
    name = quote(branch, safe="")
    return _required_by_protection(repository, name) + _required_by_rulesets(repository, name)


def _required_by_protection(repository: Repository, branch: str) -> list[RequiredCheck]:
    try:
        protection = repository.one(f"branches/{branch}", Branch).protection
    except NotFound:
        return []
    required = protection.required_status_checks if protection else None
    if not required or required.enforcement_level == "off":
        return []
    return required.checks or [RequiredCheck(context) for context in required.contexts]


def _required_by_rulesets(repository: Repository, branch: str) -> list[RequiredCheck]:
    try:
        rules = repository.every(f"rules/branches/{branch}", BranchRule)
    except (NotFound, Forbidden):  # an older server has no rulesets, and neither has a free plan's private repository
        return []
    required = []
    for rule in rules:
        if rule.parameters:
            required += rule.parameters.required_status_checks
    return required
