import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.agents.failures import classify
from goalward.agents.signals import Trouble


def at(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


SAID = at(2026, 12, 30, 12, 0, 30)


@pytest.fixture(autouse=True)
def five_hours_west():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("message", "kind", "until"),
    [
        ("You've hit your 5-hour limit · resets 10:35am (UTC)", "quota", at(2026, 12, 31, 10, 35)),
        ("You've hit your weekly limit · resets Jan 5, 7:55pm (UTC)", "quota", at(2027, 1, 5, 19, 55)),
        ("You're out of extra usage · resets 4pm (Europe/Berlin)", "quota", at(2026, 12, 30, 15)),
        ("Weekly limit reached · resets Dec 31 at 12:30am (UTC)", "quota", at(2026, 12, 31, 0, 30)),
        ("You've hit your session limit · resets 12pm (UTC)", "quota", SAID + 60),
        ("You've hit your limit · resets 4pm (Nowhere/Land)", "quota", None),
        ("Claude AI usage limit reached|1800000000", "quota", 1800000000),
        ("You\u2019ve hit your usage limit. Upgrade or try again at 10:35 AM.", "quota", at(2026, 12, 30, 15, 35)),
        ("You've hit your usage limit, try again at Jan 5th, 2027 7:55 PM.", "quota", at(2027, 1, 6, 0, 55)),
        ("You've hit your usage limit. Try again in 5 days 22 hours 11 minutes.", "quota", SAID + 511860),
        ("You have exhausted your capacity on this model. Your quota will reset after 8h44m7s.", "quota", SAID + 31447),
        ("Quota exceeded. Check your plan and billing details.", "quota", None),
        ("Quota exceeded for metric 'requests per minute'. Please retry in 12.5s", "limit", SAID + 12.5),
        ("Rate limit reached for tokens per min. Please try again in 250ms.", "limit", SAID + 0.25),
        ("status 429, retry after 2026-12-30T13:00:00Z", "limit", at(2026, 12, 30, 13)),
        ("Too Many Requests; Retry-After: 120", "limit", SAID + 120),
        ("Rate limit exceeded. Try later, or switch to another /auth method", "limit", None),
        ("API Error: 529 Overloaded", "limit", None),
        ("unexpected status 401 Unauthorized: try again in 5s", "login", None),
        ("OAuth token has expired · Please run /login", "login", None),
        ("Your refresh token was already used.", "login", None),
        ("API Error: Connection error.", "outage", None),
        ("API Error: 500 {}", "outage", None),
        ("unexpected status 502 Bad Gateway: <html>", "outage", None),
        ("API Error: 524", "outage", None),
        ("API Error: Unable to connect to API (ECONNREFUSED)", "outage", None),
        ("Request timed out", "outage", None),
        ("stream disconnected before completion: error sending request for url", "outage", None),
        ("[API Error: exception TypeError: fetch failed sending request]", "outage", None),
        ("getaddrinfo EAI_AGAIN api.example", "outage", None),
        ("API Error: 500 prompt is too long", "overflow", None),
        ("API Error: 400 api_error: unknown field", "crash", None),
        ("API Error: 404 model: claude-opsu", "crash", None),
        ("Prompt is too long", "overflow", None),
        ("Input exceeds the maximum length of 1048576 characters.", "overflow", None),
        ("no rollout found for thread id 1", "session", None),
        ("TypeError: x is undefined (file.js:429:401)", "crash", None),
    ],
)
def test_the_wording_of_real_clis_gives_the_kind_and_the_time(message, kind, until):
    failure = classify(Trouble(message), SAID)
    assert (failure.kind, failure.until) == (kind, until)


@pytest.mark.parametrize(
    ("message", "of_model"),
    [
        ("You've hit your Opus limit · resets 4pm (UTC)", True),
        ("You've hit your usage limit for GPT-5.3-Codex-Spark. Switch to another model now.", True),
        ("You have exhausted your capacity on this model.", True),
        ("API Error: 529 Overloaded", True),
        ("You've hit your weekly limit", False),
        ("Your credit balance is too low", False),
        ("API Error: 500 on model opus", False),
    ],
)
def test_a_limit_is_of_one_model_or_of_the_account(message, of_model):
    assert classify(Trouble(message), SAID).of_model == of_model


PIECES = "rate limit|resets |retry after |again in |Feb 30|Jan 5|99|12|0|:|pm|s|ms| |(UTC)|(../x)|2027-13-01T10:00|9999"


@given(st.lists(st.sampled_from(PIECES.split("|"))).map("".join))
def test_any_wording_of_a_429_is_a_limit_that_does_not_end_in_the_past(message):
    failure = classify(Trouble(message, 429), SAID)
    assert failure.kind == "limit" and (failure.until or SAID) >= SAID
