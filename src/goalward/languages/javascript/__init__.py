"""JavaScript and TypeScript, with npm, pnpm, Yarn and Bun, and with Jest, Vitest, Mocha, tape and `node --test`."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence

from goalward.languages.commands import Command, Script
from goalward.languages.globs import matches
from goalward.languages.javascript import packages, scripts
from goalward.languages.javascript.dependencies import JavaScriptDependencies
from goalward.languages.javascript.grammar import JavaScriptGrammar, TsxGrammar, TypeScriptGrammar
from goalward.languages.javascript.vite import split_vite
from goalward.languages.jobs import HOOKS, Cache, JobFacts, Marks, Tools
from goalward.languages.language import Language, Names, Part
from goalward.languages.tree import ProposedChecks, SetupStep, Tree

SUFFIX = ".{,c,m}{js,ts}{,x}"
TOOLS = "{jest,vitest,eslint,playwright,cypress,babel,ava,karma,prettier,stylelint,nyc}"
PROTECTED_KEYS: Mapping[str, str] = {
    "package.json": r"jest|vitest|mocha|ava|tap|c8|nyc|eslintConfig|eslintIgnore|prettier|xo|standard|babel"
    r"|scripts\..*",
    "tsconfig.json": r"exclude|compilerOptions\.(?:strict\w*|no(?!Emit)[A-Z]\w*|skipLibCheck|checkJs|allowUn\w+)",
}
GRAMMARS = {
    **dict.fromkeys([".js", ".cjs", ".mjs", ".jsx"], JavaScriptGrammar()),
    **dict.fromkeys([".ts", ".cts", ".mts"], TypeScriptGrammar()),
    ".tsx": TsxGrammar(),
}

UPDATE_OPTIONS = ("-u", "--update", "--updateSnapshot", "--update-snapshots")  # which rewrite snapshots


class JavaScript(Language):
    grammars = GRAMMARS
    test_heading = r"""(?<![\w.])(?:it|test)(?:\.\w+)*\(\s*(["'`])(.+?)\1\s*[,)]"""
    names = Names(
        source="*" + SUFFIX,
        dependencies="package{,-lock}.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock{,b}",
        tests="{*[._-]test,*.spec,*.cy,*.test-d,test,test-*}" + SUFFIX,
        tests_in_folders="*" + SUFFIX,
        test_folders="__tests__/** /cypress/**",
        fixtures="{__snapshots__,__fixtures__,__image_snapshots__}/** *.snap",
        settings=" ".join(
            [
                TOOLS + "{,.*}.{conf,config,setup,workspace,projects}.*",
                "setup{,-}[Tt]est{,s}" + SUFFIX,
                "{test,tests,jest,vitest}{,.,-}[Ss]etup" + SUFFIX,
                "setup[.-]{jest,vitest}" + SUFFIX,
                "global{,-}{[Ss]etup,[Tt]eardown}" + SUFFIX,
                ".{eslint,mocha,babel,nyc,c8,prettier,stylelint,tap,npm,yarn,swc}rc{,.*}",
                ".{eslint,prettier}ignore node.config.json biome.{json,jsonc} .oxlintrc.json bunfig.toml",
                "__mocks__/** node_modules/.bin/**",
            ]
        ),
        generated="node_modules/**",
        builds="dist .{next,nuxt,turbo,svelte-kit,parcel-cache,angular}",
        caches="node_modules .{next,nuxt,turbo,svelte-kit,parcel-cache,pnpm-store,nyc_output,eslintcache}"
        " *.tsbuildinfo",
        packages="node_modules .pnpm",
        fetched="{.husky,.yarn}{,/**} .pnp.*",
    )
    protected_keys = PROTECTED_KEYS
    # A dependency that stands for a folder of the project, or for another package.
    runner_swaps = r'\w+\.(?:jest|vitest|mocha|eslint|typescript|expect|chai) = "(?:file:|link:|npm:|\.)'
    manifests = ("package.json", *packages.SETTINGS)
    package_files = ("package.json",)
    lock_files = tuple(packages.LOCKS)
    dependencies = JavaScriptDependencies()
    tools = Tools(
        runners="node npm npx pnpm yarn bun deno jest vitest mocha tape",
        tests="jest, vitest, vitest run, mocha, tape, tap, ava, uvu, jasmine, node --test, bun test, deno test,"
        " react-scripts test",
        linters="eslint, oxlint, xo, standard, stylelint, biome check, biome lint, tsc --noEmit, vue-tsc --noEmit",
        formatters="prettier, oxfmt",
        launchers="npx, bunx, pnpm exec, yarn exec, npm exec, cross-env, c8, nyc",
        narrows=r" (?:-t|-g|--(?:grep|shard|project|changed))\b",
        toolchains="node npm pnpm yarn bun deno",
        caches=(
            Cache("npm", "npm_config_cache NPM_CONFIG_CACHE", "{home}/.npm"),
            Cache("npm", "npm_config_devdir", "{cache}/node-gyp"),
            Cache("corepack", "COREPACK_HOME", "{xdg}/node/corepack"),
            Cache("pnpm corepack", "PNPM_HOME", "{data}/pnpm", "store .tools package-manager-store"),
            Cache("pnpm corepack", "npm_config_store_dir", "{cache}/pnpm"),
            Cache("yarn corepack", "YARN_CACHE_FOLDER", "{cache}/yarn"),
            Cache("yarn corepack", "YARN_GLOBAL_FOLDER", "{home}/.yarn/berry"),
            Cache("bun", "BUN_INSTALL_CACHE_DIR", "{home}/.bun/install/cache"),
            Cache("npm", "", "{xdg}/standard"),  # the linter, which fails if it cannot write there
            Cache("deno", "DENO_DIR", "{cache}/deno"),
        ),
        redirects="npm_config_local_prefix npm_config_modules_dir npm_config_virtual_store_dir INIT_CWD PROJECT_CWD",
        search_paths="NODE_PATH",
        program_folders="node_modules/.bin",
        cannot_run=(
            "missing script",
            "no test specified",
            r"could not read package\.json",
            "could not determine executable to run",
            "no tests found",
            "no test files found",
            "^Could not find '",
            r"requireStack: \[\]",
        ),
    )
    marks = Marks(
        stubs=(r"""throw new Error\(["'`](?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?["'`]\)""",),
        senses_tests=("NODE_TEST_CONTEXT", "JEST_WORKER_ID"),
        file_suppressions=(
            "// ?(?:@ts-nocheck|biome-ignore-all|deno-lint-ignore-file)",
            r"/\* ?eslint-disable(?!-)",
            "/[/*] ?istanbul ignore file",
        ),
        line_suppressions=(
            "/[/*] ?(?:@ts-ignore|@ts-expect-error|(?:es|ox)lint-disable-(?:next-)?line|biome-ignore)",
            "/[/*] ?(?:istanbul|c8|v8) ignore",
        ),
    )

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if matches(path, "vite.config.*"):
            return Part("runner", split_vite)
        return None

    def setup(self, tree: Tree) -> list[SetupStep]:
        return packages.steps(tree)

    def checks(self, tree: Tree) -> ProposedChecks:
        return scripts.propose(tree)

    def scripts(self, tree: Tree, command: Command) -> list[Script] | None:
        return scripts.run_by(tree, command)

    def launcher(self, tree: Tree, folder: str) -> str:
        return "npx --no-install" if folder else ""  # the root's programs are on PATH

    def installs(self, tree: Tree, command: Command) -> bool:
        return packages.installs(tree, command.folder, command.program)

    def declares_tests(self, tree: Tree, folder: str) -> bool:
        return scripts.has_script(tree, folder, "test")

    def refers_to(self, tree: Tree, folder: str, other: str) -> bool:
        return packages.refers_to(tree, folder, other)

    def plainly(self, command: Command) -> tuple[str, ...]:
        if not command.named("jest, vitest, ava"):
            return command.words
        return tuple(word for word in command.words if word not in UPDATE_OPTIONS)

    def mends(self, tree: Tree, command: Command) -> bool:
        return self.plainly(command) != command.words

    def environment(self, job: JobFacts) -> dict[str, str]:
        variables = {"COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", "COREPACK_ENABLE_AUTO_PIN": "0"}
        if job.checkout_tree.folders("pnpm-lock.yaml", "pnpm-workspace.yaml"):
            # pnpm tries a write beside its store. Refused, it would keep one in the workspace, for linters to read.
            home = job.variables.get("PNPM_HOME") or job.place("{data}/pnpm")
            store = job.variables.get("npm_config_store_dir") or f"{home}/store"
            variables |= {"npm_config_store_dir": store, "pnpm_config_store_dir": store}
        return variables

    def import_name(self, path: str) -> str:
        module = posixpath.basename(path).partition(".")[0]
        return "" if module == "index" else module

    def test_title(self, name: str) -> str:
        return re.sub(r" #\d+$", "", name).rpartition(" > ")[2]

    def related_tests(self, path: str, tests: Mapping[str, str]) -> list[str]:
        """Those that import the module, or are named after it."""
        stem = posixpath.splitext(path)[0].removesuffix("/index")
        module = re.escape(posixpath.basename(stem))
        imports = re.compile(rf"""/{module}(?:/index)?(?:\.\w+)?["']""")
        named = re.compile(rf"(?:^|/){module}[/._-]")
        return [test for test, text in tests.items() if named.search(test) or imports.search(text)]

    def hook_environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        preload = "--require " + json.dumps(f"{HOOKS}/node/preload.cjs", ensure_ascii=False)
        options = f"{variables.get('NODE_OPTIONS', '')} {preload}"
        return {"GOALWARD_PRELOAD": preload, "NODE_OPTIONS": options.lstrip()}
