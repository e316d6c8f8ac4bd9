"""Adds an event to the state. Each kind has a handler in the `fold.py` beside the part of the state that it changes."""

from collections.abc import Callable
from typing import Any

from goalward.policy import events as on
from goalward.policy.branch import fold as branch
from goalward.policy.calls import fold as calls
from goalward.policy.calls import reserve
from goalward.policy.checks import fold as checks
from goalward.policy.examples import fold as examples
from goalward.policy.planning import fold as planning
from goalward.policy.planning import revision_fold as revisions
from goalward.policy.pulls import fold as pulls
from goalward.policy.queue import fold as queue
from goalward.policy.reviews import fold as reviews
from goalward.policy.run import fold as run
from goalward.policy.state import State
from goalward.policy.tasks import fold as tasks
from goalward.policy.tasks import forks

HANDLERS: dict[type[on.Event], Callable[[State, Any], None]] = {
    on.Opened: run.opened,
    on.Configured: run.configured,
    on.RunStarted: run.run_started,
    on.Shared: run.shared,
    on.Tried: run.tried,
    on.Paused: run.paused,
    on.Stopped: run.stopped,
    on.Obstructed: run.obstructed,
    on.Proposed: planning.proposed,
    on.Critiqued: planning.critiqued,
    on.Drafted: planning.drafted,
    on.FillingWanted: planning.filling_wanted,
    on.Filled: planning.filled,
    on.Approved: planning.approved,
    on.PlanSaved: planning.plan_saved,
    on.CriteriaAdded: planning.criteria_added,
    on.GuessDropped: planning.guess_dropped,
    on.Extended: planning.extended,
    on.Replanned: planning.replanned,
    on.Clarified: planning.clarified,
    on.RevisionAsked: revisions.asked,
    on.RevisionPlanned: revisions.planned,
    on.RevisionWithdrawn: revisions.withdrawn,
    on.CallStarted: calls.started,
    on.CallTaken: calls.taken,
    on.CallReleased: calls.released,
    on.CallPlaced: calls.placed,
    on.RestLearnt: calls.rest_learnt,
    on.UseReported: reserve.use_reported,
    on.ToolRefused: calls.tool_refused,
    on.CallEnded: calls.ended,
    on.Claimed: tasks.claimed,
    on.Steered: tasks.steered,
    on.Forked: forks.forked,
    on.Cancelled: tasks.cancelled,
    on.Excused: tasks.excused,
    on.Refused: tasks.refused,
    on.Landed: tasks.landed,
    on.Queued: queue.queued,
    on.Stacked: queue.stacked,
    on.GateOpened: queue.gate_opened,
    on.GateDoubted: queue.gate_doubted,
    on.GatePassed: queue.gate_passed,
    on.GateSplit: queue.gate_split,
    on.GateForecast: queue.gate_forecast,
    on.GateWidened: queue.gate_widened,
    on.SweepOpened: queue.sweep_opened,
    on.Swept: queue.swept,
    on.Faulted: queue.faulted,
    on.BasisSeen: checks.basis_seen,
    on.CheckStarted: checks.started,
    on.CheckEnded: checks.ended,
    on.Proved: checks.proved,
    on.Reviewed: reviews.reviewed,
    on.ReviewRequested: reviews.review_requested,
    on.Waived: reviews.waived,
    on.Judged: reviews.judged,
    on.ExamplesReviewed: examples.reviewed,
    on.ExampleStruck: examples.struck,
    on.Moved: branch.moved,
    on.MergeRequested: branch.merge_requested,
    on.MergeEnded: branch.merge_ended,
    on.Merged: branch.merged,
    on.Joining: branch.joining,
    on.PullOpened: pulls.opened,
    on.ConcernsTaken: pulls.concerns_taken,
    on.ConcernDropped: pulls.concern_dropped,
    on.Replied: pulls.replied,
}


def apply(state: State, event: on.Event, at: float, elapsed: float = 0) -> None:
    """Fold one event into the state. An event with no handler only moves the clock."""
    state.run.updated_at = at
    state.run.elapsed = max(state.run.elapsed, elapsed)
    if handler := HANDLERS.get(type(event)):
        handler(state, event)
