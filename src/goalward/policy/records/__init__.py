"""The values that events carry: what agents, checks and changes report, in the form that policy reasons about.

docs/concepts.md has the glossary.
"""

from goalward.policy.records.base import Record
from goalward.policy.records.branch import Merge, Restart
from goalward.policy.records.calls import Call, Candidate, Choice, Failure, Purpose, Role, Usage, Window, review_key
from goalward.policy.records.checks import (
    FAILING,
    LACK_STATEMENT,
    Forecast,
    Lack,
    Outcome,
    Report,
    Result,
    TestResult,
    Written,
)
from goalward.policy.records.github import Concern, Issue, IssueComment, PullLink
from goalward.policy.records.planning import Question, Supplied
from goalward.policy.records.remarks import Dispute, Finding, Noticing, Objection, Refusal, Remarks, Severity
from goalward.policy.records.settings import Basis, Flags, ReviewMode, Rules, Share, SharedLimits, Used
from goalward.policy.records.work import Guarded, Hit, Protection, Work

__all__ = [
    "FAILING",
    "LACK_STATEMENT",
    "Basis",
    "Call",
    "Candidate",
    "Choice",
    "Concern",
    "Dispute",
    "Failure",
    "Finding",
    "Flags",
    "Forecast",
    "Guarded",
    "Hit",
    "Issue",
    "IssueComment",
    "Lack",
    "Merge",
    "Noticing",
    "Objection",
    "Outcome",
    "Protection",
    "PullLink",
    "Purpose",
    "Question",
    "Record",
    "Refusal",
    "Remarks",
    "Report",
    "Restart",
    "Result",
    "ReviewMode",
    "Role",
    "Rules",
    "Severity",
    "Share",
    "SharedLimits",
    "Supplied",
    "TestResult",
    "Usage",
    "Used",
    "Window",
    "Work",
    "Written",
    "review_key",
]
