import json
from urllib.parse import parse_qs, urlsplit

import pytest
from running_jobs import Bench

from goalward.probes.ci import MAX_BRIEF
from goalward.probes.gh import Repository, find_repository
from goalward.probes.pulls import failing_logs
from goalward.system.sandbox import Access, mechanism

pytestmark = pytest.mark.needs("gh", "openssl")
OTHER = "a" * 40
TOKEN = "ghp_" + "aB3" * 12
LOG = "".join(f"2026-01-02T03:04:05.6789012Z {line}\n" for line in [
    *(f"noise {number} {'x' * 200}" for number in range(500)), f"token {TOKEN}", "FAILED test_total",
    "##[error]Process completed with exit code 1.", "Post job cleanup.",
])  # fmt: skip


class GitHub:
    """Answers as GitHub's REST API is documented to, two items a page."""

    def __init__(self, commit):
        self.commit = self.head = commit
        self.pushed, self.methods, self.missing, self.broken = {commit}, set(), 0, None
        self.checks = [self.check(name) for name in ("lint", "types", "tests")]
        self.statuses, self.workflows = [], []

    def check(self, name, conclusion="success", **fields):
        status = "completed" if conclusion else "in_progress"
        usual = {"id": 7, "name": name, "head_sha": self.commit, "status": status, "conclusion": conclusion}
        return usual | {"app": {"slug": "github-actions"}, "output": {"summary": None, "annotations_count": 3}} | fields

    def __call__(self, request):
        self.methods.add(request.command)
        url = urlsplit(request.path)
        path, page = url.path.removeprefix("/api/v3/repos/acme/shop/"), int(parse_qs(url.query).get("page", [1])[0])
        kind = {"Content-Type": "application/json"}
        if not request.headers["Authorization"]:
            return 401, kind, '{"message": "Requires authentication"}'
        if path == "/api/v3/repos/acme/shop":
            return 200, kind, '{"full_name": "acme/shop"}'
        if path == "log":
            return 200, {"Content-Type": "text/plain"}, LOG
        if path == "actions/jobs/7/logs":
            return 302, {"Location": f"{self.url}/api/v3/repos/acme/shop/log"}, ""
        if "diff" in request.headers["Accept"]:
            return 200, {"Content-Type": "text/plain"}, "diff --git a/a b/a\n"
        if self.broken == (path.rpartition("/")[2], page):
            return 502, kind, '{"message": "Server Error"}'
        sides = {"head": {"sha": self.head, "ref": "feature"}, "base": {"sha": OTHER, "ref": "main"}}
        pull = {"number": 12, "title": "Add totals", "state": "open", "body": None, **sides}
        remarks = [{"user": {"login": "reviewer"}, "body": f"remark {number}"} for number in range(3)]
        match path.split("/"):
            case ["pulls", "12"]:
                return 200, kind, json.dumps(pull)
            case ["commits", sha, *_] if sha not in self.pushed:
                return 422, kind, json.dumps({"message": f"No commit found for SHA: {sha}"})
            case ["commits", sha]:
                return 200, kind, json.dumps({"sha": sha})
            case ["commits", _, "check-runs"]:
                key, items = "check_runs", self.checks
            case ["commits", _, "status"]:
                key, items = "statuses", self.statuses
            case ["actions", "runs"]:
                key, items = "workflow_runs", self.workflows
            case ["commits", _, "pulls"]:
                key, items = None, [pull]
            case ["check-runs", _, "annotations"]:
                key, items = None, [{"path": "cart.py", "start_line": n, "message": "off by one"} for n in (1, 2, 3)]
            case ["pulls" | "issues", "12", _]:
                key, items = None, remarks
            case _:
                return 404, kind, '{"message": "Not Found"}'
        if len(items) > page * 2:
            kind["Link"] = f'<{self.url}{url.path}?page={page + 1}>; rel="next"'
        some, total = items[page * 2 - 2 : page * 2], len(items) + self.missing
        return 200, kind, json.dumps({"total_count": total, "sha": self.commit, key: some} if key else some, indent=2)


@pytest.fixture
def github(probe, listen, certificate):
    github = GitHub(probe.commit({"a": "1"}))
    github.url = listen(github, certificate)
    probe.git("remote", "add", "origin", f"{github.url}/acme/shop.git")
    host = github.url.removeprefix("https://")
    probe.env |= {"GH_HOST": host, "GH_ENTERPRISE_TOKEN": "test", "SSL_CERT_FILE": str(certificate)}
    return github


def test_green_checks_pass_and_the_pull_request_is_kept_across_pages(probe, github):
    github.checks.append(github.check("deploy", "skipped"))
    github.statuses = [{"context": "coverage", "state": "success"}]
    github.workflows = [github.check("CI", "cancelled", id=1), github.check("CI", id=2)]
    outcome = probe("github", "--require", "tests", "--require", "coverage")
    assert (outcome.status, outcome.facts["checks"], outcome.facts["pull_request"]) == (0, 5, 12)
    for name in ("reviews", "review-comments", "comments"):
        assert len(json.loads(outcome.files[f"{name}.json"].read_text())) == 3
    assert outcome.files["pull-request.diff"].read_text().startswith("diff")
    assert github.methods == {"GET"}


