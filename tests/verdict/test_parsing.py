"""Objections that come from parsing a change: a file that does not parse, and a private function that nothing calls."""

import json
import os
import shlex

import pytest

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
DISPUTE = f"echo '{json.dumps({'dispute': 'It is meant to be so'})}'"


def writes(files):
    return "\n".join(
        f'mkdir -p "$(dirname {name})" && printf %s {shlex.quote(text)} > {name}' for name, text in files.items()
    )


def build(p, base, files, then=""):
    """Run one task, which writes the files. Returns the exit status, and the prompt of its second call, if any."""
    p.configure(limits="attempts = 1\nrounds = 1")
    p.commit({"made": "", **base})
    p.plan(["test -s made"], A={"files": ", ".join(["made", *files]), "does": f"echo >made\n{writes(files)}\n{then}"})
    status = p.run()
    return status, "".join(call.prompt for call in p.calls()[1:2])


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": "def f(x:\n    return x\n", "b.py": "def f():\nreturn 1\n", "c.json": '{"a": 1', "d.toml": "a = \n"},
        pytest.param({"a.js": "function f( {\n", "b.mjs": "export const = 1\n"}, marks=pytest.mark.needs("node")),
        pytest.param({"a.go": "package a\nfunc F( {\n"}, marks=pytest.mark.needs("go")),
        pytest.param({"a.rs": "pub fn f( {\n"}, marks=pytest.mark.needs("rustfmt")),
    ],
)
def test_no_dispute_lifts_a_syntax_error_that_the_projects_own_tool_confirms(p, files):
    p.env["RUSTUP_HOME"] = RUSTUP_HOME
    status, prompt = build(p, {}, files, then=DISPUTE)
    assert status != 0
    assert prompt.count("does not parse") >= len(files)


def test_a_syntax_error_may_be_disputed_in_a_fixture_and_where_no_tool_confirms_it(p):
    files = {"tests/fixtures/bad.py": "def f(:\n", "a.ts": "let a: = 1\n", "b.yaml": "a: [\n"}
    status, prompt = build(p, {}, files, then=f'[ "$n" = 1 ] || {DISPUTE}')
    assert status == 0
    assert all(name in prompt for name in files)


def test_code_that_is_newer_than_our_parser_lands_if_the_projects_python_takes_it(p):
    newer = p.script / "bin" / "python3"
    newer.parent.mkdir()
    newer.write_text("#!/bin/sh\n")
    newer.chmod(0o755)
    p.env["PATH"] = f"{newer.parent}:{p.env['PATH']}"
    assert build(p, {}, {"a.py": "lazy frozen import json\n"}) == (0, "")


def test_files_that_never_parsed_cost_no_turn(p):
    base = {"old.py": "print 'a'\n", "moved.py": "print 'b'\n"}
    files = {"old.py": "print 'c'\n", "new/moved.py": "print 'd'\n", "testdata/bad.json": "{"}
    assert build(p, base, files, then="git rm -q moved.py") == (0, "")


def test_a_private_function_that_only_tests_comments_and_itself_name_is_objected_to(p):
    files = {
        "a.py": "# Uses _sorted.\ndef _sorted(rows):\n    return _sorted(rows[1:])\n",
        "test_a.py": "from a import _sorted\n",
        "b.js": "const _trimmed = (s) => s.trim();\nmodule.exports = { _trimmed };\n",
        "c.go": "package c\n\nfunc doubled(a int) int { return 2 * a }\n",
        "d.rs": "fn halved(a: u8) -> u8 { a / 2 }\n#[cfg(test)]\nmod tests { use super::halved; }\n",
        "e.ts": "function padded(s: string): string { return ` ${s}`; }\nexport const one = 1;\n",
        "README.md": "_sorted, _trimmed, doubled and halved\n",
    }
    status, prompt = build(p, {}, files)
    assert status != 0
    assert all(
        f"private function `{name}`" in prompt for name in ("_sorted", "_trimmed", "doubled", "halved", "padded")
    )


def test_a_private_function_may_be_named_in_any_way_and_any_file(p):
    visitor = "class V:\n    def _on_a(self):\n        return 1\n\n    on = lambda s, k: getattr(s, f'_on_{k}')\n"
    files = {
        "a.py": f"def _start():\n    return 1\n\n\n@app.route\ndef _page():\n    return 1\n\n\n{visitor}",
        "app.cfg": "start = a:_start\n",
        "c.go": "package c\n\nfunc doubled(a int) int { return 2 * a }\n",
        "d.go": "package c\n\nvar Four = doubled(2)\n",
    }
    assert build(p, {"a.py": ""}, files) == (0, "")


def test_a_public_function_that_only_tests_call_is_shown_to_the_user(p):
    names = ("forgotten", "wired", "documented", "asked_for")
    files = {
        "a.py": "".join(f"def {name}():\n    return 1\n\n\n" for name in names) + "ONE = wired()\n",
        "test_a.py": f"from a import {', '.join(names)}\n",
        "README.md": "Call documented().\n",
    }
    task = {"files": ", ".join(files), "body": "Add asked_for().", "does": f"{writes(files)}\n{DISPUTE}"}
    p.plan(["test -f a.py"], A=task)
    assert p.run() == 0
    assert "may not be wired in: forgotten\n" in p.cli("status").stdout
