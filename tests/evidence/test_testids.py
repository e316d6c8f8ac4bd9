import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.policy.checks.testids import excuses, lives_in

TEST = "tests/test_calc.py::Calc::test_add[1-2]"


@pytest.mark.parametrize(
    "entry",
    [
        *(TEST, "tests/test_calc.py", "./tests/", "test_calc.py", "test_add", "Calc::test_add", "Calc", "*add*"),
        *("tests/**/test_*.py", "tests.test_calc", "tests.test_calc.Calc.test_add", "Calc.test_add", "`test_add`"),
        *("test_add (tests.test_calc.Calc.test_add)", "test_add (tests.test_calc.Calc)"),
    ],
)
def test_people_may_name_a_test_in_many_ways(entry):
    assert excuses(TEST, ["other", entry])


@pytest.mark.parametrize("entry", ["", " ", "test_ad", "add", "test_add[1-3]", "calc.py", "test", "test_calc", "py"])
def test_part_of_a_name_excuses_nothing(entry):
    assert not excuses(TEST, [entry])


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1).map(lambda name: f"a.js::{name} > b"))
def test_an_id_excuses_itself(test):
    assert excuses(test, [test])


@pytest.mark.parametrize(
    ("test", "inside", "outside"),
    [
        (TEST, "tests/test_calc.py", "test_calc.py"),
        (".::TestA/b", "a_test.go", "sub/a_test.go"),
        ("sub::TestA", "sub/a_test.go", "sub/a.go"),
        ("m/src/lib.rs::calc::tests::adds", "m/src/calc/mod.rs", "m/src/other.rs"),
        ("tests/it.rs::adds", "tests/it.rs", "tests/other.rs"),
        ("com.x.CalcTest$Inner::adds", "src/test/java/com/x/CalcTest.java", "src/test/java/com/y/CalcTest.java"),
    ],
)
def test_a_test_lives_only_in_files_that_could_define_it(test, inside, outside):
    assert lives_in(test, inside) and not lives_in(test, outside)
