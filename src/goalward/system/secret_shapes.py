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
URL_PASSWORD = rb"://([^\s:/@\"\\]{0,200}+):([^\s/\"\\]{1,500})@([\w.\[-]+)"
KEY_START = rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
KEY_LINE = rb"(?s).{,200}?([A-Za-z0-9+/]{40,}=*)"
KEY_REST = rb"(?m)(?>(?:\r?\n|\\+[rn])+)[^\n\"]{,10}?([A-Za-z0-9+/]{4,}+=*)(?=\r?$|\\)"
TEMPLATE = r"\$?\{.*\}|<.*>|\[.*\]|\$\(.*\)|%(?:\(\w+\))?s|\$[A-Z_]+|(.)\1*"
COMMON = (
    r"(?i:testing|test|development|dev|production|example|sample|changeme|secret|password|passwd|pass|pwd?|token|api|key"
    r"|my|your|here|db|fake|dummy|user|admin|root|guest|postgres|mysql|redis|foo|bar|undefined|disabled|localhost)"
)


@cache
def _scanners() -> list[tuple[re.Pattern[bytes], list[tuple[str, int]]]]:
    """One pattern for each of a few rare characters, since `re` is only fast when a pattern starts with a literal."""
    groups: dict[str, list[tuple[str, str, str, str]]] = {}
    for kind, prefixes, rest in SHAPES:
        for prefix in prefixes.split():
            before, anchor, after = prefix.partition(next(each for each in "_-JA" if each in prefix))
            groups.setdefault(anchor, []).append((kind, before + anchor, after, rest))
    scanners = []
    for anchor, shapes in groups.items():
        last = "".join({lead[-2:-1] for _, lead, _, _ in shapes})
        gate = rf"(?<=[{last}].)(?=[\w-]{{10}})" if last else ""
        choices = "|".join(f"(?<={lead}){after}{rest}()" for _, lead, after, rest in shapes)
        kinds = [(kind, len(lead) - 1) for kind, lead, _, _ in shapes]
        scanners.append((re.compile(f"{anchor}{gate}(?:{choices})".encode()), kinds))
    return scanners


def shapes_in(data: bytes) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of everything that looks like a secret."""
    for pattern, kinds in _scanners():
        for match in pattern.finditer(data):
            kind, lead = kinds[(match.lastindex or 1) - 1]
            start = match.start() - lead
            # A token starts a word, but a colour code or an escape such as \n or %3D may touch it.
            if re.search(rb"(?:^|[^A-Za-z0-9]|\\[nrt]|[\[;]\d*m|%\w\w)\Z", data[max(start - 8, 0) : start]):
                yield start, match.end(), kind
    for match in re.finditer(URL_PASSWORD, data) if b"@" in data else ():
        if match[1] != match[2] and not re.fullmatch(rf"{TEMPLATE}|(?>(?:{COMMON}|[_-])+)".encode(), match[2]):
            yield *match.span(2), "password in a URL"
    if b"PRIVATE KEY" in data:
        yield from ((start, end, "private key") for start, end in _key_lines(data))


def _key_lines(data: bytes) -> Iterator[tuple[int, int]]:
    """Keys are taken line by line, so that they are found behind line numbers or in JSON, and those stay whole."""
    at = 0
    while header := re.compile(KEY_START).search(data, at):
        at = header.end()
        limit = end if (end := data.find(b"-----END", at, at + REACH)) >= 0 else at + REACH
        while line := re.compile(KEY_LINE).match(data, at, limit):
            start, at = line.span(1)
            yield start + (data[start - 1] == ord("\\")), at
        if at > header.end() and (rest := re.compile(KEY_REST).match(data, at, limit)):
            yield rest.span(1)


def find_secrets(text: str) -> list[tuple[int, str]]:
    """The line, counted from 1, and the kind of each thing that is very likely a real secret."""
    data = text.encode(errors="replace")
    found: list[tuple[int, str]] = []
    line, seen, key_line = 1, 0, -2
    for start, end, kind in sorted(shapes_in(data)):
        line, seen, value = line + data.count(b"\n", seen, start), start, data[start:end]
        if kind == "private key":
            # A key counts once, and only right after its header: code that handles keys names the header too.
            real = line > key_line + 1 and len(value) >= 40 and b"PRIVATE KEY" in data[max(start - 150, 0) : start]
            key_line = line
        elif kind == "password in a URL":
            local = rb"@(?:[\w-]++(?!\.)|127\.|0\.0\.0\.0|\[|(?:[\w-]+\.)*(?:example|test|invalid|local|localhost)\b)"
            real = len(value) >= 6 and not re.match(local, data[end : end + 256])
        else:
            real = len(set(value)) >= 10 and not re.search(rb"(?i)example|x{6}|0{8}|your|placeholder", value)
        if real and (line, kind) not in found[-1:]:
            found.append((line, kind))
    return found
