"""The `goalward` command: arguments in, exit status out."""

import sys
from importlib import import_module
from io import TextIOWrapper

import click

from goalward import __version__
from goalward.errors import UserError

# A command's module is imported only when it is used, which keeps `status` and the hooks quick.
COMMANDS = {
    "run": "run",
    "revise": "revise",
    "demo": "demo",
    "init": "init",
    "doctor": "doctor",
    "update": "doctor",
    "plan": "plan",
    "status": "status",
    "watch": "watch",
    "log": "log",
    "report": "report",
    "pause": "control",
    "stop": "control",
    "clear": "control",
    "steer": "control",
    "answer": "control",
    "task": "task",
    "review": "verdict",
    "waive": "verdict",
    "done": "verdict",
    "merge": "merge",
    "pr": "pr",
    "probe": "probe",
    "learn": "learn",
    "corpus": "corpus",
    "install": "install",
    "uninstall": "install",
    "hook": "hook",
    "cloud": "install",
    "fleet": "fleet",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"goalward.cli.{COMMANDS[cmd_name]}"), cmd_name)
        if ctx.resilient_parsing:  # the shell is asking for completions
            from goalward.cli.completion import completing

            return completing(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.exceptions.NoSuchCommand as error:
            from goalward.cli.mistakes import unknown_command

            raise unknown_command(self, ctx, error.command_name) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="goalward")
def goalward() -> None:
    """Take a coding goal to a branch whose "done" is computed from evidence.

    Your agent CLIs, such as claude or codex, plan, build and review the work on a separate git branch.
    To read about one command, add --help to it.

    \b
    Examples:
      goalward demo
      goalward run "Add CSV export" --check "pytest -q"
    """


def main() -> None:
    from goalward.cli.common import fail

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for our marks, in a locale that lacks them
    try:
        status = goalward.main(prog_name="goalward", standalone_mode=False)
    except click.ClickException as error:
        from goalward.cli.mistakes import show_with_advice

        show_with_advice(error)
        status = 2
    except UserError as error:
        status = fail(error)
    except (click.Abort, KeyboardInterrupt):
        status = 130
    except OSError as error:
        status = fail(UserError(str(error), "Put that right, then repeat the command: no work is lost.", status=1))
    sys.exit(status or 0)
