"""Mending a check's command so that the runners' hooks reach it."""

import re

WORD = r"""(?>(?:[^\s'"\\;&|()<>`$]++|\$(?!\()|\\.|'[^']*+'|"(?>(?:[^"\\]++|\\.)*)")+)"""
TOKEN = re.compile(rf"#[^\n]*|[$<]\(|&&|\|\||\d?>&[\d-]|[\d&]?>>?|<+|[;&|()`\n]|{WORD}", re.DOTALL)


def keep_hooks(command: str) -> str:
    """The command, mended where it would miss the runners' hooks: by setting PYTHONPATH, or by a full path to go."""
    if not re.search(r"PYTHONPATH=|/(?:go|cargo)\b", command):
        return command

    def mended(token: re.Match[str]) -> str:
        word, before = token[0], command[max(0, token.start() - 200) : token.start()]
        if not re.search(r"(?:^|[;&|(\n]|\bexport|\benv|\w=\S*)\s*$", before):
            return word
        if re.match("PYTHONPATH=.", word) and not command.startswith(("$(", "`"), token.end()):
            return f'{word}:"$GOALWARD_PYTHONPATH"'
        if (tool := re.fullmatch(r"([/~$][\w./~$-]*)/(go|cargo)", word)) and command.startswith(" test", token.end()):
            return f'PATH={tool[1]}:"$PATH" sh "$GOALWARD_HOOKS/bin/{tool[2]}/{tool[2]}"'
        return word

    return TOKEN.sub(mended, command)
