import hashlib
import json

import pytest
from project import PYTEST, Project, makes

TEST = "from shop import value\n\n\ndef test_value():\n    assert value() == {}\n"


@pytest.fixture(scope="module")
def proved():
    p = Project()
    p.configure('setup = "touch ready"')
    p.plan(["test -f A.txt && test -f ready", f"test ! -e {p.script}/broken"], A=makes("A"))
    assert p.run() == 0
    assert p.json("done", "--proof", str(p.root / "proof.json"))["proof"] == str(p.root / "proof.json")
    yield p
    p.close()


@pytest.fixture
def clone(proved, tmp_path):
    proved.git("clone", "-q", "--depth=1", "-b", "goalward/g", f"file://{proved.repo}", str(tmp_path / "clone"))
    (tmp_path / "proof.json").write_bytes((proved.root / "proof.json").read_bytes())
    return tmp_path / "clone"


def confirm(p, clone, file="../proof.json"):
    result = p.cli("done", "--proof", file, "--json", cwd=clone)
    return result.returncode, json.loads(result.stdout)


def edit(clone, change):
    proof = json.loads((clone.parent / "proof.json").read_text())
    change(proof)
    (clone.parent / "proof.json").write_text(json.dumps(proof))


def test_a_proof_runs_again_in_a_shallow_clone_and_leaves_nothing_behind(proved, clone):
    pools, calls = set(proved.home.glob("goalward-workspaces/*")), len(proved.calls("*"))
    status, said = confirm(proved, clone)
    assert (status, said["done"], said["tree"]) == (0, True, proved.git("rev-parse", "goalward/g^{tree}").strip())
    assert set(proved.home.glob("goalward-workspaces/*")) == pools and len(proved.calls("*")) == calls
    assert not list(clone.glob(".git/goalward/*/")) and "no goal" in proved.cli("status", cwd=clone).stderr


def test_where_the_goal_ran_it_is_of_the_goals_branch(proved):
    said = proved.cli("done", "--proof", "../proof.json")
    assert said.returncode == 0 and "passed again" in said.stdout and "✓ A: test -f A.txt" in said.stdout


def test_recorded_outcomes_are_not_believed(proved, clone):
    (proved.script / "broken").touch()
    try:
        status, said = confirm(proved, clone)
    finally:
        (proved.script / "broken").unlink()
    assert status == 1 and [gap["id"] for gap in said["unmet"]] == ["AC-2"]


def test_a_proof_may_be_committed_but_nothing_else_may_change(proved, clone):
    (clone.parent / "proof.json").rename(clone / "proof.json")
    for status in (0, 1):
        proved.git("-C", str(clone), "add", "-A")
        proved.git("-C", str(clone), "commit", "-qm", "More")
        assert confirm(proved, clone, "proof.json")[0] == status
        (clone / "other.txt").touch()


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (lambda proof: proof.update(done=False), 1, "was not done"),
        (lambda proof: proof.update(tree="0" * 40), 1, "different tree"),
        (lambda proof: proof.update(checks=[], plan={"title": "None"}), 1, "no check"),
        (lambda proof: proof["checks"].pop(0), 2, "disagree about AC-1"),
        (lambda proof: proof["checks"].pop(), 2, "disagree about A"),
        (lambda proof: proof["checks"][1]["check"].update(command="true"), 2, "disagree about AC-2"),
        (lambda proof: proof.update(base="--help"), 2, "$.base"),
        (lambda proof: proof.update(format=99), 2, "newer goalward"),
        (lambda proof: proof.pop("plan"), 2, "plan"),
    ],
)
def test_a_proof_that_shows_nothing_is_refused(proved, clone, change, status, cause):
    edit(clone, change)
    result = confirm(proved, clone)
    assert result[0] == status and cause in str(result[1])


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff\x00\xfe", b"[" * 100_000, None], ids=range(5))
def test_a_file_that_is_no_proof_is_named(proved, clone, data):
    if data is not None:
        (clone / "other.json").write_bytes(data)
    status, said = confirm(proved, clone, "other.json")
    assert status == 2 and "other.json" in said["error"]


def test_a_goal_that_is_not_done_writes_no_proof_to_hand_on(p):
    p.plan(["test -f never"], A=makes("A"))
    assert p.run() == 1
    assert p.cli("done", "--proof", "proof.json").returncode == 1 and not (p.repo / "proof.json").exists()


def test_the_proof_says_what_ran_who_looked_and_what_was_let_through(p):
    p.env["API_TOKEN"] = "s3cr3t-Value-123"
    p.commit({"shop.py": "def value():\n    return 1\n", "test_shop.py": TEST.format(1), "test_old.py": ""})
    shot = 'test -f A.txt && echo picture > "$GOALWARD_ARTIFACTS/shot.png"'
    rewrite = {"files": "shop.py", "rewrites": "test_shop.py", "body": "Log in with s3cr3t-Value-123."}
    p.plan([PYTEST, shot], A=makes("A"), B=rewrite | {"does": "sed -i s/1/2/ shop.py test_shop.py; echo x > stray.txt"})
    p.plan_file.write_text(p.plan_file.read_text().replace("## Tasks", "### AC-3: It reads well\n\n## Tasks"))
    assert p.run(review="standard") == 0
    p.git("switch", "-q", "goalward/g")
    p.commit({"test_old.py": "# by hand\n"})
    p.git("switch", "-q", "main")
    p.on("review", """echo '{"findings": [{"severity": "high", "title": "Slow"}]}'""")
    p.cli("review", "--redo")
    p.cli("waive", p.json("review")["findings"][0]["id"], "--reason", "Rarely used")
    assert p.resume() == 0
    with open(p.json("done")["proof"]) as file:
        proof = json.load(file)
    checks = {one["id"]: one for one in proof["checks"]}
    assert [(checks[id]["before"]["passed"], checks[id]["after"]["passed"]) for id in ("AC-1", "AC-2", "A")] == [
        (True, True), (False, True), (False, True),
    ]  # fmt: skip
    assert checks["AC-2"]["after"]["artifacts"] == {"shot.png": hashlib.sha256(b"picture\n").hexdigest()}
    assert {(review["by"], review["tree"]) for review in proof["reviews"]} == {("first", proof["tree"])}
    assert proof["judged"]["criteria"] == ["AC-3"] and proof["waivers"][0]["reason"] == "Rarely used"
    words = {file["path"]: file["allowed_by"] for file in proof["protected"]}
    assert "rewrites" in words["test_shop.py"] and "outside goalward" in words["test_old.py"]
    assert "stray.txt" in proof["tasks"][1]["notes"][0] and "s3cr3t" not in str(proof)
