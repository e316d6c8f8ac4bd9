"""The program that `fleet status` and `fleet remove` run on a node, as `python -m goalward.fleet.host ACTION`.

They do not update the node first, so this module's name, its actions and their output must stay as they are.
"""

import asyncio
import sys

from goalward.fleet import messages, node_facts, node_folder


def main(action: str) -> None:
    match action:
        case "facts":
            facts = asyncio.run(node_facts.gather())
            sys.stdout.buffer.write(messages.encode((facts, node_folder.held_jobs())))
        case "held":
            sys.stdout.buffer.write(messages.encode(node_folder.held_jobs()))
        case "uninstall":
            asyncio.run(node_folder.discard_all_goals())


if __name__ == "__main__":
    main(sys.argv[1])
