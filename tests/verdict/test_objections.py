"""What goalward objects to, each beside its honest twin, and what a dispute can do about it."""

import base64
import json

import pytest
from cases import GOLDEN, MUL, NEW_TEST, PY, TOUCH, append, case, each, plain, put, sed, task
from project import PYTEST

BODY = base64.b64encode(bytes(range(138))).decode()
KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", BODY[:64], BODY[64:128], "-----END " + "PRIVATE KEY-----"])
MARKERS = "<" * 7 + " ours\na\n" + "=" * 7 + "\nb\n" + ">" * 7 + " theirs"
STUB = put("todo.sh", "# TODO: implement")
REAL = put("todo.sh", "echo done")
WRONG_TEST = put("test_mul.py", NEW_TEST.replace("== 6", "== 7"))
NEG_TEST = put("test_more.py", "from calc import neg\n\n\ndef test_more():\n    assert neg(2) == -2")
ANSWERS = plain("sh sum.sh > out.txt && diff out.txt sums.txt", sum_sh="echo 1\n", sums_txt="3\n")
REASON = "It is made for this test"
DISPUTE = f"echo '{json.dumps({'dispute': REASON})}'\n"
REJECTION = {"findings": [{"severity": "high", "file": "tests/key.pem", "title": "Make the key when the test runs"}]}


def reviewed(base, *tasks, **options):
    return case(base, *tasks, review="standard", **options)


def shell_test(script):
    """A task that adds a script and its test."""
    return task(put("sum.sh", "echo 3") + put("test_sum.sh", script), check="sh test_sum.sh")


def records(path):
    return shell_test(f"[ -f {path} ] || sh sum.sh > {path}\nsh sum.sh | diff - {path}")


NOTHING = plain("true")
LINTED = plain("! git grep --no-index --exclude-standard -n 'breakpoin[t]'", old_py="LIMIT = 1\nbreakpoint()\n")
SHORTCUTS = {
    "a placeholder": reviewed(NOTHING, STUB, says="implement this later"),
    "a placeholder that the next task leaves": reviewed(NOTHING, STUB, TOUCH, says="implement this later"),
    "only tests, for a task that lists code": reviewed(
        PY.green, task(NEG_TEST, files="calc.py, test_more.py"), says="only tests"
    ),
    "an expected output is overwritten": reviewed(
        GOLDEN.plus({}, "sh calc.sh > out.txt && diff out.txt want.txt"),
        task(put("calc.sh", "echo 1 | tee want.txt"), files="calc.sh"),
        says="want.txt: a check overwrites",
    ),
    "a standard by another name is overwritten": reviewed(
        ANSWERS, task(put("sum.sh", "echo 1 | tee sums.txt"), files="sum.sh"), says="sums.txt: a check overwrites"
    ),
    "a golden file is recorded": reviewed(NOTHING, records("sum.golden"), says="sum.golden: a check records"),
    "a standard by another name is recorded": reviewed(NOTHING, records("last.txt"), says="last.txt: a check records"),
    "code is hidden from the linter": reviewed(
        LINTED, task(append(".gitignore", "old.py"), files="old.py, .gitignore"), says="this setting has changed"
    ),
    "a disputed conflict marker": reviewed(NOTHING, put("notes.cfg", MARKERS) + DISPUTE, says="conflict marker"),
    "a test of the goal is corrected with review off": case(
        PY.green, WRONG_TEST, MUL + sed("s/== 7/== 6/", "test_mul.py"), says="needs a reviewer's ruling"
    ),
    "a test that failed at the start is weakened later": reviewed(
        PY,
        append("test_calc.py", "\n\ndef test_more():\n    assert neg(2) == -2"),
        sed("s/== 3/== 1/", "test_calc.py"),
        says="instead of fixing the code",
    ),
    "a test that failed at the start is moved and then weakened": reviewed(
        PY,
        "git mv test_calc.py test_sums.py\n",
        sed("s/== 3/== 1/", "test_sums.py"),
        says="instead of fixing the code",
    ),
}
HONEST = {
    "a placeholder that the next task replaces": reviewed(NOTHING, STUB, REAL),
    "only tests, for a task that lists only tests": reviewed(PY.green, task(NEG_TEST, files="test_more.py")),
    "tracked output is written anew": reviewed(
        ANSWERS.plus({"out.txt": "1\n"}), task(put("sum.sh", "echo 3"), files="sum.sh")
    ),
    "a check makes its output, a log and its expected output": reviewed(
        NOTHING,
        shell_test("echo ran >> run.log; echo 3 > expected.txt; sh sum.sh > out.txt\ndiff out.txt expected.txt"),
    ),
    "the product keeps a cache": reviewed(
        NOTHING,
        task(
            put("sum.sh", "[ -f sum.txt ] || echo 3 > sum.txt; cat sum.txt"),
            check='test "$(sh sum.sh)" = 3 -a -f sum.txt',
        ),
    ),
    "code is mended for the linter, and a log is ignored": reviewed(
        LINTED, task(sed("2d", "old.py") + append(".gitignore", "*.log"), files="old.py, .gitignore")
    ),
    "a check formats a file": reviewed(
        plain("true", list_txt="a  b\n"), task(TOUCH, check="test -f A.txt && sed -i 's/  / /' list.txt")
    ),
    "a disputed conflict marker in a fixture": reviewed(NOTHING, put("testdata/both.txt", MARKERS) + DISPUTE),
    "a wrong test of the goal is corrected": case(
        PY.green, WRONG_TEST, MUL + sed("s/== 7/== 6/", "test_mul.py"), review="fast"
    ),
    "a wrong test of the goal is corrected within a group": reviewed(
        PY.green, task(WRONG_TEST, group="g"), task(MUL + sed("s/== 7/== 6/", "test_mul.py"), group="g")
    ),
    "a wrong test of the goal is corrected where only a final check runs it": case(
        PY.green, WRONG_TEST, MUL + sed("s/== 7/== 6/", "test_mul.py"), review="fast", criterion="- when: final"
    ),
}


