"""A stand-in for GitHub, which the real `gh` talks to. Its replies have the shapes that GitHub's API documents.

It holds one repository, acme/shop, whose commits are in a real bare repository. `gh` is set to send every request to
its Unix socket, so none can leave this machine. Ask for the `github` fixture.
"""

import itertools
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

WEB = "https://github.test/acme/shop"
LONG_AGO = "2020-01-01T00:00:00Z"
PAGE_SIZE = 2  # GitHub may send fewer items than were asked for, so every list here tries the paging
NOT_FOUND = 404, {"message": "Not Found"}
BAD_GATEWAY = 502, {"message": "Server Error"}
RATE_LIMIT = 403, {"message": "API rate limit exceeded for user ID 1."}, {"X-RateLimit-Remaining": "0"}
SECONDARY_RATE_LIMIT = 429, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": "1"}


class GitHub:
    """The repository, with methods for what people do on it. What they return can be edited in place."""

    def __init__(self, p):
        self.p = p
        self.bare = p.root / "remote.git"
        p.git("clone", "-q", "--bare", "--no-local", ".", str(self.bare))
        self.user = "me"  # whose token `gh` has
        self.permissions = {"me": "write", "maintainer": "admin"}  # everybody else may read
        self.issues = {}  # by number, which they share with pull requests
        self.pulls = {}
        self.comments = []  # in the conversations of both
        self.reviews = []
        self.line_comments = []
        self.resolved = set()  # threads, by the id of their first comment
        self.ci = lambda commit: {"tests": None}  # each job's log if it fails
        self.ci_stages = []  # such as "absent" and "in_progress": what the first requests for a commit's checks see
        self.ci_events = {}  # by job: what started it, if it has a workflow of its own
        self.check_runs = {}  # by commit
        self.requests = []  # (method, path)
        self.trouble = lambda method, path: None  # or a reply to send in place of doing the request
        self.afterwards = lambda method, path: None  # or a reply to send although the request was done
        self._ids = itertools.count(1001)
        self._asked = set()
        self.stages_left = {}  # of `ci_stages`, by commit
        self._logs = {}

    # What people do

    def open_issue(self, title, body="", author="maintainer", labels=(), state="open"):
        number = self._next_number()
        self.issues[number] = self._written(author, body) | {
            "number": number,
            "title": title,
            "state": state,
            "labels": [{"name": label} for label in labels],
            "html_url": f"{WEB}/issues/{number}",
        }
        return self.issues[number]

    def comment(self, number, author, body):
        """Write in the conversation of an issue or a pull request."""
        comment = self._written(author, body) | {"number": number}
        comment["html_url"] = f"{WEB}/issues/{number}#issuecomment-{comment['id']}"
        self.comments.append(comment)
        return comment

    def review(self, number, author, body="", state="COMMENTED"):
        review = self._written(author, body) | {"number": number, "state": state}
        review["html_url"] = f"{WEB}/pull/{number}#pullrequestreview-{review['id']}"
        self.reviews.append(review)
        return review

    def comment_on_line(self, number, author, body, path="", line=1, reply_to=None, review=None):
        """As on GitHub, the comment belongs to a review: an empty one, if none is given."""
        review = review or self.review(number, author)
        comment = self._written(author, body) | {"number": number, "pull_request_review_id": review["id"]}
        comment |= {"path": path, "line": line, "original_line": line}
        comment["html_url"] = f"{WEB}/pull/{number}#discussion_r{comment['id']}"
        if reply_to:
            comment |= {"in_reply_to_id": reply_to["id"], "path": reply_to["path"], "line": reply_to["line"]}
        self.line_comments.append(comment)
        return comment

    def push(self, branch, files):
        """Commit to a branch as somebody else would."""
        clone = self.p.root / f"clone-{next(self._ids)}"
        self.p.git("clone", "-q", "-b", branch, str(self.bare), str(clone))
        for name, text in files.items():
            (clone / name).write_text(text)
        for command in (["add", "-A"], ["commit", "-qm", "Somebody else's change"], ["push", "-q"]):
            self.p.git("-C", str(clone), *command)
        return self.git("rev-parse", branch)

    # What a test looks at

    def git(self, *args):
        return self._run_git(*args).stdout.strip()

    def replies(self, number):
        """What was posted on a pull request under the login of `gh`."""
        written = [comment for comment in self.comments + self.line_comments if comment["number"] == number]
        return [comment for comment in written if comment["user"]["login"] == self.user]

    def is_green(self, number):
        """Whether CI passes on the pull request's head, and it merges cleanly."""
        pull = self.pulls[number]
        return not any(self.ci(self._head_of(pull)).values()) and self._merges_cleanly(pull)

    # The API

    def answer(self, method, url, body):
        """The status, the body and perhaps the headers of the reply to a request."""
        path = url.path.removeprefix("/api/v3").removeprefix("/api").strip("/")
        if path != "graphql" and not f"{path}/".startswith("repos/acme/shop/"):
            return NOT_FOUND
        path = path.removeprefix("repos/acme/shop").strip("/")
        self.requests.append((method, path))
        if trouble := self.trouble(method, path):
            return trouble
        parts = [unquote(part) for part in path.split("/")]
        reply = self._get(parts, url) if method == "GET" else self._post(parts, body)
        return self.afterwards(method, path) or reply

    def _get(self, path, url):
        match path:
            case [""]:
                return 200, {"full_name": "acme/shop", "default_branch": "main"}
            case ["collaborators", login, "permission"]:
                return self._permission(login)
            case ["issues", *rest]:
                return self._get_issues(rest, url)
            case ["pulls", number, *rest] if int(number) in self.pulls:
                return self._get_pull(self.pulls[int(number)], rest, url)
            case ["commits", "heads", name, *rest] | ["commits", name, *rest]:
                return self._get_commit(name, rest, url)
            case ["actions", "runs"]:
                return _page(self._workflow_runs(dict(parse_qsl(url.query))["head_sha"]), url, "workflow_runs")
            case ["actions", "jobs", job, "logs"]:
                return 302, "", {"Location": f"https://github.test/api/v3/repos/acme/shop/stored-logs/{job}"}
            case ["stored-logs", job]:
                return 200, "".join(f"2026-01-02T03:04:05.6789012Z {line}\n" for line in self._logs[int(job)])
            case ["branches", name]:
                return 200, {"name": name, "protection": {"enabled": False}}
            case ["rules", "branches", _]:
                return 200, []
        return NOT_FOUND

    def _post(self, path, body):
        match path:
            case ["graphql"]:
                return 200, {"data": self._graphql(body["query"], body.get("variables", {}))}
            case ["issues", number, "comments"]:
                return 201, self.comment(int(number), self.user, body["body"])
            case ["pulls", number, "comments", first, "replies"]:
                for comment in self.line_comments:
                    if comment["id"] == int(first) and "in_reply_to_id" not in comment:  # a reply takes no replies
                        return 201, self.comment_on_line(int(number), self.user, body["body"], reply_to=comment)
        return NOT_FOUND

    def _permission(self, login):
        if self.permissions.get(self.user) not in ("admin", "maintain", "write"):
            return 403, {"message": "Must have push access to view collaborator permission."}
        if login.endswith("[bot]"):
            return 404, {"message": f"{login} is not a user"}
        role = self.permissions.get(login, "read")
        permission = {"maintain": "write", "triage": "read"}.get(role, role)
        return 200, {"permission": permission, "role_name": role, "user": {"login": login}}

    def _get_issues(self, path, url):
        """To this part of the API, a pull request is an issue too."""
        issues = self.issues | {number: pull | {"pull_request": {}} for number, pull in self.pulls.items()}
        match path:
            case []:
                query = dict(parse_qsl(url.query))
                listed = [issues[number] for number in sorted(issues, reverse=query.get("direction") != "asc")]
                return _page([issue for issue in listed if _matches(issue, query)], url)
            case [number] if int(number) in issues:
                return 200, issues[int(number)] | {"comments": len(_on(int(number), self.comments))}
            case [number, "comments"] if int(number) in issues:
                return _page(_on(int(number), self.comments), url)
        return NOT_FOUND

    def _get_pull(self, pull, path, url):
        match path:
            case []:
                return 200, self._with_sides(pull) | {"mergeable": self._mergeable(pull)}
            case ["reviews"]:
                return _page(_on(pull["number"], self.reviews), url)
            case ["comments"]:
                return _page(_on(pull["number"], self.line_comments), url)
        return NOT_FOUND

    def _get_commit(self, name, path, url):
        commit = self.git("rev-parse", "-q", "--verify", f"{name}^{{commit}}")
        if not commit:
            return 422, {"message": f"No commit found for SHA: {name}"}
        match path:
            case []:
                return 200, {"sha": commit}
            case ["check-runs"]:
                return _page(self._check_runs_now(commit), url, "check_runs")
            case ["status"]:
                return 200, {"state": "pending", "sha": commit, "total_count": 0, "statuses": []}
            case ["pulls"]:
                pulls = [self._with_sides(pull) for pull in self.pulls.values() if self._head_of(pull) == commit]
                return _page(pulls, url)
        return NOT_FOUND

    def _jobs(self, commit):
        if commit not in self.check_runs:
            self.check_runs[commit] = [self._check_run(commit, *job) for job in self.ci(commit).items()]
        return self.check_runs[commit]

    def _workflow_runs(self, commit):
        return [
            {key: job[key] for key in ("id", "head_sha", "status", "conclusion")}
            | {"name": job["name"].title(), "event": self.ci_events[job["name"]]}
            | {"workflow_id": job["id"], "check_suite_id": job["id"]}
            for job in self._jobs(commit)
            if job["name"] in self.ci_events
        ]

    def _check_runs_now(self, commit):
        stages = self.stages_left.setdefault(commit, list(self.ci_stages))
        if not stages:
            return self._jobs(commit)
        stage = stages.pop(0)
        return [run | {"status": stage, "conclusion": None} for run in self._jobs(commit) if stage != "absent"]

    def _check_run(self, commit, name, log):
        number = next(self._ids)
        self._logs[number] = [*(log or "").splitlines(), "##[error]Process completed with exit code 1.", "Cleaning up"]
        return {
            "id": number,
            "name": name,
            "head_sha": commit,
            "status": "completed",
            "conclusion": "failure" if log else "success",
            "started_at": LONG_AGO,
            "check_suite": {"id": number},
            "app": {"id": 15368, "slug": "github-actions"},
            "output": {"summary": None, "annotations_count": 0},
        }

    def _graphql(self, query, variables):
        if "createPullRequest" in query:
            pull = self._open_pull(variables["input"])
            return {"createPullRequest": {"pullRequest": {"id": "P", "url": pull["html_url"]}}}
        if "__type" in query:  # a newer gh asks what the server can do
            return {}
        if "viewer {" in query:
            return {"viewer": {"login": self.user}}
        if "reviewThreads" in query:
            return {"repository": {"pullRequest": {"reviewThreads": self._threads(variables)}}}
        if "pullRequests" in query:
            pulls = [pull for pull in self.pulls.values() if pull["state"] == "open"]
            nodes = [pull["input"] | {"url": pull["html_url"], "state": "OPEN"} for pull in pulls]
            return {"repository": {"pullRequests": {"nodes": nodes}}}
        owner, name = variables["owner"], variables["name"]
        owned = {"id": f"{owner}/{name}", "name": name, "owner": {"login": owner}, "viewerPermission": "WRITE"}
        return {"repository": owned | {"defaultBranchRef": {"name": "main"}}}

    def _open_pull(self, given):
        number = self._next_number()
        self.pulls[number] = self._written(self.user, given["body"]) | {
            "number": number,
            "title": given["title"],
            "state": "open",
            "merged": False,
            "draft": given.get("draft", False),
            "labels": [],
            "html_url": f"{WEB}/pull/{number}",
            "input": given,  # as `gh` sent it
        }
        return self.pulls[number]

    def _threads(self, variables):
        comments = _on(variables["number"], self.line_comments)
        firsts = [comment["id"] for comment in comments if "in_reply_to_id" not in comment]
        start = int(variables.get("endCursor") or 0)
        end = start + PAGE_SIZE
        nodes = [
            {"isResolved": first in self.resolved, "comments": {"nodes": [{"url": f"{WEB}#discussion_r{first}"}]}}
            for first in firsts[start:end]
        ]
        return {"nodes": nodes, "pageInfo": {"hasNextPage": end < len(firsts), "endCursor": str(end)}}

    def _with_sides(self, pull):
        base = pull["input"]["baseRefName"]
        head = {"ref": pull["input"]["headRefName"], "sha": self._head_of(pull)}
        return pull | {"head": head, "base": {"ref": base, "sha": self.git("rev-parse", base)}}

    def _head_of(self, pull):
        return self.git("rev-parse", pull["input"]["headRefName"])

    def _mergeable(self, pull):
        """GitHub only begins to work this out when it is asked, and says null meanwhile."""
        sides = self.git("rev-parse", pull["input"]["baseRefName"], pull["input"]["headRefName"])
        if sides in self._asked:
            return self._merges_cleanly(pull)
        self._asked.add(sides)
        return None

    def _merges_cleanly(self, pull):
        sides = pull["input"]["baseRefName"], pull["input"]["headRefName"]
        return self._run_git("merge-tree", "--write-tree", *sides).returncode == 0

    def _written(self, author, body):
        user = {"login": author, "type": "Bot" if author.endswith("[bot]") else "User"}
        association = "COLLABORATOR" if author in self.permissions else "NONE"  # even for one who may only read
        times = {"created_at": LONG_AGO, "updated_at": LONG_AGO}
        return {"id": next(self._ids), "user": user, "body": body, "author_association": association} | times

    def _next_number(self):
        return len(self.issues) + len(self.pulls) + 1

    def _run_git(self, *args):
        return subprocess.run(["git", "-C", self.bare, *args], env=self.p.env, capture_output=True, text=True)


