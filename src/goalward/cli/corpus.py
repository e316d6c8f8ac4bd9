"""`goalward corpus`: short notes on this project, which briefs point to."""

from pathlib import Path

import click

from goalward.agents.notes import Note
from goalward.cli.common import json_option, print_json, require_posix, say
from goalward.git.repo import Repo
from goalward.memory.corpus import load_notes, note_path, stale
from goalward.policy.records import Flags
from goalward.text import count

agent_option = click.option(
    "--agent", "agents", multiple=True, metavar="NAME", help="Use this agent. Repeat it to name more, best first."
)
sandbox_option = click.option(
    "--no-sandbox", is_flag=True, help="Let agents run without a sandbox, able to change all that you can."
)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def corpus(context: click.Context, as_json: bool) -> None:
    """Keep short notes on this project for agents to read.

    Each task's prompt points to the notes that match it. With no command, the notes are listed.

    \b
    Example:
      goalward corpus build && goalward corpus list
    """
    if not context.invoked_subcommand:
        context.invoke(list_notes, as_json=as_json)


@corpus.command("list")
@json_option
def list_notes(as_json: bool) -> None:
    """List the notes, and say which of them are out of date.

    \b
    Example:
      goalward corpus list --json
    """
    _show(Repo.find(Path.cwd()), as_json, [])


@corpus.command()
@agent_option
@sandbox_option
@json_option
def build(agents: tuple[str, ...], no_sandbox: bool, as_json: bool) -> int:
    """Have agents write the missing notes and update stale ones.

    They work side by side, and each note is reviewed before it is kept.

    \b
    Example:
      goalward corpus build --agent claude --agent codex
    """
    return _write(Flags(agents, no_sandbox=no_sandbox), as_json, missing=True)


@corpus.command()
@agent_option
@sandbox_option
@json_option
def refresh(agents: tuple[str, ...], no_sandbox: bool, as_json: bool) -> int:
    """Have agents update only the notes that are out of date.

    \b
    Example:
      goalward corpus refresh
    """
    return _write(Flags(agents, no_sandbox=no_sandbox), as_json, missing=False)


def _write(flags: Flags, as_json: bool, missing: bool) -> int:
    require_posix()
    from goalward.commands.corpus import update_corpus

    repo = Repo.find(Path.cwd())
    problems = update_corpus(repo, flags, missing, lambda line: say(line, err=True))
    _show(repo, as_json, problems)
    return 1 if problems else 0


def _show(repo: Repo, as_json: bool, problems: list[str]) -> None:
    notes = {note: stale(repo, note) for note in load_notes(repo.root)}
    if as_json:
        rows = [_as_json(repo, note, is_stale) for note, is_stale in notes.items()]
        print_json({"notes": rows, "problems": problems})
        return
    _show_table(notes)
    for problem in problems:
        say(f"✗ {problem}", err=True)
    if notes:
        say("They are in .goalward/corpus/.")
    elif not problems:
        say("This project has no notes.\n  Have them written: goalward corpus build")
    if any(notes.values()):
        say("  Refresh the stale ones: goalward corpus refresh")


def _show_table(notes: dict[Note, bool]) -> None:
    width = max((len(note.id) for note in notes), default=0)
    for note, is_stale in notes.items():
        state = "stale" if is_stale else f"checked at {note.commit[:7]}"
        say(f"{note.id:<{width}}  {count(note.words, 'word'):>11}  {state}")


def _as_json(repo: Repo, note: Note, is_stale: bool) -> dict[str, object]:
    return {
        "kind": note.kind,
        "name": note.name,
        "words": note.words,
        "sources": note.sources,
        "commit": note.commit or None,
        "stale": is_stale,
        "path": str(note_path(repo.root, note)),
    }
