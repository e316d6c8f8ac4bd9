"""Everything that goalward knows about programming languages and their tools.

Each language is a module or a package with a subclass of `Language`, and one line in `LANGUAGES`. No other code
names a language. These modules only describe: they read no file and start no process, so policy may ask them too.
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
