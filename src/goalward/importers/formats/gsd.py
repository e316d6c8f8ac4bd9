"""The PLAN.md of GSD (get-shit-done): `<task>` elements that run in order, below YAML front matter.

The elements only look like XML. They hold Markdown and code with bare `<` and `&`, so no XML parser reads them.
"""

import re
from collections.abc import Iterator
from textwrap import dedent
from xml.sax.saxutils import unescape

from goalward.importers import data, front_matter, records, stated
from goalward.importers.draft import Draft, Unreadable, check_of
from goalward.plan.model import Task
from goalward.plan.syntax import classify

TASK_TAG = re.compile(r"(?m)^[ \t]*<task(?:\s[^<>]*)?>|</task>[ \t]*$")
NUMBER = re.compile(r"(?i)^(?:task|step) [\w.]+ *[:.] *")
TITLES = ("name", "decision", "action", "what-built")  # a checkpoint often has no name
FOR_GSD_ITSELF = ("execution_context", "output")  # its workflow files, and the summary that it wants written


def read(source: str, draft: Draft) -> None:
    spans = list(_task_spans(source)) if _has_tasks(source) else []
    if not spans:
        return
    draft.order_is_stated = True
    line = 1
    counted = 0
    for start, end in spans:
        line += source.count("\n", counted, start)
        counted = start
        draft.add(_task(source[start:end]), line=line)
    head, words = front_matter.split(_without(source, spans))
    draft.title = _element(words, "objective").partition("\n")[0].rstrip(". ")
    draft.body = _without_elements(words, FOR_GSD_ITSELF).strip()
    _take_front_matter(head, draft)


def _has_tasks(source: str) -> bool:
    """A document about GSD has its examples in fences."""
    if "<tasks>" not in source:
        return False
    lines = source.split("\n")
    kinds, _ = classify(lines)
    return any(kind == "text" and line.strip() == "<tasks>" for line, kind in zip(lines, kinds, strict=True))


def _task_spans(source: str) -> Iterator[tuple[int, int]]:
    """Where each task starts and ends. One inside another is an example in that one's text."""
    open_at: list[int] = []
    for tag in TASK_TAG.finditer(source):
        if not tag[0].startswith("</"):
            open_at.append(tag.start())
        elif open_at:
            start = open_at.pop()
            if not open_at:
                yield start, tag.end()
    if open_at:
        raise Unreadable("this <task> is never closed: add </task>", source.count("\n", 0, open_at[0]) + 1)


def _task(element: str) -> Task:
    attributes, _, content = element.rstrip().removesuffix("</task>").partition(">")
    is_checkpoint = "checkpoint:" in attributes
    titles = (_element(content, name).partition("\n")[0] for name in TITLES)
    return Task(
        "",
        NUMBER.sub("", next(filter(None, titles), "")),
        dedent(_without_elements(content, ("name",))),
        check=None if is_checkpoint else check_of([_command(_element(content, "verify"))]),
        files=stated.files(_element(content, "files").split("\n")),
        mode="direct" if is_checkpoint else "",
    )


def _command(verify: str) -> str:
    """Newer plans put the command into `<automated>`. Several lines without that are steps whose output is read."""
    field = _element(verify, "automated") or verify
    if field == verify and "\n" in verify:
        return ""
    return stated.command(unescape(field, {"&quot;": '"', "&apos;": "'"}))


def _take_front_matter(head: str, draft: Draft) -> None:
    """Take what has to be true in the end, and what only the user can set up."""
    try:
        top = records.record(data.decode_yaml(head))
    except Unreadable as error:  # GSD's own reader is no YAML parser, so its plans get away with a lot
        draft.warn(f"the front matter is kept as text, since {error}", error.line)
        draft.body += f"\n\n{head.strip()}"
        return
    must_haves = records.record(top.get("musthaves"))
    for truth in records.as_list(must_haves.get("truths") or []):
        draft.add_criterion(records.as_prose({"body": truth}, without=()))
    draft.body += "\n\n" + records.as_prose(must_haves, without=["truths"])
    for service in records.records(top.get("usersetup"), "user_setup"):  # GSD too asks for these last
        title = f"Set up {records.text(service, 'service', 'title') or 'a service'}"
        draft.add(Task("", title, records.as_prose(service, without=["service", "title"]), mode="direct"))
    if others := records.texts(top, "dependson"):
        draft.warn(f"this plan builds on other plans, so run and merge those first: {', '.join(others)}")


def _element(text: str, name: str) -> str:
    """The content of the first element with this name."""
    content, closer, _ = text.partition(f"<{name}>")[2].partition(f"</{name}>")
    return dedent(content).strip() if closer else ""


def _without_elements(text: str, names: tuple[str, ...]) -> str:
    for name in names:
        before, _, rest = text.partition(f"<{name}>")
        _, closer, after = rest.partition(f"</{name}>")
        if closer:
            text = before.rstrip() + after
    return text


def _without(source: str, spans: list[tuple[int, int]]) -> str:
    """The text around the tasks."""
    bounds = [0, *(position for span in spans for position in span), len(source)]
    pieces = (source[start:end].rstrip() for start, end in zip(bounds[::2], bounds[1::2], strict=True))
    return re.sub(r"(?m)^[ \t]*</?tasks>", "", "".join(pieces))
