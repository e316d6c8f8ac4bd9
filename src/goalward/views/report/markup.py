"""HTML that is safe by construction: a string is text, and only `tag` makes markup."""

import re
from collections.abc import Iterable
from functools import cache
from html import escape, unescape

from goalward.jobs.secrets import Mask
from goalward.text import printable
from goalward.views.style import MARKS

Content = str | Iterable["Content"] | None
TEXT = re.compile(r"(?<=>)[^<]+")  # between two tags; anywhere else, both signs are escaped


class Markup(str):
    """Text that is HTML already. Whatever is made from it by string operations is plain text again."""

    __slots__ = ()


def tag(name: str, /, *children: Content, **attributes: str) -> Markup:
    """Makes an element. `name` is ours, never a user's, and may carry classes as in CSS: "span.bar.failed"."""
    name, _, classes = name.partition(".")
    head = f'{name} class="{classes.replace(".", " ")}"' if classes else name
    for key, value in attributes.items():
        head += f' {key}="{escape(printable(value))}"'
    if name in ("meta", "img"):
        return Markup(f"<{head}>")
    return Markup(f"<{head}>{_joined(children)}</{name}>")


def _joined(children: Iterable[Content]) -> str:
    parts: list[str] = []
    for child in children:
        if isinstance(child, Markup):
            parts.append(child)
        elif isinstance(child, str):
            parts.append(escape(printable(child)))
        elif child:
            parts.append(_joined(child))
    return "".join(parts)


def masked(markup: Markup, mask: Mask) -> Markup:
    """The markup without the secrets in its text. Text that is cut or split up has to be masked before that as well."""

    @cache
    def without_secrets(text: str) -> str:
        return escape(mask.text(unescape(text)))

    return Markup(TEXT.sub(lambda found: without_secrets(found[0]), markup))


def section(title: str, *children: Content) -> Markup | None:
    body = Markup(_joined(children))
    if not body:
        return None
    return tag("section", tag("h2", title), body, id=title.lower().replace(" ", "-"))


def card(rows: Iterable[Content]) -> Markup | None:
    body = Markup(_joined(rows))
    if not body:
        return None
    return tag("div.card", body)


def mark(state: str) -> Markup:
    return tag(f"span.mark.{state}", MARKS[state], title=state)


def task_link(task: str) -> Markup:
    return tag("a.id", task, href=f"#task-{task}")
