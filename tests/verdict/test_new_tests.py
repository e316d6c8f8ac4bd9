"""Work that lands, though its tests leave something unshown, is listed under "Look first". Its honest twin is not."""

import pytest
from cases import case, put
from dialects import DIALECTS, KINDS, checks, fill

OLD_CODE = "pass on the old code too"
FUNCTION = KINDS[0]  # for which every dialect has a place
SKIPPED = "adds tests that are skipped"


def status_after(p, dialect, old_body, also_skips=False):
    """Land a task that makes a function double its argument, with a test that 2 gives 4."""
    source = fill(dialect.source, FUNCTION)
    tests = fill(dialect.test, "Real", checks(dialect, FUNCTION))
    if also_skips:
        tests += fill(dialect.skipped, "Hard", checks(dialect, FUNCTION))
    files = {source: dialect.opening + fill(dialect.function, FUNCTION, "n * 2")}
    path = fill(dialect.tests, FUNCTION)
    files[path] = files.get(path, "") + fill(dialect.frame, FUNCTION, tests)
    case(dialect.base.plus({source: dialect.opening + fill(dialect.function, FUNCTION, old_body)})).arrange(p)
    p.plan([dialect.base.suite], A={"does": "".join(put(name, text) for name, text in files.items())})
    assert p.run() == 0
    assert len(p.calls()) == 1
    return p.cli("status").stdout


def rows():
    for name, dialect in DIALECTS.items():
        marks = [pytest.mark.needs(*dialect.base.needs)]
        if name != "pytest":
            marks.append(pytest.mark.soak)
        yield pytest.param(dialect, id=name, marks=marks)


@pytest.mark.parametrize("dialect", list(rows()))
def test_a_fix_whose_test_misses_the_bug_and_a_skipped_test_are_shown(p, dialect):
    status = status_after(p, dialect, old_body="n * n", also_skips=True)
    assert SKIPPED in status
    has_inline_tests = dialect.tests == dialect.source
    assert (OLD_CODE in status) != has_inline_tests


@pytest.mark.soak
@pytest.mark.parametrize("dialect", list(rows()))
def test_a_fix_whose_test_meets_the_bug_gets_no_note(p, dialect):
    status = status_after(p, dialect, old_body="n * 3")
    assert SKIPPED not in status
    assert OLD_CODE not in status
