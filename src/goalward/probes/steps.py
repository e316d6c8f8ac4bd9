"""The steps of a browser probe, from flags or a scenario file."""

import re
from pathlib import Path

from msgspec import Struct

from goalward.errors import UserError
from goalward.plan.values import nearest
from goalward.probes.core import read_file
from goalward.text import printable

MAX_MEGABYTES = 1
# Each verb with the form of its value, an example and what it does.
VERBS = {
    "go": ("URL", "/items", "Open a path or URL."),
    "click": ("SELECTOR", "#save", "Click an element."),
    "fill": ("SELECTOR=TEXT", "#name=Ada", "Fill a field, or choose from a list."),
    "press": ("KEY", "Enter", "Press a key, such as Enter or Control+a."),
    "wait": ("SELECTOR|TIME", "500ms", "Wait for an element to show, or for 500ms or 2s."),
    "see": ("TEXT", "Saved", "This text must be visible."),
    "not-see": ("TEXT", "Error", "This text must not be visible."),
    "count": ("SELECTOR=N", "li=3", "So many must be visible; also >=N and <=N."),
    "url": ("URL", "/items", "The page must be at this path or URL."),
}
# An equals sign is part of the selector after the name of a Playwright engine, and inside brackets or quotes.
SELECTOR = r"""(?:(?:css|xpath|text|id|role|data-testid)=(?=.*=))?(?>(?:"[^"]*"|'[^']*'|\[[^\]]*\]|\\.|[^="'\[\\])+)"""
FORMS = {
    "fill": rf"({SELECTOR})=(.*)",
    "count": r"(.*?[^\s<>=])\s*+([<>]?=)=?\s*(\d{1,9})\s*",
    "wait": r"(?![\d.\s]+$).+",  # a number needs its unit
}


class Step(Struct, frozen=True):
    verb: str
    value: str
    parts: tuple[str, ...] = ()  # for fill: selector, text; for count: selector, comparison, number

    def __str__(self) -> str:
        return f"{self.verb} {self.parts[0] if self.verb == 'fill' else self.value}"  # it may fill in a password


def parse_step(verb: str, value: str, where: str = "") -> Step:
    verb = re.sub("[ _]", "-", verb.strip().lower().removeprefix("--"))
    if verb not in VERBS:
        near = nearest(verb, VERBS)
        fix = f"Did you mean {near}?" if near else f"The steps are {', '.join(VERBS)}."
        raise UserError(f"{where}There is no step called {verb!r}.", fix)
    form, example, _ = VERBS[verb]
    if verb != "fill":  # what came along unseen with a pasted text would match nothing, so `not-see` would pass
        value = printable(value).replace("\xa0", " ")
    if not value.strip() or not (match := re.fullmatch(FORMS.get(verb, ".+"), value, re.DOTALL)):
        raise UserError(f"{where}{verb} needs {form}.", f"Put it in quotes, as in: {verb} '{example}'")
    return Step(verb, value, match.groups())


def read_scenario(path: Path) -> list[Step]:
    """A YAML or JSON list of steps. It is read as nodes, so that `no` and `1.10` stay text and lines are known."""
    import yaml

    fix = "A scenario is a UTF-8 YAML or JSON list, with steps such as:  - click: '#save'"
    try:
        text = read_file(path, MAX_MEGABYTES).decode("utf-8-sig")
        # YAML forbids tabs where people and JSON have them.
        text = re.sub(r"(?m)^\t+|(?<=[:,-])\t+|(?<!\t)\t++(?=\r?$)", lambda tabs: "  " * len(tabs[0]), text)
        root = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not a scenario: {error}", fix) from None
    if isinstance(root, yaml.MappingNode) and [key.value for key, _ in root.value] == ["steps"]:
        root = root.value[0][1]
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        raise UserError(f"{path} holds no list of steps.", fix)
    steps = []
    for item in root.value:
        pairs = item.value if isinstance(item, yaml.MappingNode) and item.value else [(item, None)]
        for key, value in pairs:
            where = f"{path}:{key.start_mark.line + 1}: "
            if not isinstance(key, yaml.ScalarNode) or not isinstance(value, yaml.ScalarNode):
                raise UserError(f"{where}A step is a name and one piece of text.", fix)
            if not value.style and re.compile(r"[ \t]+#\S").match(text, value.end_mark.index):
                raise UserError(f"{where}YAML takes everything from # on as a comment.", "Put the value in quotes.")
            # JSON escapes an emoji as two halves, which PyYAML leaves apart.
            given = value.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            steps.append(parse_step(key.value, "" if not value.style and given in ("null", "~") else given, where))
    return steps
