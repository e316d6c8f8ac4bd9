"""What a driver is: how to start one CLI, how to read its output, and where it keeps its files."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from goalward.agents.signals import Json, Signal

COMMAND_SECONDS = 600  # what a slow suite is given by a CLI whose own default is a minute or two
SIGNALS = msgspec.json.Decoder(list[Signal])
# The variables with which a CLI logs in to a cloud that serves its model.
AWS_LOGIN = ["AWS_*"]
AZURE_LOGIN = ["AZURE_CLIENT_*", "AZURE_FEDERATED_*", "AZURE_PASSWORD"]
GOOGLE_LOGIN = ["GOOGLE_*", "CLOUDSDK_*"]

Toolset = Literal["basic", "with sub-agents", "all"]  # see `toolsets.py`


class Invocation(Struct, frozen=True):
    """What a driver needs to start its CLI."""

    command: tuple[str, ...]
    model: str
    effort: str
    resume: str  # the CLI's own session id, or ""
    fresh: str  # an id for a new session, for CLIs that would tell theirs only at the end
    web: bool
    builds: bool
    toolset: Toolset
    timeout: float
    sandboxed: bool  # by us
    workspace: Path
    prompt: Path  # on standard input; the sandbox hides the file itself
    scratch: Path
    env: dict[str, str]
    goal: str = ""  # see `Request`
    fork: bytes = b""  # the record of a conversation to go on from

    def unneeded(self, extras: Iterable[str], for_sub_agents: Iterable[str]) -> list[str]:
        """Which of these to withhold: tools that no role needs, and those that start and steer sub-agents."""
        match self.toolset:
            case "basic":
                return [*extras, *for_sub_agents]
            case "with sub-agents":
                return list(extras)
            case "all":
                return []

    def leave(self, name: str, content: bytes) -> str:
        """Put a file where the CLI can read it. An earlier agent had that folder, and may have left a link there."""
        path = self.scratch / name
        path.unlink(missing_ok=True)
        with path.open("xb") as file:
            file.write(content)
        return str(path)


class Launch(Struct, frozen=True):
    """The command that starts a CLI, and the variables that it adds."""

    argv: list[str]
    env: dict[str, str] = {}
    stdin: str = ""  # a file to give it in place of the prompt
    files: dict[str, bytes] = {}  # to put in its first home


class Home(Struct, frozen=True):
    """A folder of the CLI's own: `inside` a place that `variable` names, which is `default` under HOME.

    A job gets a private copy of a "mixed" home, writes a "cache" directly, and only reads "settings". See `homes.py`.
    """

    default: str
    variable: str = ""
    inside: str = ""
    kind: Literal["mixed", "cache", "settings"] = "mixed"
    state: tuple[str, ...] = ()  # patterns for the entries that it writes as it works, beside `homes.USUAL_STATE`
    logins: tuple[str, ...] = ()  # files that it rewrites when it renews a login
    instructions: tuple[str, ...] = ()  # what it puts in its prompts, if that exists
    # What would run code in the user's later sessions: a file with the top-level keys that do, or, with no keys, a
    # whole file or folder.
    guarded: dict[str, tuple[str, ...]] = {}
    programs: tuple[str, ...] = ()  # folders that it downloads programs into, which it never alters afterwards
    needs: dict[str, str] = {}  # files that the CLI would write at its first start, and fail if it could not
    # Where nothing can be mounted: given this home and its private copy, the variables that send the CLI there, if
    # `variable` will not do. What they do not move, it writes `in_place`; a name that ends in a slash is a folder.
    relocate: Callable[[Path, Path], dict[str, str]] | None = None
    in_place: tuple[str, ...] = ()

    def path(self, env: Mapping[str, str]) -> Path:
        usual = Path(env.get("HOME") or Path.home(), self.default)
        return Path(env.get(self.variable) or usual, self.inside)


class Driver(Struct, frozen=True):
    """All that goalward knows about one CLI."""

    launch: Callable[[Invocation], Launch]
    read_event: Callable[[Json], Iterable[Signal]]  # one JSON object from standard output
    read_log: Callable[[str], Iterable[Signal]] = lambda line: ()  # one line from standard error
    usage_file: str = ""  # one more event, which it leaves in its scratch folder
    session_file: str = ""  # a glob in its first home, with {} for a session's id: more events, on its subscription
    reports_use: bool = False  # of a subscription
    forks: bool = False  # it can go on from a copy of a conversation's record
    tallies: tuple[str, ...] = ()  # the types of that record's lines whose spending a fork would report as its own
    env: dict[str, str] = {}  # for every way of running it, ACP included
    vendor: str = ""
    homes: tuple[Home, ...] = ()
    fast: tuple[str, str] = ("", "")  # a model and an effort, by the CLI's own aliases
    max: tuple[str, str] = ("", "")
    heavy: bool = False  # slow to start, and large
    roams: bool = False  # a resumed session works in the folder where it is resumed, not the one where it began
    linger: float = 2  # seconds that it may take to exit after its last word
    package: str = ""  # on npm
    website: str = ""  # for a CLI that is not on npm
    update: tuple[str, ...] = ()  # arguments of its own updater; without one, npm does it
    login: str = ""  # what a person does to log in
    login_status: tuple[str, ...] = ()  # arguments that exit 0 only when logged in
    credentials: dict[str, str] = {}  # files in its first home that show a login, if they hold this text
    # Given its login file, as JSON: when it will want to renew that login.
    renews_at: Callable[[Json], float] | None = None
    local_files: str = ""  # globs for what it reads in a project, and a user may keep out of git
    keys: tuple[str, ...] = ()  # variables that hold an API key, which is billed apart from a subscription
    # Given its variables and its model: patterns for the forge or cloud credentials that it logs in with.
    login_variables: Callable[[Mapping[str, str], str], list[str]] = lambda env, model: []

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}" if self.package else f"see {self.website}"

    def signals(self, stream: str, line: bytes) -> list[Signal]:
        """What one line of output means. Formats change, so a line that is not understood means nothing."""
        try:
            text = line.decode(errors="replace")
            found = self.read_event(json.loads(text)) if stream == "stdout" else self.read_log(text[:4000])
            # Drivers copy fields as they come. One of the wrong type, or half a surrogate pair, must get no further.
            plain = json.dumps(msgspec.to_builtins(list(found)), ensure_ascii=False)
            return SIGNALS.decode(plain.encode(errors="replace"))
        except (msgspec.DecodeError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
            return []


def option(flag: str, value: str) -> list[str]:
    """A flag with its value, or nothing if there is no value."""
    return [flag, value] if value else []


def is_on(value: str | None) -> bool:
    """Whether a variable switches something on."""
    return str(value or "").lower() not in ("", "0", "false")


def text_of(path: Path) -> str:
    """What one of a CLI's settings files holds, or nothing if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def json_settings(path: Path) -> Json:
    """A CLI's settings in JSON, which may have lines of comments. Raises ValueError if they are not an object."""
    lines = [line for line in text_of(path).splitlines() if not line.lstrip().startswith("//")]
    settings = json.loads("\n".join(lines).strip() or "{}")
    if not isinstance(settings, dict):
        raise ValueError(f"{path} does not hold an object")
    return settings
