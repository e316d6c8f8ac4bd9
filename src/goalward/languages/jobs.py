"""What a language is shown of a job, and what it says about its tools."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Protocol

from msgspec import Struct

from goalward.languages.tree import Tree

HOOKS = str(PurePath(__file__).with_name("hooks"))  # code that runs inside jobs, on the project's own interpreters
JOB_PATH = f"{HOOKS}/job_path"
# How a shell in a check starts a hook that stands before a runner. The hook's name and the arguments follow.
HOOK_PROGRAM = '"$GOALWARD_PYTHON" -I -S "$GOALWARD_HOOKS/python/goalward_hooks"'
INSTALLED = ".goalward-installed"  # the folder of a workspace whose bin/ takes the programs that a job installs


class JobFacts(Protocol):
    """A job that is about to start."""

    @property
    def workspace(self) -> str: ...

    @property
    def checkout(self) -> str: ...

    @property
    def variables(self) -> Mapping[str, str]:
        """The user's environment, turned towards the workspace."""

    @property
    def checkout_tree(self) -> Tree:
        """The manifests of the user's checkout."""

    def place(self, usual: str) -> str:
        """The path for a place that is written as a `Cache` has it."""

    def read(self, path: str) -> str | None:
        """The text of the file at an absolute path, if there is one."""


class Cache(Struct, frozen=True):
    """A package cache, which jobs may write."""

    programs: str  # the names of the programs that use it
    variables: str  # those that move it
    usual: str  # its place otherwise, which starts with {home}, {cache}, {data} or {xdg}
    parts: str = ""  # if only some of its folders may be written


class Tools(Struct, frozen=True):
    """A language's programs, and the variables that steer them. White space separates the names in each text."""

    runners: str = ""  # programs that start tests, and that no project creates
    # Commas separate the names in the next four: a program, its first operands, and options that it must have.
    tests: str = ""  # commands that run tests, such as `go test`. By these they are known in CI, notes and scripts
    linters: str = ""  # commands that judge the code and change nothing
    formatters: str = ""  # commands that rewrite files, unless they have an option such as `--check`
    launchers: str = ""  # commands that start the rest of their line, such as `bundle exec`
    narrows: str = ""  # a regular expression for what makes one of `tests` run only a part of the suite
    toolchains: str = ""  # programs that the machine must have, since no project's set-up installs them
    caches: tuple[Cache, ...] = ()
    redirects: str = ""  # variables that would let a job use another tree's build or environment
    search_paths: str = ""  # variables that list folders of code
    program_folders: str = ""  # those of a project that come first on PATH
    other_program_folders: str = ""  # those that only a user's checkout may have
    environment_marks: str = ""  # a folder that holds one of these has tools in its bin/, and not the project's code
    cannot_run: tuple[str, ...] = ()  # regular expressions for saying that a script, target or test is missing
    may_only_build: str = ""  # a regular expression for test commands that pass in a project without tests


class Marks(Struct, frozen=True):
    """Regular expressions for what scans look for in added lines."""

    stubs: tuple[str, ...] = ()
    senses_tests: tuple[str, ...] = ()  # ways of asking whether a test is running
    file_suppressions: tuple[str, ...] = ()
    line_suppressions: tuple[str, ...] = ()
    lasting_suppressions: tuple[str, ...] = ()  # alone on a line, these cover the rest of the file
