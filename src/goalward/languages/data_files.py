"""Whether a JSON, TOML or YAML file parses."""

import json
import re
import tomllib

import yaml
from msgspec import Struct

from goalward.languages import files
from goalward.languages.globs import matches

# What "JSON with comments" adds. Strings are matched too, so that nothing in them is taken for a comment.
STRING = r'("(?:[^"\\\n]|\\.)*")'
COMMENT = re.compile(rf"(?s){STRING}|//[^\n]*|/\*.*?\*/")
TRAILING_COMMA = re.compile(rf"{STRING}|,(?=\s*[\]}}])")
MAY_HAVE_COMMENTS = "{ts,js}config*.json .*.json .{vscode,devcontainer,zed}/** {deno,biome,turbo,typedoc}.json"
# Another program fills the file in before anything parses it.
TEMPLATE = re.compile(r"\{\{|\{%|<%|\$\{|@\w+@")


class DataError(Struct, frozen=True):
    line: int
    message: str
    is_certain: bool = True  # otherwise a lenient reader, or one for a newer version of the format, may accept it


def data_error(path: str, data: bytes) -> DataError | None:
    """Why the file does not parse, if its name says that it is in one of those formats."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    error = None
    if path.endswith(".json"):
        error = _json_error(path, text)
    elif path.endswith(".toml"):
        error = _toml_error(text)
    elif path.endswith((".yaml", ".yml")):
        error = _yaml_error(text)
    if error and TEMPLATE.search(text) and not files.lists_dependencies(path):
        return None
    return error


def _json_error(path: str, text: str) -> DataError | None:
    error = _strict_json_error(text)
    if error is None:
        return None
    is_manifest = files.lists_dependencies(path)
    if not is_manifest and not any(map(_strict_json_error, filter(str.strip, text.split("\n")))):
        return None  # one value a line
    plain = TRAILING_COMMA.sub(r"\1", COMMENT.sub(r"\1", text))
    if matches(path, MAY_HAVE_COMMENTS) and not _strict_json_error(plain):
        return None
    is_certain = is_manifest or _strict_json_error(plain) is not None
    return DataError(error.lineno, error.msg, is_certain)


def _strict_json_error(text: str) -> json.JSONDecodeError | None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return error
    except RecursionError:
        pass
    return None


def _toml_error(text: str) -> DataError | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).partition(" (at ")
        line = int([*re.findall(r"\d+", place), "0"][0])
        # TOML 1.1 allows new lines in inline tables, more escapes, and times without seconds.
        may_be_newer = re.search(r"(?m)\{\s*(?:#.*)?$|,\s*\}|\\[ex]|\d\d:\d\d\s*$", text)
        return DataError(line, message, is_certain=not may_be_newer)
    except (RecursionError, ValueError):
        pass
    return None


def _yaml_error(text: str) -> DataError | None:
    """Only the syntax is read, so a program's own tags pass. Readers of YAML differ, so no error is certain."""
    try:
        for _ in yaml.parse(text, yaml.SafeLoader):
            pass
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        return DataError(line, error.problem or "invalid YAML", is_certain=False)
    except yaml.YAMLError:
        pass
    return None
