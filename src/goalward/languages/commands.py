"""The simple commands in a shell script, as far as its text shows them. They inform proposals, and no verdict."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from msgspec import Struct

UNKNOWN = "$UNKNOWN"  # stands for what only a run could tell
COMPUTED = re.compile(r"\$\{\{.*?\}\}|\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`")
ARGUMENTS = re.compile(r'"?\$(?:[@*]|\{[@*]\})"?')
REDIRECTION = re.compile(r"\d?(?:>>?|<)&?[ \t]*[^\s;&|)]+")
WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+"""
TOKEN = re.compile(rf"#[^\n]*|{REDIRECTION.pattern}|{WORD}|[\n;&|()]")
ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
OPENERS = ("if", "for", "while", "until", "case")
CLOSERS = ("fi", "done", "esac")
PASSED_OVER = ("then", "else", "elif", "do", "!", "{", "}", "export", "env", "exec", "time")


class Command(Struct, frozen=True):
    """A program with its arguments. Each word is as it was written, with its quotes."""

    words: tuple[str, ...]
    folder: str = ""
    variables: tuple[str, ...] = ()  # each as NAME=value
    is_certain: bool = True  # it runs every time, and on a machine like this one

    @property
    def program(self) -> str:
        return posixpath.basename(unquoted(self.words[0]))

    @property
    def arguments(self) -> list[str]:
        return [unquoted(word) for word in self.words[1:]]

    @property
    def operands(self) -> list[str]:
        """The arguments that are no options."""
        return [word for word in self.arguments if not word.startswith("-")]

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def values(self, *options: str) -> list[str]:
        """What is given to these options, as `--name value` or as `--name=value`."""
        arguments = self.arguments
        found = [value for option, value in pairwise(arguments) if option in options]
        return found + [word.partition("=")[2] for word in arguments if "=" in word and word.split("=")[0] in options]

    def named(self, names: str) -> str:
        """The longest of the comma-separated names that fits, or "".

        A name is a program, then its first operands and any option that it must have: `go test`, `node --test`.
        """
        return max((name.strip() for name in names.split(",") if self._fits(name.split())), key=len, default="")

    def _fits(self, name: list[str]) -> bool:
        wanted = [word for word in name if not word.startswith("-")]
        given = [self.program, *self.operands]
        if not name or len(given) < len(wanted) or not all(map(fnmatchcase, given, wanted)):
            return False
        return all(word in self.arguments for word in name if word.startswith("-"))


class Script(Struct, frozen=True):
    """Shell text that a command runs, such as a recipe of a Makefile."""

    text: str
    folder: str = ""
    variables: Mapping[str, str] = {}
    is_certain: bool = True
    has_own_programs: bool = False  # set-up installs whatever it calls


def unquoted(word: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)\"""", r"\1\2", word)


def joined(folder: str, path: str) -> str:
    """A path as seen from the root, which is ""."""
    found = posixpath.normpath(posixpath.join(folder, path))
    return "" if found == "." else found


def commands_in(script: Script) -> Iterator[Command]:
    """The script's commands, each with the folder that `cd` has led to, and with known variables filled in."""
    known = dict(script.variables)
    exported = tuple(f"{name}={value}" for name, value in known.items())
    folders = [script.folder]  # one more for each subshell
    conditions = 0
    for words in _statements(script.text):
        if words == ["("]:
            folders.append(folders[-1])
            continue
        if words == [")"]:
            folders = folders[:-1] or folders
            continue
        conditions += (words[0] in OPENERS) - (words[0] in CLOSERS)
        assigned, words = _split_assignments(_filled(words, known))
        if not words:
            known |= {} if conditions else {name: unquoted(value) for name, value in assigned.items()}
        elif words[0] in ("cd", "pushd"):
            folders[-1] = joined(folders[-1], unquoted(words[-1]))
        elif words[0] not in (*OPENERS, *CLOSERS):
            variables = exported + tuple(f"{name}={value}" for name, value in assigned.items())
            yield Command(tuple(words), folders[-1], variables, script.is_certain and not conditions)


def _statements(text: str) -> Iterator[list[str]]:
    """The words between one operator and the next. A parenthesis is a statement by itself."""
    text = re.sub(r"\\\r?\n", " ", text)
    text = ARGUMENTS.sub("", COMPUTED.sub(UNKNOWN, text))
    words: list[str] = []
    for token in [*TOKEN.findall(text), "\n"]:
        if token in "\n;&|()":
            yield from filter(None, [words, [token] if token in "()" else []])
            words = []
        elif not token.startswith("#") and not REDIRECTION.fullmatch(token):
            words.append(token)


def _filled(words: Sequence[str], known: Mapping[str, str]) -> list[str]:
    def value(found: re.Match[str]) -> str:
        return known.get(found[1] or found[2], found[0])[:1000]

    return re.findall(WORD, re.sub(r"\$(?:(\w+)|\{(\w+)\})", value, " ".join(words)))


def _split_assignments(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The variables that a statement sets, and its command."""
    assigned = {}
    for index, word in enumerate(words):
        if found := ASSIGNMENT.fullmatch(word):
            assigned[found[1]] = found[2]
        elif word not in PASSED_OVER:
            return assigned, words[index:]
    return assigned, []
