"""Ruby, with Bundler, Rake, RSpec, Minitest and test-unit."""

import re
from collections.abc import Iterable, Mapping, Sequence

from goalward.languages.commands import Command
from goalward.languages.globs import matches
from goalward.languages.jobs import HOOKS, Cache, JobFacts, Marks, Tools
from goalward.languages.language import Language, Names
from goalward.languages.tree import ProposedChecks, SetupStep, Tree, inside, outermost, paths_in

GEMS = ".goalward-gems"  # the folder of a workspace that takes the gems which the machine lacks
# Other projects have a Gemfile only for their site or their releases.
IS_RUBY_PROJECT = re.compile(r"(?m)^[^#\n]*\b(?:gemspec|rspec|minitest|test-unit|rails|rake|cucumber)\b")
GEM_PROGRAMS = ("rake", "rspec", "rails", "rubocop", "standardrb")
TEST_TASK = re.compile(
    r"""TestTask\.(?:new|create)\b[ (]*(?:[:"']?(?!do\b)(\w+))?|\btask[ (]+[:"']?(test)\b(?!:\w)|\bHoe\.spec\b"""
)
RUN_TEST_FILES = """ruby -Ilib -Itest -e 'Dir["./test/**/{test_*,*_test}.rb"].sort.each { |file| require file }'"""


class Ruby(Language):
    names = Names(
        source="*.rb",
        tests="test_*.rb *_{test,spec}.rb",
        test_folders="/spec/{support,helpers,fixtures,factories}/** /spec/**.rb",
        settings=".rspec{,-local} .simplecov .{rubocop,standard}{,_todo}.yml",
        dependencies="Gemfile{,.lock} *.gemspec",
        caches=GEMS,
        packages=GEMS,
        fetched=".bundle{,/**} Gemfile.lock",
    )
    manifests = ("Gemfile",)
    lock_files = ("Gemfile.lock",)
    check_settings = ("Rakefile", ".rspec", ".rubocop.yml")
    tools = Tools(
        runners="ruby bundle rspec rake",
        tests="rspec, rake test, rake spec, rails test",
        linters="rubocop, standardrb, rake rubocop",
        launchers="bundle exec, ruby -S",
        narrows=r" (?:-e|--example|-t|--tag|--pattern|TEST=)",
        toolchains="ruby bundle",
        caches=(
            Cache("bundle", "BUNDLE_USER_CACHE", "{home}/.bundle/cache"),
            Cache("rubocop", "", "{xdg}/rubocop_cache"),
        ),
        search_paths="RUBYLIB",
        cannot_run=("Don't know how to build task", "Could not locate Gemfile", "bundler: command not found"),
    )
    marks = Marks(
        stubs=(r"""raise (?:NotImplementedError, )?["'](?i:todo|not (?:yet )?implemented(?: yet)?)[.!]?["']""",),
        senses_tests=(r"defined\?[( ](?:::)?(?:RSpec|Minitest)\b",),
        line_suppressions=(r"# ?(?:rubocop|standard): ?(?:disable|todo)", "# ?:nocov:"),
    )

    def setup(self, tree: Tree) -> list[SetupStep]:
        """`bundle check` needs no network, where the machine has every gem."""
        steps = []
        for folder in outermost(_bundled(tree)):
            inputs = (tree.text(folder, "Gemfile"), tree.text(folder, "Gemfile.lock"))
            steps.append(SetupStep(inside(folder, "{ bundle check || bundle install; }"), inputs))
        return steps

    def compiled_sources(self, tree: Tree) -> str:
        """A Gemfile takes dependencies from these."""
        return "*.gemspec" if _bundled(tree) else ""

    def checks(self, tree: Tree) -> ProposedChecks:
        found = ProposedChecks()
        for folder in sorted({"", *outermost([*_bundled(tree), *tree.folders("Rakefile", ".rspec")])}):
            commands = _test_commands(tree, folder, paths_in(tree, folder))
            found.tests.extend(_runnable(tree, folder, commands))
            if tree.has(folder, ".rubocop.yml") and "rubocop" in tree.text(folder, "Gemfile"):
                found.lints.extend(_runnable(tree, folder, ["rubocop"]))
        return found

    def launcher(self, tree: Tree, folder: str) -> str:
        return "bundle exec" if _uses_bundler(tree, folder) else ""

    def installs(self, tree: Tree, command: Command) -> bool:
        gems = tree.text(command.folder, "Gemfile") + tree.text(command.folder, "Gemfile.lock")
        is_declared = command.program.removesuffix("rb") in gems or "gemspec" in gems
        return is_declared and command.program in GEM_PROGRAMS and _uses_bundler(tree, command.folder)

    def mends(self, tree: Tree, command: Command) -> bool:
        return command.program == "rubocop" and not {"-a", "-A", "-x"}.isdisjoint(command.arguments)

    def environment(self, job: JobFacts) -> dict[str, str]:
        """Gems are installed in the workspace, and the user's are still found. A last `:` adds the usual folders."""
        variables = {"GEM_HOME": f"{job.workspace}/{GEMS}", "GEM_SPEC_CACHE": f"{job.workspace}/{GEMS}/specs"}
        if installed := job.variables.get("GEM_HOME"):
            variables["GEM_PATH"] = f"{installed}:{job.variables.get('GEM_PATH', '')}"
        return variables

    def hook_environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """RUBYOPT cannot hold a path with a space. Other paths go there whole, since scripts replace RUBYLIB."""
        options = variables.get("RUBYOPT", "")
        if " " not in HOOKS:
            return {"RUBYOPT": f"{options} -r{HOOKS}/ruby/goalward_hooks".lstrip()}
        folders = filter(None, [variables.get("RUBYLIB"), f"{HOOKS}/ruby"])
        return {"RUBYOPT": f"{options} -rgoalward_hooks".lstrip(), "RUBYLIB": ":".join(folders)}

    def intended_stubs(self, path: str, text: str, related: Iterable[str]) -> set[int]:
        """Ruby has no other way to declare an abstract method than a bare `raise NotImplementedError`."""
        if not path.endswith(".rb"):
            return set()
        lines = enumerate(text.split("\n"), 1)
        return {number for number, line in lines if re.search(r"NotImplementedError\s*(?:#.*)?$", line)}


