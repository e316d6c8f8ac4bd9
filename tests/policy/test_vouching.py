"""Which protected files a reviewer's ruling takes out of the audit."""

import pytest

from goalward.plan.model import Plan, Task
from goalward.policy import events as on
from goalward.policy.fold import apply
from goalward.policy.gate.audit import vouched_for
from goalward.policy.records import Guarded, Remarks, Work
from goalward.policy.state import State

ABOUT_CI = "changes ci.yml, which no check can vouch for"
ABOUT_A_TEST = "skips or removes test_a.py::test_a, which passed before (AC-1)"


@pytest.mark.parametrize(
    ("questions", "vouched"),
    [((), []), ((ABOUT_CI,), ["ci.yml"]), ((ABOUT_CI, ABOUT_A_TEST), ["ci.yml", "test_a.py"])],
)
def test_a_ruling_about_ci_alone_allows_no_edit_to_a_test(questions, vouched):
    state = State()
    plan = Plan("Goal", tasks=(Task("A", "Code"),))
    for event in (on.Opened("g", plan, "base", "base"), on.Drafted(plan), on.Approved()):
        apply(state, event, 0)
    guarded = (Guarded("ci.yml", "ci", "modified"), Guarded("test_a.py", "test", "modified"))
    progress = state.tasks["A"]
    progress.work = Work("base", "work", "work", ("ci.yml", "test_a.py"), guarded=guarded)
    progress.phase = "landed"
    progress.remarks = Remarks(questions=questions)
    assert vouched_for(state, ["A"]) == vouched
