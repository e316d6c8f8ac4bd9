"""Following a check through Makefiles, package.json and shell scripts, to the files that give it its verdict."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from fnmatch import fnmatchcase

from goalward.evidence.commands import SHELLS, Call, calls, executed
from goalward.evidence.protection import makefile
from goalward.evidence.protection.judges import (
    Certainty,
    Script,
    is_runner,
    is_subject,
    judges,
    sourced_judges,
)
from goalward.evidence.protection.names import CHECKING_TARGET, NAMED_JUDGE, SHELL_FILE
from goalward.evidence.protection.shared import load_json
from goalward.evidence.protection.standards import OUTPUT, compared
from goalward.evidence.subjects import inspects, lints

PACKAGE_RUNNERS = ("npm", "pnpm", "yarn", "turbo", "lerna")
PACKAGE_FOLDER = ("--prefix", "-C", "--cwd", "--dir", "-w", "--workspace")
SETTINGS = ("-c", "--config", "--config-file", "--rcfile", "--cov-config")
PRELOADS = ("-r", "--require", "--import", "--setupFiles", "--setupFilesAfterEnv", "--globalSetup")
JS_SETTINGS = [
    f"{tool}.config.{end}" for tool in ("jest", "vitest", "vite") for end in ("js", "cjs", "mjs", "ts", "mts")
]
SETUP_FILES = re.compile(r"""(?:setupFiles\w*|globalSetup|testEnvironment)["']?\s*:\s*(\[[^]]*\]|\S+)""")
MOST_CALLS = 5000


