"""The part of the state that holds the landing queue."""

from msgspec import Struct

REMEMBERED = 8  # candidates


class Entry(Struct):
    """A candidate in the landing queue."""

    task: str
    onto: str = ""  # the commit that it is stacked on
    commit: str = ""  # the candidate on top of everything ahead; empty until it is stacked
    tree: str = ""
    gate: str = ""  # the last commit of the batch in which it is checked
    passed: bool = False
    batch_limit: int = 200
    doubted: bool = False  # it failed at its gate, which has not ruled yet
    is_empty: bool = False  # its commit changes nothing, and serves only to check and review it

    @property
    def top(self) -> str:
        """Where the branch is once it has landed, and so what the next candidate is stacked on."""
        return self.onto if self.is_empty else self.commit


class Queue(Struct):
    """The candidates that wait to land, the next one first."""

    entries: list[Entry] = []
    recent: list[bool] = []  # whether each of the last few candidates landed
    green: bool = False  # every criterion passed at the last gate

    def remember(self, landed: bool) -> None:
        self.recent = [*self.recent, landed][-REMEMBERED:]

    def at_gate(self, top: str) -> list[Entry]:
        """The batch whose last commit is `top`. It is empty once that has been split or withdrawn."""
        return [entry for entry in self.entries if entry.gate == top]