def test_a_failure_on_a_later_page_fails_with_its_annotations_and_log(probe, github):
    github.checks[2] = github.check("tests", "failure")
    outcome = probe("github", f"{github.url}/acme/shop/pull/12/files")
    assert (outcome.status, outcome.faults) == (1, ["tests: failure"])
    assert "cart.py:3: off by one" in outcome.text and "\nFAILED test_total" in outcome.text
    assert "cleanup" not in outcome.text and TOKEN not in outcome.text + outcome.files["failures.txt"].read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: g.checks.clear(), "No check ran"),
        (lambda g: setattr(g, "checks", [g.check("tests", "skipped")]), "No check ran"),
        (lambda g: g.checks.pop(), "tests: required"),
        (lambda g: g.checks.append(g.check("slow", None)), "still in_progress"),
        (lambda g: g.checks.append(g.check("stale", head_sha=OTHER)), "is for commit aaaa"),
        (lambda g: g.checks.append({"name": "odd"}), "malformed"),
        (lambda g: g.statuses.append({"context": "ci", "state": "error"}), "ci: error"),
        (lambda g: g.workflows.append(g.check("CI", None, status="queued")), "still queued"),
        (lambda g: setattr(g, "missing", 1), "listed only"),
        (lambda g: setattr(g, "broken", ("check-runs", 2)), "502"),
    ],
)
def test_anything_short_of_whole_success_fails(probe, github, change, cause):
    change(github)
    outcome = probe("github", "12", "--require", "tests")
    assert outcome.status == 1 and cause in outcome.text


def test_it_waits_for_checks_to_end(probe, github):
    class Finishing(list):
        def __getitem__(self, part):
            github.checks = [github.check("tests")]
            return super().__getitem__(part)

    github.checks = Finishing([github.check("tests", None)])
    assert probe("github", "12", "--wait", "2m").status == 0


def test_in_a_goal_a_commit_that_was_not_pushed_waits_and_names_the_push(probe, github):
    commit = probe.commit({"a": "2"})
    probe.git("remote", "remove", "origin")
    remote = github.url.replace("//", "//me:s3cret@") + "/acme/shop.git"
    goal = {"GOALWARD_REMOTE": remote, "GOALWARD_BRANCH": "goalward/fix"}
    outcome = probe("github", "12", **goal)
    assert outcome.status == 3
    assert f"git push {github.url}/acme/shop.git {commit}:refs/heads/goalward/fix" in outcome.text
    github.pushed.add(commit)
    github.commit = commit
    github.checks = [github.check("tests")]
    assert probe("github", "12", **goal).status == 0


def test_a_green_pull_request_at_another_commit_is_no_evidence(probe, github):
    github.head = OTHER
    outcome = probe("github", "12")
    assert outcome.status == 3 and "refs/heads/feature" in outcome.text


def test_a_repository_that_cannot_be_seen_is_not_taken_for_a_missing_push(probe, github):
    outcome = probe("github", "--repo", "acme/other")
    assert outcome.status == 1 and "404" in outcome.text


def test_uncommitted_changes_are_not_covered(probe, github):
    probe.write({"a": "edited"})
    assert "uncommitted" in probe("github").faults[0]


def test_without_a_login_the_fix_is_named(probe, github):
    outcome = probe("github", GH_ENTERPRISE_TOKEN="")
    assert outcome.status == 2 and "gh auth login" in outcome.text


@pytest.mark.skipif(not mechanism(), reason="there is no sandbox here")
def test_a_token_is_enough_where_the_sandbox_hides_the_settings_of_gh(probe, github):
    settings = probe.root / "home/.config/gh"
    settings.mkdir(parents=True)
    (settings / "config.yml").write_text("version: 1\n")
    access = Access(writable=(str(probe.work), probe.env["TMPDIR"]), unreadable=(str(settings),))
    with Bench(probe.root) as bench:
        assert bench.run("goalward probe github 12", env=probe.env, access=access).status == 0, bench.out + bench.err


def test_the_planner_gets_bounded_logs_only_when_a_pull_request_is_named(probe, github, monkeypatch):
    for name in ("GH_REPO", "GOALWARD_REMOTE", "HTTPS_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name, value in probe.env.items():
        monkeypatch.setenv(name, value)
    assert failing_logs("Close #12 and speed up expr 12", probe.work) == ""
    assert failing_logs("Port https://127.0.0.1:1/acme/shop/pull/12", probe.work) == ""
    assert not github.methods
    github.checks = [github.check(f"tests {number}", "failure") for number in range(7)]
    text = failing_logs("Fix the failing CI of PR 12", probe.work)
    assert "tests 6" in text and "off by one" in text and "FAILED test_total" in text
    assert len(text) < MAX_BRIEF + 2500 and TOKEN not in text
    assert "could not be read" in failing_logs("fix pull request #99", probe.work)


@pytest.mark.parametrize(
    "remote",
    ["acme/shop.js", "git@github.com:acme/shop.js.git", "ssh://git@ssh.github.com:443/acme/shop.js",
     "work:acme/shop.js", "https://me:token@github.com/acme/shop.js.git/", "github.com/acme/shop.js"],
)  # fmt: skip
def test_every_form_of_remote_names_its_repository(monkeypatch, remote):
    monkeypatch.delenv("GH_HOST", raising=False)
    assert find_repository(remote) == Repository("github.com", "acme/shop.js")
