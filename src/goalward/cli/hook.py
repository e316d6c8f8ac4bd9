"""`goalward hook`."""

import click


@click.command()
@click.argument("host")
@click.argument("event")
def hook(host: str, event: str) -> None:
    """Answer a hook that `goalward install` set up in an agent.

    You do not run this yourself: the agent HOST does, with the hook's JSON on standard input.
    EVENT is start, prompt, tool, subagent, compact or stop, or the agent's own name for one. It always exits 0.

    \b
    Example:
      echo '{"session_id": "1", "cwd": "."}' | goalward hook claude stop
    """
    from goalward.hosts.hooks import main

    main(host, event)
