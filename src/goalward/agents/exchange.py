"""What one call asks of an agent, and what comes back."""

import signal

from msgspec import Struct

from goalward.jobs.launcher import JobResult
from goalward.jobs.sandbox import mechanism
from goalward.policy.records import Failure, Role, Usage, Window
from goalward.store.settings import AgentSettings
from goalward.text import duration

LONGEST_TEXT = 2_000_000
QUIET = 15 * 60.0
STOPPED = Failure("interrupted", "it was stopped")


class Request(Struct, frozen=True):
    """Which agent to call, and how."""

    agent: str
    settings: AgentSettings
    role: Role
    model: str = ""
    effort: str = ""
    session: str = ""  # from an earlier reply, to resume it
    fork: str = ""  # a file with the record of a host's conversation, to go on from
    used: Usage = Usage()  # by that session so far, since some CLIs report its total
    web: bool = False
    timeout: float = 3600
    has_fallback: bool = False  # another agent could take over, so this one should not wait out a limit
    granted: tuple[str, ...] = ()  # variables that the agent gets although they hold credentials
    names_a_skill: bool = False  # what the user wrote for this call does
    goal: str = ""  # when the agent may stop, for a CLI that has a goal mode
    trusted_text: str | None = None  # if the prompt quotes strangers: the part whose paths in /tmp the agent may read


class Reply(Struct, frozen=True):
    """What an agent said last, or why its call failed."""

    text: str = ""
    session: str = ""
    usage: Usage = Usage()  # of this call alone
    failure: Failure | None = None
    seconds: float = 0.0
    denied: dict[str, str] = {}  # the tools that its CLI refused it, each with what would allow it
    windows: tuple[Window, ...] = ()  # of its subscription, if its CLI reports them
    failed_early: bool = False  # a text agent has exited at once, with an error


def cut_short(result: JobResult) -> Failure | None:
    """The failure of a job that did not end by itself."""
    if result.end == "timeout":
        return Failure("timeout", f"it was still running after {duration(result.seconds)}")
    if result.end == "wedged":
        return Failure("wedged", f"it showed no output, tool call or use of the CPU for {duration(QUIET)}")
    # Bubblewrap stands between us and the agent, and reports a signal as a shell would.
    killed = result.status == -signal.SIGKILL or (result.status == 128 + signal.SIGKILL and mechanism() == "bubblewrap")
    if result.end == "cancelled":
        return STOPPED
    if result.end != "exited" or killed:
        return Failure("interrupted", "its process was killed")
    return None
