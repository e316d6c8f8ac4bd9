"""The steps of a browser probe, and reading one from a flag or a line of a scenario."""

import re
from typing import NamedTuple

from msgspec import Struct

from goalward.errors import UserError
from goalward.plan.values import nearest
from goalward.text import printable

# An equals sign is part of the selector after the name of a Playwright engine, and inside brackets or quotes.
SELECTOR = r"""(?:(?:css|xpath|text|id|role|data-testid)=(?=.*=))?(?>(?:"[^"]*"|'[^']*'|\[[^\]]*\]|\\.|[^="'\[\\])+)"""
FILL = rf"({SELECTOR})=(.*)"
COUNT = r"(.*?[^\s<>=])\s*+([<>]?=)=?\s*(\d{1,9})\s*"
NOT_A_BARE_NUMBER = r"(?![\d.\s]+$).+"


class Verb(NamedTuple):
    """A kind of step."""

    form: str  # of its value, as the help shows it
    example: str
    help: str
    pattern: str = ".+"  # its groups are the step's parts


VERBS = {
    "go": Verb("URL", "/items", "Open this path or URL."),
    "click": Verb("SELECTOR", "#save", "Click this element."),
    "fill": Verb("SELECTOR=TEXT", "#name=Ada", "Type the text into this field, or choose it from this list.", FILL),
    "press": Verb("KEY", "Enter", "Press this key, such as Enter or Control+a."),
    "wait": Verb(
        "SELECTOR|TIME", "500ms", "Wait until this element shows, or for a time such as 500ms or 2s.", NOT_A_BARE_NUMBER
    ),
    "see": Verb("TEXT", "Saved", "This text must be visible."),
    "not-see": Verb("TEXT", "Error", "This text must not be visible."),
    "count": Verb(
        "SELECTOR=N", "li=3", "Exactly N of these elements must be visible. You can also write >=N or <=N.", COUNT
    ),
    "url": Verb("URL", "/items", "The page must be at this path or URL."),
}


class Step(Struct, frozen=True):
    verb: str
    value: str
    parts: tuple[str, ...] = ()  # for fill: selector, text; for count: selector, comparison, number

    def __str__(self) -> str:
        if self.verb == "fill":  # its text may be a password
            return f"fill {self.parts[0]}"
        return f"{self.verb} {self.value}"

    @property
    def acts(self) -> bool:
        """Whether it does something to the page, and does not only look."""
        return self.verb in ("click", "fill", "press")

    @property
    def pause_ms(self) -> float | None:
        """How long a `wait` pauses, or None if it waits for an element."""
        pause = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms|s)\s*", self.value)
        if not pause:
            return None
        return float(pause[1]) * {"ms": 1, "s": 1000}[pause[2]]

    @property
    def needs_content(self) -> bool:
        """Whether it would fail on a blank page."""
        if self.verb == "count":
            _, sign, number = self.parts
            return sign != "<=" and int(number) > 0
        if self.verb == "wait":
            return self.pause_ms is None
        return self.verb in ("see", "click", "fill")


def parse_step(name: str, value: str, where: str = "") -> Step:
    """Read one step. `where` starts each error message, and names the line of a scenario."""
    name = re.sub("[ _]", "-", name.strip().lower().removeprefix("--"))
    if name not in VERBS:
        near = nearest(name, VERBS)
        fix = f"Did you mean {near}?" if near else f"The steps are {', '.join(VERBS)}."
        raise UserError(f"{where}There is no step called {name!r}.", fix)
    verb = VERBS[name]
    if name != "fill":  # what came along unseen with a pasted text would match nothing, so `not-see` would pass
        value = printable(value).replace("\xa0", " ")
    match = re.fullmatch(verb.pattern, value, re.DOTALL)
    if not match or not value.strip():
        raise UserError(f"{where}{name} needs {verb.form}.", f"Put it in quotes, as in: {name} '{verb.example}'")
    return Step(name, value, match.groups())
