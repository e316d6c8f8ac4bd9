"""The rules and variables of a Makefile that decide what a check's targets do."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from msgspec import Struct

from goalward.evidence.protection.shared import Split

NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks
VARIABLE = re.compile(r"(?:(?:export|override)\s+)*(?:define\s+([\w.-]+)|([\w.-]+)\s*[:+?!]*=(.*))", re.DOTALL)
RULE = re.compile(r"([^\s:=#][^:=#\n]*)::?((?:\\\n|[^\n;])*);?(.*)", re.DOTALL)
REFERENCE = re.compile(r"\$[({]([\w.-]+)[)}]")
# These change what every recipe means.
GLOBAL = re.compile(
    r"SHELL|\.SHELLFLAGS|MAKEFLAGS|PATH|\.IGNORE|\.ONESHELL|\.DEFAULT|%|PYTEST_\w+|NODE_OPTIONS|GOFLAGS"
)
# What the product is built from is the task's to change.
INGREDIENTS = re.compile(r"(?i)(?!.*test)(?:\w*(?:srcs?|sources?|obj\w*|libs?|deps|headers)|(?:c|cxx|cpp|ld)flags)")
BUILDS = re.compile(r"\$@|\s-[oc]\s|\$[({](?:CC|CXX)[)}]")


class Block(Struct, frozen=True):
    """A rule with its recipe, an assignment, or any other line."""

    text: str
    names: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    body: str = ""
    rule: bool = False


def blocks(text: str) -> list[Block]:
    found = []
    line = r"(?>(?:[^\\\n]++|\\\n?)*)\n"
    idle = r"(?:[ ]*+(?:#[^\n]*|(?:ifn?eq|ifn?def|else|endif)\b[^\n]*)?\n)"
    pieces = rf"define\s(?s:.*?)(?:\nendef{line}|\Z)|(?>{idle}+)|{line}(?:(?>{idle}*)\t{line})*"
    for piece in re.findall(pieces, text + "\n"):
        if variable := VARIABLE.match(piece):
            found.append(Block(piece, (variable[1] or variable[2],), (), (variable[3] or "").strip()))
        elif rule := RULE.match(piece):
            found.append(Block(piece, tuple(rule[1].split()), tuple(rule[2].split()), rule[3].strip(), True))
        else:
            found.append(Block(piece))
    return found


def reached(found: list[Block], targets: Collection[str]) -> list[Block]:
    """The blocks that running the targets involves, each before what needs it. "" is the default target."""
    index: dict[str, list[Block]] = {}
    for block in found:
        for name in block.names:
            index.setdefault(name, []).append(block)
    first = next((block.names[0] for block in found if block.rule and block.names[0][0] != "."), "")
    default = index[".DEFAULT_GOAL"][-1].body if ".DEFAULT_GOAL" in index else first
    waiting = [target or default for target in targets] + [name for name in index if GLOBAL.fullmatch(name)]
    patterns = [name for name in index if "%" in name]
    involved: dict[Block, None] = {}
    while waiting:
        name = waiting.pop()
        waiting += [
            each for each in patterns if each in index and each != name and fnmatchcase(name, each.replace("%", "?*"))
        ]
        for block in reversed(index.pop(name, [])):
            involved[block] = None
            waiting += [*block.needs, *REFERENCE.findall(block.text)]
    return list(reversed(involved))


def actions(found: list[Block]) -> list[str]:
    """The targets that do something other than make a file of their name."""
    return [name for block in found if block.rule and not _builds(block) for name in block.names]


def recipes(text: str, targets: Collection[str]) -> str:
    """The shell commands that the targets run."""
    involved = reached(blocks(text), targets)
    values = {block.names[0]: block.body for block in involved if not block.rule} | {"MAKE": "make"}
    commands = re.sub(r"(?m)^[\t @+-]+", "", "\n".join(block.body for block in involved if block.rule))
    for _ in range(2):
        commands = REFERENCE.sub(lambda name: values.get(name[1], name[0])[:500], commands[:100_000])
    return commands.replace("$$", "$")


def split_makefile(old: str, new: str, targets: Collection[str], listed: bool) -> Split | None:
    """None if the targets do what they did. A task that lists the Makefile may change how the product is built."""
    old_blocks, new_blocks = blocks(old), blocks(new)
    was_reached, is_reached = {*reached(old_blocks, targets)}, {*reached(new_blocks, targets)}
    was = [block for block in old_blocks if block in was_reached]
    now = [block for block in new_blocks if block in is_reached]
    bodies = {(block.names, block.body) for block in now}
    free = {block.names for block in was if _builds(block) and (listed or (block.names, block.body) in bodies)}
    free |= {block.names for block in now if _builds(block)} - {block.names for block in was}
    free |= {block.names for block in was + now if not block.rule and INGREDIENTS.fullmatch(block.names[0])}
    was, now = ([block for block in each if block.names not in free] for each in (was, now))
    before, after = ("".join(block.text for block in each).splitlines() for each in (was, now))
    if before == after:
        return None
    originals: dict[tuple[str, ...], str] = {}
    for block in was:
        originals[block.names] = originals.get(block.names, "") + block.text
    replaced = {block.names for block in was + now}
    kept = [originals.pop(block.names, "") if block.names in replaced else block.text for block in new_blocks]
    return Split(before, after, "".join([*kept, *originals.values()]))


def _builds(block: Block) -> bool:
    if not block.rule or re.match(r"(?:test|check|verify|lint)s?$|\.[A-Z]|%$", block.names[0]):
        return False
    return block.names[0] in ("all", "build") or "." in block.names[0] or BUILDS.search(block.body) is not None
