"""The YAML between two lines of dashes with which a Markdown file may start."""

import re

FRONT_MATTER = re.compile(r"(?s)\s*---[ \t]*\n.*?(?=^---[ \t]*$)", re.MULTILINE)


def split(text: str) -> tuple[str, str]:
    """The front matter, on the lines that it has in the file, and the text below it."""
    found = FRONT_MATTER.match(text)
    if not found:
        return "", text
    return found[0].replace("---", "", 1), text[found.end() :].removeprefix("---")
