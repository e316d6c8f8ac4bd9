"""Why checks failed, in a text that is short enough for a prompt."""

import re
from collections.abc import Sequence

from msgspec import Struct

from goalward.github.api import Repository
from goalward.github.checks import RemoteCheck
from goalward.github.errors import GitHubError, RateLimited
from goalward.text import last_lines, printable

MAX_EXPLAINED = 5
MAX_ANNOTATIONS = 20
MAX_LENGTH = 20_000
ERROR_MARK = "##[error]"
TIMESTAMP = r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z "


class Annotation(Struct, frozen=True):
    """A message that a check attached to a line of a file."""

    path: str = ""
    start_line: int | None = None
    message: str | None = None


def explain_failures(repository: Repository, checks: Sequence[RemoteCheck]) -> str:
    """For each of the first few failing checks: its summary, its annotations and the end of its log."""
    failed = [check for check in checks if check.failed]
    sections = [_explain(repository, check) for check in failed[:MAX_EXPLAINED]]
    return printable("\n\n".join(sections))


def _explain(repository: Repository, check: RemoteCheck) -> str:
    lines = [f"## {check.name}: {check.conclusion}", last_lines(check.output.summary or "", 10)]
    try:
        if check.output.annotations_count:
            for note in repository.every(f"check-runs/{check.id}/annotations", Annotation)[:MAX_ANNOTATIONS]:
                lines.append(f"{note.path}:{note.start_line}: {last_lines(note.message or '', 5)}")
        if check.is_actions_job:
            lines.append(_log_ending(repository.text(f"actions/jobs/{check.id}/logs")))
    except RateLimited:  # the log will be there later
        raise
    except GitHubError as error:  # logs expire
        lines.append(error.cause)
    return start_and_end("\n".join(filter(None, lines)), MAX_LENGTH // MAX_EXPLAINED)


def _log_ending(log: str) -> str:
    """The lines that lead up to the last error. What follows it is the runner cleaning up."""
    before, mark, after = log.rpartition(ERROR_MARK)
    if mark:
        log = before + mark + after.partition("\n")[0]
    return re.sub(TIMESTAMP, "", last_lines(log, 60))


def start_and_end(text: str, size: int) -> str:
    """The text with its middle left out if it is too long. Lines stay whole: half of a secret would escape masking."""
    if len(text) <= size:
        return text
    start = text[: size // 3].rpartition("\n")[0]
    end = text[-size * 2 // 3 :].partition("\n")[2]
    return f"{start}\n…\n{end}"
