"""The checks that GitHub ran on a commit, and why they failed."""

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from goalward.probes.core import Failed
from goalward.probes.gh import Absent, Repository
from goalward.probes.programs import last_lines
from goalward.text import count, printable

PASSED_OVER = ("skipped", "neutral")  # these fail nothing, as for GitHub's own branch protection
MAX_EXPLAINED = 5
MAX_BRIEF = 20_000


class App(Struct, frozen=True):
    slug: str = ""


class Annotation(Struct, frozen=True):
    path: str = ""
    start_line: int | None = None
    message: str | None = None


class Output(Struct, frozen=True):
    summary: str | None = None
    annotations_count: int = 0


class Run(Struct, frozen=True):
    """A check run, a workflow run, or a commit status in the same shape."""

    id: int
    name: str | None
    head_sha: str
    status: str | None
    conclusion: str | None
    output: Output = Output()
    app: App | None = None
    workflow_id: int = 0
    event: str = ""

    @property
    def failed(self) -> bool:
        return self.status == "completed" and self.conclusion not in ("success", *PASSED_OVER)


class Status(Struct, frozen=True):
    context: str
    state: str
    description: str | None = None


class Page(Struct, frozen=True):
    total_count: int
    sha: str = ""
    check_runs: list[Run] = []
    workflow_runs: list[Run] = []
    statuses: list[Status] = []


def read_checks(repository: Repository, commit: str) -> list[Run]:
    # Workflows come first: one that is still going may have jobs that are not yet listed as checks.
    workflows: dict[tuple[int, str], Run] = {}
    with suppress(Absent):  # Actions are turned off
        for run in sorted(listed(repository, f"actions/runs?head_sha={commit}"), key=lambda run: run.id):
            workflows[run.workflow_id, run.event] = run
    runs = listed(repository, f"commits/{commit}/check-runs") + listed(repository, f"commits/{commit}/status")
    runs += [run for run in workflows.values() if run.conclusion not in ("success", *PASSED_OVER)]
    if foreign := next((run for run in runs if run.head_sha != commit), None):
        cause = f"The check {foreign.name} is for commit {foreign.head_sha[:12]}, not for {commit[:12]}."
        raise Failed(cause, "Run the checks on this commit.")
    return runs


def listed(repository: Repository, path: str) -> list[Run]:
    pages = repository.pages(path, Page)
    runs = [run for page in pages for run in page.check_runs + page.workflow_runs]
    for page in pages:
        for one in page.statuses:
            status, conclusion = ("pending", None) if one.state == "pending" else ("completed", one.state)
            runs.append(Run(0, one.context, page.sha, status, conclusion, Output(one.description)))
    if len(runs) < (total := max(page.total_count for page in pages)):
        raise Failed(f"GitHub listed only {len(runs)} of {count(total, 'check')}.", "Try again.")
    return runs


def explain(repository: Repository, runs: Sequence[Run]) -> str:
    """Why the first few failing checks failed: each one's summary, annotations and the end of its log."""
    sections = []
    for run in [run for run in runs if run.failed][:MAX_EXPLAINED]:
        lines = [f"## {run.name}: {run.conclusion}", last_lines(run.output.summary or "", 10)]
        try:
            if run.output.annotations_count:
                notes = repository.every(f"check-runs/{run.id}/annotations", Annotation)[:20]
                lines += [f"{one.path}:{one.start_line}: {last_lines(one.message or '', 5)}" for one in notes]
            if run.app and run.app.slug == "github-actions":
                lines.append(log_tail(repository.get(f"actions/jobs/{run.id}/logs").decode(errors="replace")))
        except Failed as error:  # logs expire
            lines.append(error.cause)
        sections.append(within("\n".join(filter(None, lines)), MAX_BRIEF // MAX_EXPLAINED))
    return printable("\n\n".join(sections))


def log_tail(log: str) -> str:
    """The lines that lead up to the last error. What follows it is the runner cleaning up."""
    before, error, after = log.rpartition("##[error]")
    tail = last_lines(before + error + after.partition("\n")[0] if error else log, 60)
    return re.sub(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", "", tail)


def within(text: str, size: int) -> str:
    """The start and the end of a text that is too long, in whole lines."""
    if len(text) <= size:
        return text
    return text[: size // 3].rpartition("\n")[0] + "\n…\n" + text[-size * 2 // 3 :].partition("\n")[2]
