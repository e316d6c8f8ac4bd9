"""The environments that a project describes to tox, nox and Hatch: what each installs, and what it runs."""

import ast
import configparser
import re
import shlex
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct

from goalward.languages.commands import UNKNOWN, Command, Script
from goalward.languages.tree import Tree, strings, table

FILES = ("tox.ini", "tox.toml", "noxfile.py", "hatch.toml")
FOR_TESTS = ("", "test", "tests", "hatch-test", "default")  # "" is what all of tox's start from
CONDITION = re.compile(r"([\w!{},.-]+): ")  # a line of tox.ini that holds only in some environments


class Environment(Struct, frozen=True):
    """One environment or session."""

    installs: list[str] = []  # as arguments of `pip install`
    commands: list[str] = []
    variables: dict[str, str] = {}
    folder: str = ""  # where the commands run, if not beside the settings


def scripts(tree: Tree, command: Command) -> list[Script] | None:
    """What a command of tox or nox runs. Unless it names an environment that is known, that is any of them."""
    if command.program not in ("tox", "nox"):
        return None
    known = _of_tox(tree, command.folder) if command.program == "tox" else _of_nox(tree, command.folder)
    asked = ",".join(command.values("-e", "-s", "-f", "--session", "--sessions")).split(",")
    names = [name for name in known if name and name in asked] or list(known)
    found = [Script("pip install", command.folder)]  # which is why the commands are proposed, and not the tool
    for name in names:
        environment = known[name]
        folder = f"{command.folder}/{environment.folder}".strip("/")
        # Of the rest, any may be a variant that runs the suite in a special way.
        if name in FOR_TESTS or name in asked or not re.search("test", " ".join(environment.commands)):
            found += [Script(line, folder, environment.variables) for line in environment.commands]
    return found


def installs_for_tests(tree: Tree, folder: str) -> list[str]:
    """What the first tool that the project uses would install for its tests, as arguments of `pip install`."""
    for known in (_of_tox(tree, folder), _of_nox(tree, folder), _of_hatch(tree, folder)):
        if found := [word for name in FOR_TESTS if name in known for word in known[name].installs]:
            return found
    return []


def _of_tox(tree: Tree, folder: str) -> dict[str, Environment]:
    settings = tree.data(folder, "tox.toml") or table(tree.data(folder, "pyproject.toml"), "tool", "tox")
    ini = tree.text(folder, "tox.ini") or str(settings.get("legacy_tox_ini", "")) or tree.text(folder, "setup.cfg")
    tables = _ini_tables(ini) or {"": table(settings, "env_run_base")} | table(settings, "env")
    return {name: _tox_environment(table(fields)) for name, fields in tables.items()}


@lru_cache(maxsize=16)
def _ini_tables(text: str) -> dict[str, dict[str, Any]]:
    """The environments of a tox.ini, in the shape that they have in TOML."""
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    with suppress(configparser.Error):
        parser.read_string(text)
    found = {}
    for section in parser.sections():
        kind, _, name = section.partition(":")
        if kind == "testenv":
            found[name] = {key: _lines(value) for key, value in parser[section].items()}
    return found


def _lines(value: str) -> list[str]:
    """The lines that hold in every environment, or in those for tests."""
    found = []
    for line in filter(None, value.replace("\\\n", " ").splitlines()):
        condition = CONDITION.match(line)
        if not condition or condition[1] in FOR_TESTS:
            found.append(line[condition.end() :].strip() if condition else line)
    return found


def _tox_environment(fields: dict[str, Any]) -> Environment:
    installs = []
    for line in map(_substituted, strings(fields.get("deps"))):
        installs += ["-r", line[2:].strip()] if line.startswith("-r") else [line]
    installs += [f".[{extras}]" for extras in strings(fields.get("extras"))]
    for group in re.findall(r"[\w.-]+", " ".join(strings(fields.get("dependency_groups")))):
        installs += ["--group", group]
    commands = fields["commands"] if isinstance(fields.get("commands"), list) else []
    lines = [each if isinstance(each, str) else shlex.join(strings(each)) for each in commands]
    installs += re.findall(r"(?m)^pip install .*?(\.\[[\w,-]+\])", "\n".join(lines))
    assigned = [line.partition("=") for line in strings(fields.get("setenv") or fields.get("set_env"))]
    variables = {name.strip(): shlex.quote(_substituted(value.strip())) for name, _, value in assigned if value}
    folder = _substituted("".join(strings(fields.get("changedir") or fields.get("change_dir"))))
    return Environment(installs, [_substituted(line) for line in lines], variables, folder.removeprefix("."))


def _substituted(line: str) -> str:
    """A line without tox's own substitutions."""
    line = re.sub(r"\{(?:toxinidir|tox_root)\}", ".", line).replace("{/}", "/")
    line = re.sub(r"\{env_?python\}", "python", line)
    line = re.sub(r"\{env_?bin_?dir\}/", "", line)
    line = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", line)
    return re.sub(r"\{.*?\}+", UNKNOWN, line)


def _of_nox(tree: Tree, folder: str) -> dict[str, Environment]:
    try:
        module = ast.parse(tree.text(folder, "noxfile.py"))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.decorator_list]
    found = {}
    for function in functions:
        installs = [word for words in _calls(function, "install") for word in words]
        found[function.name] = Environment(installs, [shlex.join(words) for words in _calls(function, "run")])
    return found


def _calls(function: ast.FunctionDef, method: str) -> list[list[str]]:
    """The arguments of each call of a session's method, but for those that pass on a list."""
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    return [
        [_literal(argument) for argument in call.args if not isinstance(argument, ast.Starred)]
        for call in calls
        if isinstance(call.func, ast.Attribute) and call.func.attr == method
    ]


def _literal(node: ast.expr) -> str:
    """The text of an argument. Of one that is computed, only an option's name is kept."""
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_literal, node.values))
    return UNKNOWN


def _of_hatch(tree: Tree, folder: str) -> dict[str, Environment]:
    settings = tree.data(folder, "hatch.toml") or table(tree.data(folder, "pyproject.toml"), "tool", "hatch")
    found = {}
    for name in table(settings, "envs"):
        fields = table(settings, "envs", name)
        installs = strings(fields.get("dependencies")) + strings(fields.get("extra-dependencies"))
        installs += [f".[{feature}]" for feature in strings(fields.get("features"))]
        for group in strings(fields.get("dependency-groups")):
            installs += ["--group", group]
        found[name] = Environment(installs)
    return found
