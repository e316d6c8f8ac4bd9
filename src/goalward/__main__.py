"""The entry point. Programs call the hooks and `status --json` all day, and click would double their time."""

import atexit
import gc
import sys
from contextlib import suppress


def main() -> None:
    gc.set_threshold(100_000)  # imports and a journal make many objects and no garbage
    atexit.register(gc.freeze)  # and none of them needs collecting on the way out
    match sys.argv[1:]:
        case ["hook", *words] if words and not {"-h", "--help"} & set(words):
            sys.modules["typing_extensions"] = None  # type: ignore[assignment]  # msgspec's optional, slow import
            from goalward.hosts import hooks

            hooks.main(*words)  # which exits
        case ["status", "--json"]:
            _print_status(None)
        case ["status", "--json", "-g" | "--goal", name] | ["status", "-g" | "--goal", name, "--json"]:
            _print_status(name)
    from goalward import cli

    cli.main()


def _print_status(name: str | None) -> None:
    """Print the status and exit. This returns only on an error, which the ordinary path then explains."""
    from goalward.errors import UserError
    from goalward.store.encoding import encode
    from goalward.store.goals import Goal
    from goalward.views.summary import as_json

    with suppress(UserError, OSError):
        goal = Goal.find(name)
        sys.stdout.buffer.write(encode(as_json(goal, goal.standing())) + b"\n")
        sys.exit(0)


if __name__ == "__main__":
    main()
