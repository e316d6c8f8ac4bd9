"""Runners that a shim sends here, so that goalward can stand between them and their output."""

import os
import sys

sys.path[0] = os.path.dirname(sys.path[0])
program, *arguments = sys.argv[1:]
status = __import__(f"goalward_hooks.for_{program}", fromlist=["run"]).run(arguments)
if status is None:  # it runs no tests
    os.execvp(program, [program, *arguments])
sys.exit(status if status >= 0 else 128 - status)