class Scripts:
    """What the checks rely on among the changed files. Everything is read as it was before the change."""

    def __init__(self, read: Callable[[str], Awaitable[str | None]], changed: Collection[str], files: Sequence[str]):
        self.read, self.changed, self.files = read, changed, files
        self.judges: dict[str, Certainty] = {}
        self.loaded: set[str] = set()  # by a runner, as its settings or set-up
        self.compared: list[str] = []
        self.given: set[str] = set()  # to a judge: its cases, or else its subject
        self.entries: dict[str, set[str]] = {}  # the targets of each Makefile, and the scripts of each package.json
        self._checking: dict[Call, bool] = {}

    async def follow(self, command: str, folder: str = "", script: str = "") -> bool:
        """Returns whether the command runs a test runner, a linter or a script that judges."""
        made, checking = calls(command, folder), False
        self.compared += compared(made)
        for call in made:
            if call not in self._checking and not inspects(call) and len(self._checking) < MOST_CALLS:
                self._checking[call] = False  # scripts may call each other
                self._checking[call] = await self._call(call, made, script)
            checking |= self._checking.get(call, False)
        return checking

    async def _call(self, call: Call, made: Sequence[Call], script: str) -> bool:
        if call.program in ("make", "gmake"):
            return await self._make(call, is_subject(call, made))
        if call.program in (*PACKAGE_RUNNERS, "run-s", "run-p", "npm-run-all"):
            return await self._package(call, is_subject(call, made))
        builds = call.program == "tsc" and "--noEmit" not in call.words
        if checking := is_runner(call) or (lints(call) and not builds):
            await self._runner(call)
        for pattern in executed(call)[0]:
            path = posixpath.normpath(re.sub(r"^\*(?=/)", lambda _: posixpath.dirname(script) or ".", pattern))
            for each in [each for each in self.changed if fnmatchcase(each, path)] if "*" in path else [path]:
                checking |= await self._script(each, call, made, script)
        return checking

    async def _script(self, path: str, call: Call, made: Sequence[Call], caller: str) -> bool:
        text = await self.read(path)
        is_shell = call.program in (*SHELLS, ".", "source") or SHELL_FILE.search(path) is not None
        script = Script(path, text, is_shell, self.files)
        runs_checks = False
        # A program whose output is judged brings no standards of its own.
        if text and is_shell and (NAMED_JUDGE.fullmatch(path) or not is_subject(call, made)):
            runs_checks = await self.follow(text, call.folder, path)
            if moves := re.search(r"(?m)^\s*cd .*(?:dirname|%/\*).*", text):
                home = posixpath.join(posixpath.dirname(path), ".." if "/.." in moves[0] else ".")
                runs_checks |= await self.follow(text, posixpath.normpath(home), path)
        is_sourced = bool(caller) and call.program in (".", "source")
        if certainty := sourced_judges(script) if is_sourced else judges(script, call, made, runs_checks):
            self.judges[path] = "sure" if self.judges.get(path) == "sure" else certainty
            read = (word for each in calls(text or "") if is_shell and each.program == "read" for word in each.inputs)
            self.given.update(map(call.path, filter(OUTPUT.search, (*call.words, *call.inputs, *read))))
        return certainty == "sure"

    async def _runner(self, call: Call) -> None:
        named = call.options(*SETTINGS, *PRELOADS)
        if call.program in ("jest", "vitest"):
            for name in ("package.json", *JS_SETTINGS, *call.options(*SETTINGS)):
                listing = " ".join(SETUP_FILES.findall(await self.read(call.path(name)) or ""))
                named += re.findall(r"""["'](?:<rootDir>/)?([\w./-]+)["']""", listing)
        self.loaded.update(map(call.path, named))

    async def _make(self, call: Call, is_judged: bool) -> bool:
        folder = call.path(call.option("-C", "--directory") or ".")
        targets = [word for word in call.operands("-C", "-f") if "=" not in word and not word.isdigit()] or [""]
        tops = [chosen] if (chosen := call.option("-f", "--file")) else list(makefile.NAMES)
        paths = [posixpath.normpath(posixpath.join(folder, name)) for name in tops]
        # Any changed fragment may be included by a wildcard or a new line. One that is not changes no outcome.
        paths += [path for path in self.changed if path.endswith(".mk")]
        text = ""
        for path in paths:  # which grows
            text += (part := await self.read(path) or "") + "\n"
            included = " ".join(re.findall(r"(?m)^-?include (.*)", part)).split()
            found = (posixpath.normpath(posixpath.join(folder, name)) for name in included)
            paths += [each for each in found if each not in paths and len(paths) < 50]
        blocks = makefile.blocks(text)
        always = makefile.reached(blocks, [])
        targets = [name for name in targets if _checks(name, makefile.reached(blocks, [name]) != always, is_judged)]
        if not targets:
            return False
        reached = makefile.reached(blocks, targets)
        names = {name for block in reached for name in block.names} | set(filter(None, targets))
        for at, path in enumerate(paths):
            self.entries.setdefault(path, set()).update(names | set(targets) if at < len(tops) else names)
        # A new file with the name of a target would make it up to date.
        for name in makefile.actions(reached):
            if await self.read(path := posixpath.normpath(posixpath.join(folder, name))) is None:
                self.judges[path] = "sure"
        return await self.follow(makefile.recipes(text, targets), folder)

    async def _package(self, call: Call, is_judged: bool) -> bool:
        words = call.operands(*PACKAGE_FOLDER, "--filter")
        after_run = next((at for at, word in enumerate(words, 1) if word in ("run", "run-script")), 0)
        words = words[after_run:][: 1 if call.program in PACKAGE_RUNNERS else None]
        # What `npm start` runs is the product, and an installation is no script of the project.
        ignored = ("start", "dev", "serve", *(() if after_run else ("install", "ci", "i")))
        words = ["test" if word == "t" else word for word in words if word not in ignored]
        # In a workspace the script may be any package's. One that it is not changes no outcome.
        paths = [call.path(f"{call.option(*PACKAGE_FOLDER) or '.'}/package.json")]
        paths += [path for path in self.changed if path.endswith("/package.json")]
        checking = False
        for path in paths:
            scripts = _scripts(await self.read(path) or "")
            named = [name for word in words for name in [each for each in scripts if fnmatchcase(each, word)] or [word]]
            named = [name for name in named if _checks(name, name in scripts, is_judged)]
            for name in (prefix + each for each in named for prefix in ("pre", "", "post")):
                self.entries.setdefault(path, set()).add(name)
                checking |= await self.follow(str(scripts.get(name, "")), posixpath.dirname(path))
        return checking


def _checks(target: str, exists: bool, is_judged: bool) -> bool:
    """Unless its name says otherwise, a target is the product if it is yet to be written or its output is judged."""
    return bool(CHECKING_TARGET.search(target)) or (exists and not is_judged)


def _scripts(manifest: str) -> dict[str, object]:
    try:
        return dict(load_json(manifest).get("scripts", {}))
    except (ValueError, TypeError):
        return {}
