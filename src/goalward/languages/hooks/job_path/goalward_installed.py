"""`python goalward_installed.py MODULE...`: which installed distributions provide these top-level modules.

It prints a line for each: the module, a tab, and the distribution. It imports none of them.
"""

from __future__ import annotations

import sys
from importlib.metadata import Distribution, distributions


def top_modules(distribution: Distribution) -> set[str]:
    modules = set((distribution.read_text("top_level.txt") or "").split())  # Debian's packages list no files
    for file in distribution.files or ():
        if file.suffix in (".py", ".so"):
            modules.add(file.parts[0].partition(".")[0])
    return modules


def main(wanted: list[str]) -> None:
    for distribution in distributions():
        for module in top_modules(distribution).intersection(wanted):
            print(module, distribution.metadata["Name"], sep="\t")


if __name__ == "__main__":
    main(sys.argv[1:])
