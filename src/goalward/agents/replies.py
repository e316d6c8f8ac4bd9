"""Reads the JSON object that ends an agent's reply.

A ValueError says why the reply cannot be used, in words that go into the agent's next brief.
"""

import re
from typing import Any

import msgspec

from goalward.agents.notes import Kind, Note, require_fit
from goalward.plan.closing import before_last_object, last_json_object, objects
from goalward.policy.events import Judged
from goalward.policy.records import Finding, Severity
from goalward.policy.reviews.lenses import SPECIALISTS
from goalward.text import printable, shorten

# What a builder writes when it fills in a field that it has no use for, or copies it from its brief.
EMPTY_WORDS = ("none", "no", "n/a", "null", "false", "nothing", "-")
COPIED_WORDS = ("your question", "why", "why, and how you know", "why it is wrong here")
LINES_AFTER_FILE = re.compile(r"(?::|#L)(\d+)(?:[-:]L?\d+)?$")  # as in a.py:12, a.py:12-20 and a.py#L12
MOST_KEPT = 200
LONGEST_REPLY = 20_000  # characters in which a builder's closing words are looked for
LONGEST_CLOSING_WORDS = 1200
LONGEST_LEARNT = 300
MOST_NOTES = 12
LONGEST_TEXT = 4000  # characters of a question, a commit message, a finding's detail or a judge's reason
SEVERITIES: dict[str, Severity] = {
    "critical": "critical",
    "blocker": "critical",
    "high": "high",
    "low": "low",
    "info": "low",
    "nit": "low",
    "minor": "low",
    "note": "low",
    "suggestion": "low",
}


class BuildersReply(msgspec.Struct, frozen=True):
    """What a builder said at the end of its call."""

    closing_words: str = ""  # its prose
    message: str = ""  # for its commit
    question: str = ""  # for the user
    dispute: str = ""  # why an objection is wrong
    unchanged: str = ""  # why the task needs no change
    keep: tuple[str, ...] = ()  # files that are work, although they look like by-products
    learnt: str = ""  # what other builders should know of the repository


def closing_object(text: str) -> dict[str, Any]:
    """The object that ends the reply. Decimals stay text, since the id 1.10 is not 1.1."""
    reply = last_json_object(text, parse_float=str)
    if reply is None:
        raise ValueError("it does not end with a valid JSON object")
    return reply


def from_builder(text: str) -> BuildersReply:
    """Read a builder's reply. Any part may be missing, since a builder owes no reply."""
    fields = last_json_object(text) or {}
    dispute = _if_meant(fields, "dispute")
    return BuildersReply(
        closing_words=abridged(before_last_object(text[-LONGEST_REPLY:]).strip()),
        message=_string(fields, "commit"),
        question=_if_meant(fields, "blocked"),
        dispute=dispute,
        unchanged=_if_meant(fields, "unchanged") or dispute,
        keep=_paths(fields, "keep"),
        learnt=shorten(_if_meant(fields, "learnt"), LONGEST_LEARNT),
    )


