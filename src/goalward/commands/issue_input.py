"""Which issues the user means: by `--issue`, or by "Fix #12" in a goal's words."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.github.api import Repository
from goalward.github.issues import ISSUE_URL, Listed, find_issue, read_issue
from goalward.github.remotes import NAME, repository_at
from goalward.policy.records import Issue

NUMBER = rf"(?<![\w&/#-])(?:{NAME})?#(?P<number>[1-9]\d{{0,8}})(?![\w-])"
CODE = r"(?s)```.*?```|`[^`\n]*`"
# Before a reference, these say that the goal settles the issue. Other issues are only material.
SETTLING = r"(?i)\b(?:clos|fix|resolv|solv|implement|address)\w*:?\s+(?:(?:the|github|issues?|bugs?)\s+)*$"
LIST_GOES_ON = r"(?i)\s*,?\s*(?:and|&)?\s*"
MOST_MENTIONS = 5
TIMEOUT = 20  # seconds, for an issue that a goal's words only mention


class Wanted(Struct, frozen=True):
    """An issue that has not been read yet."""

    repository: Repository
    number: int
    is_foreign: bool = False  # in another repository than the user's

    def is_same(self, issue: Issue) -> bool:
        ours = (self.repository.host, self.repository.name.casefold(), self.number)
        return ours == (issue.host, issue.repository.casefold(), issue.number)

    def read(self, listed: Listed) -> Issue:
        return replace(read_issue(self.repository, listed), is_foreign=self.is_foreign)


def home_repository(repo: Repo) -> Repository | None:
    """The repository that the user's branch comes from, which is where `pr` opens a pull request."""
    config = repo.config()
    tracked = config.get(f"branch.{repo.branch()}.remote")
    for remote in (tracked, "origin", *repo.git("remote").split()[:1]):
        if url := config.get(f"remote.{remote}.url"):
            return repository_at(repo.git("ls-remote", "--get-url", "--", url)) or repository_at(url)
    return None


def require_home(home: Repository | None) -> Repository:
    if not home:
        raise UserError("This repository has no remote on GitHub.", "Add one, or name an issue by its URL.")
    return home


def wanted_issue(given: str, home: Repository | None) -> Wanted:
    """The issue that `--issue` names."""
    given = given.strip()
    found = re.fullmatch(rf"{ISSUE_URL}/?(?:[#?]\S*)?", given) or re.fullmatch(NUMBER, re.sub(r"^(?=\d+$)", "#", given))
    if not found:
        raise UserError(f"{given!r} names no issue.", "Give its number or its URL, as in --issue 12.")
    return _wanted(found, home)


def _wanted(found: re.Match[str], home: Repository | None) -> Wanted:
    host = found.groupdict().get("host", "").lower().removeprefix("www.") or require_home(home).host
    if host != "github.com" and not (home and host == home.host):  # gh would send the user's token to any host
        raise UserError(f"{host} is neither github.com nor the host of this repository's remote.", "Check the URL.")
    name = found["name"] or require_home(home).name
    if home and (host, name.casefold()) == (home.host, home.name.casefold()):
        return Wanted(home, int(found["number"]))
    return Wanted(Repository(host, name), int(found["number"]), is_foreign=True)


def mentioned_issues(repo: Repo, words: str, remark: Callable[[str], None]) -> tuple[Issue, ...]:
    """The issues that a goal's words name. One that cannot be read is left out, unless the words say nothing else."""
    named = list(mentions(words))
    if not named:
        return ()
    home = home_repository(repo)
    issues: dict[Wanted, Issue] = {}
    for found, is_settled in sorted(named, key=lambda mention: not mention[1])[:MOST_MENTIONS]:
        try:
            wanted = _wanted(found, home)
            if wanted not in issues and (issue := _read_mentioned(wanted)):
                issues[wanted] = replace(issue, is_to_be_closed=is_settled)
        except UserError as error:
            if is_settled and home and _says_nothing_else(words):
                fix = f"{error.fix} Or say in the goal's words what is to be done."
                raise UserError(f"{found[0]} could not be read. {error.cause}", fix.strip()) from None
            if is_settled or home:
                remark(f"! {found[0]} could not be read, so the planner has only your words. {error.cause}")
    if len(named) > MOST_MENTIONS:
        remark(f"! The goal names more than {MOST_MENTIONS} issues, so the others were not read.")
    return tuple(issues.values())


def _read_mentioned(wanted: Wanted) -> Issue | None:
    wanted = replace(wanted, repository=replace(wanted.repository, timeout=TIMEOUT))
    listed = find_issue(wanted.repository, wanted.number)
    return None if listed.is_pull_request else wanted.read(listed)


def mentions(words: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each reference outside code, and whether the goal is to settle it: in "Fix #1 and #2, as in #3", two are."""
    words = re.sub(CODE, "``", words)
    references = [*re.finditer(ISSUE_URL, words), *re.finditer(NUMBER, words)]
    end = 0
    is_settled = False
    for found in sorted(references, key=lambda found: found.start()):
        before = words[end : found.start()][-100:]
        goes_on = (is_settled or not end) and re.fullmatch(LIST_GOES_ON, before)
        is_settled = bool(goes_on or re.search(SETTLING, before))
        end = found.end()
        if not re.search(r"(?i)\b(?:PR|pull[ -]request)\s*$", before):
            yield found, is_settled


def _says_nothing_else(words: str) -> bool:
    """Whether a planner would have nothing to go by without the issue, as with "Please fix issue #12"."""
    return len(re.findall(r"\w+", re.sub(NUMBER, "", re.sub(ISSUE_URL, "", words)))) <= 3
