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
    click.option("--serve", metavar="COMMAND", help="Start this server on $PORT; URL may then be a path."),
    click.option("--ready", metavar="PATH", help="Also wait until this path answers with success."),
    time_option("--ready-timeout", "60s", "How long the server may take to start."),
)
step_options = together(*(repeatable(f"--{name}", verb.form, verb.help) for name, verb in VERBS.items()))
apple_options = together(
    click.option("--scheme", metavar="NAME", help="Build this Xcode scheme."),
    click.option("--project", type=PATH, help="The .xcodeproj or .xcworkspace. [default: the project here]"),
    click.option("--test", is_flag=True, help="Also run the scheme's tests."),
    click.option("--app", type=PATH, help="Launch this bundle instead of building one."),
    click.option("--transcript", type=PATH, help="Run nothing: import this XcodeBuildMCP transcript."),
    click.option("--bundle-id", metavar="ID", help="The identifier that the app must have."),
    time_option("--stay", "5s", "How long the app must stay up."),
    time_option("--timeout", "20m", "Limit for building, and for testing."),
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
    """Run a check that shows that the thing really runs, and leaves artifacts.

    Exit status: 0 passed, 1 failed, 2 bad usage or a missing tool, 3 a person must act.

    \b
    Example:
      goalward probe http /health --serve 'npm start' --status 200 --contains ok
    """
    if sys.platform == "win32":
        raise UserError("Probes run on Linux and macOS.", "Run this in WSL.")


@probe.command()
@web_options
@repeatable("--status", "CODE", "An acceptable status. [default: any 2xx]", type=click.IntRange(100, 599))
@repeatable("--header", "'NAME: TEXT'", "The answer must have this header, with this text in it.")
@repeatable("--contains", "TEXT", "The body must hold this.")
@repeatable("--not-contains", "TEXT", "The body must not hold this.")
@repeatable("--expect", "CONDITIONS", "Conditions on a JSON body, such as 'db.ok = true, users >= 1'.")
@click.option("--redirects-to", metavar="URL", help="The last redirect must lead to this path or URL.")
@click.option("--commit", is_flag=True, help="A header or the body must name this commit.")
@repeatable("--send-header", "'NAME: VALUE'", "Send this header.")
@time_option("--timeout", "30s", "Limit for the whole answer, redirects included.")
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
@repeatable("--scenario", "FILE", "Take steps from a YAML or JSON list.", type=PATH)
@repeatable("--size", "desktop|phone", "Only this size. [default: both]", type=click.Choice(["desktop", "phone"]))
@repeatable("--allow", "TEXT", "Overlook errors and failed requests that mention this.")
@time_option("--timeout", "10s", "Limit for each step.")
@json_option
def browser(**given: Any) -> int:
    """Open a page in Chromium and do steps, in order.

    Uncaught exceptions, console errors and failed requests fail it.

    \b
    Example:
      goalward probe browser / --serve 'npm start' --fill '#name=Ada' --click '#save' --see 'Saved'
    """
    steps = take_steps(given, click.get_current_context().meta["order"])
    return run_and_print("browser", steps=steps, **given)


@probe.command()
def browser_starts() -> int:
    """Check that a browser starts here, or say how to install one.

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
@click.option("--repo", metavar="[HOST/]OWNER/NAME", help="[default: the remote's]")
@repeatable("--require", "NAME", "This check must be there, and succeed.")
@click.option("--wait", type=seconds, metavar="TIME", help="Wait for checks to end. [default: 20m in a goal, else 0]")
@json_option
def github(**given: Any) -> int:
    """Check that GitHub's checks succeeded for this commit.

    \b
    Example:
      goalward probe github 12 --require tests --wait 15m
    """
    return run_and_print("github", **given)


@probe.command()
@repeatable("--sarif", "FILE", "Read this report.", type=PATH)
@click.option("--scan", metavar="COMMAND", help="Run this scanner, which prints SARIF or writes it to $SARIF.")
@repeatable("--baseline", "FILE", "Findings in this earlier report are old, and do not block.", type=PATH)
@click.option("--base", metavar="COMMIT", help="Findings that --scan makes there are old. [default: the goal's base]")
@click.option("--all", "everything", is_flag=True, help="Old findings block too.")
@click.option("--handoff", is_flag=True, help="Write the scope for an outside scanner, which must name the tree.")
@time_option("--timeout", "20m", "Limit for each scan.")
@json_option
def security(**given: Any) -> int:
    """Fail on a security scanner's new findings.

    \b
    Example:
      goalward probe security --scan 'bandit -q -r src -f sarif' --base main
    """
    return run_and_print("security", **given)


@probe.command()
@apple_options
@click.option("--device", metavar="NAME", help="The kind of simulator. [default: an iPhone with the newest iOS]")
@json_option
def ios(**given: Any) -> int:
    """Build an app, launch it in a simulator and take a screenshot.

    \b
    Example:
      goalward probe ios --scheme Shop --test --bundle-id com.example.shop
    """
    return run_and_print("ios", **given)


@probe.command()
@apple_options
@click.option("--no-window", is_flag=True, help="The app has no window to photograph.")
@json_option
def macos(**given: Any) -> int:
    """Build an app, launch it and take a screenshot of its window.

    \b
    Example:
      goalward probe macos --scheme Notes --test --bundle-id com.example.notes
    """
    return run_and_print("macos", **given)
