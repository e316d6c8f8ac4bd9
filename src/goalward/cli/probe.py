"""`goalward probe`: checks that show that the thing really runs."""

import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from goalward.cli.common import json_option, print_json, say
from goalward.errors import UserError
from goalward.plan.values import parse_duration
from goalward.probes.browser.scenario import read_scenario
from goalward.probes.browser.steps import VERBS, Step, parse_step
from goalward.probes.errors import Missing
from goalward.probes.probe import Manifest, run_probe

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path)
MARKS = {True: "✓", False: "✗", None: "·"}
ADD_BROWSER_EXTRA = "In goalward's clone, run: pipx install --force '.[browser]' (or the same with `uv tool`)"
# Each module has `examine`, and `Options` with its command's options. Only the one that runs is imported.
MODULES = {
    "http": "goalward.probes.http.examine",
    "browser": "goalward.probes.browser.examine",
    "browser-starts": "goalward.probes.browser.starts",
    "github": "goalward.probes.github.examine",
    "security": "goalward.probes.security.examine",
    "ios": "goalward.probes.apple.ios",
    "macos": "goalward.probes.apple.macos",
}


def seconds(text: str) -> float:
    return 0 if text == "0" else parse_duration(text)


def time_option(flag: str, default: str, description: str) -> Decorator:
    return click.option(flag, type=seconds, default=default, show_default=True, metavar="TIME", help=description)


def not_empty(_context: click.Context, _option: click.Parameter, values: tuple[object, ...]) -> tuple[object, ...]:
    if "" in values:  # every text holds the empty one, so a variable that is not set would turn a condition off
        raise click.BadParameter("it is empty.")
    return values


def repeatable(flag: str, metavar: str, description: str, **settings: Any) -> Decorator:
    return click.option(flag, multiple=True, metavar=metavar, help=description, callback=not_empty, **settings)


def together(*decorators: Decorator) -> Decorator:
    """One decorator that applies several, so that commands can share options."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


web_options = together(
    click.argument("address", metavar="URL"),
    click.option(
        "--serve",
        metavar="COMMAND",
        help="Start a server with this command. It must listen on $PORT, and URL may then be a path.",
    ),
    click.option("--ready", metavar="PATH", help="With --serve, also wait until this path answers with success."),
    time_option("--ready-timeout", "60s", "Give the server this long to start."),
)
step_options = together(*(repeatable(f"--{name}", verb.form, verb.help) for name, verb in VERBS.items()))
apple_options = together(
    click.option("--scheme", metavar="NAME", help="Build this Xcode scheme."),
    click.option(
        "--project", type=PATH, help="Build this .xcodeproj or .xcworkspace. [default: the one in this folder]"
    ),
    click.option("--test", is_flag=True, help="Also run the scheme's tests."),
    click.option("--app", type=PATH, help="Launch this app bundle instead of building one."),
    click.option(
        "--transcript", type=PATH, help="Read the results from this XcodeBuildMCP transcript, and run nothing."
    ),
    click.option("--bundle-id", metavar="ID", help="The app must have this bundle identifier."),
    time_option("--stay", "5s", "The app must keep running for this long."),
    time_option("--timeout", "20m", "Fail if the build or the tests take longer than this."),
)


def run_and_print(kind: str, as_json: bool, **given: Any) -> int:
    """Run a probe with its command's options, print the outcome, and return the exit status."""
    try:
        module = import_module(MODULES[kind])
    except ModuleNotFoundError as error:
        missing = Missing(str(error.name), f"The browser probe needs {error.name}.", ADD_BROWSER_EXTRA)
        missing.tell_goal()
        raise missing from None
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that servers and simulators are ended
    manifest = run_probe(kind, lambda probe: module.examine(probe, module.Options(**given)))
    if as_json:
        print_json(manifest)
    else:
        print_manifest(manifest)
    return manifest.status


def print_manifest(manifest: Manifest) -> None:
    is_bad_usage = manifest.status == 2
    for seen in manifest.observations:
        say(f"{MARKS[seen.ok]} {seen.text}".replace("\n", "\n    "), err=is_bad_usage)
    if manifest.fix:
        say(f"  {manifest.fix}", err=is_bad_usage)
    if manifest.artifacts:
        say(f"Artifacts: {manifest.folder}")


@click.group()
def probe() -> None:
    """Check a web page, a server, an app, CI or a security scan.

    A probe can be any check of a goal, and leaves its logs and screenshots as evidence.
    It exits 0 if it passes, 1 if it fails, 2 for bad usage or a missing tool, and 3 if a person must act.

    \b
    Example:
      goalward probe http /health --serve 'npm start' --status 200 --contains ok
    """
    if sys.platform == "win32":
        raise UserError("Probes run on Linux and macOS.", "Run this in WSL.")


