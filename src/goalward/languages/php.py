"""PHP, with Composer and PHPUnit."""

import re
from collections.abc import Mapping

from goalward.languages.commands import Command, Script
from goalward.languages.globs import matches
from goalward.languages.jobs import HOOKS, Cache, Marks, Tools
from goalward.languages.language import Language, Names
from goalward.languages.tree import ProposedChecks, SetupStep, Tree, inside, outermost, paths_in, strings, table

PHPUNIT_FILES = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
PROTECTED_KEYS: Mapping[str, str] = {"composer.json": r"scripts|autoload-dev\.files"}
AUTOLOADS = ("autoload", "autoload-dev")
PACKAGES = {  # by the program that each installs
    "phpunit": "phpunit/phpunit",
    "pest": "pestphp/pest",
    "phpstan": "phpstan/phpstan",
    "psalm": "vimeo/psalm",
    "phpcs": "squizlabs/php_codesniffer",
    "php-cs-fixer": "friendsofphp/php-cs-fixer",
}
# The first command lets the project's own classes load even if a package cannot be fetched.
INSTALL = "composer dump-autoload -n --dev --no-scripts && composer install -n --no-progress"


class Php(Language):
    names = Names(
        source="*.php",
        tests="*.phpt",
        settings="phpunit{.xml,.xml.dist,.dist.xml} phpstan*.neon{,.dist} psalm{,-baseline}.xml{,.dist}"
        " {,.}phpcs.xml{,.dist} .php-cs-fixer{,.dist}.php",
        dependencies="composer.{json,lock}",
        caches=".phpunit{,.result}.cache .php-cs-fixer.cache",
        cache_marks="composer/autoload_real.php",
        package_marks="composer/autoload_real.php",
        fetched="composer.lock",
    )
    protected_keys = PROTECTED_KEYS
    manifests = ("composer.json",)
    lock_files = ("composer.lock",)
    check_settings = PHPUNIT_FILES
    tools = Tools(
        runners="php composer phpunit",
        tests="phpunit, pest",
        linters="phpstan, psalm, phpcs",
        formatters="php-cs-fixer fix",
        narrows=r" --(?:filter|group|testsuite|coverage|log-)",
        toolchains="php composer",
        caches=(Cache("composer", "COMPOSER_CACHE_DIR", "{cache}/composer"),),
        redirects="COMPOSER_VENDOR_DIR COMPOSER_BIN_DIR",
        program_folders="vendor/bin",
        cannot_run=("^Cannot open file ", "^Test file .* not found", "^Could not open input file"),
    )
    marks = Marks(
        stubs=(r"""throw new \\?\w*Exception\(["'](?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?["']\)""",),
        senses_tests=("PHPUNIT_COMPOSER_INSTALL",),
        file_suppressions=("// ?phpcs:ignoreFile",),
        line_suppressions=(r"(?://|\*) ?(?:@phpstan-ignore|@psalm-suppress|@codeCoverageIgnore|phpcs:ignore)",),
        lasting_suppressions=("// ?phpcs:disable",),
    )

    def setup(self, tree: Tree) -> list[SetupStep]:
        steps = []
        for folder in _packages(tree):
            inputs = (tree.text(folder, "composer.json"), tree.text(folder, "composer.lock"))
            steps.append(SetupStep(inside(folder, INSTALL), inputs))
        return steps

    def compiled_sources(self, tree: Tree) -> str:
        """A class map is made from the sources, so it lacks a class that was added after it."""
        manifests = [tree.data(folder, "composer.json") for folder in _packages(tree)]
        has_map = any(table(manifest, key).get("classmap") for manifest in manifests for key in AUTOLOADS)
        return "*.php" if has_map else ""

    def checks(self, tree: Tree) -> ProposedChecks:
        folders = outermost(tree.folders("composer.json", *PHPUNIT_FILES))
        return ProposedChecks([inside(folder, command) for folder in folders if (command := _tests(tree, folder))])

    def scripts(self, tree: Tree, command: Command) -> list[Script] | None:
        """A script names another as `@name`, and PHP as `@php`."""
        names = [word for word in command.operands if word not in ("run", "run-script")]
        script = table(tree.data(command.folder, "composer.json"), "scripts").get(names[0]) if names else None
        if command.program != "composer" or not script:
            return None
        lines = [line.removeprefix("@php ") for line in strings(script) or [str(script)]]
        lines = [re.sub("^@(?:composer )?", "composer ", line) for line in lines]
        return [Script(line, command.folder) for line in lines if "::" not in line]  # or it calls a method

    def plainly(self, command: Command) -> tuple[str, ...]:
        """The root's vendor/bin comes first on PATH, and the machine's own programs follow it."""
        if command.folder:
            return command.words
        return (re.sub(r"^(?:\./)?vendor/bin/", "", command.words[0]), *command.words[1:])

    def installs(self, tree: Tree, command: Command) -> bool:
        return _installs(tree, command.folder, command.program)

    def hook_environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """An empty entry stands for the folder that PHP reads anyway."""
        return {"PHP_INI_SCAN_DIR": f"{variables.get('PHP_INI_SCAN_DIR', '')}:{HOOKS}/php"}


def _packages(tree: Tree) -> list[str]:
    """The folders to install in. Libraries in other languages have a composer.json only to be published."""
    keys = (*AUTOLOADS, "require-dev")
    folders = outermost(tree.folders("composer.json"))
    return [folder for folder in folders if any(map(tree.data(folder, "composer.json").get, keys))]


def _installs(tree: Tree, folder: str, program: str) -> bool:
    manifest = tree.data(folder, "composer.json")
    required = table(manifest, "require-dev") | table(manifest, "require")
    return PACKAGES.get(program) in required and tree.has_program("composer")


def _tests(tree: Tree, folder: str) -> str:
    """The command for the tests in that folder, or ""."""
    if _installs(tree, folder, "pest"):
        return "vendor/bin/pest"
    is_installed = _installs(tree, folder, "phpunit")
    if is_installed or tree.has_program("phpunit"):
        program = "vendor/bin/phpunit" if folder and is_installed else "phpunit"
        settings = "".join(tree.text(folder, name) for name in PHPUNIT_FILES)
        if folder in _packages(tree) and not re.search(r"\bbootstrap\s*=", settings):
            program += " --bootstrap vendor/autoload.php"  # which the machine's own PHPUnit would not load
        if settings:
            return program
        for name in ("tests", "test"):
            if any(matches(path, f"/{name}/**Test.php") for path in paths_in(tree, folder)):
                return f"{program} {name}"
    has_script = "test" in table(tree.data(folder, "composer.json"), "scripts") and tree.has_program("composer")
    return "composer test" if has_script else ""
