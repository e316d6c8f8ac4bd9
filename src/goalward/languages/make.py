"""Make, which a project in any language may use to run its checks."""

import re

from goalward.languages.jobs import Tools
from goalward.languages.language import Language
from goalward.languages.tree import ProposedChecks, Tree

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which Make looks for them


class Make(Language):
    """A Makefile is no source, and no name of Make's is protected."""

    check_settings = MAKEFILES
    tools = Tools(
        runners="make",
        redirects="MAKEOBJDIR MAKEOBJDIRPREFIX KBUILD_OUTPUT",
        cannot_run=("no rule to make target", "no makefile found"),
    )

    def checks(self, tree: Tree) -> ProposedChecks:
        text = next((tree.text("", name) for name in MAKEFILES if tree.has("", name)), "")
        targets = " ".join(re.findall(r"^([\w -]++):(?!:?=)", text, re.MULTILINE)).split()
        tests = [f"make {target}" for target in ("test", "tests", "check") if target in targets]
        lints = ["make lint"] if "lint" in targets else []
        return ProposedChecks(tests[:1], lints, replace_others=True)
