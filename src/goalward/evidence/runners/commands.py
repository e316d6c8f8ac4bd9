"""Keeping the runners' hooks in a check whose own words would lose them."""

import re

from goalward.languages import LANGUAGES

# A comment, or a word with its quoted parts.
WORD = re.compile(r"""#[^\n]*|(?>(?:[^\s'"\\;&|()<>`$]++|\$(?!\()|\\.|'[^']*+'|"(?>(?:[^"\\]++|\\.)*)")+)""", re.S)
BEFORE_A_COMMAND = re.compile(r"(?:^|[;&|(\n]|\bexport|\benv|\w=\S*)\s*$")


def keep_hooks(command: str) -> str:
    """The command, mended where it replaces a search path or names a runner by its full path."""

    def mended(found: re.Match[str]) -> str:
        word = found[0]
        if BEFORE_A_COMMAND.search(command[max(0, found.start() - 200) : found.start()]):
            for language in LANGUAGES:
                word = language.keep_hooks(word, command[found.end() :])
        return word

    return WORD.sub(mended, command)
