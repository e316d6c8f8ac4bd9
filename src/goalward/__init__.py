"""Take a coding goal to a branch whose "done" is computed from evidence."""

__version__ = "0.2.0"
__all__ = ["Goal", "GoalNotMet", "Report", "Result", "Status", "goal"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from goalward.library import Goal, GoalNotMet, Report, Result, Status, goal
else:

    def __getattr__(name):
        """The library is loaded on first use, so that the command does not pay for it."""
        if name not in __all__:
            raise AttributeError(f"module 'goalward' has no attribute {name!r}")
        from goalward import library

        return getattr(library, name)
