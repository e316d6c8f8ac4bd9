"""`done`, `review` and `waive`."""

from pathlib import Path

import click

from goalward.cli.common import goal_option, json_option, print_json, require_posix, say, say_next, unfinished_goal
from goalward.git.repo import Repo
from goalward.store.goal_folders import names
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings
from goalward.views import verdict as view
from goalward.views.summary import verdict_as_json


@click.command()
@click.option(
    "--proof",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Run the checks of this proof again, in any clone. If there is no such file, write a done goal's proof to it.",
)
@goal_option
@json_option
def done(file: Path | None, name: str | None, as_json: bool) -> int:
    """Say whether the goal is done, and if not, why not.

    It first runs the checks that have no result yet for the goal's branch. It exits 0 only if the goal is done.

    \b
    Examples:
      goalward done && goalward merge
      goalward done --proof proof.json
    """
    require_posix()
    repo = Repo.find(Path.cwd())
    if file and (file.exists() or not names(repo)):
        return _check_proof(repo, file, as_json)
    from goalward.commands.done import write_verdict

    goal = Goal.find(name, repo)
    tree, gaps, written = write_verdict(goal, load_settings(repo.root), copy_to=file)
    if as_json:
        found = {"done": not gaps, "tree": tree, "unmet": gaps, "proof": str(written)}
        print_json(found | verdict_as_json(goal.state, is_done=not gaps))
    else:
        say(f"{view.verdict(goal, tree, gaps)}\n  Proof: {written}")
    return 1 if gaps else 0


def _check_proof(repo: Repo, file: Path, as_json: bool) -> int:
    from goalward.evidence.proof import read_proof

    proof = read_proof(file)
    from goalward.commands.check_proof import check_proof
    from goalward.views.checked_proof import checked_proof

    found = check_proof(repo, load_settings(repo.root), proof, file)
    if as_json:
        print_json({"done": not found.unmet, "tree": found.tree, "unmet": found.unmet, "proof": str(file.absolute())})
    else:
        say(checked_proof(proof, found.outcomes, found.unmet))
    return 1 if found.unmet else 0


@click.command()
@click.option("--redo", is_flag=True, help="Have the whole branch reviewed again.")
@goal_option
@json_option
def review(redo: bool, name: str | None, as_json: bool) -> int:
    """List what the reviewers found, or have them review again.

    \b
    Example:
      goalward review
    """
    goal = Goal.find(name)
    if redo:
        require_posix()
        from goalward.commands.review import review_again

        review_again(goal, load_settings(goal.repo.root), quiet=as_json)
    if as_json:
        print_json(view.findings_as_json(goal.state))
    else:
        say(view.findings(goal))
    is_unsettled = goal.state.open_findings() or goal.state.reviews.wanted
    return 1 if redo and is_unsettled and not goal.running() else 0


@click.command()
@click.argument("finding")
@click.option("--reason", required=True, help="Say why it need not be fixed. The proof shows this reason.")
@goal_option
@json_option
def waive(finding: str, reason: str, name: str | None, as_json: bool) -> None:
    """Accept a reviewer's finding without having it fixed.

    FINDING is an id from `goalward review`. The task that would fix it is cancelled.
    To drop a hidden example that is wrong, give its id instead, such as EX-1.

    \b
    Example:
      goalward waive F-3fa91c --reason "Only reachable by administrators"
    """
    from goalward.commands import control

    goal = unfinished_goal(name)
    control.waive(goal, finding, reason)
    say_next(goal, f"{finding} is waived.", as_json)
