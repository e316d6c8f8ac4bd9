import re
from pathlib import Path

import goalward

POSSESSIVE_GROUP = re.compile(r"(?<![^\\]\\)\)(?:[*+?]|\{[\d,]+\})\+|\{[A-Za-z_]+\}[*+?]\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, and so on Debian 12, that matches wrongly. An atomic group around the repeat is right."""
    assert POSSESSIVE_GROUP.search(r'"(?:[^"]|"\\)*+') and not POSSESSIVE_GROUP.search(r"(?>(?:a|b)*)\)++")
    lines = (line for file in Path(goalward.__file__).parent.rglob("*.py") for line in file.read_text().splitlines())
    assert list(filter(POSSESSIVE_GROUP.search, lines)) == []
