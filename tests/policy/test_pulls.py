"""What `pr --follow` does about each thing that it sees."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from goalward.plan.model import Check, Plan, Task
from goalward.policy import events as on
from goalward.policy.checks.trust import is_users
from goalward.policy.fold import apply
from goalward.policy.pulls import comments, moves
from goalward.policy.pulls.moves import AddTasks, Build, Drop, End, MergeBase, Push, Reply, TakeCommits, Wait
from goalward.policy.pulls.seen import Ci, PullComment, Seen
from goalward.policy.state import State

GREEN = Seen("open", "head", "main", "head", mergeable=True, ci=Ci(passed=("tests",)))
ASKS = PullComment("comment-1-a", "maintainer", "Rename it.", by_writer=True)
FAILS = Ci(failed=("tests",))


def done_goal(*tasks):
    state = State()
    plan = Plan("Goal", tasks=tasks or (Task("A", "A"),))
    for event in (on.Opened("g", plan, "base", "tree"), on.Drafted(plan), on.Approved()):
        apply(state, event, 0)
    for task in plan.tasks:
        state.move(task.id, "landed")
    return state


def move_for(state, /, rounds=5, **changes):
    return moves.next_move(state, replace(GREEN, **changes), not state.unfinished, rounds)


def take(state, move):
    taken = tuple(replace(concern, task=f"PR-{concern.id}") for concern in move.concerns)
    apply(state, on.ConcernsTaken(taken), 0)
    apply(state, on.Extended(tuple(Task(concern.task, "Task") for concern in taken), by="pull request"), 0)
    return taken


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, End("green", ("tests",))),
        ({"state": "closed", "comments": (ASKS,)}, End("closed")),
        ({"state": "merged", "remote_is": "behind"}, End("merged")),
        ({"remote_is": "rewritten", "ci": FAILS}, End("rewritten")),
        ({"remote_is": "rewritten here"}, End("rewritten here")),
        ({"remote_is": "ahead", "ci": FAILS}, TakeCommits()),
        ({"remote_is": "behind", "ci": FAILS}, Push()),
        ({"head": "older", "ci": FAILS, "mergeable": False}, Wait("push")),
        ({"mergeable": None}, Wait("mergeability")),
        ({"ci": Ci(more_may_start=True)}, Wait("ci to start")),
        ({"ci": Ci(failed=("lint",), running=("tests",))}, Wait("ci")),
        ({"ci": Ci(passed=("lint",), held_up=("tests",))}, End("ci held up", ("tests",))),
        ({"ci": Ci(failed_on_base=("tests",))}, End("base fails", ("tests",))),
        ({"ci": FAILS, "rounds": 0}, End("out of rounds")),
        ({"mergeable": False, "rounds": 0}, End("out of rounds")),
    ],
)
def test_the_move_for_a_done_goal(changes, expected):
    assert move_for(done_goal(), **changes) == expected


def test_a_conflict_that_was_begun_goes_on_without_another_round():
    state = done_goal()
    move = move_for(state, mergeable=False, base_tip="new", comments=(ASKS,))
    assert isinstance(move, MergeBase)
    apply(state, on.ConcernsTaken((move.concern,)), 0)
    assert move_for(state, rounds=1, mergeable=False, base_tip="new") == move
    assert move_for(state, rounds=1, mergeable=False, base_tip="newer") == End("out of rounds")


def test_ci_gets_one_task_for_a_commit_and_that_is_dropped_if_it_passes_after_all():
    state = done_goal()
    (concern,) = take(state, move_for(state, ci=FAILS))
    assert move_for(state, ci=FAILS) == Build() and move_for(state) == Drop(concern)
    state.move(concern.task, "landed")
    assert move_for(state, ci=FAILS, remote_is="behind") == Push()
    assert move_for(state, ci=FAILS, lost_tasks=(concern.task,)) == Drop(concern)
    assert move_for(state, ci=FAILS) == Reply((concern,))
    apply(state, on.Replied(concern.id), 0)
    assert move_for(state, ci=FAILS) == End("ci fails", ("tests",))


def test_ci_keeps_its_task_while_any_check_of_that_name_fails_and_loses_it_when_none_does():
    state = done_goal()
    (concern,) = take(state, move_for(state, ci=Ci(failed=("tests", "the workflow"))))
    assert move_for(state, ci=Ci(passed=("tests", "the workflow"), failed=("tests",))) == Build()
    assert move_for(state, ci=Ci(passed=("tests",))) == Drop(concern)  # a workflow that has passed is not listed


@pytest.mark.parametrize("later", [(), (replace(ASKS, is_settled=True),), (replace(ASKS, key="comment-1-b"),)])
def test_a_comment_that_is_deleted_settled_or_edited_loses_its_task_and_its_reply(later):
    state = done_goal()
    (concern,) = take(state, move_for(state, comments=(ASKS,)))
    assert move_for(state, comments=later) == Drop(concern)
    state.move(concern.task, "landed")
    assert not isinstance(move_for(state, comments=later), Reply | Drop)


@pytest.mark.parametrize("text", ["LGTM", "Looks good to me, thanks!", ":shipit: +1", "👍", "/approve"])
def test_praise_asks_for_nothing(text):
    assert comments.is_only_praise(text)


@pytest.mark.parametrize("text", ["LGTM, but rename x", "ok?", "Not good", "改名", "-1", "```suggestion\n```"])
def test_anything_else_is_read(text):
    assert not comments.is_only_praise(text)


def test_a_comment_lifts_nothing_that_all_tasks_are_forbidden():
    state = done_goal(Task("A", "A", forbid=("db/**", "b.py")), Task("B", "B", forbid=("db/**",)))
    assert moves.forbidden_to_all(state) == ("db/**",)


def test_only_checks_from_before_a_comment_keep_their_credentials():
    state = done_goal(Task("A", "A", check=Check("old")))
    take(state, move_for(state, comments=(ASKS,)))
    apply(state, on.Extended((Task("B", "B", check=Check("new")),), by="planner"), 0)
    take(state, moves.next_move(state, replace(GREEN, comments=(ASKS,), ci=FAILS), True, 5))
    assert is_users(state, Check("old")) and not is_users(state, Check("new"))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3), st.booleans(), st.booleans()), max_size=8))
def test_every_request_of_a_writer_is_answered_once_whenever_the_crashes_come(arrivals):
    state = done_goal()
    listed = []
    for number, (by_writer, thread, is_followed_now, crashes) in enumerate([*arrivals, (False, 0, True, False)]):
        listed.append(PullComment(f"comment-{number}", "somebody", "Change it.", by_writer=by_writer, thread=thread))
        while is_followed_now and not isinstance(move := move_for(state, 99, comments=tuple(listed)), End):
            if isinstance(move, AddTasks):
                context = [comments.context_of(each, replace(GREEN, comments=tuple(listed))) for each in move.concerns]
                assert all(comment.by_writer for some in context for comment in some)
                take(state, move)
            elif isinstance(move, Build):
                state.move(min(state.unfinished), "landed")
            else:
                first = move.concerns[0]
                listed.append(PullComment(f"reply-{first.id}", "me", "Done.", by_writer=True, answers=first.keys))
                if not crashes:
                    apply(state, on.Replied(first.id), 0)
    answered = [key for comment in listed for key in comment.answers]
    assert sorted(answered) == [comment.key for comment in listed if comment.by_writer and not comment.answers]