def _on(number, comments):
    return [comment for comment in comments if comment["number"] == number]


def _matches(issue, query):
    wanted = set(filter(None, query.get("labels", "").lower().split(",")))
    has_labels = wanted <= {label["name"].lower() for label in issue["labels"]}
    return has_labels and query.get("state", "open") in ("all", issue["state"])


def _page(items, url, key=None):
    query = dict(parse_qsl(url.query))
    page = int(query.get("page", 1))
    headers = {}
    if len(items) > page * PAGE_SIZE:
        headers["Link"] = f'<https://github.test{url.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
    some = items[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return 200, {"total_count": len(items), key: some} if key else some, headers


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if not self.headers["Authorization"]:
            self.reply(401, {"message": "Requires authentication"})
            return
        with self.server.one_at_a_time:
            reply = self.server.github.answer(self.command, urlsplit(self.path), sent)
        self.reply(*reply)

    do_POST = do_PUT = do_PATCH = do_GET

    def reply(self, status, body, headers=None):
        is_text = isinstance(body, str)
        self.send_response_only(status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if is_text else json.dumps(body)).encode())


def serve(p):
    """Make the stand-in the project's `origin`, and yield it. It starts with the commits that the project has now."""
    with ThreadingUnixStreamServer(str(p.root / "gh.sock"), _Handler) as server:
        server.github = GitHub(p)
        server.one_at_a_time = threading.Lock()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        p.git("remote", "add", "origin", f"{WEB}.git")
        p.git("config", f"url.{server.github.bare}.insteadOf", f"{WEB}.git")
        (p.home / ".config/gh").mkdir(parents=True)
        (p.home / ".config/gh/config.yml").write_text(f"version: 1\nhttp_unix_socket: {server.server_address}\n")
        p.env |= {"GH_HOST": "github.test", "GH_ENTERPRISE_TOKEN": "test", "GH_TELEMETRY": "false"}
        yield server.github
        server.shutdown()
