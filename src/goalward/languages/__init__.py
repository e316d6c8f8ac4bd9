"""Everything that goalward knows about programming languages and their tools.

Each language is a module or a package with a subclass of `Language`, and one line in `LANGUAGES`. No other code
names a language. These modules only describe: they read no file and start no process, so policy may ask them too.

Every member has a default. With this much, workspaces are set up, `init` proposes the check, and tests are protected:

    class Toy(Language):
        names = Names(source="*.toy", tests="*.check.toy", settings=".toylint", caches=".toy-cache")
        manifests = ("toy.json",)  # a `Tree` holds only the files that a language names

        def setup(self, tree: Tree) -> list[SetupStep]:
            folders = tree.folders("toy.json")
            return [SetupStep(inside(each, "toy fetch"), inputs=tree.text(each, "toy.json")) for each in folders]

        def checks(self, tree: Tree) -> ProposedChecks:
            return ProposedChecks(tests=[inside(each, "toy test") for each in tree.folders("toy.json")])

Its check then counts as a whole, by its exit status. `php.py` adds the first of these, and `go/` all three:

- Results test by test need nothing if the check leaves JUnit XML. Otherwise write a hook in `hooks/`, and a
  `hook_environment` that makes the runner load it. `evidence/runners/__init__.py` says what a hook writes.
- To find checks in CI, notes and Makefiles, name the language's commands in a `jobs.Tools`.
- To blank functions and check syntax, give a `grammar.Grammar`, and depend on its tree-sitter wheel.
"""

from goalward.languages.c import C
from goalward.languages.dotnet import DotNet
from goalward.languages.go import Go
from goalward.languages.java import Java
from goalward.languages.javascript import JavaScript
from goalward.languages.language import Language
from goalward.languages.make import Make
from goalward.languages.others import Others
from goalward.languages.php import Php
from goalward.languages.python import Python
from goalward.languages.ruby import Ruby
from goalward.languages.rust import Rust
from goalward.languages.version_managers import VersionManagers

LANGUAGES: list[Language] = [
    Make(),
    Python(),
    JavaScript(),
    Go(),
    Rust(),
    Java(),
    Ruby(),
    Php(),
    C(),
    DotNet(),
    VersionManagers(),
    Others(),
]
