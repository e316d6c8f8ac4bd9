"""Makes a Python on Linux take goalward's paths for macOS, and meet what is known to differ there.

As a script, it is the `goalward` command of such a Mac.
"""

import os
import resource
import sys
from contextlib import suppress

import psutil

ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
IN_THE_FORK_SERVER = f"import sys; sys.path += [{ROOT!r}, *sys.argv[1:]]; import mac.emulation as e; e.processes(); "
APPLES_PROGRAMS = ("sh", "bash", "sleep", "bwrap")


def processes(patch=setattr):
    """Processes, as psutil 7 shows them on a Mac."""
    environ = psutil.Process.environ
    cpu_times = psutil.Process.cpu_times
    killpg = os.killpg
    create_time = psutil.Process.create_time

    def hidden_environ(process):
        return {} if process.name() in APPLES_PROGRAMS else environ(process)

    def uncached_create_time(process):
        return create_time(psutil.Process(process.pid))

    def own_cpu_times(process):
        return cpu_times(process)._replace(children_user=0, children_system=0)

    def killpg_of_the_living(group, number):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(group).status() == psutil.STATUS_ZOMBIE:
                raise PermissionError
        killpg(group, number)

    patch(sys, "platform", "darwin")
    patch(psutil.Process, "environ", _failing_at_times(hidden_environ))
    patch(psutil.Process, "cmdline", _failing_at_times(psutil.Process.cmdline))
    patch(psutil.Process, "create_time", uncached_create_time)
    patch(psutil.Process, "cpu_times", own_cpu_times)
    patch(os, "killpg", killpg_of_the_living)


def _failing_at_times(question):
    """A Mac fails for a process that is starting or ending. Here the first process of all, and a zombie, always do."""

    def ask(process):
        if process.pid == 1 or process.status() == psutil.STATUS_ZOMBIE:
            raise SystemError("returned NULL without setting an exception")
        return question(process)

    return ask


def machine(patch=setattr):
    """The rest of it. TMPDIR stands for the user's folder in /var/folders."""
    temporary = os.environ["TMPDIR"]
    processes(patch)
    patch(os, "confstr", lambda _: temporary)

    from goalward.jobs import launcher

    patch(launcher, "SERVER", IN_THE_FORK_SERVER + launcher.SERVER)


if __name__ == "__main__":
    # These look for Linux's own libraries by the platform's name.
    import ctypes  # noqa: F401
    import sysconfig
    import urllib.request  # noqa: F401

    sysconfig.get_config_vars()
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    del os.sched_getaffinity, os.O_PATH
    machine()

    from goalward.__main__ import main

    main()
