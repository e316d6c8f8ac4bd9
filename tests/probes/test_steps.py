import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.errors import UserError
from goalward.probes.browser.scenario import read_scenario
from goalward.probes.browser.steps import VERBS, parse_step


@pytest.mark.parametrize(
    ("verb", "value", "parts"),
    [
        ("fill", "#name=Ada", ("#name", "Ada")),
        ("fill", "input[name=q]=a=b", ("input[name=q]", "a=b")),
        ("fill", 'role=textbox[name="A = b"]=', ('role=textbox[name="A = b"]', "")),
        ("count", "ul > li[data-n=1] >= 2", ("ul > li[data-n=1]", ">=", "2")),
        ("count", "li==0", ("li", "=", "0")),
    ],
)
def test_a_selector_may_hold_equals_signs(verb, value, parts):
    assert parse_step(verb, value).parts == parts


@pytest.mark.parametrize(("verb", "value"), [("fill", "#name"), ("count", "li"), ("wait", "500"), ("see", " ")])
def test_a_step_without_its_parts_is_refused(verb, value):
    with pytest.raises(UserError, match=f"{verb} needs"):
        parse_step(verb, value)


@pytest.mark.parametrize(
    "text",
    [
        "- click: '#a'\n- see: 1.10\n- not-see: no\n",
        "\ufeffsteps:\r\n  - Click: '#a'  # first\r\n  - see: 1.10\t\r\n    not see: no\r\n",
        '[\n\t{"click":\t"#a"},\n\t{"see": 1.10},\n\t{"not_see": "no"}\n]',
    ],
)
def test_a_scenario_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "s").write_bytes(text.encode())
    assert list(map(str, read_scenario(tmp_path / "s"))) == ["click #a", "see 1.10", "not-see no"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- go: /\n- click: #save\n", ":2: YAML takes"),
        ("- see: Order #5\n", ":1: YAML takes"),
        ('[{"not-see": null}]', "not-see needs"),
        ("- clik: a\n", "Did you mean click"),
        ("- see: [a]\n", "one piece of text"),
        ("# nothing\n", "no list of steps"),
        ("[" * 2000, "not a scenario"),
    ],
    ids=range(7),
)
def test_a_doubtful_scenario_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    with pytest.raises(UserError, match=message):
        read_scenario(tmp_path / "s")


def test_what_was_pasted_along_unseen_is_no_part_of_a_step():
    assert parse_step("not-see", "\x1b[31mNot\xa0found\x1b[0m\0").value == "Not found"


def test_an_emoji_that_json_escaped_is_one_character(tmp_path):
    (tmp_path / "s").write_text(json.dumps([{"see": "🎉"}]))
    assert read_scenario(tmp_path / "s")[0].value == "🎉"


@given(st.sampled_from(list(VERBS)), st.text("a1=[]'\"\\<> .\n"))
def test_any_value_is_kept_whole_or_refused(verb, value):
    with contextlib.suppress(UserError):
        step = parse_step(verb, value)
        assert step.value == value and (verb != "fill" or "=".join(step.parts) == value)
