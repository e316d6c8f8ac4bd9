"""What a person sees of a text on GitHub. An agent is given no more, so nothing can be said to it alone."""

import re
import unicodedata

from markdown_it import MarkdownIt

from goalward.plan.values import prose
from goalward.text import printable

HTML_COMMENT = r"(?s)<!--.*?(?:-->|\Z)"
LONGEST = 65_536  # characters; GitHub takes no more
CODE = ("fence", "code_block", "code_inline")


def visible_text(text: str, is_markdown: bool = True) -> str:
    """The text without invisible characters and HTML comments. A comment in code is shown, and so it stays."""
    text = printable(prose(text[:LONGEST]))
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    if not is_markdown or "<!--" not in text:
        return prose(text)
    blocks = MarkdownIt("commonmark").parse(text)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    code = "\0".join(_squeezed(token.content) for token in tokens if token.type in CODE)
    html = "\0".join(token.content for token in tokens if token.type == "html_block")

    def unless_hidden(comment: re.Match[str]) -> str:
        if comment[0].endswith("-->"):
            is_shown = _squeezed(comment[0]) in code
        else:  # one that never ends hides the rest, unless it is in the middle of a line of text
            is_shown = comment[0].partition("\n")[0] not in html
        return comment[0] if is_shown else ""

    return prose(re.sub(HTML_COMMENT, unless_hidden, text))


def _squeezed(text: str) -> str:
    return "".join(text.split())
