"""What the gate of a merge holds against its builder."""

from goalward.plan.model import Check
from goalward.policy.branch.merges import failing_check, weakening
from goalward.policy.gate.ratchet import Breach, Rule
from goalward.policy.records import Outcome


def dropped(*tests):
    return [Breach(Rule.DROPS_PASSING, tests)]


def test_only_what_the_other_side_had_not_done_itself_is_refused():
    assert not weakening(Check("suite"), "AC-1", dropped("t.py::old"), dropped("t.py::old"))
    refusal = weakening(Check("suite"), "AC-1", dropped("t.py::old", "t.py::new"), dropped("t.py::old"))
    assert "t.py::new" in refusal.reason and "t.py::old" not in refusal.reason


def test_a_hidden_check_is_not_given_away():
    hidden = Check("secret command", hidden=True)
    assert "secret" not in repr(failing_check(hidden, "AC-1", Outcome(False, 1, "secret", output="secret")))
    assert "secret" not in repr(weakening(hidden, "AC-1", dropped("secret.py::test"), []))
