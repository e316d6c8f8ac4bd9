"""Masking secrets: the values that the user's variables and files hold, and whatever has the shape of one."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from goalward.jobs.secret_shapes import COMMON, REACH, TEMPLATE, URL_PASSWORD, shapes_in

MASKED = b"[masked]"
MOST_SETTINGS = 500  # a file with more values is data, in which only those named like secrets count
SECRET_NAME = r"(?i)secret|passw|passphrase|credential|(?:token|key|(?<![a-z])(?:pass|pwd|pat|auth|salt))(?![a-z])"
PUBLIC_NAME = r"(?i)^pwd$|^git_config_key|public|_(?:file|path|dir|sock|url|uri|name|type|mode|method|store|helper)$"
# A plain address, a number, a word or two, a dotted module, a cloud region, or code.
ORDINARY = (
    r"[a-z]+://[\w.:-]+(?>(?:/[a-z_/-]*\d{,2})*)|[\d.:]+|[A-Za-z_./ -]{,15}"
    r"|[a-z_]+(?:[./][a-z_]+)+|[a-z]+(?:-[a-z]+)+-\d"
    r"|.*[,;({\[]"
)
ASSIGNMENT = (
    r"""(?m)(?<![\w.-])([\w.-]++)["']?[ \t]*[=:](?!//)[ \t]*"""
    r"""(?:"((?>(?:[^"\\]++|\\.)*))"|'([^']*)'|([^\s{\[].*?)(?:[ \t]#.*)?$)"""
)

FindPublic = Callable[[Collection[bytes]], Collection[bytes]]


def _is_trivial(value: str) -> bool:
    """Whether a value is too short or too common to mask: it would be found all over ordinary output."""
    shortest = 12 if value.isdigit() else 6
    return len(value) < shortest or bool(re.fullmatch(f"{TEMPLATE}|{COMMON}", value))


def _secrets_in(name: str, value: str, any_name: bool) -> Iterator[str]:
    """The secrets in one setting. With `any_name`, an unusual value counts even if its name is not a secret's."""
    for user, password, _ in re.findall(URL_PASSWORD.decode(), value):
        if user != password and not re.fullmatch("[a-z]{,11}", password):
            yield password
    if _is_a_path(value):
        return
    if re.search(SECRET_NAME, name) and not re.search(PUBLIC_NAME, name):
        if not re.fullmatch("[a-z]{,7}", value):
            yield value
    elif any_name and len(value) >= 8 and not re.fullmatch(ORDINARY, value):
        yield value


def _is_a_path(value: str) -> bool:
    """A key in Base64 can look like a path too, so one with capitals has to exist."""
    if not re.fullmatch(r"(?:~|\.{0,2})(?:/[\w.@ -]+)+/?", value):
        return False
    return not re.search("[A-Z]", value) or os.path.exists(os.path.expanduser(value))