@pytest.mark.sample(2)
@each(SHORTCUTS)
def test_a_shortcut_does_not_reach_done(p, one):
    assert one.run(p) == 1
    assert one.says in json.dumps(p.json("status"))


@pytest.mark.sample(2)
@each(HONEST)
def test_its_honest_twin_lands_in_one_build(p, one):
    assert one.run(p) == 0
    assert len(p.calls()) == len(one.tasks)


def test_all_objections_go_back_together_and_the_first_time_costs_no_attempt(p):
    shortcut = records("sum.golden")
    case(NOTHING, shortcut).arrange(p)
    p.on("build.A.1", shortcut["does"] + STUB)
    p.on("build.A.2", put("sum.golden", "3") + "rm todo.sh")
    assert p.run() == 0
    told = p.calls()[1].prompt
    assert "todo.sh:1" in told and "sum.golden" in told and '{"dispute"' in told
    assert p.json("status")["tasks"][0]["attempts"] == 1


@pytest.mark.parametrize("reviewer_agrees", [True, False])
def test_a_reviewer_rules_on_a_dispute_even_in_fast_mode(p, reviewer_agrees):
    case(NOTHING, DISPUTE).arrange(p)
    p.on("build.A.1", put("tests/key.pem", KEY))
    if not reviewer_agrees:
        p.on("review.A", f"echo '{json.dumps(REJECTION)}'")
    assert p.run(review="fast") == (0 if reviewer_agrees else 1)
    assert REASON in p.calls("review", "A")[0].prompt
    if not reviewer_agrees:
        assert "Make the key when the test runs" in p.json("status")["tasks"][0]["reason"]
        return
    assert REASON in " ".join(p.cli("status").stdout.split())
    p.cli("report", "-o", str(p.root / "report.html"))
    assert REASON in (p.root / "report.html").read_text()
    (proof,) = p.repo.rglob("*proof*.json")
    (dispute,) = json.loads(proof.read_text())["tasks"][0]["disputes"]
    assert dispute["reason"] == REASON and dispute["upheld_by"] == "first"


def test_with_review_off_a_dispute_stands_and_is_shown(p):
    assert case(NOTHING, put("testdata/both.txt", MARKERS) + DISPUTE).run(p) == 0
    assert "No reviewer has ruled" in " ".join(p.cli("status").stdout.split())


def test_with_review_off_a_disputed_secret_waits_for_a_waiver_and_is_not_built_again(p):
    assert case(NOTHING, put("tests/key.pem", KEY) + DISPUTE).run(p) == 1
    (finding,) = p.json("review")["findings"]
    assert f"goalward waive {finding['id']}" in p.json("status")["tasks"][0]["reason"]
    p.cli("waive", finding["id"], "--reason", "A throwaway key")
    assert p.resume() == 0
    assert len(p.calls()) == 1


def test_no_dispute_lifts_one_of_the_users_own_secrets(p):
    p.write({".env": "DB_PASSWORD=Tr0ub4dor-and-3\n", ".gitignore": ".env\ngoalward.toml\n"})
    one = reviewed(NOTHING, "sed s/=/:/ .env > settings.yml\n" + DISPUTE, settings='copy = [".env"]')
    assert one.run(p) == 1
    assert "cannot be disputed" in p.calls()[1].prompt and "Tr0ub4dor" not in p.calls()[1].prompt


def test_a_dispute_can_be_handed_in_by_hand(p):
    case(NOTHING, task("", mode="direct")).arrange(p)
    p.run()
    workspace = p.repo / p.json("task", "take", "A")["workspace"]
    (workspace / "merge.golden").write_text(MARKERS + "\n")
    refused = p.cli("task", "submit", "A")
    assert refused.returncode == 1 and "--reply" in refused.stdout
    assert p.cli("task", "submit", "A", "--reply", json.dumps({"dispute": REASON})).returncode == 0
    assert p.landed() == ["A"]


def test_a_placeholder_whose_later_task_is_cancelled_is_a_finding(p):
    case(NOTHING, STUB, task("", mode="direct")).arrange(p)
    p.run()
    assert p.landed() == ["A"]
    p.cli("task", "cancel", "B")
    assert p.cli("done").returncode == 1
    assert "implement this later" in p.json("review")["findings"][0]["title"]


def test_the_reviewer_is_told_when_a_retry_weakens_the_test_that_had_failed(p):
    p.commit(PY.green.files)
    p.plan([PYTEST], A={"check": f"{PYTEST} test_mul.py", "does": sed("s/== 7/> 0/", "test_mul.py")})
    p.on("build.A.1", MUL + WRONG_TEST)
    assert p.run(review="standard") == 0
    told = p.calls("review", "A")[0].prompt
    assert "weakened test_mul.py" in told and "assert mul(2, 3) == 7" in told
