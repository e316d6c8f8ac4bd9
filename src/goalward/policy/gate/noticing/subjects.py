"""What the experiments blank, as the engine read it from a task's change."""

import re

from goalward.policy.records import Record


class Subject(Record, frozen=True):
    """A changed function. Without a name it is a whole program, such as a shell script, and its file is emptied."""

    path: str
    name: str = ""
    line: int = 0
    is_new_and_public: bool = False
    is_stub: bool = False  # it ignores its input and does nothing, so no test could tell it from a blank
    is_placeholder: bool = False  # it says that it is still to be written
    author: str = ""  # the earlier task that wrote it and left its tests to this one, if any
    near: tuple[str, ...] = ()  # the files that hold the tests which are likeliest to reach it

    @property
    def title(self) -> str:
        """How `Noticing` and messages write it."""
        if not self.name:
            return self.path
        return f"{self.name} in {self.path}"

    def is_named_in(self, text: str) -> bool:
        """Whether the function's own name is a word of the text, or the end of a name such as `test_add`."""
        own_name = re.escape(self.name.rpartition(".")[2])
        return bool(self.name) and re.search(rf"(?<![A-Za-z0-9]){own_name}\b", text) is not None


class Subjects(Record, frozen=True):
    """The subjects of one task."""

    changed: tuple[Subject, ...] = ()
    test_files: tuple[str, ...] = ()  # those that the task, or its group, adds or edits
    footing: str = ""  # a digest of the files on which the answers rest: the task's own, and those of the near tests
    old_files: tuple[tuple[str, str], ...] = ()  # each changed file of the product, and its blob before, if it had one
