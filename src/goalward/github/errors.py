"""The ways in which asking GitHub fails. None of them says anything about the code."""

from goalward.errors import UserError


class GitHubError(UserError):
    """GitHub gave no usable answer."""


class NoLogin(GitHubError):
    """There is no `gh`, or it has no login that GitHub accepts."""


class Forbidden(GitHubError):
    """The login may not read this."""


class NotFound(GitHubError):
    """GitHub has no such thing, or does not show it to this login."""


class Transient(GitHubError):
    """Asking again may help."""


class Unavailable(Transient):
    """GitHub is down, out of reach, or limiting the rate of requests."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Try again when GitHub answers.", status=3)


class RateLimited(Unavailable):
    """GitHub asks for a pause."""

    def __init__(self, cause: str, pause: float | None = None) -> None:
        super().__init__(cause)
        self.pause = pause  # in seconds, if GitHub says how long


class Malformed(Transient):
    """The answer is incomplete, or not what the API documents."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Try again.", status=1)
