"""The part of the state that holds the landing queue."""

from itertools import dropwhile, takewhile

from msgspec import Struct

from goalward.policy.records import Forecast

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
    forecasts: dict[str, Forecast] = {}  # by check key: the slow suites that a sweep has yet to run for it
    forecast_at: float = 0  # the goal's running time by then
    is_widened: bool = False  # its gate runs every suite in full
    ends_sweep: bool = False  # a sweep is under way on its tree

    @property
    def top(self) -> str:
        """Where the branch is once it has landed, and so what the next candidate is stacked on."""
        return self.onto if self.is_empty else self.commit

    def forget_gate(self) -> None:
        """Have it wait for a gate again."""
        self.gate = ""
        self.passed = False
        self.doubted = False
        self.forecasts = {}
        self.ends_sweep = False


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

    def unswept(self) -> list[Entry]:
        """The first candidates in a row whose gates ran only related tests."""
        from_the_first = dropwhile(lambda entry: not entry.forecasts, self.entries)
        return list(takewhile(lambda entry: entry.forecasts, from_the_first))

    def unswept_in(self, commit: str) -> list[Entry]:
        """The candidates that await a sweep, and whose work is in this commit of the queue."""
        up_to_it = dropwhile(lambda entry: entry.top != commit, reversed(self.entries))
        return [entry for entry in up_to_it if entry.forecasts]

    def in_sweep(self) -> list[Entry]:
        """The candidates of the sweep that is under way, if one is."""
        entries = self.unswept()
        while entries and not entries[-1].ends_sweep:
            entries.pop()
        return entries