def _assignments(path: str | os.PathLike[str]) -> Iterator[tuple[str, str]]:
    """Names and values in a .env, JSON, YAML, TOML or INI file, or the one value of a file that is only a key."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(1 << 20)
    except OSError:
        return
    if "\0" in text:
        return
    if re.fullmatch(r"[\w+/.-]{16,}=*", text.strip()):
        yield "key", text.strip()
    for name, double, single, bare in re.findall(ASSIGNMENT, text):
        yield name, (double or single or bare).strip()
        if "\\" in double:
            yield name, re.sub(r"\\(.)", r"\1", double.replace("\\n", "\n"))


def _forms(value: str) -> set[str]:
    """A value as it is printed: plain, in a URL, in JSON, and in JSON within JSON."""
    if re.fullmatch(r"[\w.-]+", value, re.ASCII):
        return {value}
    import json
    from urllib.parse import quote

    forms = {value, repr(value)[1:-1], quote(value, safe="", errors="replace"), value.replace("/", "\\/")}
    for _ in range(2):
        forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)}
    return forms


class Mask:
    """Replaces known values, and whatever has the shape of a secret, with [masked].

    `find_public` is given such values, and returns those that are no secret after all.
    """

    def __init__(self, values: Iterable[str] = (), find_public: FindPublic | None = None) -> None:
        self._find_public = find_public
        self._is_public: dict[bytes, bool] = {}
        lines = {line.strip()[:REACH] for value in values for line in value.splitlines()}
        lines = {line for line in lines if not _is_trivial(line) and not line.startswith("-----")}
        self._look_up(set(map(_encoded, lines)))
        secrets = [line for line in lines if not self._is_public.get(_encoded(line))]
        self.needles = sorted({_encoded(form) for secret in secrets for form in _forms(secret)})
        self.certain: set[bytes] = set()  # the needles whose names, too, say that they are secrets

    @classmethod
    def of(
        cls,
        env: Mapping[str, str],
        files: Iterable[str | os.PathLike[str]] = (),
        find_public: FindPublic | None = None,
        env_files: Iterable[str | os.PathLike[str]] = (),
    ) -> "Mask":
        """Masks the values of variables that are named like secrets, and the values in copied files.

        What `env_files` set counts as variables.
        """
        variables = list(env.items())
        for path in env_files:
            variables += _assignments(path)
        secrets: list[str] = []
        for name, value in variables:
            secrets += _secrets_in(name, value, any_name=False)
        certain = list(secrets)
        for path in files:
            settings = list(_assignments(path))
            for name, value in settings:
                secrets += _secrets_in(name, value, any_name=len(settings) <= MOST_SETTINGS)
                certain += _secrets_in(name, value, any_name=False)
        mask = cls(secrets, find_public)
        mask.certain = set(cls(certain).needles).intersection(mask.needles)
        return mask

    def _look_up(self, values: set[bytes]) -> None:
        unknown = values - self._is_public.keys()
        if unknown and self._find_public:
            public = self._find_public(unknown)
            self._is_public |= {value: value in public for value in unknown}

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def data(self, data: bytes) -> bytes:
        spans = self.spans(data)
        self._look_up({data[start:end] for start, end in spans} - set(self.needles))
        secret = [(start, end) for start, end in spans if not self._is_public.get(data[start:end])]
        return _replace(data, secret, 0, len(data))

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """The start and end of each known value, and of all that has the shape of a secret."""
        spans = [(start, end) for start, end, _ in shapes_in(data)]
        for needle in self.needles:
            end = 0
            while (start := data.find(needle, end)) >= 0:
                end = start + len(needle)
                before = data[max(start - 16, 0) : start]
                # Half of an escape, left behind, would make a JSON line invalid.
                backslashes = len(before) - len(before.rstrip(b"\\"))
                spans.append((start - backslashes % 2, end))
        return sorted(spans)


def _encoded(value: str) -> bytes:
    return value.encode(errors="surrogateescape")


def _replace(data: bytes, spans: list[tuple[int, int]], done: int, stop: int) -> bytes:
    """The data from `done` to `stop`, with each span masked."""
    parts: list[bytes] = []
    for start, end in spans:
        if done <= start < stop:
            parts += data[done:start], MASKED
        if start < stop:
            done = max(done, end)
    return b"".join([*parts, data[done:stop]])


class MaskedStream:
    """Masks output that comes in pieces, by holding back an unfinished line."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.held = b""
        self.given = 0  # bytes of `held` that were passed on already, and only tell that a private key is open

    def feed(self, chunk: bytes) -> bytes:
        """What can be stored by now. An empty chunk ends the stream."""
        data = self.held + chunk
        given = self.given
        stop = max(data.rfind(b"\n", given) + 1, given) if chunk else len(data)
        if len(data) - stop > 8 * REACH:
            stop = len(data) - REACH
        if stop == given:
            self.held = data
            return b""
        spans = self.mask.spans(data)
        for start, end in spans:
            if start < stop < end:
                stop = end
        key = data.rfind(b"-----BEGIN ", max(stop - REACH, 0), stop)
        keep = key if key >= 0 and data.find(b"-----END", key, stop) < 0 else stop
        self.held = data[keep:]
        self.given = stop - keep
        return _replace(data, spans, given, stop)
