"""Why a call failed and when to come back, from what the CLI reported as its error. Never from the model's words."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from goalward.agents.signals import Trouble
from goalward.plan.values import seconds_in
from goalward.policy.records import Failure
from goalward.text import printable, shorten

Kind = Literal["limit", "quota", "outage", "login", "overflow", "session", "crash"]

# The first match wins: a spent quota also comes as a 429, and may tell the user to log in to another account.
WORDING: dict[Kind, str] = {
    "session": r"no (conversation|rollout|previous sessions?) found|no session, task|error resuming session"
    r"|session\b.{0,60}\b(not found|does not exist)|(unknown|invalid) session",
    "overflow": r"prompt (is|as) too long|context[ _](window|length)|maximum (context|prompt) length|request too large"
    r"|input (token count|exceeds)|prompt token count|contextoverflow",
    "quota": r"hit your (?!rate)[\w -]{0,30}limit|(usage|weekly|daily|monthly|hour|session|spend(ing)?)[ _]limit"
    r"|out of (extra usage|credits)|insufficient[ _](quota|credits|balance)|quota[ _]exceeded(?!.{0,200}per.?minute)"
    r"|exceeded your current quota|exhausted your|credit balance|no quota|billing_error",
    "login": r"not (logged|signed) in|not authenticated|unauthenticated|unauthori[sz]ed|/login|(log|sign) in again"
    r"|failed to authenticate"
    r"|authentication[ _](error|failed|required)|no authentication|auth method(?<!/auth method)"
    r"|(invalid|incorrect|missing) (x-)?api.key|api key (is )?(not valid|missing|expired)"
    r"|token (has |is |was )?(expired|revoked)|missing environment variable|must specify the \w+_API_KEY"
    r"|refresh[ _]token|invalid_grant",
    "limit": r"rate.?limit|too many requests|overloaded|resource.?exhausted|no capacity|at capacity|high demand"
    r"|per.?minute|service unavailable",
    "outage": r"connection ?(error|failed|failure|refused|reset|closed|lost|dropped|aborted|timed out|terminated)"
    r"|(unable to|cannot|can.t|could not|couldn.t|failed to) (connect|reach|resolve host)|socket (hang up|connection)"
    r"|\bE(CONN[A-Z]+|TIMEDOUT|NOTFOUND|AI_AGAIN|NETUNREACH|NETDOWN|HOSTUNREACH)\b|getaddrinfo|dns (error|lookup)"
    r"|network ?(error|failure|is unreachable)|fetch failed|error (sending request|decoding response)|reconnecting"
    r"|(stream|response|server|side) (was )?(disconnected|closed|ended|interrupted|stalled)|premature close"
    r"|(request|operation|response) timed out|(idle|request|headers|body|gateway) time-?out|error: terminated"
    r"|server[ _]error|\bapi_error|bad gateway|upstream (connect )?error|temporarily unavailable",
}
NAMES_A_MODEL = r"(?i)\b(model|opus|sonnet|haiku|gpt-|gemini-|grok-)"
STATUSES: dict[int, Kind] = {401: "login", 402: "quota", 413: "overflow", 429: "limit", 503: "limit", 529: "limit"}
REQUEST_TIMEOUT = 408
STATUS = r"(?i)(?:status|code|http|error)\W{0,3}(\d{3})\b|\((\d{3})\)"

SPAN = r"(\d{1,9}(?:\.\d+)?) ?(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d)(?![a-z])"
CUE = r"(?:retry|retrying|again|resets?|wait)"
ISO = rf"(?:{CUE}|until)\D{{1,12}}(\d{{4}}-\d\d-\d\d[T ][\d:.]+\d(?:Z|[+-][\d:]+\d)?)"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CLOCK = (
    rf"{CUE}(?: at| on)? (?:(?P<month>{'|'.join(MONTHS)})\w* (?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{{4}}))?,?"
    r"(?: at)? )?(?P<hour>\d\d?)(?=:|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)?(?: \((?P<zone>[\w/+-]+)\))?"
)


def classify(trouble: Trouble, said: float) -> Failure:
    """Turns a CLI's error into a failure. `said` is when it was reported, which may be long before we read it."""
    message = printable(trouble.message[-4000:])
    kind = _kind_of(message, trouble.status)
    until = None
    if kind in ("limit", "quota", "outage"):
        until = trouble.until or reset_time(message, said)
        if not until and trouble.wait and kind != "outage":  # there, the wait is only the CLI's own back-off
            until = said + trouble.wait
    return Failure(kind, shorten(message, 500), until or None, of_model=_is_of_one_model(kind, trouble))


def _is_of_one_model(kind: Kind, trouble: Trouble) -> bool:
    """Providers count rates for each model. A quota is the whole account's, unless it is said to be a model's."""
    if kind not in ("limit", "quota"):
        return False
    if trouble.of_model is not None:
        return trouble.of_model
    return kind == "limit" or bool(re.search(NAMES_A_MODEL, trouble.message))


def _kind_of(message: str, status: int | None) -> Kind:
    """The HTTP status decides, if it is a known one.

    Only the words can tell a spent quota from a rate limit, or what a gateway's 500 stands for.
    """
    status = status or _status_in(message)
    by_status = STATUSES.get(status)
    by_words = next((kind for kind, words in WORDING.items() if re.search(words, message, re.IGNORECASE)), None)
    if by_status == "limit" and by_words == "quota":
        return "quota"
    if by_status:
        return by_status
    if status == REQUEST_TIMEOUT or 500 <= status < 600:
        return by_words or "outage"
    if by_words == "outage" and 400 <= status < 500:  # the server was reached, and will say the same again
        return "crash"
    return by_words or "crash"


def _status_in(message: str) -> int:
    named = re.search(STATUS, message)
    if not named:
        return 0
    return int(named[1] or named[2])


def reset_time(message: str, said: float) -> float | None:
    """The time that a message names, as a span, an epoch, an ISO time or a time on a clock."""
    if found := re.search(rf"{CUE}[ -]?(?:after|in|for|delay)?\W{{1,4}}((?:{SPAN}(?:,? and |,? )?)+)", message, re.I):
        spans = re.findall(SPAN, found[1].lower())
        return said + sum(float(number) * seconds_in(unit) for number, unit in spans)
    if found := re.search(r"retry(?:-after\W{1,4}| after:? *(?=\d+\s*$))(\d{1,9})\b(?!-)", message, re.I):
        return said + int(found[1])
    if found := re.search(r"(?:\||resets?_?at\W{1,4})(\d{10})\b", message, re.I):
        return float(found[1])
    with suppress(ValueError, LookupError, OSError, OverflowError):  # no such date or zone
        if found := re.search(ISO, message, re.I):
            return datetime.fromisoformat(found[1]).timestamp()
        if found := re.search(CLOCK, message, re.I):
            return next_on_clock(found, said, ZoneInfo(found["zone"]) if found["zone"] else None)
    return None


def next_on_clock(found: re.Match[str], said: float, zone: tzinfo | None) -> float:
    """The next time after `said` at which the clock shows the time that CLOCK has matched."""
    now = datetime.fromtimestamp(said, zone)
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    then = now.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    # Times are shown without their seconds, so one that has only just passed is today's, and its minute must run out.
    recently = now - timedelta(minutes=5)
    if found["month"]:
        month = MONTHS.index(found["month"].lower()) + 1
        year = int(found["year"] or now.year + (month < now.month))
        then = then.replace(year=year, month=month, day=int(found["day"]))
    elif then < recently:
        then += timedelta(days=1)
    return then.timestamp() if then > now else said + 60