def abridged(words: str) -> str:
    """Closing words that are short enough for a brief. Long ones lose their middle: caveats tend to come last."""
    if len(words) <= LONGEST_CLOSING_WORDS:
        return words
    start = words[: LONGEST_CLOSING_WORDS // 4].rpartition(" ")[0]  # whole words, so that no secret is cut in two
    end = words[-LONGEST_CLOSING_WORDS * 3 // 4 :].partition(" ")[2]
    return f"{start} […] {end}"


def with_relative_paths(text: str, workspace: str) -> str:
    """The reply with its workspace's files named from the root, since whoever reads it has another workspace."""
    if not workspace:
        return text
    return re.sub(rf"{re.escape(workspace)}/(?=[\w.])", "", text)


def findings(text: str) -> tuple[Finding, ...]:
    """What a reviewer reports."""
    listed = objects(closing_object(text).get("findings"), "findings")
    return tuple(_finding(fields) for fields in listed)


def specialists(text: str) -> tuple[str, ...]:
    """The specialists that a closing review asks for. A name that is none of theirs is passed over."""
    asked = str(closing_object(text).get("specialists") or "").casefold()
    return tuple(name for name in SPECIALISTS if name in asked)


def strikes(text: str) -> tuple[str, ...]:
    """The ids of the examples that a reviewer strikes. A reply in the form of any other review strikes none."""
    reply = closing_object(text)
    if not reply.keys() & {"strike", "findings"}:
        raise ValueError('the JSON object has no "strike"')
    named = reply.get("strike") or []
    if isinstance(named, str):
        named = named.replace(",", " ").split()
    if not isinstance(named, list) or not all(isinstance(name, str) for name in named):
        raise ValueError('"strike" has to be a list of ids, such as ["EX-1"]')
    return tuple(shorten(printable(name), 64) for name in named)


def judgement(text: str, tree: str, agent: str) -> Judged:
    """What a judge decided about a tree."""
    reply = closing_object(text)
    reason = _as_text(reply, "reason")[:LONGEST_TEXT]
    match _as_text(reply, "decision").casefold():
        case "complete" | "continue" | "abort" as decision:
            return Judged(tree, decision, reason, agent)
    raise ValueError('"decision" has to be complete, continue or abort')


def notes(text: str, commit: str, kind: Kind | None = None) -> tuple[Note, ...]:
    """The notes that an agent wrote on a commit. Without `kind`, each has to name its own."""
    listed = objects(closing_object(text).get("notes"), "notes")
    known = {"commit": commit}
    if kind:
        known["kind"] = kind
    try:
        return tuple(require_fit(msgspec.convert(fields | known, Note)) for fields in listed[:MOST_NOTES])
    except msgspec.ValidationError as error:
        raise ValueError(f"a note is malformed: {error}") from None


def _finding(fields: dict[str, Any]) -> Finding:
    detail = _as_text(fields, "detail")
    title = shorten(_as_text(fields, "title") or detail, 200)
    if not title:
        raise ValueError("a finding has no title")
    place = _as_text(fields, "file")
    lines_in_place = LINES_AFTER_FILE.search(place)
    line = _first_line(_as_text(fields, "line"))
    if lines_in_place and not line:
        line = _first_line(lines_in_place[1])
    return Finding(
        severity=SEVERITIES.get(_as_text(fields, "severity").casefold(), "medium"),  # an unknown one still blocks
        title=title,
        file=shorten(LINES_AFTER_FILE.sub("", place).removeprefix("./"), 500),
        line=line,
        detail=detail[:LONGEST_TEXT],
        id=_as_text(fields, "id"),
        task=shorten(_as_text(fields, "task"), 200),
    )


def _first_line(lines: str) -> int | None:
    """The number 12, from "12" or from "12-20"."""
    first = lines.partition("-")[0]
    if first.isdecimal() and len(first) < 10:
        return int(first)
    return None


def _as_text(fields: dict[str, Any], key: str) -> str:
    """A value of any type, as text that is safe to print."""
    return printable(str(fields.get(key) or "")).strip()


def _string(fields: dict[str, Any], key: str) -> str:
    """A value that counts only if it is a string: `"blocked": true` asks nothing."""
    if not isinstance(fields.get(key), str):
        return ""
    return _as_text(fields, key)[:LONGEST_TEXT]


def _if_meant(fields: dict[str, Any], key: str) -> str:
    """A string, unless it only fills its field: `"blocked": "none"` asks nothing."""
    words = _string(fields, key)
    if words.casefold().rstrip(".") in EMPTY_WORDS + COPIED_WORDS:
        return ""
    return words


def _paths(fields: dict[str, Any], key: str) -> tuple[str, ...]:
    paths = fields.get(key)
    if not isinstance(paths, list):
        return ()
    return tuple(path for path in paths[:MOST_KEPT] if isinstance(path, str) and len(path) < 500)
