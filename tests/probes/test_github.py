import json
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from running_jobs import Bench

from goalward.github.api import Repository
from goalward.github.background import failing_logs
from goalward.github.failure_logs import MAX_LENGTH
from goalward.github.remotes import find_repository
from goalward.jobs.sandbox import Access, mechanism
from goalward.probes.github.workflow_files import Trigger, triggers_in

pytestmark = pytest.mark.needs("gh", "openssl")
LONG_AGO = "2020-01-01T00:00:00Z"
NOT_YET_PAST = "2999-01-01T00:00:00Z"  # "just now", however slowly the test runs
IN_A_GOAL = {"GOALWARD_BRANCH": "goalward/fix"}
OTHER = "a" * 40
TOKEN = "ghp_" + "aB3" * 12
LOG = "".join(f"2026-01-02T03:04:05.6789012Z {line}\n" for line in [
    *(f"noise {number} {'x' * 200}" for number in range(500)), f"token {TOKEN}", "\x1b[31mFAILED\x1b[0m test_total",
    "##[error]Process completed with exit code 1.", "Post job cleanup.",
])  # fmt: skip


class GitHub:
    """Answers as GitHub's REST API is documented to, two items a page."""

    def __init__(self, commit):
        self.commit = self.head = commit
        self.pushed, self.methods, self.missing = {commit}, set(), 0
        self.trouble = lambda path, page: None  # or a status and a message to answer with
        self.opened = LONG_AGO
        self.has_pull, self.protection, self.rules = True, {"enabled": False}, []
        self.checks = [self.check(name) for name in ("lint", "types", "tests")]
        self.statuses, self.workflows = [], []

    def check(self, name, conclusion="success", **fields):
        status = "completed" if conclusion else "in_progress"
        usual = {"id": 7, "name": name, "head_sha": self.commit, "status": status, "conclusion": conclusion}
        usual |= {"app": {"id": 15368, "slug": "github-actions"}, "started_at": LONG_AGO}
        return usual | {"output": {"summary": None, "annotations_count": 3}} | fields

    def workflow(self, number, conclusion, event="push"):
        """A run of the workflow CI, with one job."""
        self.workflows.append(self.check("CI", conclusion, id=number, check_suite_id=number, event=event, app=None))
        self.checks.append(self.check("build", conclusion, check_suite={"id": number}))

    def __call__(self, request):
        self.methods.add(request.command)
        url = urlsplit(request.path)
        path, page = url.path.removeprefix("/api/v3/repos/acme/shop/"), int(parse_qs(url.query).get("page", [1])[0])
        kind = {"Content-Type": "application/json"}
        if not request.headers["Authorization"]:
            return 401, kind, '{"message": "Requires authentication"}'
        if path == "/api/v3/repos/acme/shop":
            return 200, kind, '{"full_name": "acme/shop", "default_branch": "trunk"}'
        if path == "log":
            return 200, {"Content-Type": "text/plain"}, LOG
        if path == "actions/jobs/7/logs":
            return 302, {"Location": f"{self.url}/api/v3/repos/acme/shop/log"}, ""
        if "diff" in request.headers["Accept"]:
            return 200, {"Content-Type": "text/plain"}, "diff --git a/a b/a\n"
        if trouble := self.trouble(path.rpartition("/")[2], page):
            return trouble[0], kind, json.dumps({"message": trouble[1]})
        sides = {"head": {"sha": self.head, "ref": "feature"}, "base": {"sha": OTHER, "ref": "trunk"}}
        pull = {"number": 12, "title": "Add totals", "state": "open", "body": None, "created_at": self.opened, **sides}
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
                key, items = None, [pull] * self.has_pull
            case ["branches", "trunk"]:
                return 200, kind, json.dumps({"name": "trunk", "protection": self.protection})
            case ["rules", "branches", branch]:
                key, items = None, self.rules * (branch == "trunk")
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


@pytest.mark.sample(2)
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


def test_a_quick_status_does_not_pass_a_commit_whose_ci_has_yet_to_start(probe, github):
    github.checks = []
    github.statuses = [{"context": "preview", "state": "success", "created_at": datetime.now(UTC).isoformat()}]
    answers = []

    def start_ci_once_asked(path, _page):
        answers.append(path)
        if answers.count("check-runs") == 2:
            github.checks = [github.check("tests", "failure")]

    github.trouble = start_ci_once_asked
    assert probe("github", "--wait", "2m").faults == ["tests: failure"]


def test_checks_that_have_only_just_begun_are_not_taken_for_all(probe, github):
    github.checks = [github.check("labels", started_at=NOT_YET_PAST)]
    assert probe("github").faults == ["More checks may yet start."]


@pytest.mark.parametrize(
    ("triggers", "started", "status"),
    [("push", [], 1), ("{push: {paths: [docs]}}", [], 0), ("[push, pull_request]", ["push"], 1),
     ("[push, schedule]", ["push"], 0), ("{push: {branches: [trunk]}}", [], 1),
     ("{push: , pull_request: {branches: [next]}}", ["push"], 0)],
)  # fmt: skip
def test_a_workflow_that_has_to_run_must_have_started(probe, github, triggers, started, status):
    github.commit = github.head = probe.commit({".github/workflows/ci.yml": f"on: {triggers}\n"})
    github.pushed.add(github.commit)
    github.checks = []
    github.statuses = [{"context": "preview", "state": "success", "created_at": LONG_AGO}]
    for event in started:
        github.workflow(1, "success", event)
    assert probe("github").status == status


