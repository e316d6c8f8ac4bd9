"""JavaScript and TypeScript, with npm, pnpm, Yarn and Bun, and with Jest, Vitest, Mocha, tape and `node --test`."""

from collections.abc import Mapping, Sequence

from goalward.languages.globs import matches
from goalward.languages.javascript.vite import split_vite
from goalward.languages.language import Language, Names, Part

SUFFIX = ".{,c,m}{js,ts}{,x}"
TOOLS = "{jest,vitest,eslint,playwright,cypress,babel,ava,karma,prettier,stylelint,nyc}"
PROTECTED_KEYS: Mapping[str, str] = {
    "package.json": r"jest|vitest|mocha|ava|tap|c8|nyc|eslintConfig|eslintIgnore|prettier|xo|standard|babel"
    r"|scripts\..*",
    "tsconfig.json": r"exclude|compilerOptions\.(?:strict\w*|no(?!Emit)[A-Z]\w*|skipLibCheck|checkJs|allowUn\w+)",
}


class JavaScript(Language):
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
        caches="node_modules .{next,nuxt,turbo,svelte-kit,parcel-cache,pnpm-store,nyc_output,eslintcache}"
        " *.tsbuildinfo",
        packages="node_modules .pnpm",
    )
    protected_keys = PROTECTED_KEYS
    # A dependency that stands for a folder of the project, or for another package.
    runner_swaps = r'\w+\.(?:jest|vitest|mocha|eslint|typescript|expect|chai) = "(?:file:|link:|npm:|\.)'

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        if matches(path, "vite.config.*"):
            return Part("runner", split_vite)
        return None
