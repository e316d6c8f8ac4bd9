"""Where several goals stand: which to merge first, and which need the user. For `status --all` and a night's end."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from goalward.policy import reasons as why
from goalward.policy.calls.state import Spending
from goalward.policy.records import SharedLimits
from goalward.policy.wording import Standing
from goalward.store.goals import Goal
from goalward.store.merge_order import Place, merge_order
from goalward.store.nights import night_of
from goalward.text import count, duration
from goalward.views import issues, status, summary
from goalward.views.merged import merged_into
from goalward.views.style import listed, money, section


class Listing(Struct, frozen=True):
    """Several goals, each with where it stands or with the error that it met."""

    standings: dict[Goal, Standing]
    errors: dict[str, str]  # by name


def as_json(listing: Listing) -> dict[str, object]:
    order = _order(listing)
    return {
        "goals": [summary.as_json(goal, standing) for goal, standing in listing.standings.items()],
        "merge_order": [
            {"goal": place.goal.name, "conflicts": place.with_yours, "conflicts_with_goals": place.with_goals}
            for place in order
        ],
        "needs_you": [*listing.errors, *(goal.name for goal in _needing_the_user(listing))],
    }


def as_text(listing: Listing) -> str:
    """The goals in groups. What needs the user comes last, where a terminal still shows it."""
    order = _order(listing)
    to_merge = {place.goal for place in order}
    finished = [goal for goal in _in_state(listing, "done") if goal not in to_merge]
    in_line = _waiting_for_turn(listing)
    at_work = [goal for goal in _in_state(listing, "running") if goal not in in_line]
    lines = [
        *section("Nothing left to merge", _overviews(listing, finished)),
        *section("Running", _overviews(listing, at_work)),
        *section(
            "Waiting for their turn",
            (line for goal in in_line for line in (f"· {goal.name}", *issues.titles(goal.state))),
        ),
        *section("Merge in this order", (line for place in order for line in _to_merge(listing, place))),
        *section("Needs you", [*_errors(listing), *_overviews(listing, _needing_the_user(listing))]),
        "",
        _totals(listing),
        *_how_to_resume(listing),
    ]
    return "\n".join(lines)


def _in_state(listing: Listing, *states: str) -> list[Goal]:
    return [goal for goal, standing in listing.standings.items() if standing.state in states]


def _waiting_for_turn(listing: Listing) -> list[Goal]:
    return [goal for goal, standing in listing.standings.items() if standing.why == why.WaitsForTurn()]


def _needing_the_user(listing: Listing) -> list[Goal]:
    return _in_state(listing, "waiting", "paused", "stopped")


def _order(listing: Listing) -> list[Place]:
    changed = [goal for goal in _in_state(listing, "done") if goal.state.branch.tip != goal.state.branch.base]
    return merge_order([goal for goal in changed if not merged_into(goal)])


def _overviews(listing: Listing, goals: list[Goal]) -> list[str]:
    return [status.overview(goal, listing.standings[goal]) for goal in goals]


def _to_merge(listing: Listing, place: Place) -> Iterator[str]:
    yield status.overview(place.goal, listing.standings[place.goal])
    if place.with_yours:
        yield f"  ! It conflicts with your branch in {listed(place.with_yours, 3)}."
    if place.with_goals:
        files = sorted({file for files in place.with_goals.values() for file in files})
        yield f"  ! It conflicts with {listed(place.with_goals, 3)} in {listed(files, 3)}."


def _errors(listing: Listing) -> list[str]:
    """Each error once, with the goals that met it."""
    names: dict[str, list[str]] = {}
    for name, error in listing.errors.items():
        names.setdefault(error, []).append(name)
    return [f"✗ {listed(goals)}: {error}" for error, goals in names.items()]


def _totals(listing: Listing) -> str:
    states = Counter[str](standing.state for standing in listing.standings.values())
    states["waiting for their turn"] = len(_waiting_for_turn(listing))
    states["running"] -= states["waiting for their turn"]
    states["with an error"] = len(listing.errors)
    line = count(states.total(), "goal") + ": " + ", ".join(f"{number} {state}" for state, number in (+states).items())
    return " · ".join([line, *cost_of_all(list(listing.standings))])


def _how_to_resume(listing: Listing) -> list[str]:
    """Each goal's own command would run it outside the limits of its night."""
    stopped = _in_state(listing, "stopped", "paused")
    if any(night and not night.record.has_ended and not night.running() for night in map(night_of, stopped)):
        return ["A run of several goals was cut off. To go on, under the same limits: goalward run --all"]
    return []


def cost_of_all(goals: list[Goal]) -> list[str]:
    """The goals' cost in words, if they have made a call."""
    each = [goal.state.calls.spent for goal in goals]
    total = Spending(cost=sum(spent.cost for spent in each), unpriced=sum(spent.unpriced for spent in each))
    return [f"cost {money(total)}"] if any(spent.calls for spent in each) else []


def limits_line(goals: int, limits: SharedLimits) -> str:
    """What a night says first."""
    parts = [f"{count(limits.jobs, 'builder')} at once"]
    if limits.time:
        parts.append(f"at most {duration(limits.time)}")
    if limits.cost:
        parts.append(f"at most ${limits.cost:,.2f}")
    if limits.tokens:
        parts.append(f"at most {limits.tokens:,} tokens")
    return f"{count(goals, 'goal')}. Limits for all together: {', '.join(parts)}."
