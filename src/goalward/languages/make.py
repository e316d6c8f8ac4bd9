"""Make, which a project in any language may use to run its checks."""

import re
from functools import lru_cache

from goalward.languages.commands import UNKNOWN, Command, Script, joined
from goalward.languages.jobs import Tools
from goalward.languages.language import Language
from goalward.languages.tree import ProposedChecks, Tree

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which Make looks for them
VARIABLE = re.compile(r"(?m)^(?:export +)?([\w.-]+)[ \t]*[:?]*=[ \t]*([^\n#]*)")
RULE = re.compile(r"(?m)^([\w ./-]++)::?(?![:=])([^\n#]*)(.*(?:\n(?:\t.*|#.*|(?:if|else|endif).*|))*)")
REFERENCE = re.compile(r"(?<!\$)\$[({]([^(){}]*)[)}]")
BUILT_IN = {"MAKE": "make", "CURDIR": ".", "PWD": ".", "RM": "rm", "CC": "cc", "CXX": "c++"}
DEEPEST_REFERENCE = 5
LONGEST_LINE = 2000


class Make(Language):
    """A Makefile is no source, and no name of Make's is protected."""

    check_settings = MAKEFILES
    tools = Tools(
        runners="make",
        redirects="MAKEOBJDIR MAKEOBJDIRPREFIX KBUILD_OUTPUT",
        cannot_run=("no rule to make target", "no makefile found"),
    )

    def checks(self, tree: Tree) -> ProposedChecks:
        targets = _recipes(_makefile(tree, ""))
        tests = [f"make {target}" for target in ("test", "tests", "check") if target in targets]
        lints = ["make lint"] if "lint" in targets else []
        return ProposedChecks(tests[:1], lints, replace_others=True)

    def scripts(self, tree: Tree, command: Command) -> list[Script] | None:
        if command.program != "make":
            return None
        folder = joined(command.folder, "".join(command.values("-C")[:1]))
        recipes = _recipes(_makefile(tree, folder))
        return [Script(line, folder) for target in command.operands for line in recipes.get(target, [])]


def _makefile(tree: Tree, folder: str) -> str:
    return next((tree.text(folder, name) for name in MAKEFILES if tree.has(folder, name)), "")


@lru_cache(maxsize=8)
def _recipes(makefile: str) -> dict[str, list[str]]:
    """The shell lines of each target. The first makes its prerequisites."""
    text = makefile.replace("\r\n", "\n").replace("\\\n", " ")
    variables = BUILT_IN | {name: value.strip() for name, value in reversed(VARIABLE.findall(text))}
    recipes: dict[str, list[str]] = {}
    for targets, heading, body in RULE.findall(text):
        prerequisites, _, inline = heading.partition(";")
        lines = [inline, *re.findall(r"(?m)^\t[\s@+-]*(.*)", body)]
        if prerequisites.strip() and "=" not in prerequisites:
            lines.insert(0, f"make {prerequisites.replace('|', ' ')}")
        for target in targets.split():
            recipes.setdefault(target, []).extend(_expanded(line, variables) for line in lines)
    return recipes


def _expanded(line: str, variables: dict[str, str]) -> str:
    """The line as the shell gets it. A variable that is not set is empty, and what a function gives is unknown."""

    def value(found: re.Match[str]) -> str:
        return UNKNOWN if " " in found[1] else variables.get(found[1], "")

    for _ in range(DEEPEST_REFERENCE):
        line = REFERENCE.sub(value, line)[:LONGEST_LINE]
    return line.replace("$$", "$")
