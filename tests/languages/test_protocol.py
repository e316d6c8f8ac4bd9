import pytest
from checkouts import commit, setup_of

from goalward.evidence import markers
from goalward.jobs.environment import job_environment
from goalward.jobs.places import caches
from goalward.languages import LANGUAGES, files
from goalward.languages.globs import matches
from goalward.languages.jobs import Cache, Marks, Tools
from goalward.languages.language import Language, Names
from goalward.languages.tree import ProposedChecks, SetupStep, inside
from goalward.policy.checks.testids import lives_in
from goalward.projects import propose_checks


class Toy(Language):
    names = Names(source="*.toy", tests="*.check.toy", settings=".toylint", caches=".toy-cache")
    manifests = ("toy.json",)
    tools = Tools(caches=(Cache("sh", "TOY_HOME", "{home}/.toy"),), redirects="TOY_BUILD", search_paths="TOY_PATH")
    marks = Marks(line_suppressions=(";; hush",))

    def setup(self, tree):
        folders = tree.folders("toy.json")
        return [SetupStep(inside(folder, "toy fetch"), tree.data(folder, "toy.json")) for folder in folders]

    def checks(self, tree):
        return ProposedChecks([inside(folder, "toy test") for folder in tree.folders("toy.json")])

    def holds_test(self, path, place, name):
        return path == f"{place}.check.toy" if path.endswith(".toy") else None


@pytest.fixture
def toy():
    LANGUAGES.append(Toy())
    yield
    LANGUAGES.pop()


def test_a_language_is_one_class_and_one_line_in_the_registry(toy, tmp_path):
    commit(checkout := tmp_path / "repo", {"app/toy.json": "{}"})
    assert propose_checks(checkout) == ["(cd ./app && toy test)"]
    assert setup_of({"toy.json": "{}"}).command == "toy fetch"
    assert setup_of({"toy.json": "{}"}).key != setup_of({"toy.json": '{"needs": 1}'}).key
    assert files.is_source("a.toy") and files.is_test("a.check.toy") and files.is_setting("app/.toylint")
    assert files.has_cache_name("app/.toy-cache")
    assert lives_in("sum::adds", "sum.check.toy") and not lives_in("sum::adds", "sum.toy")
    assert [hit.line for hit in markers.suppressions("a.toy", "a\nb ;; hush")] == [2]
    assert str(tmp_path / ".toy") in caches({"HOME": str(tmp_path), "PATH": "/bin"})
    env = job_environment({"TOY_BUILD": "/shared", "TOY_PATH": f"{checkout}/lib"}, checkout, tmp_path / "copy")
    assert "TOY_BUILD" not in env and env["TOY_PATH"] == str(tmp_path / "copy/lib")


@pytest.mark.parametrize(
    ("glob", "named", "other"),
    [
        ("test_*.py", "a/test_b.py", "test_a/b.py"),
        ("/e2e/**", "e2e/a/b", "a/e2e/b"),
        ("{,.}a.{x,y}", ".a.y", "ba.x"),
        ("*[._-]test.js", "a-test.js", "atest.js"),
    ],
)
def test_globs(glob, named, other):
    assert matches(named, glob) and not matches(other, glob)
