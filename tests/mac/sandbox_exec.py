"""A stand-in for `sandbox-exec`. It reads the profile, and has bubblewrap enforce the rules for whole folders.

It cannot protect a path that does not exist or lies right in /tmp, and ignores
the rules for signals, sockets and deleting.
"""

import os
import re
import sys

TOKEN = r'[()]|#?"[^"]*"|[^\s()]+'


def forms(tokens):
    """The nested lists of a profile, up to a closing bracket."""
    for token in tokens:
        if token == ")":
            return
        yield list(forms(tokens)) if token == "(" else token


def mounts(profile, parameters):
    tokens = re.findall(TOKEN, profile)
    assert tokens.count("(") == tokens.count(")"), "the profile's brackets do not match"
    closing = []
    for rule in forms(iter(tokens)):
        match rule:
            case [action, *operations, ["subpath", ["param", name]]] if "file-write*" in operations:
                path = parameters[name.strip('"')]
            case _:
                continue
        if action == "allow":
            yield "--dev-bind-try", path, path
        elif os.path.dirname(path) == "/tmp":
            continue  # another program may remove it while bubblewrap starts, which then fails
        elif "file-read-data" not in operations:
            yield "--ro-bind-try", path, path
        elif os.path.isdir(path):
            yield "--tmpfs", path
            closing.append(("--remount-ro", path))
        elif os.path.exists(path):
            yield "--ro-bind", os.devnull, path
    yield from closing


def main(bubblewrap, flag, profile, *rest):
    assert flag == "-p"
    parameters = {}
    while rest[0] == "-D":
        name, _, parameters[name] = rest[1].partition("=")
        rest = rest[2:]
    argv = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--cap-drop", "ALL"]
    for mount in mounts(profile, parameters):
        argv += mount
    os.execv(bubblewrap, [*argv, "--", *rest])


if __name__ == "__main__":
    main(*sys.argv[1:])
