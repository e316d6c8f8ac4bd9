"""The part of the state that says what has become of the hidden examples. Their results are in the final proof."""

from msgspec import Struct

FIXES_EXAMPLES = "examples"  # what a task that mends examples has in `fixes`


class Strike(Struct, frozen=True):
    """Who said that an example is wrong. A reviewer's reason is not kept, since it may quote other examples."""

    by: str
    reason: str = ""


class Examples(Struct):
    """Rulings are kept by the key of an example's check, so that an example which is edited counts again."""

    struck: dict[str, Strike] = {}
    upheld: tuple[str, ...] = ()  # by the last review
    reviewed_tree: str = ""
    fix_tasks: tuple[str, ...] = ()
    assigned: bool = False  # a fix task was made since the last review
