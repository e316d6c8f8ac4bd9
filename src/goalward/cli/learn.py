"""`goalward learn`: the lessons that join briefs in every project."""

import sys

import click

from goalward.cli.common import json_option, print_json, say
from goalward.memory import lessons
from goalward.text import shorten


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def learn(context: click.Context, as_json: bool) -> None:
    """Keep lessons for agents to follow in all your projects.

    The three that best match a task go into its prompt. With no command, the lessons are listed.

    \b
    Example:
      goalward learn add "Regenerate the API client after changing openapi.yaml"
      goalward learn list
    """
    if not context.invoked_subcommand:
        context.invoke(list_lessons, as_json=as_json)


@learn.command("list")
@json_option
def list_lessons(as_json: bool) -> None:
    """Show your lessons, and those that runs have proposed.

    \b
    Example:
      goalward learn list --json
    """
    found = lessons.load_lessons("accepted", "proposed")
    if as_json:
        print_json({"folder": str(lessons.lessons_folder()), "lessons": found})
        return
    for lesson in found:
        if lesson.state == "accepted":
            say(f"{lesson.id}  {shorten(lesson.text)}")
        else:  # shown whole, since the user is to vouch for it
            source = f" ({lesson.source})" if lesson.source else ""
            say(f"{lesson.id}  proposed{source}: {' '.join(lesson.text.split())}")
    if any(lesson.state == "proposed" for lesson in found):
        say("\nAgents are told a proposed lesson only once you accept it: goalward learn accept ID")
    if found:
        say(f"\nEdit them in {lessons.lessons_folder()}")
    else:
        say('No lessons yet. Add one: goalward learn add "TEXT"')


@learn.command()
@click.argument("text", nargs=-1, required=True)
@json_option
def add(text: tuple[str, ...], as_json: bool) -> None:
    """Add a lesson.

    TEXT is the lesson. If it is `-`, the lesson is read from standard input.

    \b
    Example:
      goalward learn add "Money is stored in cents, never as a float"
    """
    words = " ".join(text)
    if words == "-":
        words = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    _tell("Added", [lessons.add_lesson(words)], as_json)


@learn.command()
@click.argument("ids", nargs=-1, required=True)
@json_option
def accept(ids: tuple[str, ...], as_json: bool) -> None:
    """Accept lessons that a run proposed.

    IDS are the ids that `goalward learn list` shows.

    \b
    Example:
      goalward learn accept 3f9a1c07
    """
    _tell("Accepted", [lessons.accept_lesson(lesson) for lesson in _find_all(ids)], as_json)


@learn.command()
@click.argument("ids", nargs=-1, required=True)
@json_option
def remove(ids: tuple[str, ...], as_json: bool) -> None:
    """Remove lessons.

    IDS are the ids that `goalward learn list` shows. A proposal that you remove is not made again.

    \b
    Example:
      goalward learn remove 3f9a1c07
    """
    _tell("Removed", [lessons.remove_lesson(lesson) for lesson in _find_all(ids)], as_json)


def _find_all(ids: tuple[str, ...]) -> set[lessons.Lesson]:
    """Find all the lessons before any is changed, so that one mistyped id changes nothing."""
    return {lessons.find_lesson(id) for id in ids}


def _tell(verb: str, changed: list[lessons.Lesson], as_json: bool) -> None:
    if as_json:
        print_json({"lessons": changed})
    else:
        say("\n".join(f"{verb} {lesson.id}: {shorten(lesson.text)}" for lesson in changed))
