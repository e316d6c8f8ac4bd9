"""Renders the Jinja2 templates in `agents/prompts/`.

Only those files are templates. Text from users and agents is passed in as values, so a `{{` in it stays as typed.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from goalward.plan.shell import spares_old_findings
from goalward.text import count, listed, shorten

if TYPE_CHECKING:
    from jinja2 import Environment

FOLDER = Path(__file__).parents[1] / "prompts"


def render(template: str, /, **values: object) -> str:
    """Fill in `prompts/TEMPLATE.md.j2`. A name that the template uses and `values` lacks is an error.

    A line that holds only a `{% tag %}` leaves nothing behind, not even its line end.
    """
    return _environment().get_template(f"{template}.md.j2").render(values)


def quoted(text: str) -> str:
    """Indent each line, so that nothing in the text reads as a heading or an instruction of the prompt."""
    return "\n".join(f"    {line}" for line in text.splitlines())


@cache
def _environment() -> "Environment":
    import jinja2  # slow to import, and hooks and most commands write no prompt

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(quoted=quoted, shorten=shorten, listed=listed, counted=count, thousands="{:,}".format)
    environment.tests.update(sparing_old_findings=spares_old_findings)
    return environment
