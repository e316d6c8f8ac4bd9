"""The policy holds its invariants through thousands of seeded runs. `World(SEED).play()` repeats one."""

from collections import Counter

import pytest
from simulator import World

from goalward.policy import decide, events
from goalward.policy.calls import routing
from goalward.policy.checks import evidence
from goalward.policy.examples import results as example_results
from goalward.policy.gate import audit, decision, inquiries, ratchet, sweep
from goalward.policy.objections import disputes
from goalward.policy.queue import admission, batches
from goalward.policy.queue import fold as queue_fold
from goalward.policy.reviews import attribution, lenses, sharing
from goalward.policy.tasks import attempts, schedule


def play(seeds):
    seen = Counter()
    for seed in seeds:
        try:
            seen += World(seed).play().seen
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    return seen


@pytest.mark.sample(3)
@pytest.mark.parametrize("first", range(0, 3000, 1000))
def test_every_run_keeps_the_invariants_and_can_be_finished(first):
    seen = play(range(first, first + 1000))
    wanted = "Landed Refused Excused GateSplit Extended Replanned Moved Steered Cancelled Waived Paused Stopped crash"
    wanted += " MergeRequested CriteriaAdded GateDoubted flake audit dispute unwaived experiment"
    wanted += " ExamplesReviewed ExampleStruck mending judged shared closes vague specialist"
    wanted += " GateForecast GateWidened Swept surprise early RevisionPlanned RevisionWithdrawn"
    assert [name for name in wanted.split() if not seen[name]] == []


def test_a_group_goes_on_when_an_edit_puts_a_new_task_before_one_that_is_built():
    assert play([18277])["Landed"]


def test_a_group_does_not_wait_for_another_that_cannot_be_built_without_it():
    assert play([32078, 48383])["Landed"]


@pytest.mark.soak
@pytest.mark.parametrize("first", range(3000, 50_000, 1000))
def test_so_do_many_more(first):
    assert play(range(first, first + 1000))["Landed"]


def blame_at_once(goal, admit=admission.admit):
    yield from [events.Refused(task, goal.tasks[task].fault[1]) for task in goal.held if goal.tasks[task].fault]
    yield from admit(goal)


def land_half_a_batch(goal, landable=admission.landable):
    return landable(goal)[:1]


def one_build_at_a_time(goal, now, start=schedule.start_builds):
    if not goal.calls.open:
        yield from start(goal, now)


def start_regardless(goal, now):
    for *_, task in goal.index.frontier[:1] if len(goal.calls.open) < goal.rules.jobs else ():
        if not schedule.by_hand(goal, task) and (choice := routing.choose_builder(goal, task, now)):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(schedule, "overlap", lambda *_: False)
                call = schedule.build_call(goal, task, choice)
            yield from [events.CallStarted(call)] * bool(call)
            yield from start_regardless(goal, now) if call else ()


def restless(goal, options, now, avoid=(), choose=routing.choose):
    return choose(goal, options, now + 1e6, avoid)


def count_turns_outside_the_journal(goal, now, build=True, original=decide.decide):
    goal.turns += 1
    return original(goal, now, build)


MUTANTS = {
    "blamed for others": (admission, "admit", blame_at_once),
    "the tip is unchecked": (admission, "landable", land_half_a_batch),
    "an objection is ignored": (disputes, "unanswered", lambda *_: []),
    "without a ruling": (disputes, "awaiting_ruling", lambda *_: []),
    "a blocking finding lands": (admission, "_blocking_findings", lambda *_: ()),
    "a resolution is unreviewed": (admission, "_is_always_reviewed", lambda goal, _: goal.rules.reviews_every_change),
    "lands unreviewed": (admission, "needs_review", lambda *_: False),
    "is blamed for others": (attribution, "is_settled", lambda goal, review, finding, among: bool(among)),
    "given too much": (sharing, "MOST_LINES", 4000),
    "nobody has reviewed the result": (lenses, "is_covered", lambda goal, lens, _: lens in goal.reviews.by_lens),
    "landed work is overwritten": (queue_fold, "unstack", lambda *_: None),
    "a builder idles": (schedule, "start_builds", one_build_at_a_time),
    "overlapping tasks run together": (schedule, "start_builds", start_regardless),
    "calls are not bounded": (attempts, "has_attempts", lambda *_: True),
    "a resting agent is called": (routing, "choose", restless),
    "beyond the budget": (decide, "over_budget", lambda _: ""),
    "is wanted for ever": (World, "claim", lambda *_: None),
    "it is stuck": (batches, "_gate_slots", lambda _: 0),
    "the branch is broken": (ratchet, "tests_to_strip", lambda *_: None),
    "no test notices lands": (inquiries, "INQUIRIES", []),
    "the suite never ran": (decision, "rule", lambda goal, batch, _: events.GatePassed(batch.span.commit)),
    "a sweep passes a tree": (sweep, "whole_runs", lambda *_: {}),
    "weakened by hand goes unseen": (audit, "findings", lambda *_: []),
    "blamed for a flaky test": (evidence.Evidence, "_weigh", lambda known, run, _: known.outcome(run)),
    "before a reviewer": (example_results, "is_upheld", lambda *_: True),
    "not the live one": (decide, "decide", count_turns_outside_the_journal),
}


@pytest.mark.parametrize("invariant", MUTANTS)
def test_the_simulation_catches_a_policy_that_is_wrong(invariant, monkeypatch):
    monkeypatch.setattr(*MUTANTS[invariant])
    for seed in range(300):
        try:
            World(seed).play()
        except AssertionError as error:
            if invariant in str(error):
                return
    pytest.fail("no run noticed")
