"""The words with which a title or a heading marks a task as a checkpoint, or as a person's."""

import re

CHECKPOINT = re.compile(r"(?i)\W*(?:final\s+)?checkpoint\W*?(?:$|\s[-—–]|[:\d]|\s\d)")  # noqa: RUF001
MANUAL = re.compile(
    r"(?i)[(\[](?:manual|manually|human)(?: step| task)?[)\]]|"
    r"^[\W\d]*manual(?:ly\s+(?:test|verif|check|confirm|review)|:|"
    r"\s+(?:test|verif|check|qa|step|task|set-?up|smoke|review|e2e|end))"
)
# The whole heading: spec-kit's "Phase 2: Foundational (Blocking Prerequisites)" holds ordinary work.
PREREQUISITES = re.compile(r"(?i)[\W\d]*(?:pre-?requisites?|before (?:you )?(?:start|begin)\w*)\W*")


def is_checkpoint(title: str) -> bool:
    return CHECKPOINT.match(title) is not None


def is_manual(title: str) -> bool:
    """Whether a title leaves its task to a person."""
    return MANUAL.search(title) is not None


def holds_a_persons_steps(heading: str) -> bool:
    """Whether the boxes under a heading are manual steps or prerequisites."""
    return is_manual(heading) or PREREQUISITES.fullmatch(heading) is not None
