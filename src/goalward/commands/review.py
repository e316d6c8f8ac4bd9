"""`goalward review --redo`."""

from msgspec.structs import replace

from goalward.commands.coordinator import configure, run_loop
from goalward.errors import UserError
from goalward.policy import events as on
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.views.progress import progress


def review_again(goal: Goal, settings: Settings, quiet: bool) -> None:
    """Ask for new final reviews, and have them made unless a run is at work on the goal, which then makes them."""
    state = goal.state
    if not state.plan:
        raise UserError("Nothing has been built yet, so there is nothing to review.", "Build it first: goalward run")
    with goal.locked(patience=0.1) as held:
        flags = state.flags
        if state.rules.review == "off":  # it then gets the one review that `fast` makes
            flags = replace(flags, review="fast")
        configure(goal, settings, flags, needs_agent=True)
        if not held:
            goal.tell(on.ReviewRequested())
            return
        goal.record(on.RunStarted(), on.ReviewRequested())
        with progress(goal, err=quiet):
            run_loop(goal, settings, build=False)
