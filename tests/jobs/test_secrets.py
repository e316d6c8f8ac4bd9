import base64
import json
import random
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.jobs.secret_shapes import REACH, find_secrets
from goalward.jobs.secrets import Mask, MaskedStream
from goalward.plan.model import Check, Plan, Task
from goalward.policy.events import Drafted, Queued
from goalward.store.masking import has_prose, mask_for, masked
from goalward.store.settings import Settings

NOISE = "q7Lw2Zr9Tb4Kd8Vn1Hs6Mx3Pc5Jf0GyAuEiOoRk" * 2
TOKENS = {
    "ghp" + "_" + NOISE[:36]: "GitHub token",
    "github" + "_pat_" + NOISE: "GitHub token",
    "glpat" + "-" + NOISE[:20]: "GitLab token",
    "sk-" + "ant-api03-" + NOISE: "Anthropic key",
    "sk-" + "proj-" + NOISE: "OpenAI key",
    "xox" + "b-1234567890-" + NOISE[:24]: "Slack token",
    "sk_" + "live_" + NOISE[:24]: "Stripe key",
    "npm" + "_" + NOISE[:36]: "npm token",
    "pypi" + "-AgE" + NOISE: "PyPI token",
    "hf" + "_" + NOISE[:34]: "Hugging Face token",
    "AK" + "IA" + NOISE[:16].upper(): "AWS access key",
    "AI" + "za" + NOISE[:35]: "Google API key",
    "ey" + f"J{NOISE[:20]}.ey" + f"J{NOISE}.{NOISE[:43]}": "JSON web token",
}
HEADER = "-----BEGIN RSA PRIV" + "ATE KEY-----"
BODY = base64.encodebytes(random.Random(1).randbytes(300)).decode().split()
KEY = "\n".join([HEADER, *BODY, HEADER.replace("BEGIN", "END")]) + "\n"


def streamed(mask, data, size):
    stream = MaskedStream(mask)
    return b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size)) + stream.feed(b"")


@pytest.mark.parametrize("token", TOKENS, ids=TOKENS.values())
def test_well_known_tokens_are_masked_and_found(token):
    for before in ("", "key=", "\\n", "\x1b[31m", "é"):
        assert Mask().text(f'{before}{token}" next') == f'{before}[masked]" next'
    assert find_secrets(f"one\ntwo = '{token}'\n") == [(2, TOKENS[token])]


def test_a_password_in_a_url_is_masked_and_found():
    text = "postgres://app:" + "s3c@r3t9@db.corp.io:5432/app"
    assert Mask().text(text) == "postgres://app:[masked]@db.corp.io:5432/app"
    assert find_secrets(text) == [(1, "password in a URL")]


@pytest.mark.parametrize(
    "shown",
    [KEY, KEY.replace("\n", "\r\n"), json.dumps(KEY), json.dumps(json.dumps(KEY)), KEY.replace("\n", "\n  12\t+ ")],
    ids=["plain", "crlf", "json", "nested json", "numbered"],
)
def test_a_private_key_is_masked_however_it_is_shown_or_split(shown):
    masked = Mask().text(shown + "\nPASS\n")
    expected = shown
    for line in BODY:
        expected = expected.replace(line, "[masked]")
    assert masked == expected + "\nPASS\n" == streamed(Mask(), f"{shown}\nPASS\n".encode(), 7).decode()
    assert [kind for _, kind in find_secrets(shown)] == ["private key"]


@pytest.mark.parametrize(
    "text",
    [
        f"task-{NOISE} disk-{NOISE} sk-learn-is-a-library-with-a-long-name npm_config_registry_of_this_project",
        "postgres://postgres:postgres@localhost/db mysql://app:${PASSWORD}@db redis://:my_password@cache",
        "https://host:8080/@scope/name ssh://git@host:22/repo",
        f"assert pem.startswith('{HEADER}')\nok\nPASS\n",
        "\udcff\0 " + "0123456789abcdef" * 4,
    ],
)
def test_ordinary_text_survives(text):
    assert Mask().text(text) == text and find_secrets(text) == []


def test_samples_from_documentation_are_not_findings():
    samples = ["AK" + "IAIOSFODNN7EXAMPLE", "ghp" + "_" + "x" * 36, "amqp://app:" + "s3cr3t99@localhost/"]
    assert find_secrets("\n".join(samples)) == []


