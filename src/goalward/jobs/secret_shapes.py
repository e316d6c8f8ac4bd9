"""What looks like a secret by its shape alone. Supervisors import this, so it imports next to nothing."""

import re
from collections.abc import Iterator
from functools import cache

REACH = 16_384  # no token or private key is longer

# Each shape is a kind, its possible prefixes and the rest.
SHAPES = (
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z0-9]{30,}"),
    ("GitHub token", "github_pat_", r"\w{40,}"),
    ("GitLab token", "glpat-", r"[\w-]{20,}"),
    ("Anthropic key", "sk-ant-", r"[\w-]{20,}"),
    ("OpenAI key", "sk-", r"(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    ("Slack token", "xoxb- xoxp- xoxa- xoxs- xapp-", r"\d[\w-]{19,}"),
    ("Stripe key", "sk_live_ rk_live_ whsec_", r"[A-Za-z0-9]{20,}"),
    ("npm token", "npm_", r"[A-Za-z0-9]{36,}"),
    ("PyPI token", "pypi-", r"AgE[\w-]{50,}"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{34,}"),
    ("AWS access key", "AKIA ASIA", r"[A-Z0-9]{16}\b"),
    ("Google API key", "AIza", r"[\w-]{35}"),
    ("JSON web token", "eyJ", r"[\w-]{10,500}+\.eyJ[\w-]{10,8000}+\.[\w-]{16,}"),
)
ANCHORS = "_-JA"  # every prefix has one of these
URL_PASSWORD = rb"://([^\s:/@\"\\]{0,200}+):([^\s/\"\\]{1,500})@([\w.\[-]+)"
KEY_START = rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
KEY_LINE = rb"(?s).{,200}?([A-Za-z0-9+/]{40,}=*)"
KEY_REST = rb"(?m)(?>(?:\r?\n|\\+[rn])+)[^\n\"]{,10}?([A-Za-z0-9+/]{4,}+=*)(?=\r?$|\\)"
TEMPLATE = r"\$?\{.*\}|<.*>|\[.*\]|\$\(.*\)|%(?:\(\w+\))?s|\$[A-Z_]+|(.)\1*"
COMMON = (
    r"(?i:testing|test|development|dev|production|example|sample|changeme|secret|password|passwd|pass|pwd?|token|api|key"
    r"|my|your|here|db|fake|dummy|user|admin|root|guest|postgres|mysql|redis|foo|bar|undefined|disabled|localhost)"
)
LOCAL_HOST = rb"@(?:[\w-]++(?!\.)|127\.|0\.0\.0\.0|\[|(?:[\w-]+\.)*(?:example|test|invalid|local|localhost)\b)"
STAND_IN = rb"(?i)example|x{6}|0{8}|your|placeholder"


@cache
def _scanners() -> list[tuple[re.Pattern[bytes], list[tuple[str, int]]]]:
    """One pattern for each of a few rare characters, since `re` is only fast when a pattern starts with a literal.

    So ghp_ is found by its "_" and a look behind. With each pattern come the kind of each of its groups, and how far
    before the match that token starts.
    """
    by_anchor: dict[str, list[tuple[str, str, str]]] = {}
    for kind, prefixes, rest in SHAPES:
        for prefix in prefixes.split():
            anchor = next(character for character in ANCHORS if character in prefix)
            before, _, after = prefix.partition(anchor)
            by_anchor.setdefault(anchor, []).append((kind, before, after + rest))
    return [_scanner(anchor, shapes) for anchor, shapes in by_anchor.items()]


def _scanner(anchor: str, shapes: list[tuple[str, str, str]]) -> tuple[re.Pattern[bytes], list[tuple[str, int]]]:
    previous_characters = "".join({before[-1:] for _, before, _ in shapes})
    quick_test = rf"(?<=[{previous_characters}].)(?=[\w-]{{10}})" if previous_characters else ""
    choices = "|".join(f"(?<={before}{anchor}){after}()" for _, before, after in shapes)
    kinds = [(kind, len(before)) for kind, before, _ in shapes]
    return re.compile(f"{anchor}{quick_test}(?:{choices})".encode()), kinds


def shapes_in(data: bytes) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of everything that looks like a secret."""
    for pattern, kinds in _scanners():
        for match in pattern.finditer(data):
            kind, lead = kinds[(match.lastindex or 1) - 1]
            start = match.start() - lead
            # A token starts a word, but a colour code or an escape such as \n or %3D may touch it.
            if re.search(rb"(?:^|[^A-Za-z0-9]|\\[nrt]|[\[;]\d*m|%\w\w)\Z", data[max(start - 8, 0) : start]):
                yield start, match.end(), kind
    if b"@" in data:
        yield from ((start, end, "password in a URL") for start, end in _url_passwords(data))
    if b"PRIVATE KEY" in data:
        yield from ((start, end, "private key") for start, end in _key_lines(data))


def _url_passwords(data: bytes) -> Iterator[tuple[int, int]]:
    for match in re.finditer(URL_PASSWORD, data):
        user, password, _ = match.groups()
        if user != password and not re.fullmatch(rf"{TEMPLATE}|(?>(?:{COMMON}|[_-])+)".encode(), password):
            yield match.span(2)


def _key_lines(data: bytes) -> Iterator[tuple[int, int]]:
    """The lines of private keys. Taken one by one, they are found behind line numbers or in JSON, which stay whole."""
    at = 0
    while header := re.compile(KEY_START).search(data, at):
        at = header.end()
        limit = data.find(b"-----END", at, at + REACH)
        if limit < 0:
            limit = at + REACH
        while line := re.compile(KEY_LINE).match(data, at, limit):
            start, at = line.span(1)
            if data[start - 1] == ord("\\"):  # the n of an escaped line feed
                start += 1
            yield start, at
        short_last_line = re.compile(KEY_REST).match(data, at, limit)
        if at > header.end() and short_last_line:
            yield short_last_line.span(1)


def find_secrets(text: str) -> list[tuple[int, str]]:
    """The line, counted from 1, and the kind of each thing that is very likely a real secret."""
    data = text.encode(errors="replace")
    found: list[tuple[int, str]] = []
    line = 1
    counted_to = 0
    last_key_line = -2
    for start, end, kind in sorted(shapes_in(data)):
        line += data.count(b"\n", counted_to, start)
        counted_to = start
        continues_a_key = kind == "private key" and line <= last_key_line + 1
        if kind == "private key":
            last_key_line = line
        if not continues_a_key and _looks_real(data, start, end, kind) and (line, kind) not in found[-1:]:
            found.append((line, kind))
    return found


def _looks_real(data: bytes, start: int, end: int, kind: str) -> bool:
    value = data[start:end]
    if kind == "private key":  # only right after its header: code that handles keys names the header too
        return len(value) >= 40 and b"PRIVATE KEY" in data[max(start - 150, 0) : start]
    if kind == "password in a URL":
        return len(value) >= 6 and not re.match(LOCAL_HOST, data[end : end + 256])
    return len(set(value)) >= 10 and not re.search(STAND_IN, value)
