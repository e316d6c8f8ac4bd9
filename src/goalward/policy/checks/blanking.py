"""How a run's tree is to be altered, to see whether its check notices."""

from msgspec import Struct


class Blanking(Struct, frozen=True):
    """Functions that do nothing during one run. The engine writes that tree only if the run has no outcome yet."""

    functions: tuple[tuple[str, str], ...]  # the path and the name of each; without a name, the file is emptied
    footing: str  # stands for the tree in the run's key, so that a change to unrelated files repeats no experiment
    time_limit: float  # since a blanked function may loop
    hasty: bool = False  # the first failure may end the run
    traps: bool = False  # the functions fail when called, instead of returning a zero
    undone: tuple[tuple[str, str], ...] = ()  # files that are put back: the path and the blob of each, or "" for none

    @property
    def subject(self) -> str:
        """What the run's outcome depends on, in place of a tree."""
        return repr((self.footing, self.functions, self.hasty, self.traps, *self.undone))
