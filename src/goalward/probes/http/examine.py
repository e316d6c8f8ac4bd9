"""The options of `probe http`, and judging an answer by them."""

import asyncio
import json
import re

import httpx

from goalward.errors import UserError
from goalward.plan.conditions import Condition, look_up, parse_expect
from goalward.probes.http.fetch import Answer, Query, fetch
from goalward.probes.probe import Probe
from goalward.probes.server import Target, serving
from goalward.probes.urls import same_place, without_login
from goalward.text import shorten

PRIVATE_HEADERS = ("set-cookie", "authorization")


class Options(Target, frozen=True):
    status: tuple[int, ...] = ()
    header: tuple[str, ...] = ()
    contains: tuple[str, ...] = ()
    not_contains: tuple[str, ...] = ()
    expect: tuple[str, ...] = ()
    redirects_to: str | None = None
    commit: bool = False
    send_header: tuple[str, ...] = ()
    timeout: float = 30


def examine(probe: Probe, options: Options) -> None:
    """Request the URL, and record each thing that the options ask of the answer."""
    conditions = _parse_conditions(options.expect)
    sent = tuple(_split_header(text) for text in options.send_header)
    commit = probe.committed().commit if options.commit else None
    with serving(probe, options) as url:
        may_leave = bool(options.redirects_to) or not options.serve
        answer = asyncio.run(fetch(Query(url, sent, options.status, may_leave, options.timeout)))
        _keep(probe, answer)
        _check_redirects(probe, answer, options.redirects_to)
        _check_status(probe, answer.response, options.status)
        _check_headers(probe, answer.response, options.header)
        _check_text(probe, answer.body, options)
        if conditions:
            _check_json(probe, answer.body, conditions)
        if commit:
            _check_commit(probe, answer, commit)
        if answer.body and probe.failures:
            probe.remark(f"the body is: {shorten(probe.mask.text(answer.body), 500)}")


def _parse_conditions(texts: tuple[str, ...]) -> list[tuple[str, Condition]]:
    try:
        return [pair for text in texts for pair in parse_expect(text)]
    except ValueError as error:
        raise UserError(f"--expect: {error}") from None


def _split_header(text: str) -> tuple[str, str]:
    """The name, in lower case, and the value of `Name: value`."""
    match = re.fullmatch(r"\s*([\w-]+)\s*(?:[:=]([ -~]*))?", text, re.ASCII)
    if not match:
        raise UserError(
            "A header has to be one line of plain ASCII that starts with a name.", "Write it as 'Name: value'."
        )
    return match[1].lower(), (match[2] or "").strip()


def _shown_headers(response: httpx.Response) -> str:
    lines = []
    for name, value in response.headers.multi_items():
        shown = "[masked]" if name in PRIVATE_HEADERS else value
        lines.append(f"{name}: {shown}\n")
    return "".join(lines)


def _keep(probe: Probe, answer: Answer) -> None:
    response = answer.response
    first_line = f"{response.http_version} {response.status_code}"
    probe.save("response.txt", f"{first_line}\n{_shown_headers(response)}\n{answer.body}")
    probe.facts["url"] = without_login(response.url)
    probe.facts["status"] = response.status_code
    probe.facts["seconds"] = round(response.elapsed.total_seconds(), 3)


def _check_redirects(probe: Probe, answer: Answer, wanted: str | None) -> None:
    for hop in answer.redirects:
        probe.remark(f"redirected to {without_login(hop)}")
    if wanted:
        arrived = bool(answer.redirects) and same_place(answer.redirects[-1], wanted)
        probe.expect(arrived, f"redirects to {wanted}", f"does not redirect to {wanted}")
    elif answer.headers_withheld:  # then the answer may well be a login page, which proves nothing
        probe.record(False, "another server answered, without the sent headers; if it should, add --redirects-to")


def _check_status(probe: Probe, response: httpx.Response, wanted: tuple[int, ...]) -> None:
    status = response.status_code
    ok = status in wanted if wanted else response.is_success
    instead = " or ".join(map(str, wanted)) or "2xx"
    probe.expect(ok, f"status {status}", f"status {status}, not {instead}")


def _check_headers(probe: Probe, response: httpx.Response, wanted: tuple[str, ...]) -> None:
    for name, text in map(_split_header, wanted):
        value = response.headers.get(name)
        if value is None:
            probe.record(False, f"header {name} is missing")
        else:
            probe.expect(text in value, f"header {name}: {text}", f"header {name} lacks {text!r}")


def _check_text(probe: Probe, body: str, options: Options) -> None:
    for text in options.contains:
        probe.expect(text in body, f"contains {text!r}", f"does not contain {text!r}")
    for text in options.not_contains:
        probe.expect(text not in body, f"does not contain {text!r}", f"contains {text!r}")


def _check_json(probe: Probe, body: str, conditions: list[tuple[str, Condition]]) -> None:
    try:
        value = json.loads(body.removeprefix("\ufeff"))
        for path, condition in conditions:
            objection = condition.objection(look_up(value, path), path)
            probe.expect(not objection, f"{path} {condition.text}", objection)
    except (ValueError, RecursionError):
        probe.record(False, "the body is not JSON")


def _check_commit(probe: Probe, answer: Answer, commit: str) -> None:
    text = f"{_shown_headers(answer.response)}\n{answer.body}".lower()
    named = any(commit.startswith(word) for word in re.findall("[0-9a-f]{7,}", text))
    probe.expect(named, f"serves commit {commit[:12]}", f"no header or text names commit {commit[:12]}")
