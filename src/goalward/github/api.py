"""Reading one repository through GitHub's REST API."""

import re
import time
from typing import TypeVar

import msgspec
from msgspec import Struct

from goalward.github.errors import Forbidden, GitHubError, Malformed, NoLogin, NotFound, RateLimited, Unavailable
from goalward.github.gh import GhResult, run_gh
from goalward.text import last_lines, printable

T = TypeVar("T")
RETRY_PAUSES = (1, 2)  # seconds
GH_NEEDS_LOGIN = 4  # its exit status
HEADERS = re.compile(rb"(?m)^HTTP/[\d.]+ \d{3}.*\n(?:[\w-]+:.*\n)*\r?\n")  # as gh prints them before a body
ALLOW_ESCAPES = "--allow-escape-sequences"
LOG_IN = "Run `gh auth login`, or set GH_TOKEN. A goal's sandbox hides the login of gh, so there set GH_TOKEN."
GRANT_ACCESS = "Use a token that may read the repository's contents, pull requests, checks, statuses and actions."
CHECK_NAMES = "Check the number and --repo, and that `gh auth status` shows a login with access."


class Repository(Struct, frozen=True):
    """A repository on GitHub. Every path is relative to its place in the API, `repos/OWNER/NAME`."""

    host: str
    name: str  # OWNER/NAME
    timeout: float = 120

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    def one(self, path: str, kind: type[T]) -> T:
        return _decode(self._get(path), kind, path)

    def pages(self, path: str, kind: type[T]) -> list[T]:
        """Every page of an answer that comes in pages."""
        separator = "&" if "?" in path else "?"
        # With a filter, every version of gh prints one page a line.
        text = self._get(f"{path}{separator}per_page=100", "--paginate", "--jq", "tojson")
        return [_decode(line, kind, path) for line in [*filter(None, text.splitlines())] or [b""]]

    def every(self, path: str, kind: type[T]) -> list[T]:
        """The items of a list that comes in pages."""
        return [item for page in self.pages(path, list[kind]) for item in page]  # type: ignore[valid-type]

    def text(self, path: str, *flags: str) -> str:
        """A log or a diff, without its colours."""
        return printable(self._get(path, *flags).decode(errors="replace"))

    def post(self, path: str, body: str) -> None:
        """Post a comment's text, once: GitHub may have acted on one that seems to have failed."""
        self._request(f"repos/{self.name}/{path}", "--method", "POST", "--field", "body=@-", body=body)

    def query(self, graphql: str, number: int, jq: str) -> str:
        """What a filter prints for each page of a GraphQL query about an issue or a pull request."""
        owner, _, name = self.name.partition("/")
        variables = ["-f", f"query={graphql}", "-f", f"owner={owner}", "-f", f"name={name}", "-F", f"number={number}"]
        return self._request("graphql", *variables, "--paginate", "--jq", jq).decode(errors="replace")

    def own_login(self) -> str:
        """Whose token gh has. The REST API does not tell that to an app."""
        query = ["-f", "query=query { viewer { login } }", "--jq", ".data.viewer.login"]
        return self._request("graphql", *query).decode(errors="replace").strip()

    def _get(self, path: str, *flags: str) -> bytes:
        """The body of a GET request, which is repeated if GitHub is briefly unavailable."""
        for pause in RETRY_PAUSES:
            try:
                return self._get_once(path, *flags)
            except RateLimited:
                raise
            except Unavailable:
                time.sleep(pause)
        return self._get_once(path, *flags)

    def _get_once(self, path: str, *flags: str) -> bytes:
        return self._request(f"repos/{self.name}/{path}".rstrip("/"), "--method", "GET", *flags)

    def _request(self, endpoint: str, *flags: str, body: str = "") -> bytes:
        args = ["api", endpoint, "--include", *flags]
        reply = run_gh(args, self.host, self.timeout, body)
        # Newer versions print a coloured log only with a flag that older ones lack.
        if ALLOW_ESCAPES in reply.stderr and not body:
            reply = run_gh([*args, ALLOW_ESCAPES], self.host, self.timeout)
        if reply.status:
            raise _error_in(reply, endpoint)
        return HEADERS.sub(b"", reply.stdout, count=0 if "--paginate" in flags else 1)  # a log may quote headers


def _error_in(reply: GhResult, endpoint: str) -> GitHubError:
    """The error for a failed request. gh gives the HTTP status only in its message, as in "(HTTP 404)"."""
    cause = f"gh failed on {endpoint}: {last_lines(reply.stderr, 3)}"
    if reply.status == GH_NEEDS_LOGIN or re.search("HTTP 401|gh auth login", reply.stderr):
        return NoLogin(cause, LOG_IN)
    if re.search(r"(?i)rate limit|HTTP 429", reply.stderr):  # a rate limit may come as a 403
        return RateLimited(cause, _pause_asked_for(reply.stdout))
    if "HTTP 408" in reply.stderr:
        return Unavailable(cause)
    if "HTTP 403" in reply.stderr:
        return Forbidden(cause, GRANT_ACCESS)
    if re.search(r"HTTP 4\d\d", reply.stderr):
        return NotFound(cause, CHECK_NAMES)
    return Unavailable(cause)


def _pause_asked_for(printed: bytes) -> float | None:
    """The seconds for which the last reply's headers ask that no request be made."""
    *_, last = b"", *HEADERS.findall(printed)
    numbers = {name: int(value) for name, value in re.findall(rb"(?m)^([\w-]+): (\d{1,12})\s*$", last.lower())}
    if b"retry-after" in numbers:
        return max(numbers[b"retry-after"], 1)
    if numbers.get(b"x-ratelimit-remaining") != 0:  # another limit was hit than the one that these headers are about
        return None
    seconds = numbers.get(b"x-ratelimit-reset", 0) - time.time()
    return seconds + 1 if seconds > 0 else None


def _decode(data: bytes, kind: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise Malformed(f"GitHub's answer for {path} is malformed: {error}") from None