def test_only_variables_that_are_named_like_secrets_and_hold_one_are_masked():
    secret = {
        "API_KEY": "k-123456",
        "PGPASSWORD": "$uperS3crets",
        "GH_TOKEN": "my-secret-token",
        "A_SECRET": "/Ab3/x9Z",
    }
    plain = {"PWD": "/home/Ann/app", "SSH_AUTH_SOCK": "/run/Agent.1", "DB_PASSWORD": "postgres", "USE_TOKEN": "true"}
    plain |= {
        "MAX_TOKENS": "1000000",
        "GIT_AUTHOR_NAME": "Some One",
        "TLS_KEY": "/etc/ssl/app.key",
        "TERM": "xterm-256",
    }
    mask = Mask.of(secret | plain | {"PROXY": "http://me:" + "pr0xy-pw@proxy"}, [])
    assert {mask.text(value) for value in [*secret.values(), "pr0xy-pw"]} == {"[masked]"}
    assert [mask.text(value) for value in plain.values()] == list(plain.values())


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_values_in_copied_files_are_masked_as_people_write_them(tmp_path, ending):
    env = """\ufeffFIRST=value-0001
export QUOTED="value 0002 # kept" # a comment
SPACED = 'value"0003'
BARE=value-0004 # see https://docs.site/Page1
LINES="value-0005
value-0006\\nvalue-0007"
NODE_ENV=development
URL=http://localhost:3000/api
SETTINGS=project.settings.local
PORT=5432
"""
    files = {".env": env, "a.json": '{"a": {"id": "value-0008", "n": 1}}', "master.key": NOISE[:32], "b": "\0"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, newline=ending)
    mask = Mask.of({}, [tmp_path / name for name in [*files, "missing", "."]])
    values = ["value 0002 # kept", 'value"0003', NOISE[:32], *(f"value-000{number}" for number in (1, 4, 5, 6, 7, 8))]
    assert {mask.text(value) for value in values} == {"[masked]"}
    plain = "development http://localhost:3000/api project.settings.local 5432 https://docs.site/Page1"
    assert mask.text(plain) == plain


def test_in_a_copied_data_file_only_values_named_like_secrets_are_masked(tmp_path):
    rows = [{"id": f"row-{number:06}"} for number in range(1000)]
    (tmp_path / "data.json").write_text(json.dumps([*rows, {"token": "value-0001"}]))
    assert Mask.of({}, [tmp_path / "data.json"]).text("row-000001 value-0001") == "row-000001 [masked]"


@given(st.text('an"\\/é😀 &', min_size=3), st.text('an"\\\n'), st.booleans())
def test_a_value_is_masked_in_json_and_urls_and_the_json_stays_valid(middle, around, ascii_only):
    value = f"n1-{middle}-9z"
    mask = Mask([value])
    line = json.dumps([around + value + around, json.dumps(value), quote(value, safe="")], ensure_ascii=ascii_only)
    assert all("[masked]" in part and "-9z" not in part for part in json.loads(mask.text(line)))


def test_a_value_that_starts_inside_an_escape_leaves_valid_json():
    assert json.loads(Mask(["new-pass-1"]).text(json.dumps("a\new-pass-1"))) == "a[masked]"


def test_values_that_overlap_are_masked_whole():
    assert Mask(["abc-123-x", "123-x-789"]).text("<abc-123-x-789>") == "<[masked]>"


@given(st.lists(st.sampled_from([*TOKENS, KEY, "value-0001", "\n", "word"])), st.integers(1, 300))
def test_a_stream_gives_the_same_as_the_whole_wherever_it_is_split(parts, size):
    mask, data = Mask(["value-0001"]), " ".join(parts).encode()
    assert streamed(mask, data, size) == mask.data(data)


def test_a_line_without_an_end_is_masked_without_being_held_whole():
    mask, data = Mask(["value-0001"]), f"value-0001 {next(iter(TOKENS))} ".encode() * 20_000
    assert streamed(mask, data, 65_521) == b"[masked] " * 40_000
    assert len(MaskedStream(mask).feed(b"." * 1_000_000)) == 1_000_000 - REACH


def test_what_the_tree_holds_is_no_secret(p):
    fixture = "ghp_" + "aB3x" * 9
    p.commit({"inventory_service/models.py": f"QUEUE = 'orders-queue-77'\nFAKE = '{fixture}'\n"})
    start = p.git("rev-parse", "HEAD").strip()
    p.commit({"later.txt": "leaked-by-a-builder-1\n"})
    p.write({".env": "PACKAGE=inventory_service\nQUEUE=orders-queue-77\nPASSWORD=leaked-by-a-builder-1\n"})
    mask = mask_for(p.repo, Settings(copy=(".env",)), start)
    public = f"inventory_service/models.py orders-queue-77 {fixture}"
    assert mask.text(f"{public} leaked-by-a-builder-1 ghp_{'cD4y' * 9}") == f"{public} [masked] [masked]"


def test_the_secrets_in_a_checkouts_env_file_count_though_it_is_not_copied(p):
    p.commit({".env.example": "API_KEY=Ask-Ada-for-1\n"})
    p.write({".env.local": "DB_PASSWORD=Tr0ub4dor-91x\nBUCKET=Shop-assets-77\n"})
    mask = mask_for(p.repo, Settings())
    assert mask.text("Tr0ub4dor-91x Shop-assets-77 Ask-Ada-for-1") == "[masked] Shop-assets-77 Ask-Ada-for-1"
    assert mask.certain == {b"Tr0ub4dor-91x"}


def test_an_events_prose_is_masked_and_its_commands_are_not():
    def drafted(prose):
        return Drafted(Plan(prose, tasks=(Task("T1", "Log in", prose, check=Check("login correct-horse-7")),)))

    assert masked(drafted("Use correct-horse-7"), Mask(["correct-horse-7"])) == drafted("Use [masked]")
    assert has_prose(drafted("Use it")) and not has_prose(Queued(("T1",)))
