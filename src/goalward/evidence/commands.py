"""What a shell command runs and names, as far as can be told without running it."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, takewhile

from msgspec import Struct
from msgspec.structs import replace

WORD = r"""(?>(?:[^\s'"\\;&|()<>`$]++|\$(?!\()|\\.|'[^']*+'|"(?>(?:[^"\\]++|\\.)*)")+)"""
TOKEN = re.compile(rf"#[^\n]*|[$<]\(|&&|\|\||\d?>&[\d-]|[\d&]?>>?|<+|[;&|()`\n]|{WORD}", re.DOTALL)
QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.DOTALL)
VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(%%?\.[\w*]+)?\}")  # perhaps without its suffix
# Words that only lead up to the program, and those of their options that take a value.
LEAD = re.compile(
    r"(?:[!{}]|if|then|elif|else|fi|while|until|do|done|esac|exec|command|env|time|nice|nohup|sudo|timeout|xargs|npx|bunx"
    r"|uvx|c8|nyc|cross-env|xvfb-run|(?:uv|poetry|pipenv|pdm|hatch|coverage) run|(?:npm|pnpm|yarn|bundle) exec)(?= |$)"
)
VALUED = {"--with", "--extra", "--group", "--python", "--project", "--package", "--source", "-u", "-n", "-k", "-s"}
SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|\.|source")


class Call(Struct, frozen=True):
    """One simple command, without the assignments and wrappers in front of it."""

    words: tuple[str, ...]
    folder: str  # relative to the root
    inputs: tuple[str, ...] = ()  # redirected to it
    piped: bool = False  # another command reads its output
    captured: bool = False  # in $(...)
    outputs: tuple[str, ...] = ()  # the files that its output goes to

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    def path(self, word: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, word))

    def option(self, *names: str) -> str:
        return next(iter(self.options(*names)), "")

    def options(self, *names: str) -> list[str]:
        words = [part for word in self.words for part in word.split("=", 1)]
        return [value for word, value in pairwise(words) if word in names]

    def operands(self, *valued: str) -> list[str]:
        """Its arguments without the options, of which `valued` take a value."""
        return [word for before, word in pairwise(self.words) if not word.startswith("-") and before not in valued]


@lru_cache(maxsize=512)
def calls(command: str, folder: str = "") -> tuple[Call, ...]:
    return tuple(_expanded(_calls(command, folder, 0)))


def _calls(command: str, folder: str, depth: int, captured: bool = False) -> Iterator[Call]:
    """An assignment by itself comes out as a `for` over its one value."""
    words: list[str] = []
    inputs: list[str] = []
    outputs: list[str] = []
    outer: list[tuple[str, list[str], str, bool]] = []
    redirect = ""
    for token in [*TOKEN.findall(command.replace("\\\n", " ")), "\n"]:
        closes = bool(outer) and token == outer[-1][0]
        if token in ("$(", "<(", "(", "`") and not closes:
            outer.append(("`" if token == "`" else ")", words, folder, captured))
            words, captured = [], captured or token != "("
        elif token in ("&&", "||", ";", "&", "|", ")", "`", "\n"):
            if bare := _unwrapped(words):
                call = Call(bare, folder, tuple(inputs), token == "|" or captured, captured, tuple(outputs))
                if depth < 4 and (inline := _inline_script(call)):
                    yield from _calls(inline, folder, depth + 1, captured)
                else:
                    yield call
                if bare[0] in ("cd", "pushd") and len(bare) > 1 and not re.search(r"[$~]|^/", bare[1]):
                    folder = call.path(bare[1])
            elif inputs:  # of a whole loop
                yield Call(("read",), folder, tuple(inputs))
            elif words and (assigned := re.fullmatch(r"(\w+)=([^$]+)", words[-1])):
                yield Call(("for", assigned[1], "in", assigned[2]), folder)
            words, inputs, outputs = [], [], []
            if closes:
                _, words, folder, captured = outer.pop()
        elif re.fullmatch(r"[\d&]?>>?|<+", token):
            redirect = token
        elif token[0] != "#" and not re.fullmatch(r"\d?>&.", token):
            word = QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or quoted[3] or "", token)
            if '"' in token and "$(" in word and depth < 4:
                yield from _calls(word[word.index("$(") + 2 : word.rfind(")")], folder, depth + 1, True)
            if redirect == "<":
                inputs.append(word)
            elif not redirect:
                words.append(word)
            elif redirect in (">", ">>") and word != "/dev/null":
                outputs.append(word)
            redirect = ""


def _inline_script(call: Call) -> str:
    """What follows `sh -c`, or `bash -euo pipefail -c`."""
    words = [word for word in call.words[1:] if word != "pipefail"] if call.program in SHELLS else []
    flags = list(takewhile(lambda word: word.startswith("-"), words))
    return words[len(flags)] if flags and len(words) > len(flags) and re.fullmatch(r"-\w*c", flags[-1]) else ""


def _expanded(made: Iterator[Call]) -> Iterator[Call]:
    """Each call once for every value of the variables in it. A glob stays a glob."""
    values: dict[str, tuple[str, ...]] = {}

    def fill(words: tuple[str, ...], turn: int) -> tuple[str, ...]:
        def value(use: re.Match[str]) -> str:
            known = values.get(use[1] or use[2])
            return re.sub(r"\.\w+$" if use[3] else "$", "", known[turn % len(known)][:200]) if known else use[0]

        return tuple(VARIABLE.sub(value, word) for word in words)

    for call in made:
        used = (values.get(use[1] or use[2], ()) for use in VARIABLE.finditer(" ".join(call.words + call.inputs)))
        for turn in range(max([1, *map(len, used)])):
            yield replace(call, words=fill(call.words, turn), inputs=fill(call.inputs, turn))
        if call.program == "for" and len(call.words) > 3:
            values[call.words[1]] = fill(call.words[3:23], 0)


def _unwrapped(words: list[str]) -> tuple[str, ...]:
    at = 0
    while at < len(words):
        if lead := LEAD.match(" ".join([posixpath.basename(words[at]), *words[at + 1 : at + 2]])):
            at += len(lead[0].split())
        elif words[at] in VALUED:
            at += 2
        elif re.match(r"\w+=|-|\d[\d.]*[smh]?$", words[at]):
            at += 1
        else:
            break
    return tuple(words[at:])


def executed(call: Call) -> tuple[list[str], tuple[str, ...]]:
    """The paths that the file which the call runs might have, and the arguments that it gets."""
    words = call.words
    if call.program not in SHELLS and not INTERPRETER.fullmatch(call.program):
        return (_paths(call, words[0]) if "/" in words[0] else []), words[1:]
    for at, word in enumerate(words[1:], 1):
        if word in ("-c", "--test", "--check", "-n") or (word in ("-e", "-p") and call.program not in SHELLS):
            return [], ()
        if words[at - 1] == "-m":
            module = word.replace(".", "/")
            return [call.path(f"{module}.py"), call.path(f"{module}/__main__.py")], words[at + 1 :]
        if word[:1] != "-" and word not in ("run", "pipefail") and words[at - 1] not in ("-W", "-X", "-r", "--import"):
            return _paths(call, word), words[at + 1 :]
    return [call.path(word) for word in call.inputs], ()


def _paths(call: Call, word: str) -> list[str]:
    """A variable in front most often holds the root or the script's own folder, so the rest may be anywhere."""
    rest = re.sub(r"^\$.*?[)}\w]/|^/", "", word)
    return [call.path(word)] if rest == word else [posixpath.normpath(rest), f"*/{posixpath.normpath(rest)}"]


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