def test_triggers_are_read_in_each_of_their_forms():
    text = "on:\n  push:\n  pull_request:\n    branches: [main]\n"
    assert triggers_in(text) == {Trigger("push"), Trigger("pull_request", filtered=True)}
    assert triggers_in("just words") == set()


def protect(github, **check):
    github.protection = {"required_status_checks": {"enforcement_level": "everyone", "checks": [check]}}


def add_rule(github, **check):
    rule = {"type": "required_status_checks", "parameters": {"required_status_checks": [check]}}
    github.rules = [{"type": "deletion"}, rule]


@pytest.mark.parametrize(
    ("require", "check", "has_pull", "status"),
    [
        (protect, {"context": "tests", "app_id": 15368}, True, 0),
        (protect, {"context": "tests", "app_id": 99}, True, 1),
        (protect, {"context": "e2e", "app_id": None}, False, 3),
        (add_rule, {"context": "tests"}, False, 0),
        (add_rule, {"context": "e2e"}, True, 1),
    ],
)
def test_the_checks_that_the_base_branch_requires_must_be_there(probe, github, require, check, has_pull, status):
    require(github, **check)
    github.has_pull = has_pull
    assert probe("github", **IN_A_GOAL).status == status


@pytest.mark.parametrize("recent", ["pull request", "check"])
def test_a_required_check_gets_time_after_whatever_may_start_it(probe, github, recent):
    add_rule(github, context="e2e")
    if recent == "check":
        github.checks.append(github.check("build", completed_at=NOT_YET_PAST))
    else:
        github.opened = NOT_YET_PAST
    outcome = probe("github", "--wait", "0", **IN_A_GOAL)
    assert outcome.status == 3 and "time to start" in outcome.text


@pytest.mark.parametrize(
    ("runs", "status"),
    [
        ([("cancelled", "push"), ("success", "pull_request")], 0),
        ([("failure", "push"), ("success", "push")], 0),
        ([("failure", "push"), ("success", "pull_request")], 1),
        ([("failure", "push"), ("skipped", "push")], 1),
        ([("success", "push"), ("cancelled", "push")], 1),
        ([("action_required", "pull_request")], 3),
    ],
)
def test_only_a_superseded_workflow_run_has_no_say(probe, github, runs, status):
    for number, (conclusion, event) in enumerate(runs):
        github.workflow(number, conclusion, event)
    assert probe("github").status == status


def test_one_bad_gateway_and_unreadable_extras_do_not_fail_a_good_commit(probe, github):
    troubles = {("check-runs", 2): (502, "Server Error"), ("reviews", 1): (403, "Resource not accessible")}
    github.trouble = lambda *place: troubles.pop(place, None)
    assert probe("github").status == 0 and not troubles


@pytest.mark.parametrize(
    ("trouble", "env", "status"),
    [
        ((403, "Resource not accessible by personal access token"), {}, 2),
        ((403, "Resource not accessible by personal access token"), IN_A_GOAL, 3),
        ((403, "API rate limit exceeded"), {}, 3),
        ((502, "Server Error"), {}, 3),
    ],
)
def test_no_answer_from_github_is_not_a_failed_check(probe, github, trouble, env, status):
    github.trouble = lambda *place: trouble if place == ("check-runs", 2) else None
    outcome = probe("github", **env)
    assert outcome.status == status and trouble[1] in outcome.text


def test_in_a_goal_slow_ci_is_waited_for_and_only_a_failed_check_fails(probe, github):
    github.checks.append(github.check("slow", None))
    assert probe("github", "--wait", "0", **IN_A_GOAL).status == 3
    github.checks.append(github.check("unit", "failure"))
    assert probe("github", **IN_A_GOAL).status == 1


@pytest.mark.parametrize("host", ["github.company.test", "github.com.example.test", "mygithub.com"])
def test_a_host_that_only_looks_like_github_com_is_kept(monkeypatch, host):
    monkeypatch.setenv("GH_HOST", "other.test")
    assert find_repository(f"git@{host}:acme/shop.git") == Repository(host, "acme/shop")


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
    assert outcome.status == 2 and "404" in outcome.text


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
    assert len(text) < MAX_LENGTH + 2500 and TOKEN not in text
    assert "could not be read" in failing_logs("fix pull request #99", probe.work)


@pytest.mark.parametrize(
    "remote",
    ["acme/shop.js", "git@github.com:acme/shop.js.git", "ssh://git@ssh.github.com:443/acme/shop.js",
     "work:acme/shop.js", "https://me:token@github.com/acme/shop.js.git/", "github.com/acme/shop.js",
     "git@github.com-work:acme/shop.js"],
)  # fmt: skip
def test_every_form_of_remote_names_its_repository(monkeypatch, remote):
    monkeypatch.delenv("GH_HOST", raising=False)
    assert find_repository(remote) == Repository("github.com", "acme/shop.js")
