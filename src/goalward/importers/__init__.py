"""Reads a plan file in whatever format it is: goalward's own, another tool's, or a document for the planner."""

from pathlib import Path

from msgspec.structs import replace

from goalward.plan.likeness import likeness
from goalward.plan.markdown import parse
from goalward.plan.model import Reading
from goalward.plan.syntax import split_lines, unfenced
from goalward.plan.values import one_line
from goalward.store.plan_files import read_plan_text


def read_plan(path: Path) -> Reading:
    """The plan in a file. Text that is no plan has the format "document", and is the plan's body."""
    reading = _read(path)
    if reading.plan.title:
        return reading
    return replace(reading, plan=replace(reading.plan, title=one_line(path.stem)))


def _read(path: Path) -> Reading:
    original = read_plan_text(path)
    text = unfenced(original)
    like_ours = likeness(text)
    has_front_matter = text.lstrip().startswith("---")  # below which another tool's prose may look like our plans
    if like_ours == "sure" and not has_front_matter:
        return parse(text)

    from goalward.importers import formats  # with its parsers, which goalward's own plans do without
    from goalward.importers.formats import cursor

    imported = formats.read(text, lambda name: _text_beside(path, name))
    if imported and (like_ours != "sure" or imported.format in formats.MIXED_FORMATS):
        return imported
    if like_ours == "none":
        return formats.document(original)
    ours = parse(text)
    is_usable = ours.plan.entries and not ours.errors
    is_a_design = not is_usable and cursor.is_cursors("\n".join(split_lines(text)))  # with no to-dos
    return formats.document(original) if is_a_design else ours


def _text_beside(path: Path, name: str) -> str:
    """The text of a file that belongs to the plan and lies next to it, if there is one."""
    for other in (path.with_name(name), path.with_name(name.lower())):
        if other.is_file() and other.stat().st_size:
            return read_plan_text(other)
    return ""