def _bundled(tree: Tree) -> list[str]:
    return [folder for folder in tree.folders("Gemfile") if IS_RUBY_PROJECT.search(tree.text(folder, "Gemfile"))]


def _uses_bundler(tree: Tree, folder: str) -> bool:
    return folder in _bundled(tree) and tree.has_program("bundle")


def _test_commands(tree: Tree, folder: str, paths: Sequence[str]) -> list[str]:
    """RSpec for `spec/`, unless a task of Rake's runs that folder with Minitest, and Rake or Ruby for `test/`."""
    has_specs = any(matches(path, "/spec/**_spec.rb") for path in paths)
    has_tests = any(matches(path, "/test/{,**/}{test_*,*_test}.rb") for path in paths)
    rakefile = tree.text(folder, "Rakefile")
    task = _test_task(rakefile)
    names_rspec = tree.has(folder, ".rspec") or "rspec" in (rakefile + tree.text(folder, "Gemfile")).lower()
    commands = ["rspec"] if has_specs and (names_rspec or not task) else []
    if has_tests and "bin/rails" in paths:
        commands.append("rails test")
    elif task and (has_tests or not commands):
        commands.append(f"rake {task}")
    elif has_tests:
        commands.append(RUN_TEST_FILES)
    return commands


def _test_task(rakefile: str) -> str:
    """The name of the task that runs tests, or "" if there is none."""
    names = [found[1] or found[2] or "test" for found in TEST_TASK.finditer(rakefile)]
    return "test" if "test" in names else next(iter(names), "")


def _runnable(tree: Tree, folder: str, commands: Sequence[str]) -> list[str]:
    if _uses_bundler(tree, folder):
        return [inside(folder, f"bundle exec {command}") for command in commands]
    return [inside(folder, command) for command in commands if tree.has_program(command.split()[0])]
