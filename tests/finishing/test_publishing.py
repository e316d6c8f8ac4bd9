import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

import pytest
from project import makes

pytestmark = pytest.mark.needs("gh")
PROBE = "goalward probe github"
URL = "https://github.test/acme/shop/pull/7"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(*self.server.rest(self.path.partition("?")[0].split("/")[6:]))

    def do_POST(self):
        self.answer(
            200, {"data": self.server.graphql(**json.loads(self.rfile.read(int(self.headers["Content-Length"]))))}
        )

    def answer(self, status, body):
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


class GitHub(ThreadingUnixStreamServer):
    """Knows the commits of a bare repository. Its CI passes for those that have A.txt."""

    def __init__(self, p):
        super().__init__(str(p.root / "gh.sock"), Handler)
        self.bare, self.pulls = p.root / "remote.git", []
        p.git("clone", "-q", "--bare", "--no-local", ".", str(self.bare))

    def git(self, *args):
        return subprocess.run(["git", "-C", self.bare, *args], capture_output=True, text=True).stdout.strip()

    def graphql(self, query, variables):
        if "createPullRequest" in query:
            self.pulls.append(variables["input"])
            return {"createPullRequest": {"pullRequest": {"id": "P", "url": URL}}}
        if "pullRequests" in query:
            found = [{key: pull[key] for key in ("baseRefName", "headRefName")} for pull in self.pulls]
            return {"repository": {"pullRequests": {"nodes": [pull | {"url": URL, "state": "OPEN"} for pull in found]}}}
        owner, name = variables["owner"], variables["name"]
        owned = {"id": f"{owner}/{name}", "name": name, "owner": {"login": owner}, "viewerPermission": "WRITE"}
        return {"repository": owned | {"defaultBranchRef": {"name": "main"}}}

    def rest(self, path):
        match path:
            case ["commits", sha, *_] if not self.git("cat-file", "-t", sha):
                return 422, {"message": f"No commit found for SHA: {sha}"}
            case ["commits", sha]:
                return 200, {"sha": sha}
            case ["commits", sha, "check-runs"]:
                conclusion = "success" if self.git("ls-tree", sha, "A.txt") else "failure"
                run = {"id": 1, "name": "tests", "head_sha": sha, "status": "completed", "conclusion": conclusion}
                return 200, {"total_count": 1, "check_runs": [run]}
            case ["commits", _, "pulls"] | ["rules", *_]:
                return 200, []
        return 200, {"total_count": 0}


@pytest.fixture
def github(p):
    """gh sends every request to our socket, and git pushes to the bare repository."""
    with GitHub(p) as github:
        threading.Thread(target=github.serve_forever, args=(0.02,), daemon=True).start()
        p.git("remote", "add", "origin", "https://github.test/acme/shop.git")
        p.git("remote", "set-url", "--push", "origin", str(github.bare))
        (p.home / ".config/gh").mkdir(parents=True)
        (p.home / ".config/gh/config.yml").write_text(f"version: 1\nhttp_unix_socket: {github.server_address}\n")
        with (p.repo / "goalward.toml").open("a") as settings:
            settings.write('readable = ["~/.config/gh"]\n')
        p.env |= {"GH_HOST": "github.test", "GH_ENTERPRISE_TOKEN": "test", "GH_TELEMETRY": "false"}
        yield github
        github.shutdown()


def test_a_pull_request_has_the_proofs_summary_and_is_opened_once(p, github):
    p.env["API_TOKEN"] = "s3cr3t-Value-123"
    p.plan(["test -f A.txt # s3cr3t-Value-123", "test -f README.md # in the dark"], A=makes("A"))
    text = p.plan_file.read_text().replace("dark`", "dark`\n- hidden: yes")
    p.plan_file.write_text(text.replace("Scratch goal", "--web ``` @everyone"))
    assert p.run() == 0
    assert p.json("pr", "--draft") == {"goal": "g", "url": URL, "created": True}
    assert p.json("pr") == {"goal": "g", "url": URL, "created": False}
    (pull,) = github.pulls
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
    opened = [(pull["repositoryId"], pull["headRefName"]) for pull in github.pulls]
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
