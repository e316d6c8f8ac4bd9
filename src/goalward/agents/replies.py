"""Reading the JSON object that ends a reply. A ValueError says, in words for the agent, why it cannot be used."""

from typing import Any

import msgspec

from goalward.memory.corpus import Kind, Note, require_fit
from goalward.plan.closing import last_json_object, objects
from goalward.policy.events import Judged
from goalward.policy.records import Finding, Severity
from goalward.text import printable, shorten

NOT_A_QUESTION = ("", "none", "no", "n/a", "null", "false", "nothing", "-", "your question")
MOST_NOTES = 12
SEVERITIES: dict[str, Severity] = {"critical": "critical", "blocker": "critical", "high": "high", "low": "low"}
SEVERITIES |= dict.fromkeys(("info", "nit", "minor", "note", "suggestion"), "low")


def closing_object(text: str) -> dict[str, Any]:
    if (reply := last_json_object(text, parse_float=str)) is None:  # the id 1.10 is not 1.1
        raise ValueError("it does not end with a valid JSON object")
    return reply


def builders_words(text: str) -> tuple[str, str]:
    """A builder's question and its commit message. It owes neither."""
    reply = (last_json_object(text) if "}" in text[-200:] else None) or {}
    said = {key: printable(value).strip() for key, value in reply.items() if isinstance(value, str)}
    question, message = said.get("blocked", ""), said.get("commit", "")
    return "" if question.casefold().rstrip(".") in NOT_A_QUESTION else question[:4000], message[:4000]


def findings(text: str) -> tuple[Finding, ...]:
    return tuple(map(_finding, objects(closing_object(text).get("findings"), "findings")))


def _finding(fields: dict[str, Any]) -> Finding:
    def text(key: str) -> str:
        return printable(str(fields.get(key) or "")).strip()

    if not (title := shorten(text("title") or text("detail"), 200)):
        raise ValueError("a finding has no title")
    line = text("line").partition("-")[0]
    severity = SEVERITIES.get(text("severity").casefold(), "medium")  # a severity that we do not know still blocks
    number = int(line) if line.isdecimal() and len(line) < 10 else None
    return Finding(severity, title, shorten(text("file"), 500), number, text("detail")[:4000], text("id"))


def judgement(text: str, tree: str, agent: str) -> Judged:
    reply = closing_object(text)
    reason = printable(str(reply.get("reason") or ""))[:4000]
    match str(reply.get("decision")).strip().casefold():
        case "complete" | "continue" | "abort" as decision:
            return Judged(tree, decision, reason, agent)
    raise ValueError('"decision" has to be complete, continue or abort')


def notes(text: str, commit: str, kind: Kind | None = None) -> tuple[Note, ...]:
    listed = objects(closing_object(text).get("notes"), "notes")
    known = {"commit": commit} | ({"kind": kind} if kind else {})
    try:
        return tuple(require_fit(msgspec.convert(item | known, Note)) for item in listed[:MOST_NOTES])
    except msgspec.ValidationError as error:
        raise ValueError(f"a note is malformed: {error}") from None
