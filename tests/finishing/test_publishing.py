import pytest
from github_server import RATE_LIMIT, WEB
from project import makes

from goalward.github.access import writers_among
from goalward.github.errors import Unavailable
from goalward.github.remotes import find_repository

pytestmark = pytest.mark.needs("gh")
PROBE = "goalward probe github"
URL = f"{WEB}/pull/1"


@pytest.fixture
def github(p, github):
    """Its CI passes for the commits that have A.txt, and checks may ask it."""
    github.ci = lambda commit: {"tests": None if github.git("ls-tree", commit, "A.txt") else "no A.txt"}
    with (p.repo / "goalward.toml").open("a") as settings:
        settings.write('readable = ["~/.config/gh"]\n')
    return github


def test_write_access_is_what_github_says_of_each_login(p, github, monkeypatch):
    for name, value in p.env.items():
        monkeypatch.setenv(name, value)
    for name in ("GH_REPO", "GOALWARD_REMOTE", "GH_CONFIG_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("goalward.github.api.RETRY_PAUSES", ())
    repository = find_repository(None, p.repo)
    github.permissions |= {"keeper": "maintain", "sorter": "triage"}
    logins = ["maintainer", "keeper", "sorter", "stranger", "helper[bot]", "", "acme"]
    assert writers_among(repository, logins) == {"maintainer", "keeper", "acme"}
    github.user = "stranger"
    assert writers_among(repository, logins) == {"acme"}
    github.trouble = lambda *_: RATE_LIMIT
    with pytest.raises(Unavailable):
        writers_among(repository, ["maintainer"])


def test_a_pull_request_has_the_proofs_summary_and_is_opened_once(p, github):
    p.env["API_TOKEN"] = "s3cr3t-Value-123"
    p.plan(["test -f A.txt # s3cr3t-Value-123", "test -f README.md # in the dark"], A=makes("A"))
    text = p.plan_file.read_text().replace("dark`", "dark`\n- hidden: yes")
    p.plan_file.write_text(text.replace("Scratch goal", "--web ``` @everyone"))
    assert p.run() == 0
    assert p.json("pr", "--draft") == {"goal": "g", "url": URL, "created": True}
    assert p.json("pr") == {"goal": "g", "url": URL, "created": False}
    (pull,) = [pull["input"] for pull in github.pulls.values()]
    assert (pull["headRefName"], pull["baseRefName"], pull["draft"]) == ("goalward/g", "main", True)
    assert pull["title"] == "--web ``` @everyone" and pull["body"].startswith("````\n")
    assert github.git("rev-parse", "goalward/g^{tree}") in pull["body"]
    assert "AC-1 passes, and failed before: test -f A.txt # [masked]" in pull["body"] and "dark" not in pull["body"]


def test_a_pull_request_goes_where_the_users_branch_comes_from(p, github):
    p.git("remote", "add", "upstream", "https://github.test/strangers/public.git")
    p.env["GH_REPO"] = "strangers/public"
    p.plan(["test -f A.txt"], A=makes("A"))
    assert p.run() == 0
    assert p.cli("pr").returncode == 0
    p.git("config", "branch.main.remote", "upstream")
    p.git("config", "remote.pushDefault", "origin")
    assert p.cli("pr").returncode == 0
    opened = [(pull["input"]["repositoryId"], pull["input"]["headRefName"]) for pull in github.pulls.values()]
    assert opened == [("acme/shop", "goalward/g"), ("strangers/public", "acme:goalward/g")]


def test_nothing_is_pushed_for_a_goal_that_is_not_done_or_over_somebody_elses_commits(p, github):
    p.plan([f"test -f {p.script}/ready"], A=makes("A"))
    assert p.run() == 1
    assert p.cli("pr").returncode == 1 and not github.git("branch", "--list", "goalward/g")
    (p.script / "ready").touch()
    assert p.resume() == 0
    p.commit({"theirs": "x\n"})
    p.git("push", "-q", "origin", "main:goalward/g")
    assert "git push origin goalward/g" in p.cli("pr").stderr
    assert github.git("ls-tree", "goalward/g", "theirs") and not github.pulls


def test_a_github_probe_waits_for_the_push_that_only_the_user_can_allow(p, github):
    p.plan([PROBE], A=makes("A"), B=makes("B"))
    waiting = p.cli(*p.run_args())
    assert waiting.returncode == 3 and "git push" in waiting.stdout and len(p.calls()) == 2
    assert not github.git("branch", "--list", "goalward/g")
    assert p.cli("run", "--push").returncode == 0
    assert github.git("rev-parse", "goalward/g") == p.git("rev-parse", "goalward/g").strip()
    p.commit({"other": "x\n"})
    refused = p.cli("merge")
    assert refused.returncode == 3 and "goalward pr" in refused.stderr


@pytest.mark.soak
def test_a_candidate_is_not_pushed_before_its_review_has_let_it_land(p, github):
    p.plan([PROBE], A=makes("A") | {"does": "echo $n > A.txt"})
    p.on("review.A.1", """sleep 1; echo '{"findings": [{"severity": "high", "title": "Wrong"}]}'""")
    assert p.cli(*p.run_args(review="standard"), "--push").returncode == 0
    assert github.git("show", "goalward/g:A.txt") == "2"
