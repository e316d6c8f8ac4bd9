"""`done`, `review` and `waive`."""

import shutil
import textwrap
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from goalward.cli.common import goal_option, json_option, print_json, say, say_next
from goalward.cli.run import require_posix
from goalward.errors import UserError
from goalward.policy import events as on
from goalward.system.goals import Goal, names
from goalward.system.repo import Repo
from goalward.system.settings import load_settings
from goalward.views import verdict as view
from goalward.views.progress import progress


@click.command()
@click.option(
    "--proof",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Run this proof again, with no agent, in any clone. If there is no such file, write the goal's proof to it.",
)
@goal_option
@json_option
def done(file: Path | None, name: str | None, as_json: bool) -> int:
    """Compute the verdict, running the checks that the branch's tree still lacks. Exits 0 only if the goal is done.

    \b
    Examples:
      goalward done && goalward merge
      goalward done --proof proof.json
    """
    from goalward.evidence.proof import setup_digest, write_proof
    from goalward.system.access import mask_for

    repo = Repo.find(Path.cwd())
    if file and (file.exists() or not names(repo)):
        return _confirm(repo, file, as_json)
    goal, settings = Goal.find(name, repo), load_settings(repo.root)
    tree, gaps = goal.verdict()
    is_stale = goal.state.rules.setup not in ("", setup_digest(settings))
    if gaps[0].kind != "plan" if gaps else is_stale:
        from goalward.commands.coordinator import drive, gather_evidence

        with goal.locked(patience=0.1) as held:
            if held and is_stale:
                goal.record(on.Configured(goal.state.flags, replace(goal.state.rules, setup=setup_digest(settings))))
            if held:
                drive(goal, settings, gather_evidence)
        tree, gaps = goal.verdict()
    written = write_proof(goal, settings, mask_for(repo.root, settings))
    if file and not gaps:  # any other proof would only be refused
        written = Path(shutil.copy(written, file)).absolute()
    if as_json:
        print_json({"done": not gaps, "tree": tree, "unmet": gaps, "proof": str(written)})
    else:
        say(f"{view.verdict(goal, tree, gaps)}\n  Proof: {written}")
    return 1 if gaps else 0


def _confirm(repo: Repo, file: Path, as_json: bool) -> int:
    from goalward.evidence.proof import read_proof

    proof = read_proof(file)
    require_posix()
    from goalward.engine.confirming import confirm

    found = confirm(repo, load_settings(repo.root), proof, file)
    if as_json:
        print_json({"done": not found.unmet, "tree": found.tree, "unmet": found.unmet, "proof": str(file.absolute())})
        return 1 if found.unmet else 0
    for one in proof.checks if found.outcomes else ():
        outcome, command = found.outcomes[one.check], "a hidden check" if one.check.hidden else one.check.command
        output = "" if outcome.passed or one.check.hidden else "\n" + textwrap.indent(outcome.output, "    ")
        say(f"{'✓' if outcome.passed else '✗'} {one.id}: {command}{output}".rstrip())
    for gap in found.unmet:
        say(f"✗ Not done. {gap.id}: {gap.reason}")
    if not found.unmet:
        say(f"✓ Done: the checks passed again on tree {found.tree[:12]}, as committed. Reviews were not repeated.")
    return 1 if found.unmet else 0


@click.command()
@click.option("--redo", is_flag=True, help="Have the whole branch reviewed again.")
@goal_option
@json_option
def review(redo: bool, name: str | None, as_json: bool) -> int:
    """List the findings, or review again.

    \b
    Example:
      goalward review
    """
    goal = Goal.find(name)
    if redo:
        _review_again(goal, as_json)
    if as_json:
        print_json(view.findings_as_json(goal.state))
    else:
        say(view.findings(goal))
    return int(redo and bool(goal.state.open_findings() or goal.state.review_wanted) and not goal.running())


def _review_again(goal: Goal, quiet: bool) -> None:
    from goalward.commands.coordinator import configure, drive
    from goalward.engine.loop import coordinate

    state, settings = goal.state, load_settings(goal.repo.root)
    if not state.plan:
        raise UserError("Nothing has been built yet, so there is nothing to review.", "goalward run")
    with goal.locked(patience=0.1) as held:
        # Asking for a review of a goal that ran without any gets the one that `fast` would have made.
        configure(goal, settings, replace(state.flags, review="fast") if state.rules.review == "off" else None, True)
        goal.tell(*([on.RunStarted()] if held else []), on.ReviewRequested())
        if held:
            with progress(goal, err=quiet):
                drive(goal, settings, partial(coordinate, build=False))


@click.command()
@click.argument("finding")
@click.option("--reason", required=True, help="Why it can stay. The proof shows this.")
@goal_option
@json_option
def waive(finding: str, reason: str, name: str | None, as_json: bool) -> None:
    """Accept a finding as it is, which cancels its fix task.

    \b
    Example:
      goalward waive F-3fa91c --reason "Only reachable by administrators"
    """
    from goalward.commands import control

    goal = Goal.find(name)
    control.waive(goal, finding, reason)
    say_next(goal, f"{finding} is waived.", as_json)
