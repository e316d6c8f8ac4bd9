"""The pages for contributors against the source: each file, folder and definition that they name is there."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src/goalward"
# `policy/`, `policy/decide.py` or `policy/decide.py:steps`
NAMED = re.compile(r"`((?:\w+/)+(?:\w+\.py)?)(?::(\w+))?`")
STORED = ("goalward/", "refs/")  # these are on a user's disk


def is_there(path, name):
    file = ROOT / path if path.startswith(("src/", "tests/", "docs/")) else SOURCE / path
    if not name or not file.exists():
        return file.exists()
    definition = rf"^\s*(?:async def|def|class) {name}\b|^{name}(?::.*)? ="
    return re.search(definition, file.read_text(), re.MULTILINE) is not None


def missing(text):
    named = [(path, name) for path, name in NAMED.findall(text) if not path.startswith(STORED)]
    return [(path, name) for path, name in named if not is_there(path, name)]


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md", "SECURITY.md"])
def test_each_source_path_exists(page):
    assert missing((ROOT / page).read_text()) == []


@pytest.mark.parametrize("text", ["`gone/`", "`policy/gone.py`", "`policy/gone.py:steps`", "`policy/decide.py:step`"])
def test_a_path_that_is_gone_is_noticed(text):
    assert missing(text)
