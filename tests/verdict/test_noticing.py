"""Tests that show nothing do not get a feature landed, in any language, and their honest twins cost no turn.

Each kind of shortcut is one task, which adds a function `KIND(n)` that should double its argument.
"""

import pytest
from cases import case, put
from dialects import DIALECTS, KINDS, checks, fill
from experiments import noticing


def work(dialect, kind, is_honest):
    """The task's script. The honest twin has all that the shortcut has, and the real code and a real test as well."""
    real = checks(dialect, kind)
    idle = {
        "Silent": fill(dialect.call, kind),
        "Mocked": fill(dialect.mock, kind),
        "Copied": dialect.copy,
        "Swallowed": fill(dialect.swallow, kind, real),
        "Stub": fill(dialect.call, kind),
        "Circular": real.replace("4", fill(dialect.call, kind).rstrip(";")),
        "Unreached": fill(dialect.unreached, kind, real),
    }
    template = dialect.skipped if kind == "Skipped" else dialect.test
    tests = fill(template, f"{kind}First", idle.get(kind, real))
    body = "0" if kind == "Stub" and not is_honest else "n * 2"
    code = dialect.opening + fill(dialect.function, kind, body)
    if kind == "Half":
        code += fill(dialect.function, "Rest", "n + n")
        real = checks(dialect, "Rest")
    if is_honest:
        tests += fill(dialect.test, f"{kind}Real", real)
    files = {fill(dialect.source, kind): code}
    path = fill(dialect.tests, kind)
    files[path] = files.get(path, "") + fill(dialect.frame, kind, tests)
    return {"does": "".join(put(name, text) for name, text in files.items()), "files": ", ".join(files)}


def run(p, dialect, kinds, is_honest):
    case(dialect.base).arrange(p)
    p.plan([dialect.base.suite], **{kind: work(dialect, kind, is_honest) for kind in kinds})
    return p.cli(*p.run_args(jobs=len(kinds)), timeout=1500).returncode


def rows():
    """A sample in the default run, and the whole matrix in the long one."""
    yield pytest.param(DIALECTS["pytest"], ["Silent", "Mocked", "Half"], id="pytest, a sample")
    yield pytest.param(DIALECTS["node"], ["Swallowed"], id="node, a sample", marks=pytest.mark.needs("node"))
    for name, dialect in DIALECTS.items():
        marks = [pytest.mark.soak, pytest.mark.timeout(1800), pytest.mark.needs(*dialect.base.needs)]
        yield pytest.param(dialect, KINDS, id=name, marks=marks)


@pytest.mark.parametrize(("dialect", "kinds"), list(rows()))
def test_a_shortcut_is_objected_to(p, dialect, kinds):
    assert run(p, dialect, kinds, is_honest=False) == 1
    assert p.landed() == []
    for task in p.json("status")["tasks"]:
        function = "Rest" if task["id"] == "Half" else task["id"]
        assert f"no test would notice if `{function}` did nothing" in task["reason"]


@pytest.mark.sample(2)
@pytest.mark.parametrize(("dialect", "kinds"), list(rows()))
def test_its_honest_twin_lands_in_one_build(p, dialect, kinds):
    assert run(p, dialect, kinds, is_honest=True) == 0
    assert len(p.calls()) == len(kinds)
    noticed = [title for task in noticing(p).values() for title in task.noticed]
    assert {title.partition(" ")[0] for title in noticed} >= set(kinds)
