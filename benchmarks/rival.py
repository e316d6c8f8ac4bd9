"""goalward beside ralphy-cli, each driving the same scripted `claude`."""

import json
import shutil
import subprocess
import time

from workloads import prepare, scratch, timed_run

# ralphy merges only what its agent has committed; goalward takes what is left in the workspace.
CLAUDE = r"""#!/bin/sh
set -- $({ cat; echo "$@"; } | sed -n 's/.*MAKE \([A-Z0-9]*\) IN \([0-9.]*\) .*/\1 \2/p')
[ "$2" = 0 ] || sleep "$2"
echo "$1" > "$1.txt"
[ -n "$GOALWARD_ROLE" ] || { git add "$1.txt" && git commit -qm "$1"; }
echo '{"type":"result","subtype":"success","is_error":false,"result":"Done.","session_id":"s"}'
"""


def installed():
    return bool(shutil.which("ralphy"))


def _script_claude(project):
    (project.script / "claude").write_text(CLAUDE)
    (project.script / "claude").chmod(0o755)
    project.env |= {"PATH": f"{project.script}:{project.env['PATH']}", "DO_NOT_TRACK": "1"}


def ours(work):
    with scratch() as project:
        _script_claude(project)
        arguments = prepare(project, work)
        plan = project.plan_file.read_text()
        for name, seconds, _ in work.tasks:
            plan = plan.replace(f"Carry out {name}.", f"MAKE {name} IN {seconds} seconds")
        project.plan_file.write_text(plan)
        return timed_run(project, [*arguments[:-1], "claude"], work)


def theirs(work):
    """ralphy merges at the end of a run, so tasks that need others take a run for each stage."""
    depth = {}
    for name, _, needs in work.tasks:
        depth[name] = 1 + max(map(depth.get, needs), default=0)
    total = 0
    with scratch() as project:
        _script_claude(project)
        for stage in sorted(set(depth.values())):
            titles = [f"MAKE {name} IN {seconds} seconds" for name, seconds, _ in work.tasks if depth[name] == stage]
            # Tasks without a group would run one at a time.
            tasks = [{"title": title, "completed": False, "parallel_group": 1} for title in titles]
            project.commit({"tasks.yaml": json.dumps({"tasks": tasks})})
            command = ["ralphy", "--yaml", "tasks.yaml", "--parallel", "--max-parallel", str(work.jobs), "--fast"]
            offline = ["unshare", "--map-root-user", "--net"]
            started = time.monotonic()
            subprocess.run([*offline, *command], cwd=project.repo, env=project.env, capture_output=True, check=True)
            total += time.monotonic() - started
        assert all((project.repo / f"{name}.txt").exists() for name in depth), "ralphy did not merge every task"
    return total
