"""Signs that a failure came from another check that ran at the same time, as when both need one port."""

import re
from functools import lru_cache

from goalward.policy.records import Outcome

CLASH = re.compile(
    r"(?i)already (?:in use|exists|running|allocated|held)|EADDRINUSE|File exists|is locked|timed out|deadlock"
    r"|(?:acquire|obtain|get) \w* ?lock|resource (?:busy|temporarily)|connection re(?:fused|set)|too many (?:open|conn)"
    r"|cannot allocate|out of memory"
)


def names_a_clash(run: Outcome) -> bool:
    """Whether the check had company, and complains of something that company causes."""
    return run.crowded and _complains(run.reason, run.output)


@lru_cache(maxsize=8)  # it is asked once for each failing test
def _complains(reason: str, output: str) -> bool:
    return CLASH.search(f"{reason}\n{output}") is not None


def fails_differently(test: str, run: Outcome, before: Outcome | None) -> bool:
    """Whether the failure is unlike the parent's. An empty `test` asks about the check as a whole."""
    if not test:
        return not before or _ending(run) != _ending(before)
    return before is not None and before.tests.get(test) != run.tests.get(test)


def _ending(run: Outcome) -> tuple[int, str]:
    """The exit status and the last line, without numbers such as times."""
    last_line = run.output.strip().rpartition("\n")[2]
    return run.status, re.sub(r"\d+", "", last_line)
