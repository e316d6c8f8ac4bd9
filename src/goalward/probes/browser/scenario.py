"""A scenario file: a YAML or JSON list of steps.

It is read as YAML nodes and not as values, so that `no` and `1.10` stay text, and an error can name its line.
"""

import re
from pathlib import Path

import yaml

from goalward.errors import UserError
from goalward.probes.browser.steps import Step, parse_step
from goalward.probes.files import read_file

MAX_MEGABYTES = 1
FIX = "A scenario is a UTF-8 YAML or JSON list, with steps such as:  - click: '#save'"
# YAML forbids tabs where people and JSON have them: at a line's start and end, and after punctuation.
LAYOUT_TABS = r"(?m)^\t+|(?<=[:,-])\t+|(?<!\t)\t++(?=\r?$)"
COMMENT_LIKE_A_SELECTOR = re.compile(r"[ \t]+#\S")


def read_scenario(path: Path) -> list[Step]:
    try:
        text = read_file(path, MAX_MEGABYTES).decode("utf-8-sig")
        text = re.sub(LAYOUT_TABS, lambda tabs: "  " * len(tabs[0]), text)
        root = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not a scenario: {error}", FIX) from None
    steps = []
    for item in _items(root, path):
        if not isinstance(item, yaml.MappingNode) or not item.value:
            raise _not_a_step(path, item)
        for key, value in item.value:
            steps.append(_read_step(key, value, path, text))
    return steps


def _items(root: yaml.Node | None, path: Path) -> list[yaml.Node]:
    """The items of the list, which may stand under a single key `steps`."""
    if isinstance(root, yaml.MappingNode) and [key.value for key, _ in root.value] == ["steps"]:
        root = root.value[0][1]
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        raise UserError(f"{path} holds no list of steps.", FIX)
    return list(root.value)


def _read_step(key: yaml.Node, value: yaml.Node, path: Path, text: str) -> Step:
    if not isinstance(key, yaml.ScalarNode) or not isinstance(value, yaml.ScalarNode):
        raise _not_a_step(path, key)
    where = _place(path, key)
    is_quoted = bool(value.style)
    if not is_quoted and COMMENT_LIKE_A_SELECTOR.match(text, value.end_mark.index):
        raise UserError(f"{where}YAML takes everything from # on as a comment.", "Put the value in quotes.")
    # JSON escapes an emoji as two halves, which PyYAML leaves apart.
    given = value.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if not is_quoted and given in ("null", "~"):
        given = ""
    return parse_step(key.value, given, where)


def _place(path: Path, node: yaml.Node) -> str:
    return f"{path}:{node.start_mark.line + 1}: "


def _not_a_step(path: Path, node: yaml.Node) -> UserError:
    return UserError(f"{_place(path, node)}A step has to be a name and one piece of text.", FIX)
