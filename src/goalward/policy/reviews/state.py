"""The part of the state that is about reviews of the branch, findings and the judge."""

from typing import Literal

from msgspec import Struct

from goalward.policy.events import Judged
from goalward.policy.records import Call, Finding


class Tracked(Struct):
    """A finding and its fate."""

    finding: Finding
    source: str  # a lens, "milestone", "proof" or "task"
    seen: str  # the tree and the round of reviews in which it was last reported
    task: str = ""  # whose candidate it is about, if it is not about the branch
    state: Literal["open", "fixed", "waived"] = "open"
    waiver: str = ""
    fix_tasks: tuple[str, ...] = ()
    assigned: bool = False  # a fix task was made since it was last reported
    mended_in: str = ""  # a tree that has not landed yet, and in which a reviewer no longer found it


class Reviews(Struct):
    """What reviewers and the judge have seen and said. A candidate's own review is in its task's progress."""

    landings_unreviewed: int = 0  # since the last milestone
    milestone: tuple[str, str] | None = None  # the latest one's commit and tree
    milestone_is_marked: bool = False  # the plan asks for one that has not been reviewed yet
    milestone_reviewed: str = ""  # a commit
    milestone_first: Call | None = None  # its first reviewer's call, while it lacks a second review
    milestone_seconded: str = ""  # where the last second review started reading

    by_lens: dict[str, Call] = {}  # the latest final reviews
    specialists: tuple[str, ...] = ()  # lenses that a closing review has asked for, and that have not looked since
    requests: int = 0  # how often the user has asked for those again
    wanted: bool = False  # the last request is still open
    fix_rounds: set[str] = set()  # trees whose final reviews led to fix tasks

    findings: dict[str, Tracked] = {}
    judgement: Judged | None = None

    def judgement_of(self, tree: str) -> Judged | None:
        """The judge's decision, if it is about this tree."""
        if self.judgement and self.judgement.tree == tree:
            return self.judgement
        return None
