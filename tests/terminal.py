"""A real terminal: one command in a tmux server of its own."""

import shlex
import subprocess
import tempfile
import time


class Terminal:
    def __init__(self, command, cwd, env, columns=80, rows=24):
        self._folder, self._env = tempfile.TemporaryDirectory(), env
        script = f'{shlex.join(command)}; echo "[exit $?]"; read -r _'
        size = ("-x", str(columns), "-y", str(rows))
        self.tmux("start-server", ";", "set", "-g", "status", "off", ";", "new", "-d", *size, "-c", str(cwd), script)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server", check=False)
        self._folder.cleanup()

    def tmux(self, *words, check=True):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/socket", *words]
        env = self._env | {"SHELL": "/bin/sh"}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=check).stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", "--", line)
        self.press("Enter")

    def shows(self, *texts, without="\0", seconds=60):
        """Wait until all of them are on the screen, and return it."""
        deadline = time.monotonic() + seconds
        while without in (screen := self.screen()) or not all(text in screen for text in texts):
            assert time.monotonic() < deadline, f"{texts} never showed:\n{screen}"
            time.sleep(0.1)
        return screen
