"""Which examples count, and how they stand on a tree."""

from goalward.plan.model import Check, Example
from goalward.policy.checks.state import check_key
from goalward.policy.examples.state import Strike
from goalward.policy.records import Result
from goalward.policy.state import State


def binding(state: State) -> list[Example]:
    """The examples that have to pass. With review off there are none, since nobody could strike a wrong one."""
    if not state.plan or state.rules.review == "off":
        return []
    unstruck = [example for example in state.plan.examples if check_key(example.check) not in state.examples.struck]
    return [example for example in unstruck if not _tries_dropped_work(state, example)]


def _tries_dropped_work(state: State, example: Example) -> bool:
    """Whether the user has cancelled a task that it tries. Mending the example would bring that work back."""
    tried = [state.tasks[task] for task in example.after if task in state.tasks]
    return any(progress.phase == "cancelled" and not progress.replacements for progress in tried)


def checks_to_run(state: State) -> dict[Check, str]:
    """The checks that examples add to the final proof, with their labels."""
    return {example.check: example.id for example in binding(state)}


def have_run(state: State, tree: str) -> bool:
    """Whether each has a result on this tree. As for any check, a failure from an earlier run is tried again."""
    if not all(result_on(state, example, tree) for example in binding(state)):
        return False
    return state.checks.proof_run == state.run.number or not failing(state, tree)


def struck(state: State) -> list[tuple[Example, Strike]]:
    """The plan's examples that were ruled to be wrong, each with that ruling."""
    found = []
    for example in state.current.examples:
        if strike := state.examples.struck.get(check_key(example.check)):
            found.append((example, strike))
    return found


def result_on(state: State, example: Example, tree: str) -> Result | None:
    """The example's result in the last final proof, if that is of this tree."""
    proof = state.checks.proof
    if not proof or proof.tree != tree:
        return None
    return proof.results.get(check_key(example.check))


def passing(state: State, tree: str) -> list[Example]:
    return _with_outcome(state, tree, passed=True)


def failing(state: State, tree: str) -> list[Example]:
    return _with_outcome(state, tree, passed=False)


def _with_outcome(state: State, tree: str, passed: bool) -> list[Example]:
    found = []
    for example in binding(state):
        result = result_on(state, example, tree)
        if result and result.outcome.passed == passed:
            found.append(example)
    return found


def is_upheld(state: State, example: Example, tree: str) -> bool:
    """Whether a reviewer has seen it fail on this tree, and has let it stand."""
    return state.examples.reviewed_tree == tree and check_key(example.check) in state.examples.upheld


def named(state: State, ids: list[str]) -> list[Example]:
    """The plan's examples with these ids, in any letter case."""
    wanted = {name.casefold() for name in ids}
    return [example for example in state.current.examples if example.id.casefold() in wanted]


def tasks_tried(state: State, example: Example) -> list[str]:
    """The tasks whose work it tries. One that names none is about the whole plan."""
    listed = [task for task in example.after if task in state.tasks]
    return listed or [task for task in state.specs if not state.tasks[task].added_by and not state.is_merge(task)]