@probe.command()
@web_options
@repeatable(
    "--status", "CODE", "Accept this status code. Repeatable. [default: any 2xx]", type=click.IntRange(100, 599)
)
@repeatable("--header", "'NAME: TEXT'", "The answer must have this header, with this text in it.")
@repeatable("--contains", "TEXT", "The body must contain this text.")
@repeatable("--not-contains", "TEXT", "The body must not contain this text.")
@repeatable("--expect", "CONDITIONS", "The JSON body must meet these conditions, such as 'db.ok = true, users >= 1'.")
@click.option("--redirects-to", metavar="URL", help="The last redirect must lead to this path or URL.")
@click.option("--commit", is_flag=True, help="A header or the body must name the commit that is checked out.")
@repeatable("--send-header", "'NAME: VALUE'", "Send this header with the request.")
@time_option("--timeout", "30s", "Fail if the whole answer, redirects included, takes longer than this.")
@json_option
def http(**given: Any) -> int:
    """Request a URL and check the answer.

    \b
    Example:
      goalward probe http /health --serve 'npm start' --status 200 --expect 'db = up'
    """
    return run_and_print("http", **given)


class OrderedOptions(click.Command):
    """Click groups values by option, but steps count in the order in which they were written."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, written = self.make_parser(ctx).parse_args(list(args))
        ctx.meta["order"] = [option.opts[0].removeprefix("--") for option in written]
        return super().parse_args(ctx, args)


@probe.command(cls=OrderedOptions)
@web_options
@step_options
@repeatable("--scenario", "FILE", "Read steps from this YAML or JSON file.", type=PATH)
@repeatable(
    "--size",
    "desktop|phone",
    "Try the page only at this screen size. [default: both]",
    type=click.Choice(["desktop", "phone"]),
)
@repeatable("--allow", "TEXT", "Ignore errors and failed requests that mention this text.")
@time_option("--timeout", "10s", "Fail if a step takes longer than this.")
@json_option
def browser(**given: Any) -> int:
    """Open a page in Chromium, use it, and check what it shows.

    The steps, such as --click and --see, run in the order in which you write them.
    An uncaught exception, a console error or a failed request also fails the probe.

    \b
    Example:
      goalward probe browser / --serve 'npm start' --fill '#name=Ada' --click '#save' --see 'Saved'
    """
    steps = take_steps(given, click.get_current_context().meta["order"])
    return run_and_print("browser", steps=steps, **given)


@probe.command()
def browser_starts() -> int:
    """Check that a browser starts, or say how to install one.

    \b
    Example:
      goalward probe browser-starts
    """
    return run_and_print("browser-starts", as_json=False)


def take_steps(given: dict[str, Any], order: list[str]) -> tuple[Step, ...]:
    """Remove the steps from a command's options, and return them in the order in which they were written."""
    unread = {name: iter(given.pop(name.replace("-", "_"))) for name in (*VERBS, "scenario")}
    steps = []
    for name in order:
        if name == "scenario":
            steps += read_scenario(next(unread[name]))
        elif name in VERBS:
            steps.append(parse_step(name, next(unread[name])))
    return tuple(steps)


@probe.command()
@click.argument("pull_request", required=False)
@click.option("--repo", metavar="[HOST/]OWNER/NAME", help="Look in this repository. [default: the git remote's]")
@repeatable("--require", "NAME", "The GitHub check with this name must exist and succeed.")
@click.option(
    "--wait",
    type=seconds,
    metavar="TIME",
    help="Wait this long for the checks to end. [default: 20m in a goal, else 0]",
)
@json_option
def github(**given: Any) -> int:
    """Check that GitHub's checks succeeded for this commit.

    PULL_REQUEST is the number or the URL of the commit's pull request.

    \b
    Example:
      goalward probe github 12 --require tests --wait 15m
    """
    return run_and_print("github", **given)


@probe.command()
@repeatable("--sarif", "FILE", "Read the findings in this SARIF report.", type=PATH)
@click.option("--scan", metavar="COMMAND", help="Run this scanner, which prints SARIF or writes it to $SARIF.")
@repeatable("--baseline", "FILE", "Do not fail on findings that are already in this earlier report.", type=PATH)
@click.option(
    "--base",
    metavar="COMMIT",
    help="Do not fail on findings that --scan also makes on this commit. [default: the goal's start]",
)
@click.option("--all", "everything", is_flag=True, help="Fail on old findings too.")
@click.option(
    "--handoff",
    is_flag=True,
    help="Write down what a scanner elsewhere should scan, and exit 3 until its report is given.",
)
@time_option("--timeout", "20m", "Fail if a scan takes longer than this.")
@json_option
def security(**given: Any) -> int:
    """Check that a security scanner finds nothing new.

    A new finding of medium severity or more fails the probe.

    \b
    Example:
      goalward probe security --scan 'bandit -q -r src -f sarif' --base main
    """
    return run_and_print("security", **given)


@probe.command()
@apple_options
@click.option("--device", metavar="NAME", help="Use this kind of simulator. [default: an iPhone with the newest iOS]")
@json_option
def ios(**given: Any) -> int:
    """Build an iOS app, and check that it runs in a simulator.

    It also takes a screenshot.

    \b
    Example:
      goalward probe ios --scheme Shop --test --bundle-id com.example.shop
    """
    return run_and_print("ios", **given)


@probe.command()
@apple_options
@click.option("--no-window", is_flag=True, help="Take no screenshot, because the app has no window.")
@json_option
def macos(**given: Any) -> int:
    """Build a macOS app, and check that it runs.

    It also takes a screenshot of the app's window.

    \b
    Example:
      goalward probe macos --scheme Notes --test --bundle-id com.example.notes
    """
    return run_and_print("macos", **given)
